//! Writes a change's row. Cassandra lets only a superuser do that by CQL, so other roles ask a node's MBean.

use std::time::{Duration, Instant};

use cassmask_cassandra::{
    admin::{Jmx, JmxError, KeyArgument, UnsafeKey},
    config::JmxConfig,
    cql::{Cluster, CqlError, Node, Retry, denylist::TABLE},
};
use cassmask_model::cql::{TableName, TableSchema, key_string};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change},
};
use futures::future::select_ok;
use jiff::Timestamp;

use super::{Denylist, request::Target, settings::Poll, unreadable};
use crate::store::ChangeRecord;

const WRITE_PATIENCE: Duration = Duration::from_secs(8);
const CONFIRMATION_LASTS: Duration = Duration::from_secs(5);
/// At consistency ONE, a read may reach a replica before the write does.
const READ_BACKS: usize = 10;
const READ_BACK_PAUSE: Duration = Duration::from_millis(100);

/// How one key's row can be written.
#[derive(Clone)]
pub enum Route {
    Cql,
    MBean { node: Node, key: KeyArgument },
}

/// A node whose JMX has answered as that node, under the configuration with this fingerprint.
pub struct Confirmation {
    node: Node,
    fingerprint: blake3::Hash,
    at: Instant,
}

impl Denylist {
    /// The error says why there is no way, and nothing has been changed.
    pub(super) async fn route(
        &self,
        cluster: &Cluster,
        poll: &Poll,
        table: &TableName,
        schema: Option<&TableSchema>,
        key: &[u8],
        action: Action,
    ) -> Result<Route, Error> {
        let may_write = cluster
            .denylist(&poll.combined().consistency)
            .may_write()
            .await;
        if may_write
            .map_err(|error| error.during("find out whether the role may write the denylist"))?
        {
            return Ok(Route::Cql);
        }

        let Some(config) = &cluster.config.jmx else {
            return Err(needs_superuser_or_jmx(cluster));
        };
        let by_hand = format!("as a superuser, run: {}", statement(table, key, action));
        let Some(schema) = schema else {
            let message = format!(
                "{table} does not exist, so it takes a superuser to remove its denylist rows"
            );
            return Err(Error::new(Code::NotAllowed, message).hint(by_hand));
        };
        let Some(text) = key_string::print(schema.partition_key(), key) else {
            let message = "the MBean's key syntax cannot express these bytes, so it takes a superuser to write their row";
            return Err(Error::new(Code::NotAllowed, message).hint(by_hand));
        };
        let key = KeyArgument::new(config, &text).map_err(|cause| {
            let hint = match cause {
                UnsafeKey::ForNodetool => {
                    format!("use `jmx.jolokia` for the cluster; or, {by_hand}")
                }
                UnsafeKey::ForJolokia => by_hand,
            };
            Error::new(Code::Refused, cause.to_string()).hint(hint)
        })?;

        let node = self.confirmed_node(cluster, config, poll).await?;
        Ok(Route::MBean { node, key })
    }

    /// Changes that come together share one confirmation, which under nodetool starts a JVM for each node.
    async fn confirmed_node(
        &self,
        cluster: &Cluster,
        config: &JmxConfig,
        poll: &Poll,
    ) -> Result<Node, Error> {
        let fingerprint = cluster.config.fingerprint;
        let mut last = self.confirmation.lock().await;
        if let Some(last) = &*last
            && last.at.elapsed() < CONFIRMATION_LASTS
            && last.fingerprint == fingerprint
            && poll.0.contains_key(&last.node.id)
        {
            return Ok(last.node.clone());
        }

        let node = node_with_jmx(cluster, config, poll).await?;
        *last = Some(Confirmation {
            node: node.clone(),
            fingerprint,
            at: Instant::now(),
        });
        Ok(node)
    }

    /// Writes or deletes the row. Doing so twice does no harm.
    pub(super) async fn write_row(
        &self,
        record: &ChangeRecord,
        target: &Target,
        route: &Route,
    ) -> Result<(), Error> {
        match route {
            Route::Cql => write_by_cql(record, target).await,
            Route::MBean { node, key } => {
                self.write_by_mbean(&record.change, target, node, key).await
            }
        }
    }

