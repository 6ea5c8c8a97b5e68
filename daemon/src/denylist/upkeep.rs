//! What goes on by itself: loading the list, and probing and repairing the nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use cassmask_cassandra::cql::Cluster;
use cassmask_model::{
    cql::{TableName, key},
    system::lock,
};
use cassmask_schemas::{
    Code, Error,
    denylist::{Change, NodeStanding, Partition, Standing},
};
use futures::future::try_join_all;
use jiff::Timestamp;

use super::{
    Denylist,
    enforce::{Expectation, Reload, Round},
    settings::Poll,
    snapshot::{Keys, Snapshot},
    unreadable,
};

const RETRY: Duration = Duration::from_secs(5);
/// A node loads a table's keys whole, so a few of them show whether it has.
const DOUBTS_PER_TABLE: usize = 16;

pub struct Loaded {
    pub cluster: Arc<Cluster>,
    pub poll: Poll,
    pub snapshot: Arc<Snapshot>,
}

impl Denylist {
    /// Reads the whole list, and makes it the snapshot. Only a load that is `counted` moves the MBean's counters.
    pub(super) async fn load(&self, counted: bool) -> Result<Loaded, Error> {
        self.attempts.fetch_add(counted.into(), Relaxed);
        let loaded = self.read_whole().await;
        self.successes
            .fetch_add((counted && loaded.is_ok()).into(), Relaxed);
        if counted {
            self.first_attempt.send_replace(true);
        }
        *lock(&self.load_error) = loaded.as_ref().err().cloned();
        loaded
    }

    async fn read_whole(&self) -> Result<Loaded, Error> {
        let (cluster, version) = (self.cluster().await?, self.version.load(Relaxed));
        let poll = Poll::take(&cluster)
            .await
            .map_err(|error| unreadable(&cluster, error))?;
        let settings = poll.combined();
        // Where it is off, nobody has set its replication up, and a quorum may be out of reach for good.
        let rows = cluster
            .denylist(if settings.enabled {
                &settings.consistency
            } else {
                "ONE"
            })
            .all()
            .await
            .map_err(|error| unreadable(&cluster, error))?;
        let keys_of = async |rows: &[cassmask_cassandra::cql::denylist::Listed]| {
            let schema = cluster.outline(&rows[0].table).await?.map(Arc::new);
            Ok((
                rows[0].table.clone(),
                Keys::new(schema, rows.iter().map(|row| row.key.clone()).collect()),
            ))
        };
        let tables = try_join_all(rows.chunk_by(|a, b| a.table == b.table).map(keys_of))
            .await
            .map_err(|error| unreadable(&cluster, error))?;
        let mut snapshot = Snapshot::new(tables.into_iter().collect(), settings);
        let (mut current, mut recent) = (lock(&self.snapshot), lock(&self.recent));
        if self.version.load(Relaxed) == version {
            recent.iter_mut().for_each(|(table, keys)| {
                *keys = snapshot
                    .tables
                    .get(table)
                    .cloned()
                    .unwrap_or(Keys::new(keys.schema.clone(), Vec::new()))
            });
        } else {
            // A change was stored meanwhile, and may be newer than what was read.
            snapshot = recent.iter().fold(snapshot, |snapshot, (table, keys)| {
                snapshot.with(table, keys.clone(), snapshot.settings.clone())
            });
        }
        let snapshot = Arc::new(snapshot);
        if let Some(before) = current.replace(snapshot.clone()) {
            let mut doubts = lock(&self.doubts);
            for (one, other) in [(&before, &snapshot), (&snapshot, &before)] {
                for (table, keys) in &one.tables {
                    let differing = keys
                        .listed
                        .iter()
                        .filter(|key| one.denies(table, key) != other.denies(table, key));
                    doubts.extend(
                        differing
                            .take(DOUBTS_PER_TABLE)
                            .map(|key| (table.clone(), key.clone())),
                    );
                }
            }
        }
        Ok(Loaded {
            cluster,
            poll,
            snapshot,
        })
    }

    /// Puts a stored change into the snapshot.
    pub(super) fn amend(
        &self,
        table: &TableName,
        keys: &Keys,
        settings: cassmask_schemas::denylist::Settings,
    ) {
        let mut current = lock(&self.snapshot);
        *current = current
            .as_ref()
            .map(|snapshot| Arc::new(snapshot.with(table, keys.clone(), settings)));
        lock(&self.recent).insert(table.clone(), keys.clone());
        self.version.fetch_add(1, Relaxed);
    }

    /// Has this key probed until every node agrees with the list about it.
    pub(super) fn doubt(&self, partition: &Partition) {
        lock(&self.doubts).insert((
            TableName::new(&partition.keyspace, &partition.table),
            key::parse_hex(&partition.hex).unwrap_or_default(),
        ));
        self.repair.notify_one();
    }

