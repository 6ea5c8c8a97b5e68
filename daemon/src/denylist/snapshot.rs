//! The list as a node would load it. It is never changed, only replaced.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::cql::{TableName, TableSchema, key};
use cassmask_schemas::{
    Finding,
    denylist::{Partition, Settings},
};

#[derive(Clone)]
pub struct Keys {
    /// None for a table that no longer exists.
    pub schema: Option<Arc<TableSchema>>,
    /// In the order of their bytes.
    pub listed: Arc<[Vec<u8>]>,
    /// How many of them are within the limits.
    loaded: usize,
}

#[derive(Clone)]
pub struct Snapshot {
    pub tables: BTreeMap<TableName, Keys>,
    pub settings: Settings,
}

pub fn partition(table: &TableName, schema: Option<&TableSchema>, bytes: &[u8]) -> Partition {
    Partition {
        keyspace: table.keyspace.clone(),
        table: table.table.clone(),
        name: table.to_string(),
        key: schema
            .and_then(|schema| key::print(schema.partition_key(), bytes))
            .unwrap_or_default(),
        hex: hex::encode(bytes),
        token: cassmask_model::token::of(bytes).to_string(),
    }
}

pub fn orphan_warning(table: &TableName, example: &[u8]) -> Finding {
    Finding::warning(format!("the denylist has rows for {table}, which does not exist; they break every full reload, and the load at a node's start"))
        .hint(format!("cassmaskctl denylist remove {}", partition(table, None, example).arguments()))
}

impl Keys {
    pub fn new(schema: Option<Arc<TableSchema>>, mut listed: Vec<Vec<u8>>) -> Self {
        listed.sort_unstable();
        Self {
            schema,
            listed: listed.into(),
            loaded: 0,
        }
    }

    pub fn in_force(&self) -> &[Vec<u8>] {
        &self.listed[..self.loaded]
    }
}

impl Snapshot {
    /// A node takes the tables in the order of their tokens, and each table's keys from the lowest, until it meets a limit.
    pub fn new(mut tables: BTreeMap<TableName, Keys>, settings: Settings) -> Self {
        tables.retain(|_, keys| !keys.listed.is_empty());
        let mut in_order: Vec<_> = tables
            .iter_mut()
            .filter(|(_, keys)| keys.schema.is_some())
            .collect();
        in_order.sort_by_key(|(table, _)| {
            cassmask_model::token::of(&key::join(&[&table.keyspace, &table.table]))
        });
        let mut room = settings.max_keys_total;
        for (_, keys) in in_order {
            keys.loaded = keys.listed.len().min(settings.max_keys_per_table).min(room);
            room -= keys.loaded;
        }
        Self { tables, settings }
    }

    pub fn with(&self, table: &TableName, keys: Keys, settings: Settings) -> Self {
        let mut tables = self.tables.clone();
        tables.insert(table.clone(), keys);
        Self::new(tables, settings)
    }

    pub fn len(&self) -> usize {
        self.tables.values().map(|keys| keys.loaded).sum()
    }

    pub fn lists(&self, table: &TableName, key: &[u8]) -> bool {
        self.tables
            .get(table)
            .is_some_and(|keys| keys.listed.binary_search_by(|it| it[..].cmp(key)).is_ok())
    }

    /// Why a listed key blocks nothing, if so.
    pub fn problem(&self, table: &TableName, bytes: &[u8]) -> Option<&'static str> {
        let keys = self.tables.get(table)?;
        match &keys.schema {
            None => Some("the table does not exist"),
            Some(schema) if key::print(schema.partition_key(), bytes).is_none() => {
                Some("it is no whole key of the table")
            }
            _ if keys
                .in_force()
                .binary_search_by(|it| it[..].cmp(bytes))
                .is_err() =>
            {
                Some("it is past a limit on the number of keys")
            }
            _ if !self.settings.enabled => Some("the denylist is switched off"),
            _ => None,
        }
    }

    pub fn denies(&self, table: &TableName, key: &[u8]) -> bool {
        self.lists(table, key) && self.problem(table, key).is_none()
    }

    /// In (start, end], which is the whole ring if they are equal, and wraps if `start` is the greater.
    pub fn count_in_range(&self, table: &TableName, start: i64, end: i64) -> usize {
        let is_inside = |token: i64| {
            if start < end {
                start < token && token <= end
            } else {
                start < token || token <= end
            }
        };
        let keys = self
            .tables
            .get(table)
            .filter(|_| self.settings.enabled)
            .map_or(&[][..], Keys::in_force);
        keys.iter()
            .filter(|key| is_inside(cassmask_model::token::of(key)))
            .count()
    }

    pub fn warnings(&self) -> Vec<Finding> {
        let warn = |(table, keys): (&TableName, &Keys)| {
            match keys.schema {
            None => Some(orphan_warning(table, &keys.listed[0])),
            Some(_) if keys.loaded < keys.listed.len() => Some(
                Finding::warning(format!(
                    "only {} of the {} keys listed for {table} are within the limits, and block anything",
                    keys.loaded,
                    keys.listed.len()
                ))
                .hint("remove some keys, or raise max_keys_per_table or max_keys_total with `denylist set`"),
            ),
            Some(_) => None,
        }
        };
        self.tables.iter().filter_map(warn).collect()
    }
}