    async fn write_by_mbean(
        &self,
        change: &Change,
        target: &Target,
        node: &Node,
        key: &KeyArgument,
    ) -> Result<(), Error> {
        let cluster = &target.cluster;
        let config = cluster
            .config
            .jmx
            .as_ref()
            .ok_or_else(|| needs_superuser_or_jmx(cluster))?;
        let jmx = Jmx {
            config,
            address: node.address,
        };
        let rows = cluster.denylist(&target.poll.combined().consistency);
        let is_listed = || rows.has_on(node, &target.table, &target.key);
        let is_add = change.action == Action::Add;

        // The MBean also reloads the table's keys, which lifts every block on a node that cannot read them.
        let reloading = self.reload_lock(node);
        let _reloading = reloading.lock().await;
        let was_listed = is_listed()
            .await
            .map_err(|error| unreadable(cluster, error))?;

        let called = if is_add {
            jmx.add_denylist_key(&target.table, key).await
        } else {
            jmx.remove_denylist_key(&target.table, key).await
        };

        // Only the row shows what happened: a call can fail after it has written, or succeed and write nothing.
        let mut listed = is_listed().await;
        for _ in 1..READ_BACKS {
            if listed == Ok(is_add) {
                break;
            }
            tokio::time::sleep(READ_BACK_PAUSE).await;
            listed = is_listed().await;
        }

        match (called, listed) {
            (Ok(()), Ok(listed)) if listed == is_add => Ok(()),
            (Err(_), Ok(listed)) if listed == is_add && listed != was_listed => Ok(()),
            (Err(error @ JmxError::Failed(..)), Ok(_)) => {
                let message = format!("cannot write to the denylist: {error}");
                Err(Error {
                    message,
                    ..super::jmx_error(error)
                })
            }
            (Err(error), _) => Err(uncertain(error)),
            (Ok(()), Err(error)) => Err(uncertain(format!("the row cannot be read back: {error}"))),
            (Ok(()), Ok(_)) => Err(uncertain(format!(
                "{} took the change, but the list does not show it; the nodes' clocks may differ",
                node.address
            ))),
        }
    }
}

pub fn needs_superuser_or_jmx(cluster: &Cluster) -> Error {
    let message = format!(
        "without JMX it takes a superuser to change the denylist of cluster {}",
        cluster.config.name
    );
    Error::new(Code::NotAllowed, message).hint(
        "add `jmx: {jolokia: \"http://{address}:8778/jolokia\"}` or `jmx: {nodetool: [ssh, \"{address}\", nodetool]}` \
         to the cluster, or log in as a superuser",
    )
}

/// The change as CQL, for a person to run. Cassandra allows no quote in the name of a keyspace or table, but a row
/// that someone else wrote may have one.
fn statement(table: &TableName, key: &[u8], action: Action) -> String {
    let keyspace = table.keyspace.replace('\'', "''");
    let table = table.table.replace('\'', "''");
    let key = hex::encode(key);
    if action == Action::Add {
        format!(
            "INSERT INTO {TABLE} (ks_name, table_name, key) VALUES ('{keyspace}', '{table}', 0x{key});"
        )
    } else {
        format!(
            "DELETE FROM {TABLE} WHERE ks_name = '{keyspace}' AND table_name = '{table}' AND key = 0x{key};"
        )
    }
}

/// The first node whose JMX answers as that very node. A wrong `jmx` must not change another cluster's list.
async fn node_with_jmx(cluster: &Cluster, config: &JmxConfig, poll: &Poll) -> Result<Node, Error> {
    let confirm = async |node: Node| {
        Jmx {
            config,
            address: node.address,
        }
        .confirm(node.id)
        .await?;
        Ok::<Node, JmxError>(node)
    };
    let answering = cluster
        .nodes()
        .into_iter()
        .filter(|node| poll.0.contains_key(&node.id));
    let attempts: Vec<_> = answering.map(|node| Box::pin(confirm(node))).collect();
    if attempts.is_empty() {
        return Err(CqlError::NoConnection
            .during("write to the denylist")
            .into());
    }

    match select_ok(attempts).await {
        Ok((node, _)) => Ok(node),
        Err(error) => {
            let message = format!(
                "a role that is no superuser changes the denylist through JMX, but {error}"
            );
            Err(Error {
                message,
                ..super::jmx_error(error)
            })
        }
    }
}

async fn write_by_cql(record: &ChangeRecord, target: &Target) -> Result<(), Error> {
    let rows = target.cluster.denylist(&target.poll.combined().consistency);
    let ttl = || match record.change.until {
        Some(until) => (until.duration_since(Timestamp::now()).as_secs() + 1).max(1) as i32,
        None => 0,
    };
    let write = |_| async {
        match record.change.action {
            Action::Add => {
                rows.insert(&target.table, &target.key, record.written, ttl())
                    .await
            }
            // A row that the MBean wrote has its node's write time, which is later than the one on record.
            Action::Expire if record.through_mbean => {
                rows.delete(
                    &target.table,
                    &target.key,
                    target.cluster.write_time().await?,
                )
                .await
            }
            Action::Remove | Action::Expire => {
                rows.delete(&target.table, &target.key, record.written)
                    .await
            }
        }
    };

    match Retry::with_patience(WRITE_PATIENCE)
        .run("the denylist", write)
        .await
    {
        Ok(()) => Ok(()),
        Err(error) if error.is_transient() => Err(uncertain(error)),
        // The role could write a moment ago, and the next try goes through the MBean.
        Err(error @ CqlError::Unauthorized(_)) => Err(error
            .during("write to the denylist")
            .hint("repeat the command")
            .into()),
        Err(error) => Err(error.during("write to the denylist").into()),
    }
}

fn uncertain(cause: impl std::fmt::Display) -> Error {
    let message =
        format!("cannot write to the denylist, so the change may or may not be stored: {cause}");
    Error::new(Code::Incomplete, message).hint("repeat the command")
}
