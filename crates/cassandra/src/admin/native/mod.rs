//! JMX spoken to each node directly, with no agent and no JVM.

mod failure;
mod replies;
mod settings;

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use cassmask_jmx::{Argument, Client, Value};
use cassmask_model::{cql::TableName, system::lock};
use uuid::Uuid;

use self::failure::{Permission, explain};
pub use self::settings::NativeSettings;
use super::{
    JmxError, Sampled, Snapshot, UnsafeKey,
    backoff::Backoff,
    transport::{
        LONG_TIMEOUT, Peer, SAMPLER_CAPACITY, SAMPLERS, SHORT_TIMEOUT, STORAGE_SERVICE, Transport,
    },
};

pub struct Native {
    settings: NativeSettings,
    backoff: Arc<Backoff>,
    /// Each client keeps a session, in which it has confirmed that host id.
    clients: Mutex<HashMap<IpAddr, (Uuid, Arc<Client>)>>,
}

impl Native {
    pub fn new(settings: NativeSettings, backoff: Arc<Backoff>) -> Self {
        Self {
            settings,
            backoff,
            clients: Mutex::default(),
        }
    }

    /// A node that has replaced another at its address gets a new client.
    fn client(&self, peer: Peer) -> Arc<Client> {
        let mut clients = lock(&self.clients);
        if let Some((host_id, client)) = clients.get(&peer.address)
            && *host_id == peer.host_id
        {
            return client.clone();
        }

        let client = Arc::new(Client::new(self.settings.endpoint(peer)));
        clients.insert(peer.address, (peer.host_id, client.clone()));
        client
    }

    /// Makes a call that needs this permission on this MBean.
    async fn attempt<T>(
        &self,
        peer: Peer,
        permission: Permission,
        bean: &str,
        call: impl Future<Output = Result<T, cassmask_jmx::Error>>,
    ) -> Result<T, JmxError> {
        let explained = async {
            let grant = || permission.grant(bean, self.settings.username());
            let result = call.await;
            result.map_err(|error| explain(error, peer.address, &self.settings, grant))
        };
        self.backoff.attempt(peer.address, explained).await
    }

    async fn call(
        &self,
        peer: Peer,
        bean: &str,
        operation: &str,
        arguments: &[Argument<'_>],
        timeout: Duration,
    ) -> Result<Value, JmxError> {
        let client = self.client(peer);
        let call = client.invoke(bean, operation, arguments, timeout);
        self.attempt(peer, Permission::Execute, bean, call).await
    }

    /// Calls an operation that works on the node's files.
    async fn call_storage_service(
        &self,
        peer: Peer,
        operation: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Value, JmxError> {
        self.call(peer, STORAGE_SERVICE, operation, arguments, LONG_TIMEOUT)
            .await
    }
}

#[async_trait]
impl Transport for Native {
    fn has_cheap_calls(&self) -> bool {
        true
    }

    fn key_argument(&self, key: &str) -> Result<String, UnsafeKey> {
        Ok(key.to_owned())
    }

    async fn read(&self, peer: Peer, bean: &str, attribute: &str) -> Result<String, JmxError> {
        let client = self.client(peer);
        let call = client.get(bean, attribute, SHORT_TIMEOUT);

        match self.attempt(peer, Permission::Select, bean, call).await? {
            Value::Text(text) => Ok(text),
            Value::Boolean(value) => Ok(value.to_string()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Float(number) => Ok(number.to_string()),
            Value::Null | Value::List(_) | Value::Map(_) | Value::Other(_) => {
                let reason = format!("its {attribute} is neither text nor a number");
                Err(JmxError::failed(peer.address, &reason))
            }
        }
    }

    async fn write(
        &self,
        peer: Peer,
        bean: &str,
        attribute: &str,
        value: &serde_json::Value,
    ) -> Result<(), JmxError> {
        let int = value.as_i64().and_then(|number| number.try_into().ok());
        let argument = match (value.as_bool(), int) {
            (Some(value), _) => Argument::Boolean(value),
            (None, Some(number)) => Argument::Int(number),
            (None, None) => {
                let reason = format!("{attribute} cannot be set to {value}");
                return Err(JmxError::failed(peer.address, &reason));
            }
        };

        let client = self.client(peer);
        let call = client.set(bean, attribute, argument, SHORT_TIMEOUT);
        self.attempt(peer, Permission::Modify, bean, call).await
    }

    async fn invoke(
        &self,
        peer: Peer,
        bean: &str,
        operation: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<(), JmxError> {
        let arguments: Vec<_> = arguments.iter().copied().map(Argument::Text).collect();
        self.call(peer, bean, operation, &arguments, timeout)
            .await?;
        Ok(())
    }

    async fn flush(&self, peer: Peer, keyspace: &str, tables: &[&str]) -> Result<(), JmxError> {
        let arguments = [Argument::Text(keyspace), Argument::TextArray(tables)];
        self.call_storage_service(peer, "forceKeyspaceFlush", &arguments)
            .await?;
        Ok(())
    }

    async fn upgrade_sstables(&self, peer: Peer, table: &TableName) -> Result<(), JmxError> {
        let skips_current_format = false;
        let jobs = 1;
        let tables = [table.table.as_str()];
        let arguments = [
            Argument::Text(&table.keyspace),
            Argument::Boolean(skips_current_format),
            Argument::Int(jobs),
            Argument::TextArray(&tables),
        ];

        let status = self
            .call_storage_service(peer, "upgradeSSTables", &arguments)
            .await?;
        if status != Value::Integer(0) {
            let reason = "it did not rewrite every file";
            return Err(JmxError::failed(peer.address, reason));
        }
        Ok(())
    }

    async fn snapshots(&self, peer: Peer) -> Result<Vec<Snapshot>, JmxError> {
        let no_options = [Argument::Null("java.util.Map")];
        let reply = self
            .call_storage_service(peer, "getSnapshotDetails", &no_options)
            .await?;

        replies::snapshots(&reply)
            .ok_or_else(|| JmxError::failed(peer.address, "its list of snapshots cannot be read"))
    }

    async fn clear_snapshot(&self, peer: Peer, tag: &str, keyspace: &str) -> Result<(), JmxError> {
        let keyspaces = [keyspace];
        let arguments = [Argument::Text(tag), Argument::TextArray(&keyspaces)];
        self.call_storage_service(peer, "clearSnapshot", &arguments)
            .await?;
        Ok(())
    }

    async fn sample(
        &self,
        peer: Peer,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let arguments = [
            Argument::Int(duration.as_millis().try_into().unwrap_or(i32::MAX)),
            Argument::Int(SAMPLER_CAPACITY as i32),
            Argument::Int(limit.try_into().unwrap_or(i32::MAX)),
            Argument::TextList(&SAMPLERS),
        ];

        let timeout = duration + SHORT_TIMEOUT;
        let reply = self
            .call(
                peer,
                STORAGE_SERVICE,
                "samplePartitions",
                &arguments,
                timeout,
            )
            .await?;
        replies::samples(&reply)
            .ok_or_else(|| JmxError::failed(peer.address, "its sample cannot be read"))
    }
}
