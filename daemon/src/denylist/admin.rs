//! Operations on all nodes at once: status, reload, settings, and the busiest partitions.

use std::{collections::BTreeMap, time::Duration};

use cassmask_cassandra::{
    admin::Jmx,
    config::JmxConfig,
    cql::{Cluster, Node},
};
use cassmask_model::{
    cql::{TableName, key, name},
    system::lock,
    text::{list, shell_word},
};
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{
        DenylistStatus, HotPartition, HotPartitions, Key, NodeStanding, NodeStatus, Standing,
    },
};
use futures::future::join_all;
use serde_json::Value;

use super::jmx_error;
use super::{
    Denylist,
    enforce::{Reload, cannot_read},
    settings::{self, Poll, WRITABLE},
    snapshot::partition,
    upkeep::Loaded,
};

/// How often a reload reads the list anew before it blames a node.
const REREADS: usize = 4;

fn jmx_of(cluster: &Cluster) -> Result<&JmxConfig, Error> {
    let message = || {
        format!(
            "this needs JMX, which cluster {} has not been given",
            cluster.config.name
        )
    };
    cluster.config.jmx.as_ref().ok_or_else(|| {
        Error::new(Code::Refused, message()).hint("set `jmx` for it in the configuration")
    })
}

/// The nodes that are not known to be down.
async fn live_nodes(cluster: &Cluster) -> Vec<Node> {
    let answering: Vec<_> = cluster
        .roll_call()
        .await
        .into_iter()
        .filter(|(_, answer)| answer.is_ok())
        .map(|(node, _)| node.id)
        .collect();
    let silent: Vec<_> = cluster
        .nodes()
        .iter()
        .map(|node| node.id)
        .filter(|id| !answering.contains(id))
        .collect();
    let mut live = Vec::new();
    for node in cluster.nodes() {
        if answering.contains(&node.id) || !cluster.is_known_down(&node, &silent).await {
            live.push(node);
        }
    }
    live
}

fn on_every_node(what: &str, failures: Vec<Result<(), String>>) -> Result<(), Error> {
    let (nodes, failures) = (
        failures.len(),
        failures
            .into_iter()
            .filter_map(Result::err)
            .collect::<Vec<_>>(),
    );
    match failures.len() {
        0 => Ok(()),
        failed => Err(Error::new(
            if failed == nodes {
                Code::Failed
            } else {
                Code::Incomplete
            },
            format!("cannot {what} on every node: {}", failures.join("; ")),
        )),
    }
}

impl Denylist {
    /// Where the list cannot be read, the nodes are held against the last snapshot.
    pub(super) async fn last_known(&self, counted: bool) -> Result<(Loaded, Option<Error>), Error> {
        let error = match self.load(counted).await {
            Ok(loaded) => return Ok((loaded, None)),
            Err(error) => error,
        };
        let (cluster, snapshot) = (
            self.cluster().await?,
            lock(&self.snapshot).clone().ok_or(error.clone())?,
        );
        Ok((
            Loaded {
                poll: Poll::take(&cluster).await.map_err(|_| error.clone())?,
                cluster,
                snapshot,
            },
            Some(error),
        ))
    }

    pub async fn status(&self) -> Result<DenylistStatus, Error> {
        let (loaded, stale) = self.last_known(false).await?;
        let standings = self.audit(&loaded, Reload::Never).await;
        if standings
            .iter()
            .any(|node| node.standing == Standing::OutOfStep)
        {
            self.repair.notify_one();
        }
        Ok(self.describe(&loaded, standings, stale).await)
    }

    async fn describe(
        &self,
        Loaded {
            cluster,
            poll,
            snapshot,
        }: &Loaded,
        standings: Vec<NodeStanding>,
        stale: Option<Error>,
    ) -> DenylistStatus {
        let of_node = async |(node, standing): (Node, NodeStanding)| {
            let jmx = cluster
                .config
                .jmx
                .as_ref()
                .filter(|_| poll.0.contains_key(&node.id))
                .map(|config| Jmx {
                    config,
                    address: node.address,
                });
            let loads = if let Some(jmx) = jmx {
                jmx.denylist_loads().await
            } else {
                Ok((None, None))
            };
            let (load_attempts, load_successes) = loads.clone().unwrap_or_default();
            (
                NodeStatus {
                    node: standing,
                    settings: poll.0.get(&node.id).cloned().flatten(),
                    load_attempts,
                    load_successes,
                },
                loads.err(),
            )
        };
        let (nodes, failures): (Vec<_>, Vec<_>) =
            join_all(cluster.nodes().into_iter().zip(standings).map(of_node))
                .await
                .into_iter()
                .unzip();
        let errors = stale
            .into_iter()
            .chain(failures.into_iter().flatten().map(jmx_error))
            .map(Error::into_finding);
        let findings = errors
            .chain(snapshot.warnings())
            .chain(poll.warning(cluster))
            .collect();
        DenylistStatus {
            keys: snapshot.len(),
            last_change: self.barrier.last_issued(),
            last_processed: self.barrier.processed(),
            nodes,
            findings,
        }
    }

