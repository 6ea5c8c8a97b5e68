//! Brings one node into step with the list, and proves it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    admin::Jmx,
    cql::{Cluster, CqlError, Node, denylist::Probe},
};
use cassmask_model::{
    cql::{TableSchema, key},
    system::lock,
};
use cassmask_schemas::denylist::{NodeStanding, Settings, Standing};
use futures::future::join_all;
use uuid::Uuid;

use super::{
    Denylist,
    settings::{self, Poll},
};

/// However near the deadline is, each node gets this long for one try.
const FIRST_TRY: Duration = Duration::from_secs(20);

/// Keys of one table, and whether a node should refuse each.
pub struct Expectation {
    pub schema: Arc<TableSchema>,
    pub keys: Vec<(Vec<u8>, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reload {
    Never,
    IfOutOfStep,
    First,
}

pub struct Round<'a> {
    pub denylist: &'a Denylist,
    pub cluster: &'a Cluster,
    pub poll: &'a Poll,
    pub reload: Reload,
    /// Whether a table that cannot be probed counts against the node. No repair would help it.
    pub needs_proof: bool,
    /// Until then a node that is not in step is tried again.
    pub deadline: Instant,
    /// Asked before each try, so that a later change is not fought.
    pub expect: &'a (dyn Fn() -> Vec<Arc<Expectation>> + Sync),
}

type Verdict = (Standing, Option<String>);

impl Round<'_> {
    /// All nodes at once.
    pub async fn run(&self) -> Vec<NodeStanding> {
        let nodes = self.cluster.nodes();
        let silent = Mutex::new(
            nodes
                .iter()
                .map(|node| node.id)
                .filter(|id| !self.poll.0.contains_key(id))
                .collect(),
        );
        join_all(nodes.iter().map(|node| self.settle(node, &silent))).await
    }

    async fn settle(&self, node: &Node, silent: &Mutex<BTreeSet<Uuid>>) -> NodeStanding {
        let (mut pause, mut last) = (
            Duration::from_millis(20),
            (Standing::Unreachable, Some("it does not answer".to_owned())),
        );
        loop {
            let attempt = async {
                let answer = if node.is_reachable {
                    self.attempt(node).await
                } else {
                    Err(CqlError::NoConnection)
                };
                _ = if answer.is_ok() {
                    lock(silent).remove(&node.id)
                } else {
                    lock(silent).insert(node.id)
                };
                let silent: Vec<Uuid> = lock(silent).iter().copied().collect();
                match answer {
                    Ok(verdict) => verdict,
                    Err(_) if self.cluster.is_known_down(node, &silent).await => {
                        (Standing::Down, Some("it is checked when it returns".into()))
                    }
                    Err(_) if !node.is_reachable => (
                        Standing::Unreachable,
                        Some("`direct_connection` does not lead to it".into()),
                    ),
                    Err(error) => (
                        Standing::Unreachable,
                        Some(self.cluster.explain(node, error).to_string()),
                    ),
                }
            };
            let least = if pause == Duration::from_millis(20) {
                FIRST_TRY
            } else {
                Duration::from_secs(1)
            };
            let patience = self
                .deadline
                .saturating_duration_since(Instant::now())
                .max(least);
            last = tokio::time::timeout(patience, attempt)
                .await
                .unwrap_or(last);
            if !matches!(last.0, Standing::OutOfStep | Standing::Unreachable)
                || !node.is_reachable
                || Instant::now() + pause > self.deadline
            {
                return NodeStanding {
                    address: node.address.to_string(),
                    standing: last.0,
                    detail: last.1,
                };
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(500));
        }
    }

