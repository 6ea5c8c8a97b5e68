//! The list as a node would load it. A snapshot is never changed, only replaced.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    cql::{TableName, TableSchema, key},
    token,
};
use cassmask_schemas::{Finding, denylist::Settings};

use super::partition::{describe_partition, is_whole_key};

/// The listed keys of one table.
#[derive(Clone)]
pub struct Keys {
    /// None for a table that no longer exists.
    pub schema: Option<Arc<TableSchema>>,
    /// The keys are in the order of their bytes.
    pub listed: Arc<[Vec<u8>]>,
    within_limits: usize,
}

impl Keys {
    pub fn new(schema: Option<Arc<TableSchema>>, mut listed: Vec<Vec<u8>>) -> Self {
        listed.sort_unstable();
        Self {
            schema,
            listed: listed.into(),
            within_limits: 0,
        }
    }

    pub fn in_force(&self) -> &[Vec<u8>] {
        &self.listed[..self.within_limits]
    }

    fn warning(&self, table: &TableName) -> Option<Finding> {
        if self.schema.is_none() {
            return Some(orphan_warning(table, self.listed.first()?));
        }
        if self.within_limits >= self.listed.len() {
            return None;
        }

        let message = format!(
            "only {} of the {} keys listed for {table} are within the limits, and block anything",
            self.within_limits,
            self.listed.len()
        );
        let hint = "remove some keys, or raise denylist_max_keys_per_table or denylist_max_keys_total: \
             in cassandra.yaml, or with JMX by `denylist set`";
        Some(Finding::warning(message).hint(hint))
    }
}

#[derive(Clone)]
pub struct Snapshot {
    pub tables: BTreeMap<TableName, Keys>,
    pub settings: Settings,
}

impl Snapshot {
    /// A node takes the tables in the order of their tokens, and each table's keys from the lowest, until it meets a limit.
    pub fn new(mut tables: BTreeMap<TableName, Keys>, settings: Settings) -> Self {
        tables.retain(|_, keys| !keys.listed.is_empty());

        let mut load_order: Vec<_> = tables
            .iter_mut()
            .filter(|(_, keys)| keys.schema.is_some())
            .collect();
        load_order
            .sort_by_key(|(table, _)| token::of(&key::join(&[&table.keyspace, &table.table])));

        let mut room = settings.max_keys_total;
        for (_, keys) in load_order {
            keys.within_limits = keys.listed.len().min(settings.max_keys_per_table).min(room);
            room -= keys.within_limits;
        }
        Self { tables, settings }
    }

    /// A copy in which the table has these keys.
    pub fn with(&self, table: &TableName, keys: Keys, settings: Settings) -> Self {
        let mut tables = self.tables.clone();
        tables.insert(table.clone(), keys);
        Self::new(tables, settings)
    }

    /// The number of keys that are within the limits.
    pub fn len(&self) -> usize {
        self.tables.values().map(|keys| keys.within_limits).sum()
    }

    /// The schema of a table that exists and has listed keys.
    pub fn schema(&self, table: &TableName) -> Option<Arc<TableSchema>> {
        self.tables.get(table)?.schema.clone()
    }

    /// Whether the list has rows for a table that no longer exists.
    pub fn has_orphans(&self) -> bool {
        self.tables.values().any(|keys| keys.schema.is_none())
    }

    pub fn lists(&self, table: &TableName, key: &[u8]) -> bool {
        self.tables
            .get(table)
            .is_some_and(|keys| sorted_contains(&keys.listed, key))
    }

    /// Why a listed key blocks nothing, if so.
    pub fn problem(&self, table: &TableName, key: &[u8]) -> Option<&'static str> {
        let keys = self.tables.get(table)?;
        let Some(schema) = &keys.schema else {
            return Some("the table does not exist");
        };

        if !is_whole_key(schema, key) {
            Some("it is no whole key of the table")
        } else if !sorted_contains(keys.in_force(), key) {
            Some("it is past a limit on the number of keys")
        } else if !self.settings.enabled {
            Some("the denylist is switched off")
        } else {
            None
        }
    }

    pub fn denies(&self, table: &TableName, key: &[u8]) -> bool {
        self.lists(table, key) && self.problem(table, key).is_none()
    }

    /// The range is (start, end]. It is the whole ring if they are equal, and wraps if `start` is the greater.
    pub fn count_in_range(&self, table: &TableName, start: i64, end: i64) -> usize {
        if !self.settings.enabled {
            return 0;
        }
        let Some(keys) = self.tables.get(table) else {
            return 0;
        };

        let is_inside = |token: i64| {
            if start < end {
                start < token && token <= end
            } else {
                start < token || token <= end
            }
        };
        keys.in_force()
            .iter()
            .filter(|key| is_inside(token::of(key)))
            .count()
    }

    pub fn warnings(&self) -> Vec<Finding> {
        self.tables
            .iter()
            .filter_map(|(table, keys)| keys.warning(table))
            .collect()
    }
}

fn sorted_contains(sorted: &[Vec<u8>], key: &[u8]) -> bool {
    sorted
        .binary_search_by(|listed| listed.as_slice().cmp(key))
        .is_ok()
}

/// Warns of rows for a table that no longer exists.
pub fn orphan_warning(table: &TableName, example_key: &[u8]) -> Finding {
    let message = format!(
        "the denylist has rows for {table}, which does not exist; \
         they break every full reload, and the load at a node's start"
    );
    let example = describe_partition(table, None, example_key);
    Finding::warning(message).hint(format!(
        "cassmaskctl denylist remove {}",
        example.arguments()
    ))
}