    pub async fn reload(&self, force: bool) -> Result<DenylistStatus, Error> {
        let (mut loaded, stale) = self.last_known(true).await?;
        if let Some(error) = stale.as_ref().filter(|_| !force) {
            let hint = "to reload all the same, add --force: a node that cannot read the list then blocks nothing";
            return Err(Error::new(
                Code::Refused,
                format!("{}; a reload now would lift every block", error.message),
            )
            .hint(hint));
        }
        let (cluster, mut failures) = (&loaded.cluster.clone(), Vec::new());
        // A row for a dropped table makes a whole reload throw, so then each table is reloaded by itself.
        let has_orphans = loaded
            .snapshot
            .tables
            .values()
            .any(|keys| keys.schema.is_none());
        if let Some(config) = cluster.config.jmx.as_ref().filter(|_| !has_orphans) {
            let reload = async |node: Node| {
                let turn = self.reload_lock(&node);
                let _turn = turn.lock().await;
                if !force && loaded.snapshot.settings.enabled {
                    cluster
                        .denylist(&loaded.snapshot.settings.consistency)
                        .is_readable_on(&node)
                        .await
                        .map_err(|it| format!("{}: {}", node.address, cannot_read(&it)))?;
                }
                Jmx {
                    config,
                    address: node.address,
                }
                .load_denylist()
                .await
                .map_err(|error| error.to_string())
            };
            failures = join_all(live_nodes(cluster).await.into_iter().map(reload)).await;
        }
        on_every_node("reload", failures)?;
        let mut standings = self
            .audit(
                &loaded,
                if has_orphans {
                    Reload::First
                } else {
                    Reload::IfOutOfStep
                },
            )
            .await;
        // Others edit the list too, so it may be our reading that is behind the node's.
        for _ in 0..REREADS {
            if standings
                .iter()
                .all(|node| node.standing != Standing::OutOfStep)
            {
                break;
            }
            let Ok(newer) = self.load(false).await else {
                break;
            };
            (standings, loaded) = (self.audit(&newer, Reload::IfOutOfStep).await, newer);
        }
        let behind = list(
            standings
                .iter()
                .filter(|it| matches!(it.standing, Standing::OutOfStep | Standing::Unreachable))
                .map(|it| {
                    format!(
                        "{} ({})",
                        it.address,
                        it.detail.as_deref().unwrap_or_default()
                    )
                }),
        );
        if !behind.is_empty() {
            self.repair.notify_one();
        }
        if !behind.is_empty() && !force {
            return Err(Error::new(
                Code::Incomplete,
                format!("the daemon has the current list, but not {behind}"),
            ));
        }
        let mut status = self
            .describe(
                &loaded,
                standings,
                stale.map(|error| Error {
                    message: format!("{}; the nodes may now block nothing", error.message),
                    ..error
                }),
            )
            .await;
        status.findings.extend(jmx_of(cluster).err().map(|_| {
            Finding::warning(
                "without JMX no node was told to reload; the probes found them in step",
            )
        }));
        Ok(status)
    }

