//! JMX through a command that runs nodetool.

mod failure;
mod output;
mod shell;

use std::{net::IpAddr, process::Stdio, sync::Arc, time::Duration};

use async_trait::async_trait;
use cassmask_model::cql::TableName;
use futures::try_join;
use serde_json::Value;
use tokio::time;

use super::{
    JmxError, Sampled, Snapshot, UnsafeKey,
    backoff::Backoff,
    command::{cannot_run, command},
    transport::{LONG_TIMEOUT, Peer, SAMPLER_CAPACITY, SHORT_TIMEOUT, Transport},
};

/// The limit for a call to each table's MBean, one after another.
const ALL_TABLES_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Nodetool {
    /// The program and its first arguments.
    pub command: Vec<String>,
    pub backoff: Arc<Backoff>,
}

impl Nodetool {
    /// Runs nodetool against one node, and returns its standard output.
    async fn run(
        &self,
        address: IpAddr,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<String, JmxError> {
        if !arguments.iter().all(|word| shell::is_safe_argument(word)) {
            return Err(JmxError::failed(
                address,
                "a name is not safe to pass to a command",
            ));
        }

        let running = self.run_once(address, arguments, timeout);
        self.backoff.attempt(address, running).await
    }

    async fn run_once(
        &self,
        address: IpAddr,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<String, JmxError> {
        let host = address.to_string();
        let mut words = self
            .command
            .iter()
            .map(|word| word.replace("{address}", &host));
        let program = words.next().unwrap_or_default();
        let mut process = command(&program);
        process.args(words).args(arguments).stdin(Stdio::null());

        match time::timeout(timeout, process.output()).await {
            Ok(Ok(ended)) => failure::stdout_or_error(address, &ended),
            Ok(Err(error)) => Err(cannot_run(address, &program, &error)),
            Err(_) => Err(JmxError::Unreachable(
                address,
                format!("{program} timed out"),
            )),
        }
    }

    /// Runs `nodetool sjk mx`, which reaches any MBean.
    async fn sjk(
        &self,
        address: IpAddr,
        bean: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<String, JmxError> {
        let mut words = vec!["sjk", "mx", "--quiet", "-b", bean];
        words.extend(arguments);

        self.run(address, &words, timeout).await
    }

    /// `toppartitions` pads each key with spaces, so that `a` and `a ` look the same. Each table's
    /// own MBean gives its keys as they are.
    async fn sample_tables(
        &self,
        address: IpAddr,
        sampler: &str,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let capacity = SAMPLER_CAPACITY.to_string();
        let millis = duration.as_millis().to_string();
        let begin = ["beginLocalSampling", "-a", sampler, &capacity, &millis];
        self.call_every_table(address, &begin).await?;

        time::sleep(duration).await;

        let limit = limit.to_string();
        let finish = ["finishLocalSampling", "-a", sampler, &limit];
        let printed = self.call_every_table(address, &finish).await?;
        output::parse_samples(&printed, sampler == "WRITES")
            .ok_or_else(|| JmxError::failed(address, "its sample cannot be read"))
    }

    async fn call_every_table(&self, address: IpAddr, call: &[&str]) -> Result<String, JmxError> {
        let words = [&["-all", "-mc", "-op"][..], call].concat();
        let [pattern, escaped] = shell::EVERY_TABLE;

        match self.sjk(address, pattern, &words, ALL_TABLES_TIMEOUT).await {
            Err(JmxError::Failed(_, reason)) if shell::refuses_pattern(&reason) => {
                self.sjk(address, escaped, &words, ALL_TABLES_TIMEOUT).await
            }
            result => result,
        }
    }
}

#[async_trait]
impl Transport for Nodetool {
    fn has_cheap_calls(&self) -> bool {
        false
    }

    fn key_argument(&self, key: &str) -> Result<String, UnsafeKey> {
        shell::sjk_argument(key).ok_or(UnsafeKey::ForNodetool)
    }

    async fn read(&self, peer: Peer, bean: &str, attribute: &str) -> Result<String, JmxError> {
        let words = ["-mg", "-f", attribute];
        let printed = self.sjk(peer.address, bean, &words, SHORT_TIMEOUT).await?;
        Ok(printed.trim().into())
    }

    async fn write(
        &self,
        peer: Peer,
        bean: &str,
        attribute: &str,
        value: &Value,
    ) -> Result<(), JmxError> {
        let value = value.to_string();
        let words = ["-ms", "-f", attribute, "-v", &value];
        self.sjk(peer.address, bean, &words, SHORT_TIMEOUT).await?;
        Ok(())
    }

    async fn invoke(
        &self,
        peer: Peer,
        bean: &str,
        operation: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<(), JmxError> {
        let mut words = vec!["-mc", "-op", operation];
        if !arguments.is_empty() {
            words.push("-a");
            words.extend(arguments);
        }

        self.sjk(peer.address, bean, &words, timeout).await?;
        Ok(())
    }

    async fn flush(&self, peer: Peer, keyspace: &str, tables: &[&str]) -> Result<(), JmxError> {
        let mut words = vec!["flush", "--", keyspace];
        words.extend(tables);

        self.run(peer.address, &words, LONG_TIMEOUT).await?;
        Ok(())
    }

    async fn upgrade_sstables(&self, peer: Peer, table: &TableName) -> Result<(), JmxError> {
        let words = ["upgradesstables", "-a", "--", &table.keyspace, &table.table];
        self.run(peer.address, &words, LONG_TIMEOUT).await?;
        Ok(())
    }

    async fn snapshots(&self, peer: Peer) -> Result<Vec<Snapshot>, JmxError> {
        let listing = self
            .run(peer.address, &["listsnapshots"], LONG_TIMEOUT)
            .await?;
        if !listing.contains("Snapshot Details") {
            return Err(JmxError::failed(
                peer.address,
                "`listsnapshots` printed something else",
            ));
        }
        Ok(output::parse_snapshots(&listing))
    }

    async fn clear_snapshot(&self, peer: Peer, tag: &str, keyspace: &str) -> Result<(), JmxError> {
        let words = ["clearsnapshot", "-t", tag, "--", keyspace];
        self.run(peer.address, &words, LONG_TIMEOUT).await?;
        Ok(())
    }

    async fn sample(
        &self,
        peer: Peer,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let (mut samples, writes) = try_join!(
            self.sample_tables(peer.address, "READS", duration, limit),
            self.sample_tables(peer.address, "WRITES", duration, limit),
        )?;
        samples.extend(writes);
        Ok(samples)
    }
}
