//! JMX over HTTP, through the Jolokia agent on each node.

use std::{error::Error, io, net::IpAddr, time::Duration};

use async_trait::async_trait;
use cassmask_model::cql::TableName;
use reqwest::{Client, StatusCode, header::CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{
    JmxError, Sampled, Snapshot, UnsafeKey,
    error::CHECK_LOGIN,
    native::Native,
    transport::{
        LONG_TIMEOUT, Peer, SAMPLER_CAPACITY, SAMPLERS, SHORT_TIMEOUT, STORAGE_SERVICE, Transport,
    },
};
use crate::{login::Login, verifier::is_wrong_name};

// Jolokia needs the signature of an operation that is overloaded.
const FLUSH: &str = "forceKeyspaceFlush(java.lang.String,[Ljava.lang.String;)";
const UPGRADE_SSTABLES: &str = "upgradeSSTables(java.lang.String,boolean,int,[Ljava.lang.String;)";
const SNAPSHOT_DETAILS: &str = "getSnapshotDetails(java.util.Map)";
const CLEAR_SNAPSHOT: &str = "clearSnapshot(java.lang.String,[Ljava.lang.String;)";
const SAMPLE_PARTITIONS: &str = "samplePartitions(int,int,int,java.util.List)";

/// Jolokia takes these arguments for a null and for an empty string.
const RESERVED_ARGUMENTS: [&str; 2] = ["[null]", "\"\""];

/// Jolokia 1.x reads an attribute before it writes it, and passes on this refusal of the JDK's.
const WRITE_ONLY: &str = "Write-only attribute";

pub struct Jolokia {
    pub url: String,
    pub login: Option<Login>,
    pub client: Client,
    /// Writes the attributes that Jolokia 1.x cannot.
    pub native: Native,
}

impl Jolokia {
    fn url_of(&self, address: IpAddr) -> String {
        let host = match address {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        };
        let url = self.url.replace("{address}", &host);

        format!("{}/", url.trim_end_matches('/'))
    }

    /// Sends one request, and returns the value in its reply.
    async fn post(
        &self,
        address: IpAddr,
        request: Value,
        timeout: Duration,
    ) -> Result<Value, JmxError> {
        let mut post = self
            .client
            .post(self.url_of(address))
            // Without the charset, some agents decode a key in their JVM's default one.
            .header(CONTENT_TYPE, "application/json; charset=utf-8")
            .json(&request)
            .timeout(timeout);
        if let Some(login) = &self.login {
            post = post.basic_auth(&login.username, Some(login.password.expose_secret()));
        }

        let unanswered = |error: reqwest::Error| http_error(address, &error);
        let response = post.send().await.map_err(unanswered)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unanswered)?;

        value_of_reply(address, status, &body)
    }
}

#[async_trait]
impl Transport for Jolokia {
    fn has_cheap_calls(&self) -> bool {
        true
    }

    fn key_argument(&self, key: &str) -> Result<String, UnsafeKey> {
        if RESERVED_ARGUMENTS.contains(&key) {
            return Err(UnsafeKey::ForJolokia);
        }
        Ok(key.to_owned())
    }

    async fn read(&self, peer: Peer, bean: &str, attribute: &str) -> Result<String, JmxError> {
        let request = json!({"type": "read", "mbean": bean, "attribute": attribute});

        match self.post(peer.address, request, SHORT_TIMEOUT).await? {
            Value::String(text) => Ok(text),
            other => Ok(other.to_string()),
        }
    }

    async fn write(
        &self,
        peer: Peer,
        bean: &str,
        attribute: &str,
        value: &Value,
    ) -> Result<(), JmxError> {
        let request =
            json!({"type": "write", "mbean": bean, "attribute": attribute, "value": value});
        match self.post(peer.address, request, SHORT_TIMEOUT).await {
            Ok(_) => return Ok(()),
            Err(JmxError::Failed(_, reason)) if reason.contains(WRITE_ONLY) => {}
            Err(error) => return Err(error),
        }

        let written = self.native.write(peer, bean, attribute, value).await;
        written.map_err(|error| {
            let reason = format!("Jolokia 1.x cannot write {attribute}, and native {error}");
            let fix = "upgrade the agent to Jolokia 2; or, beside `jolokia`, \
                       give the `port` or `tunnel` by which native JMX reaches the node";
            JmxError::denied(peer.address, &reason, fix)
        })
    }