    /// An error means that the node itself does not answer.
    async fn attempt(&self, node: &Node) -> Result<Verdict, CqlError> {
        let known = match self.poll.0.get(&node.id) {
            Some(known) => known.clone(),
            None => settings::of_node(self.cluster, node).await?,
        };
        let settings = known.clone().unwrap_or_else(settings::assumed);
        let (probe, detail) = match (settings.enabled, settings.reads, settings.writes) {
            (false, ..) => {
                return Ok((
                    Standing::Off,
                    Some("partition_denylist_enabled is false".into()),
                ));
            }
            (_, false, false) => {
                return Ok((
                    Standing::Off,
                    Some("it blocks neither reads nor writes".into()),
                ));
            }
            (_, false, true) => (Probe::Write, Some("it blocks writes only")),
            (_, true, writes) => (Probe::Read, (!writes).then_some("it blocks reads only")),
        };
        let mut verdict = (Standing::InStep, detail.map(str::to_owned));
        for expectation in (self.expect)() {
            let mut holds = if self.reload == Reload::First {
                Ok(false)
            } else {
                self.holds(node, &expectation, probe).await?
            };
            let mut trouble = None;
            if holds == Ok(false) && self.reload != Reload::Never {
                trouble = self
                    .reload_table(node, &expectation.schema, &settings)
                    .await?;
                holds = self.holds(node, &expectation, probe).await?;
            }
            let doubt = if known.is_none() {
                ", or has the denylist switched off or full"
            } else {
                ""
            };
            let stale = || {
                format!(
                    "it has not loaded the current keys of {}{doubt}",
                    expectation.schema.name
                )
            };
            match holds {
                Ok(true) => {}
                Ok(false) => verdict = (Standing::OutOfStep, Some(trouble.unwrap_or_else(stale))),
                Err(why) if self.needs_proof => verdict = (Standing::OutOfStep, Some(why)),
                Err(why) => verdict.1 = verdict.1.or(Some(why)),
            }
        }
        Ok(verdict)
    }

    /// The inner error says why the node, which answers, cannot be probed.
    async fn holds(
        &self,
        node: &Node,
        expectation: &Expectation,
        probe: Probe,
    ) -> Result<Result<bool, String>, CqlError> {
        let ask = async |(key, denied): &(Vec<u8>, bool)| {
            Ok(self
                .cluster
                .refuses(node, &expectation.schema, key, probe)
                .await?
                == *denied)
        };
        match join_all(expectation.keys.iter().map(ask))
            .await
            .into_iter()
            .collect::<Result<Vec<bool>, CqlError>>()
        {
            Ok(answers) => Ok(Ok(answers.into_iter().all(|is_right| is_right))),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => Ok(Err(format!(
                "{} cannot be probed: {error}",
                expectation.schema.name
            ))),
        }
    }

    /// Returns why the node was not reloaded, if it was not.
    async fn reload_table(
        &self,
        node: &Node,
        schema: &TableSchema,
        settings: &Settings,
    ) -> Result<Option<String>, CqlError> {
        let Some(config) = &self.cluster.config.jmx else {
            return Ok(Some(format!(
                "without JMX it loads the list by itself, within {}",
                settings.refresh
            )));
        };
        let (jmx, list) = (
            Jmx {
                config,
                address: node.address,
            },
            self.cluster.denylist(&settings.consistency),
        );
        // Two reloads at once could end with the older list.
        let turn = self.denylist.reload_lock(node);
        let _turn = turn.lock().await;
        for n in 0..4 {
            let Some((text, bytes)) = filler_key(schema, n) else {
                break;
            };
            return Ok(match list.has_on(node, &schema.name, &bytes).await {
                Ok(true) => continue,
                Ok(false) => jmx
                    .load_denylist_of(&schema.name, &text)
                    .await
                    .err()
                    .map(|error| error.to_string()),
                Err(error @ (CqlError::NoConnection | CqlError::Broken)) => return Err(error),
                Err(error) => Some(cannot_read(&error)),
            });
        }
        Ok(match list.is_readable_on(node).await {
            Ok(()) => jmx
                .load_denylist()
                .await
                .err()
                .map(|error| error.to_string()),
            Err(error) => Some(cannot_read(&error)),
        })
    }
}

pub fn cannot_read(error: &CqlError) -> String {
    format!("it cannot read the list ({error}), so a reload would lift its blocks")
}

/// A whole key that is unlikely to be listed: in the MBean's syntax, and as bytes.
fn filler_key(schema: &TableSchema, n: u8) -> Option<(String, Vec<u8>)> {
    let parts: Option<Vec<_>> = schema
        .partition_key()
        .iter()
        .map(|column| key::filler(&column.ty, n))
        .collect();
    let (texts, bytes): (Vec<_>, Vec<_>) = parts?.into_iter().unzip();
    Some((texts.join(":"), key::join(&bytes)))
}
