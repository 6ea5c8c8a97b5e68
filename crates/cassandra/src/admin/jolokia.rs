//! JMX over HTTP.

use std::{error::Error, net::IpAddr, time::Duration};

use cassmask_model::cql::TableName;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Jmx, JmxError, QUICK, SLOW, STORAGE, Sampled, Snapshot};
use crate::{config::JmxConfig, verifier::is_wrong_name};

/// An I/O error's `source` skips the error that it wraps, which is where a TLS error is.
fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    let wrapped = error
        .downcast_ref::<std::io::Error>()
        .and_then(|error| error.get_ref());
    match wrapped {
        Some(wrapped) => root_cause(wrapped),
        None => error.source().map_or(error, root_cause),
    }
}

impl Jmx<'_> {
    pub(super) async fn post(self, request: Value, timeout: Duration) -> Result<Value, JmxError> {
        let failed =
            |words: &str| JmxError::Failed(self.address, words.chars().take(300).collect());
        let JmxConfig::Jolokia { url, login, client } = self.config else {
            return Err(failed("it is not set up for Jolokia"));
        };
        let host = if let IpAddr::V6(address) = self.address {
            format!("[{address}]")
        } else {
            self.address.to_string()
        };
        let mut post = client
            .post(
                url.replace("{address}", &host)
                    .trim_end_matches('/')
                    .to_owned()
                    + "/",
            )
            // Without it, some agents decode a key in their JVM's default charset.
            .header(
                reqwest::header::CONTENT_TYPE,
                "application/json; charset=utf-8",
            )
            .json(&request)
            .timeout(timeout);
        if let Some(login) = login {
            post = post.basic_auth(&login.username, Some(login.password.expose_secret()));
        }
        let unreachable = |error: reqwest::Error| {
            let cause = root_cause(&error);
            match cause.downcast_ref() {
                Some(rustls::Error::InvalidCertificate(refusal)) if is_wrong_name(refusal) => {
                    JmxError::WrongName(self.address, refusal.to_string())
                }
                _ => JmxError::Unreachable(self.address, cause.to_string()),
            }
        };
        let response = post.send().await.map_err(unreachable)?;
        let status = response.status();
        match serde_json::from_slice::<Value>(&response.bytes().await.map_err(unreachable)?) {
            _ if matches!(status.as_u16(), 401 | 403) => Err(failed("Jolokia refuses the login")),
            Ok(mut reply) if reply["status"] == 200 => Ok(reply["value"].take()),
            Ok(reply) if reply["error"].is_string() => {
                Err(failed(reply["error"].as_str().unwrap_or_default()))
            }
            _ => Err(failed(&format!(
                "the reply (HTTP {status}) is not Jolokia's"
            ))),
        }
    }

    /// Jolokia cannot turn the details into JSON, so they are asked for as Java prints them.
    pub(super) async fn snapshot_details(self) -> Result<Vec<Snapshot>, JmxError> {
        let config = json!({"maxDepth": 1, "maxCollectionSize": 0, "maxObjects": 0});
        let request = json!({"type": "exec", "mbean": STORAGE, "operation": "getSnapshotDetails(java.util.Map)", "arguments": [{}], "config": config});
        let unreadable =
            || JmxError::Failed(self.address, "its list of snapshots cannot be read".into());
        let (reply, mut snapshots) = (self.post(request, SLOW).await?, Vec::new());
        for (tag, details) in reply.as_object().ok_or_else(unreadable)? {
            let details = details
                .as_str()
                .filter(|it| it.contains("Keyspace name="))
                .ok_or_else(unreadable)?;
            let words = |label| {
                details
                    .split(label)
                    .skip(1)
                    .map(|rest: &str| rest.split([',', '}']).next().unwrap_or_default())
            };
            let tables = words("Keyspace name=")
                .zip(words("Column family name="))
                .map(|(keyspace, table)| TableName::new(keyspace, table));
            let times = words("Creation time=").chain(std::iter::repeat(""));
            snapshots.extend(
                tables
                    .zip(times)
                    .map(|(table, time)| Snapshot::new(tag, table, time)),
            );
        }
        Ok(snapshots)
    }

    pub(super) async fn sample_partitions(
        self,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let arguments = json!([duration.as_millis(), 1024, limit, ["READS", "WRITES"]]);
        let request = json!({"type": "exec", "mbean": STORAGE, "operation": "samplePartitions(int,int,int,java.util.List)", "arguments": arguments});
        let reply = self.post(request, duration + QUICK).await?;
        let of = |sampler: &'static str| {
            reply[sampler]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(move |it| {
                    Some(Sampled {
                        table: it["table"].as_str()?.into(),
                        key: it["value"].as_str()?.into(),
                        is_write: sampler == "WRITES",
                        count: it["count"].as_u64()?,
                    })
                })
        };
        Ok(of("READS").chain(of("WRITES")).collect())
    }
}