    /// Probes each node with the first and last key of every table, and with the keys in doubt.
    pub(super) async fn audit(&self, loaded: &Loaded, reload: Reload) -> Vec<NodeStanding> {
        let (doubts, snapshot) = (lock(&self.doubts).clone(), &loaded.snapshot);
        let mut probed = BTreeMap::<&TableName, BTreeSet<&Vec<u8>>>::new();
        doubts
            .iter()
            .for_each(|(table, key)| _ = probed.entry(table).or_default().insert(key));
        for (table, keys) in &snapshot.tables {
            probed.entry(table).or_default().extend(
                keys.in_force()
                    .first()
                    .into_iter()
                    .chain(keys.in_force().last()),
            );
        }
        let mut expectations = Vec::new();
        for (table, keys) in probed {
            let schema = match snapshot.tables.get(table) {
                Some(known) => known.schema.clone(),
                None => loaded
                    .cluster
                    .outline(table)
                    .await
                    .ok()
                    .flatten()
                    .map(Arc::new),
            };
            let Some(schema) = schema else { continue };
            // Past a limit, whether a node has a key depends on how it last loaded.
            let is_telling = |it: &&Vec<u8>| {
                key::print(schema.partition_key(), it).is_some()
                    && snapshot.lists(table, it) == snapshot.denies(table, it)
            };
            let keys = keys
                .into_iter()
                .filter(is_telling)
                .map(|key| (key.clone(), snapshot.denies(table, key)))
                .collect();
            expectations.push(Arc::new(Expectation { schema, keys }));
        }
        let round = Round {
            denylist: self,
            cluster: &loaded.cluster,
            poll: &loaded.poll,
            reload,
            needs_proof: false,
            deadline: Instant::now(),
            expect: &|| expectations.clone(),
        };
        let standings = round.run().await;
        // A node that is off keeps its old keys for when it is switched on again.
        if !needs_repair(&standings, &loaded.cluster)
            && standings.iter().all(|node| node.standing != Standing::Off)
        {
            lock(&self.doubts).retain(|doubt| !doubts.contains(doubt));
        }
        *lock(&self.standings) = standings.clone();
        standings
    }

    pub(super) async fn refresh_for_ever(&self) {
        let mut due = Instant::now();
        loop {
            let is_due = due <= Instant::now();
            let was_failing = lock(&self.load_error).is_some();
            let (loaded, error) = self.last_known(is_due).await.map_or_else(
                |error| (None, Some(error)),
                |(loaded, error)| (Some(loaded), error),
            );
            if let Some(error) = error.as_ref().filter(|_| !was_failing) {
                tracing::warn!("cannot load the denylist of cluster {}: {error}", self.name);
            }
            let pause = match (loaded, error) {
                (Some(loaded), None) => {
                    let next = Instant::now() + loaded.cluster.config.denylist_refresh;
                    due = if is_due { next } else { due.min(next) };
                    self.forget_lifted_blocks();
                    let is_open = needs_repair(
                        &self.audit(&loaded, Reload::IfOutOfStep).await,
                        &loaded.cluster,
                    );
                    due.saturating_duration_since(Instant::now())
                        .min(if is_open { RETRY } else { Duration::MAX })
                }
                (_, Some(error)) if error.code == Code::NotAllowed => RETRY * 12,
                (Some(stale), _) => {
                    self.audit(&stale, Reload::Never).await;
                    RETRY
                }
                (None, _) => RETRY,
            };
            _ = tokio::time::timeout(pause, self.repair.notified()).await;
        }
    }

    /// Whoever adds such a key next, its block is not the one that we made.
    fn forget_lifted_blocks(&self) {
        let (Ok(_turn), Some(snapshot)) = (self.turn.try_lock(), lock(&self.snapshot).clone())
        else {
            return;
        };
        for block in self.store.blocks(&self.name).unwrap_or_default() {
            let Change {
                partition, until, ..
            } = &block.added.change;
            // Only we can end a timed block that has no TTL, so it stays on record while the snapshot could be wrong
            // about it: a failed write may still land, and a list that is switched off is read from one replica.
            let is_in_doubt = block.added.change.error.is_some() || !snapshot.settings.enabled;
            if block.added.through_mbean && until.is_some() && is_in_doubt {
                continue;
            }
            let is_listed = snapshot.lists(
                &TableName::new(&partition.keyspace, &partition.table),
                &key::parse_hex(&partition.hex).unwrap_or_default(),
            );
            if !is_listed && until.is_none_or(|until| until > Timestamp::now() + RETRY) {
                _ = self.store.forget_block(&self.name, &block);
            }
        }
    }
}

/// Whether another round could do any good.
fn needs_repair(standings: &[NodeStanding], cluster: &Cluster) -> bool {
    let is_reachable = |address: &str| {
        cluster
            .reachable_nodes()
            .iter()
            .any(|node| node.address.to_string() == address)
    };
    standings.iter().any(|node| {
        !matches!(node.standing, Standing::InStep | Standing::Off) && is_reachable(&node.address)
    })
}
