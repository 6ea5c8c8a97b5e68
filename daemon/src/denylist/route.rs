//! Chooses how a row is written. Cassandra lets only a superuser do that by CQL, so other roles ask a node's MBean.

use std::time::{Duration, Instant};

use cassmask_cassandra::{
    admin::{JmxError, KeyArgument},
    config::JmxConfig,
    cql::{Cluster, CqlError, Node, denylist::TABLE},
};
use cassmask_model::cql::{TableName, TableSchema, key_string};
use cassmask_schemas::{Code, Error, denylist::Action};
use futures::future::select_ok;
use tokio::sync::Mutex;

use super::{
    errors::{jmx_error, needs_superuser_or_jmx},
    nodes::jmx_of,
    settings::NodeSettings,
};

const CONFIRMATION_LASTS: Duration = Duration::from_secs(5);

/// How one key's row can be written.
#[derive(Clone)]
pub enum Route {
    Cql,
    MBean { node: Node, key: KeyArgument },
}

/// The row that a change writes or deletes.
pub struct Row<'a> {
    pub table: &'a TableName,
    /// None for a table that no longer exists.
    pub schema: Option<&'a TableSchema>,
    pub key: &'a [u8],
    pub action: Action,
}

#[derive(Default)]
pub struct Router {
    last_confirmation: Mutex<Option<Confirmation>>,
}

/// A node whose JMX has answered as that node, under the configuration with this fingerprint.
struct Confirmation {
    node: Node,
    fingerprint: blake3::Hash,
    confirmed_at: Instant,
}

impl Router {
    /// An error says why there is no route. Nothing has been changed then.
    pub async fn choose(
        &self,
        cluster: &Cluster,
        poll: &NodeSettings,
        may_write: Result<bool, CqlError>,
        row: Row<'_>,
    ) -> Result<Route, Error> {
        let may_write = may_write
            .map_err(|error| error.during("find out whether the role may write the denylist"))?;
        if may_write {
            return Ok(Route::Cql);
        }

        let Some(config) = &cluster.config.jmx else {
            return Err(needs_superuser_or_jmx(cluster));
        };
        let key = mbean_key(config, row)?;
        let node = self.confirmed_node(cluster, config, poll).await?;
        Ok(Route::MBean { node, key })
    }

    /// Changes that come together share one confirmation, which under nodetool starts a JVM for each node.
    async fn confirmed_node(
        &self,
        cluster: &Cluster,
        config: &JmxConfig,
        poll: &NodeSettings,
    ) -> Result<Node, Error> {
        let fingerprint = cluster.config.fingerprint;
        let mut last = self.last_confirmation.lock().await;
        if let Some(last) = &*last
            && last.confirmed_at.elapsed() < CONFIRMATION_LASTS
            && last.fingerprint == fingerprint
            && poll.has_answered(&last.node)
        {
            return Ok(last.node.clone());
        }

        let node = node_with_jmx(cluster, config, poll).await?;
        *last = Some(Confirmation {
            node: node.clone(),
            fingerprint,
            confirmed_at: Instant::now(),
        });
        Ok(node)
    }
}

/// The key as the MBean takes it. Where it cannot, the error's hint has the statement for a superuser to run.
fn mbean_key(config: &JmxConfig, row: Row<'_>) -> Result<KeyArgument, Error> {
    let Row {
        table,
        schema,
        key,
        action,
    } = row;
    let by_hand = format!("as a superuser, run: {}", statement(table, key, action));

    let Some(schema) = schema else {
        let message =
            format!("{table} does not exist, so it takes a superuser to remove its denylist rows");
        return Err(Error::new(Code::NotAllowed, message).hint(by_hand));
    };
    let Some(text) = key_string::print(schema.partition_key(), key) else {
        let message = "the MBean's key syntax cannot express these bytes, \
                       so it takes a superuser to write their row";
        return Err(Error::new(Code::NotAllowed, message).hint(by_hand));
    };

    KeyArgument::new(config, &text).map_err(|cause| {
        let hint = format!("use `jmx: {{}}` for the cluster, which takes any key; or, {by_hand}");
        Error::new(Code::Refused, cause.to_string()).hint(hint)
    })
}

/// The change as CQL, for a person to run. Cassandra allows no quote in the name of a keyspace or table, but a row
/// that someone else wrote may have one.
fn statement(table: &TableName, key: &[u8], action: Action) -> String {
    let keyspace = table.keyspace.replace('\'', "''");
    let table = table.table.replace('\'', "''");
    let key = hex::encode(key);

    match action {
        Action::Add => format!(
            "INSERT INTO {TABLE} (ks_name, table_name, key) \
             VALUES ('{keyspace}', '{table}', 0x{key});"
        ),
        Action::Remove | Action::Expire => format!(
            "DELETE FROM {TABLE} \
             WHERE ks_name = '{keyspace}' AND table_name = '{table}' AND key = 0x{key};"
        ),
    }
}

/// The first node whose JMX answers as that very node. A wrong `jmx` must not change another cluster's list.
async fn node_with_jmx(
    cluster: &Cluster,
    config: &JmxConfig,
    poll: &NodeSettings,
) -> Result<Node, Error> {
    let answering = poll.answering(cluster);
    if answering.is_empty() {
        return Err(CqlError::NoConnection
            .during("write to the denylist")
            .into());
    }

    let confirm = async |node: Node| {
        jmx_of(config, &node).confirm_host_id(node.id).await?;
        Ok::<Node, JmxError>(node)
    };
    let attempts: Vec<_> = answering
        .into_iter()
        .map(|node| Box::pin(confirm(node)))
        .collect();

    match select_ok(attempts).await {
        Ok((node, _)) => Ok(node),
        Err(error) => {
            let message = format!(
                "a role that is no superuser changes the denylist through JMX, but {error}"
            );
            Err(Error {
                message,
                ..jmx_error(error)
            })
        }
    }
}
