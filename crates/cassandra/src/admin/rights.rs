//! The rights that our JMX calls need, each proved by a call that needs it and changes nothing.

use cassmask_model::cql::TableName;
use serde_json::json;

use super::{
    Jmx, JmxError, Refused,
    transport::{CACHES, SHORT_TIMEOUT, STORAGE_PROXY, STORAGE_SERVICE},
};
use crate::figure::Figure;

/// A node grants reading, writing and calling for a whole MBean, so one call of each kind tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    CallStorageProxy,
    WriteStorageProxy,
    ReadStorageProxy,
    CallStorageService,
    CallCaches,
    ReadMetrics,
}

impl Right {
    /// Where each call starts a JVM, only the rights to change something are proved. Nor can
    /// nodetool try `Caches`, all of whose operations change something.
    pub fn provable_by(jmx: Jmx<'_>) -> Vec<Self> {
        let mut rights = vec![
            Self::CallStorageProxy,
            Self::WriteStorageProxy,
            Self::CallStorageService,
        ];
        if jmx.has_cheap_calls() {
            rights.extend([Self::CallCaches, Self::ReadStorageProxy, Self::ReadMetrics]);
        }
        rights
    }

    /// What we do with the right.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::CallStorageProxy => "change and reload the denylist",
            Self::WriteStorageProxy => "set the denylist's switches",
            Self::ReadStorageProxy => "read the denylist's load counters",
            Self::CallStorageService => "flush, erase snapshots and sample",
            Self::CallCaches => "rewrite saved caches",
            Self::ReadMetrics => "read metrics",
        }
    }

    pub async fn prove(self, jmx: Jmx<'_>) -> Result<(), JmxError> {
        match self {
            Self::CallStorageProxy => jmx.try_denylist_operation().await,
            Self::WriteStorageProxy => {
                // Since Cassandra 4.0 this attribute's setter is empty.
                let attribute = "OtcBacklogExpirationInterval";
                jmx.transport()
                    .write(jmx.peer(), STORAGE_PROXY, attribute, &json!(0))
                    .await
            }
            Self::ReadStorageProxy => {
                jmx.denylist_loads().await?;
                Ok(())
            }
            Self::CallStorageService => {
                let operation = "getKeyspaceReplicationInfo";
                jmx.invoke(STORAGE_SERVICE, operation, &["system"], SHORT_TIMEOUT)
                    .await
            }
            Self::CallCaches => {
                // The right is checked before the operation is looked for.
                let operation = "noSuchOperation";
                match jmx.invoke(CACHES, operation, &[], SHORT_TIMEOUT).await {
                    Err(JmxError::Failed(..)) => Ok(()),
                    other => other,
                }
            }
            Self::ReadMetrics => {
                let table = TableName::new("system", "local");
                jmx.figure(&table, Figure::DiskBytes).await?;
                jmx.denylist_refusals(Refused::All).await?;
                Ok(())
            }
        }
    }
}