    pub async fn set(&self, setting: &str, value: &str) -> Result<(), Error> {
        let (typed, value) = (
            setting.to_lowercase().replace('-', "_"),
            value.trim().to_lowercase(),
        );
        let known = WRITABLE.iter().position(|(short, long, attribute)| {
            [*short, *long, &attribute.to_lowercase()].contains(&typed.as_str())
        });
        let unknown = || {
            Error::new(Code::Usage, format!("unknown setting `{setting}`")).hint(
                cassmask_model::suggest::hint(&typed, WRITABLE.map(|it| it.0)),
            )
        };
        let (short, _, attribute) = WRITABLE[known.ok_or_else(unknown)?];
        let value: Value = match (
            short.starts_with("max_"),
            value.as_str(),
            value.parse::<i32>(),
        ) {
            (true, _, Ok(limit @ 1..)) => limit.into(),
            (false, "true" | "on" | "yes", _) => true.into(),
            (false, "false" | "off" | "no", _) => false.into(),
            (is_limit, ..) => {
                return Err(Error::new(
                    Code::Usage,
                    format!(
                        "`{short}` takes {}",
                        if is_limit {
                            "a whole number above 0"
                        } else {
                            "true or false"
                        }
                    ),
                ));
            }
        };
        let cluster = self.cluster().await?;
        let config = jmx_of(&cluster)?;
        let set = async |node: Node| {
            let jmx = Jmx {
                config,
                address: node.address,
            };
            jmx.set_denylist(attribute, &value)
                .await
                .map_err(|error| error.to_string())?;
            match settings::of_node(&cluster, &node)
                .await
                .map(|now| serde_json::json!(now)[short].take())
            {
                Ok(now) if now == value => Ok(()),
                Ok(Value::Null) => Err(format!(
                    "it was set on {}, but reading it back needs {}",
                    node.address,
                    cluster.grant("SELECT", "system_views.settings")
                )),
                Ok(now) => Err(format!("{} still has {now}", node.address)),
                Err(error) => Err(format!(
                    "it was set on {}, but cannot be read back: {error}",
                    node.address
                )),
            }
        };
        let result = on_every_node(
            &format!("set {short}"),
            join_all(live_nodes(&cluster).await.into_iter().map(set)).await,
        );
        // A node reloads for none of these by itself.
        if let Ok(loaded) = self.load(false).await {
            self.audit(&loaded, Reload::First).await;
        }
        result
    }

    /// `names_cluster` says whether a command needs `--cluster`.
    pub async fn top(
        &self,
        duration: Duration,
        limit: usize,
        names_cluster: bool,
    ) -> Result<HotPartitions, Error> {
        let cluster = self.cluster().await?;
        let config = jmx_of(&cluster)?;
        // Each node's list also has its busiest system partitions in it.
        let answers = join_all(live_nodes(&cluster).await.into_iter().map(|node| {
            Jmx {
                config,
                address: node.address,
            }
            .sample(duration, limit + 100)
        }))
        .await;
        if let Some(Err(error)) = answers
            .first()
            .filter(|_| answers.iter().all(Result::is_err))
        {
            return Err(jmx_error(error.clone()));
        }
        let mut warnings: Vec<_> = answers
            .iter()
            .filter_map(|it| Some(Finding::warning(it.as_ref().err()?.to_string())))
            .collect();
        let mut counts = BTreeMap::<(TableName, String), (u64, u64)>::new();
        for sample in answers.into_iter().flatten().flatten() {
            let table = sample.table.split_once('.').filter(|(keyspace, table)| {
                !name::is_system_keyspace(keyspace) && !name::is_our_table(table)
            });
            let Some((keyspace, table)) = table else {
                continue;
            };
            let (reads, writes) = counts
                .entry((TableName::new(keyspace, table), sample.key))
                .or_default();
            *if sample.is_write { writes } else { reads } += sample.count;
        }
        let mut busiest: Vec<_> = counts.into_iter().collect();
        busiest.sort_by_key(|(_, (reads, writes))| std::cmp::Reverse(reads + writes));
        let mut partitions = Vec::new();
        for ((table, text), (reads, writes)) in busiest.into_iter().take(limit) {
            let Some(schema) = cluster
                .outline(&table)
                .await
                .map_err(|error| error.during("read the schema"))?
            else {
                continue;
            };
            let Ok(bytes) = key::parse(schema.partition_key(), &Key::KeyString(text).into()) else {
                warnings.push(Finding::warning(format!(
                    "a busy key of {table} is printed by the node in a form that cannot be read"
                )));
                continue;
            };
            let (partition, option) = (
                partition(&table, Some(&schema), &bytes),
                if names_cluster {
                    format!(" --cluster {}", shell_word(&self.name))
                } else {
                    String::new()
                },
            );
            partitions.push(HotPartition {
                command: format!("cassmaskctl{option} denylist add {}", partition.arguments()),
                partition,
                reads,
                writes,
            });
        }
        Ok(HotPartitions {
            partitions,
            warnings,
        })
    }
}