    async fn invoke(
        &self,
        peer: Peer,
        bean: &str,
        operation: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<(), JmxError> {
        let request = exec_request(bean, operation, json!(arguments));
        self.post(peer.address, request, timeout).await?;
        Ok(())
    }

    async fn flush(&self, peer: Peer, keyspace: &str, tables: &[&str]) -> Result<(), JmxError> {
        let request = exec_request(STORAGE_SERVICE, FLUSH, json!([keyspace, tables]));
        self.post(peer.address, request, LONG_TIMEOUT).await?;
        Ok(())
    }

    async fn upgrade_sstables(&self, peer: Peer, table: &TableName) -> Result<(), JmxError> {
        let skips_current_format = false;
        let jobs = 1;
        let arguments = json!([table.keyspace, skips_current_format, jobs, [table.table]]);
        let request = exec_request(STORAGE_SERVICE, UPGRADE_SSTABLES, arguments);

        let status = self.post(peer.address, request, LONG_TIMEOUT).await?;
        if status != 0 {
            return Err(JmxError::failed(
                peer.address,
                "it did not rewrite every file",
            ));
        }
        Ok(())
    }

    async fn snapshots(&self, peer: Peer) -> Result<Vec<Snapshot>, JmxError> {
        // Jolokia cannot turn the details into JSON, so they are asked for as Java prints them.
        let mut request = exec_request(STORAGE_SERVICE, SNAPSHOT_DETAILS, json!([{}]));
        request["config"] = json!({"maxDepth": 1, "maxCollectionSize": 0, "maxObjects": 0});

        let reply = self.post(peer.address, request, LONG_TIMEOUT).await?;
        parse_snapshots(&reply)
            .ok_or_else(|| JmxError::failed(peer.address, "its list of snapshots cannot be read"))
    }

    async fn clear_snapshot(&self, peer: Peer, tag: &str, keyspace: &str) -> Result<(), JmxError> {
        let request = exec_request(STORAGE_SERVICE, CLEAR_SNAPSHOT, json!([tag, [keyspace]]));
        self.post(peer.address, request, LONG_TIMEOUT).await?;
        Ok(())
    }

    async fn sample(
        &self,
        peer: Peer,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let arguments = json!([duration.as_millis(), SAMPLER_CAPACITY, limit, SAMPLERS]);
        let request = exec_request(STORAGE_SERVICE, SAMPLE_PARTITIONS, arguments);
        let reply = self
            .post(peer.address, request, duration + SHORT_TIMEOUT)
            .await?;

        let mut samples = Vec::new();
        for sampler in SAMPLERS {
            let is_write = sampler == "WRITES";
            let entries = reply[sampler].as_array().into_iter().flatten();
            samples.extend(entries.filter_map(|entry| parse_sample(entry, is_write)));
        }
        Ok(samples)
    }
}

fn exec_request(bean: &str, operation: &str, arguments: Value) -> Value {
    json!({"type": "exec", "mbean": bean, "operation": operation, "arguments": arguments})
}

fn value_of_reply(address: IpAddr, status: StatusCode, body: &[u8]) -> Result<Value, JmxError> {
    if status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN {
        return Err(JmxError::unusable(
            address,
            "Jolokia refuses the login",
            CHECK_LOGIN,
        ));
    }

    if let Ok(mut reply) = serde_json::from_slice::<Value>(body) {
        if reply["status"] == 200 {
            return Ok(reply["value"].take());
        }
        if let Some(reason) = reply["error"].as_str() {
            if reply["status"] == StatusCode::FORBIDDEN.as_u16() {
                let fix = "allow the call in the agent's jolokia-access.xml";
                return Err(JmxError::denied(address, reason, fix));
            }
            return Err(JmxError::failed(address, reason));
        }
    }

    let reason = format!("the reply (HTTP {status}) is not Jolokia's");
    Err(JmxError::failed(address, &reason))
}

fn http_error(address: IpAddr, error: &reqwest::Error) -> JmxError {
    let cause = root_cause(error);

    match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(refusal)) if is_wrong_name(refusal) => {
            JmxError::WrongName(address, refusal.to_string())
        }
        _ => JmxError::Unreachable(address, cause.to_string()),
    }
}

/// An I/O error's `source` skips the error that it wraps, which is where a TLS error is.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let wrapped = error
        .downcast_ref::<io::Error>()
        .and_then(|error| error.get_ref());

    match wrapped {
        Some(wrapped) => root_cause(wrapped),
        None => error.source().map_or(error, root_cause),
    }
}

/// The reply maps each tag to one text, which describes every table that has that snapshot.
fn parse_snapshots(reply: &Value) -> Option<Vec<Snapshot>> {
    let mut snapshots = Vec::new();

    for (tag, details) in reply.as_object()? {
        let details = details.as_str()?;
        if !details.contains("Keyspace name=") {
            return None;
        }

        let keyspaces = values_after("Keyspace name=", details);
        let tables = values_after("Column family name=", details);
        let mut times = values_after("Creation time=", details);
        for (keyspace, table) in keyspaces.zip(tables) {
            let created_at = times.next().unwrap_or_default();
            snapshots.push(Snapshot::new(
                tag,
                TableName::new(keyspace, table),
                created_at,
            ));
        }
    }
    Some(snapshots)
}

/// Every value that has this label, in a text such as `{a=1, b=2}`.
fn values_after<'a>(label: &'a str, details: &'a str) -> impl Iterator<Item = &'a str> {
    details
        .split(label)
        .skip(1)
        .map(|rest| rest.split([',', '}']).next().unwrap_or_default())
}

fn parse_sample(entry: &Value, is_write: bool) -> Option<Sampled> {
    Some(Sampled {
        table: entry["table"].as_str()?.into(),
        key: entry["value"].as_str()?.into(),
        is_write,
        count: entry["count"].as_u64()?,
    })
}
