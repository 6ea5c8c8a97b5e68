//! The errors that several of the denylist's operations share.

use cassmask_cassandra::{
    admin::JmxError,
    cql::{Cluster, CqlError, denylist::TABLE},
};
use cassmask_model::{Error as ModelError, cql::TableName, suggest};
use cassmask_schemas::{Code, Error};

use crate::store::StoreError;

pub const STALE: &str = "as of the last load: the list cannot be read now";

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        ModelError::from(error).into()
    }
}

pub fn jmx_error(error: JmxError) -> Error {
    ModelError::from(error).into()
}

pub fn unreadable_list(cluster: &Cluster, cause: CqlError) -> Error {
    let node_count = cluster.nodes().len();
    let hint = match cause {
        CqlError::Unauthorized(_) => cluster.grant("SELECT", TABLE),
        CqlError::Unavailable { required, .. } if required as usize > node_count => format!(
            "system_distributed has more replicas than the cluster has nodes: \
             ALTER KEYSPACE system_distributed WITH replication = \
             {{'class': 'SimpleStrategy', 'replication_factor': {node_count}}};"
        ),
        _ => "`nodetool status` shows which nodes are down".into(),
    };

    let is_transient = cause.is_transient();
    let mut error = Error::from(cause.during("read the denylist"));
    if is_transient {
        error.code = Code::Unreachable;
    }
    error.hint(hint)
}

pub fn unreadable_schema(cause: CqlError) -> Error {
    cause.during("read the schema").into()
}

/// Says why a node is not told to reload.
pub fn reload_would_lift_blocks(cause: &CqlError) -> String {
    format!("it cannot read the list ({cause}), so a reload would lift its blocks")
}

pub fn needs_superuser_or_jmx(cluster: &Cluster) -> Error {
    let message = format!(
        "without JMX it takes a superuser to change the denylist of cluster {}",
        cluster.config.name
    );
    Error::new(Code::NotAllowed, message)
        .hint("add `jmx: {}` to the cluster, or log in as a superuser")
}

pub async fn no_such_table(cluster: &Cluster, table: &TableName) -> Error {
    let hint = if let Ok(Some(keyspace)) = cluster.keyspace(&table.keyspace).await {
        let names = keyspace
            .user_tables()
            .map(|schema| schema.name.table.as_str());
        suggest::name_hint(&table.table, names)
    } else {
        let names = cluster.keyspace_names().await.unwrap_or_default();
        let suggestion = suggest::name_hint(&table.keyspace, names.iter().map(String::as_str));
        format!("nor does its keyspace; {suggestion}")
    };
    Error::new(Code::Refused, format!("table {table} does not exist")).hint(hint)
}

/// Why the list could not be loaded.
#[derive(Clone)]
pub enum LoadError {
    Connect(Error),
    Read(Error),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Connect(error) | LoadError::Read(error) => error,
        }
    }
}
