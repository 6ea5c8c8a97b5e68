//! `denylist list` and `log`: the list's entries, and its changes.

use cassmask_model::{cql::TableName, system::lock};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, Entry, LogEntry, Partition},
};

use super::{
    errors::{STALE, no_such_table},
    load::Counted,
    partition::{describe_partition, table_of},
    snapshot::Snapshot,
    state::Denylist,
};

impl Denylist {
    pub async fn list(&self, only: Option<TableName>) -> Result<Vec<Entry>, Error> {
        let loaded = match self.load(Counted::No).await {
            Ok(loaded) => loaded,
            Err(error) => return self.last_known_entries(only.as_ref()).ok_or(error),
        };

        let mut entries = self.entries(&loaded.snapshot, only.as_ref());
        if entries.is_empty() {
            // An empty answer must not hide a mistyped name.
            if let Some(table) = only
                && matches!(loaded.cluster.outline(&table).await, Ok(None))
            {
                return Err(no_such_table(&loaded.cluster, &table).await);
            }
            return Ok(entries);
        }

        self.see_generations(&loaded.cluster, &loaded.poll).await;
        let refusals = self.cluster_refusals(&loaded.cluster, &loaded.poll).await;
        for entry in &mut entries {
            entry.refusals = refusals;
        }
        Ok(entries)
    }

    fn last_known_entries(&self, only: Option<&TableName>) -> Option<Vec<Entry>> {
        let snapshot = self.cache.snapshot()?;

        let mut entries = self.entries(&snapshot, only);
        for entry in &mut entries {
            entry.problem.get_or_insert_with(|| STALE.into());
        }
        Some(entries)
    }

    fn entries(&self, snapshot: &Snapshot, only: Option<&TableName>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (table, keys) in &snapshot.tables {
            if only.is_some_and(|only| only != table) {
                continue;
            }
            for key in keys.listed.iter() {
                let partition = describe_partition(table, keys.schema.as_deref(), key);
                let block = self.change_log.block(&partition);
                let add = block.as_ref().map(|block| &block.change);
                entries.push(Entry {
                    partition,
                    reason: add.and_then(|add| add.reason.clone()),
                    author: add.map(|add| add.author.clone()),
                    until: add.and_then(|add| add.until),
                    problem: snapshot.problem(table, key).map(str::to_owned),
                    change_id: add.and_then(|add| add.change_id),
                    refusals: None,
                });
            }
        }
        entries
    }

    /// The newest change comes first. With `only`, changes to settings are left out too.
    pub fn log(&self, limit: usize, only: Option<&TableName>) -> Result<Vec<LogEntry>, Error> {
        let searched = if only.is_some() { usize::MAX } else { limit };

        let mut entries = Vec::new();
        for record in self.change_log.latest(searched)? {
            if only.is_none_or(|only| *only == table_of(&record.change.partition)) {
                entries.push(LogEntry::Key(Box::new(record.change)));
            }
        }

        if only.is_none() {
            // Changes to keys stay in the order of their ids, even if the clock was set back between them.
            let settings = self.change_log.latest_setting_changes(limit)?;
            for change in settings {
                let newer = entries
                    .iter()
                    .take_while(|entry| entry.at() > change.made_at)
                    .count();
                entries.insert(newer, LogEntry::Setting(Box::new(change.into())));
            }
        }

        entries.truncate(limit);
        Ok(entries)
    }

    /// The oldest change comes first.
    pub fn pending(&self) -> Vec<Change> {
        let under_way = lock(&self.under_way);
        under_way
            .values()
            .map(|updates| updates.borrow().clone())
            .collect()
    }

    /// The partition that this change denied. Fails if another change's block has taken its place.
    pub fn partition_denied_by(&self, id: u64) -> Result<Partition, Error> {
        let blocks = self.change_log.blocks();
        if let Some(block) = blocks
            .into_iter()
            .find(|block| block.change.change_id == Some(id))
        {
            return Ok(block.change.partition);
        }

        let change = self.change_log.change(id)?.map(|record| record.change);
        let Some(add) = change.filter(|change| change.action == Action::Add) else {
            let error = Error::new(Code::Usage, format!("no add has the change id {id}"));
            let command = self.command("list");
            let hint = format!("`{command}` shows the change that made each block");
            return Err(error.hint(hint));
        };

        if let Some(block) = self.change_log.block(&add.partition) {
            let other = block.change.change_id.unwrap_or(block.id);
            let author = block.change.author;
            let message = format!(
                "the key of change {id} is now denied by change {other}, which {author} made"
            );
            let hint = format!("to lift that block, give --change {other}");
            return Err(Error::new(Code::Refused, message).hint(hint));
        }
        Ok(add.partition)
    }
}
