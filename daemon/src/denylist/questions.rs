//! What callers ask about the list: its entries, one key, and its changes.

use std::{collections::HashMap, sync::Arc, time::Instant};

use cassmask_model::{
    cql::{TableName, TableSchema},
    text::list,
};
use cassmask_schemas::{
    Error,
    denylist::{Answer, Change, Entry, Key, Partition, Standing},
};

use super::{
    errors::{no_such_table, unreadable_schema},
    load::{Counted, Loaded},
    partition::{describe_partition, parse_key},
    round::{Expectation, ExpectedKey, Reload, Round},
    snapshot::Snapshot,
    state::Denylist,
};

const STALE: &str = "as of the last load: the list cannot be read now";

impl Denylist {
    pub async fn list(&self, only: Option<TableName>) -> Result<Vec<Entry>, Error> {
        let loaded = self.load(Counted::No).await;
        let is_stale = loaded.is_err();
        let snapshot = match loaded {
            Ok(loaded) => loaded.snapshot,
            Err(error) => self.cache.snapshot().ok_or(error)?,
        };

        let mut entries = self.entries(&snapshot, only.as_ref())?;
        if is_stale {
            for entry in &mut entries {
                entry.problem.get_or_insert_with(|| STALE.into());
            }
            return Ok(entries);
        }

        // An empty answer must not hide a mistyped name.
        if let Some(table) = only
            && entries.is_empty()
        {
            let cluster = self.cluster().await?;
            if matches!(cluster.outline(&table).await, Ok(None)) {
                return Err(no_such_table(&cluster, &table).await);
            }
        }
        Ok(entries)
    }

    fn entries(&self, snapshot: &Snapshot, only: Option<&TableName>) -> Result<Vec<Entry>, Error> {
        let identity = |partition: &Partition| (partition.name.clone(), partition.hex.clone());
        let mut our_adds = HashMap::new();
        for block in self.change_log.blocks()? {
            our_adds.insert(identity(&block.change.partition), block.change);
        }

        let mut entries = Vec::new();
        for (table, keys) in &snapshot.tables {
            if only.is_some_and(|only| only != table) {
                continue;
            }
            for key in keys.listed.iter() {
                let partition = describe_partition(table, keys.schema.as_deref(), key);
                let add = our_adds.get(&identity(&partition));
                entries.push(Entry {
                    partition,
                    reason: add.and_then(|add| add.reason.clone()),
                    author: add.map(|add| add.author.clone()),
                    until: add.and_then(|add| add.until),
                    problem: snapshot.problem(table, key).map(str::to_owned),
                });
            }
        }
        Ok(entries)
    }

    /// The answer is yes only if every live node is seen to refuse the key.
    pub async fn check(&self, table: &TableName, key: &Key) -> Result<Answer, Error> {
        let loaded = self.load_or_last_known(Counted::No).await?;
        let Some(mut answer) = self.answer(&loaded.snapshot, table, key).await? else {
            return Err(no_such_table(&loaded.cluster, table).await);
        };
        if answer.detail.is_none() && loaded.stale_because.is_some() {
            answer.detail = Some(STALE.into());
        }

        if answer.denied
            && let Some(schema) = loaded.snapshot.schema(table)
        {
            let bytes = parse_key(&schema, key)?;
            let addresses = self.nodes_not_refusing(&loaded, schema, bytes).await;
            if !addresses.is_empty() {
                answer.denied = false;
                answer.detail = Some(format!(
                    "it is listed, but not in force on {}",
                    list(addresses)
                ));
                self.doubt(&answer.partition);
            }
        }
        Ok(answer)
    }

    /// The addresses of the live nodes that are not seen to refuse the key.
    async fn nodes_not_refusing(
        &self,
        loaded: &Loaded,
        schema: Arc<TableSchema>,
        key: Vec<u8>,
    ) -> Vec<String> {
        let keys = vec![ExpectedKey::denied(key)];
        let expectation = Arc::new(Expectation { schema, keys });
        let round = Round {
            cluster: &loaded.cluster,
            poll: &loaded.poll,
            reload_locks: &self.reload_locks,
            reload: Reload::Never,
            needs_proof: true,
            deadline: Instant::now(),
            expectations: &|| vec![expectation.clone()],
        };

        let nodes = round.run().await;
        nodes
            .into_iter()
            .filter(|node| !matches!(node.standing, Standing::InStep | Standing::Down))
            .map(|node| node.address)
            .collect()
    }

    /// Answers from the snapshot, without a probe. Returns None if there is no such table.
    pub async fn answer(
        &self,
        snapshot: &Snapshot,
        table: &TableName,
        key: &Key,
    ) -> Result<Option<Answer>, Error> {
        let Some(schema) = self.schema(snapshot, table).await? else {
            return Ok(None);
        };
        let bytes = parse_key(&schema, key)?;

        let problem = if snapshot.lists(table, &bytes) {
            snapshot.problem(table, &bytes)
        } else {
            None
        };
        Ok(Some(Answer {
            denied: snapshot.denies(table, &bytes),
            partition: describe_partition(table, Some(&schema), &bytes),
            detail: problem.map(|problem| format!("it is listed, but {problem}")),
        }))
    }

    async fn schema(
        &self,
        snapshot: &Snapshot,
        table: &TableName,
    ) -> Result<Option<Arc<TableSchema>>, Error> {
        if let Some(schema) = snapshot.schema(table) {
            return Ok(Some(schema));
        }

        let cluster = self.cluster().await?;
        let schema = cluster.outline(table).await.map_err(unreadable_schema)?;
        Ok(schema.map(Arc::new))
    }

    /// The newest change comes first.
    pub fn log(&self, limit: usize) -> Result<Vec<Change>, Error> {
        let records = self.change_log.latest(limit)?;
        Ok(records.into_iter().map(|record| record.change).collect())
    }
}
