//! Finds out whether a node refuses a partition, without touching the partition.
//!
//! A probe is invalid in a way that the node notices only after it has consulted the denylist: it
//! asks for SERIAL where that is not allowed.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use cassmask_model::cql::{
    ColumnKind, CqlType, TableSchema,
    key::{self, probe_value},
    name::quote,
};
use scylla::statement::Consistency;

use crate::cql::{
    Cluster, CqlError, Node, bound::Bound, query::Query, record::Record, scan::key_list,
    statements::key_condition,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    Read,
    Write,
}

/// How many of our requests one node has refused. The node's own counters include them.
#[derive(Default)]
pub struct RefusedProbes {
    pub reads: AtomicI64,
    pub writes: AtomicI64,
}

impl Cluster {
    /// Whether the node refuses to read, or to write, the partition.
    pub async fn refuses(
        &self,
        node: &Node,
        schema: &TableSchema,
        key: &[u8],
        probe: Probe,
        refused: &RefusedProbes,
    ) -> Result<bool, CqlError> {
        let unprovable = || CqlError::Invalid("the table offers nothing to probe with".into());
        let row = ProbedRow::new(self, node, schema, key).ok_or_else(unprovable)?;
        let (query, counter) = match probe {
            Probe::Read => (row.invalid_read(), &refused.reads),
            Probe::Write => (row.invalid_write(), &refused.writes),
        };

        match run_counted(query.ok_or_else(unprovable)?, counter).await {
            Err(CqlError::Denylisted(words)) if names_key(&words, key) => Ok(true),
            Err(CqlError::Invalid(words)) if words.contains("SERIAL") => Ok(false),
            // A guardrail forbids the probe, or its second partition is the one that is denied.
            Err(CqlError::Guardrail(_) | CqlError::Denylisted(_)) if probe == Probe::Read => {
                row.is_valid_read_refused(counter).await
            }
            Err(error) => Err(error.without_values()),
            Ok(_) => Err(CqlError::Malformed),
        }
    }

    /// Whether one replica has a row in the partition. This fails once the partition is denied.
    pub async fn has_rows(
        &self,
        node: &Node,
        schema: &TableSchema,
        key: &[u8],
        refused: &RefusedProbes,
    ) -> Result<bool, CqlError> {
        let columns = schema.partition_key();
        let parts = key::split(columns, key).ok_or(CqlError::Malformed)?;
        let cql = format!(
            "SELECT {} FROM {} WHERE {} LIMIT 1",
            key_list(columns),
            schema.name.cql(),
            key_condition(columns)
        );

        let query = self.query_node(node, cql).often();
        let query = query.bind(parts.into_iter().map(Bound::from));
        let rows = run_counted(query, &refused.reads).await;
        Ok(!rows.map_err(CqlError::without_values)?.is_empty())
    }
}

/// A request counts as refused until it is known not to be, so that it never passes for a client's.
async fn run_counted(query: Query<'_>, refused: &AtomicI64) -> Result<Vec<Record>, CqlError> {
    refused.fetch_add(1, SeqCst);
    let answer = query.run().await;

    let may_be_refused = matches!(
        answer,
        Err(CqlError::Denylisted(_) | CqlError::Timeout | CqlError::Broken)
    );
    if !may_be_refused {
        refused.fetch_sub(1, SeqCst);
    }
    answer
}

/// Whether the server's refusal is about this key.
fn names_key(refusal: &str, key: &[u8]) -> bool {
    refusal.contains(&format!(", {})", hex::encode(key)))
}

/// A made-up row of the partition, and the node that is asked about it.
struct ProbedRow<'a> {
    cluster: &'a Cluster,
    node: &'a Node,
    schema: &'a TableSchema,
    /// A value for each column of the primary key.
    primary_key: Vec<Vec<u8>>,
}

impl<'a> ProbedRow<'a> {
    fn new(
        cluster: &'a Cluster,
        node: &'a Node,
        schema: &'a TableSchema,
        key: &[u8],
    ) -> Option<Self> {
        let partition_columns = schema.partition_key();
        let parts = key::split(partition_columns, key)?;

        let mut primary_key: Vec<Vec<u8>> = parts.into_iter().map(Vec::from).collect();
        for column in &schema.primary_key()[partition_columns.len()..] {
            primary_key.push(made_up_value(&column.ty, 1)?);
        }

        Some(Self {
            cluster,
            node,
            schema,
            primary_key,
        })
    }

    /// A statement for the node alone, which is sent once.
    fn query(&self, cql: String, level: Consistency) -> Query<'_> {
        let query = self.cluster.query_node(self.node, cql);
        query.at(level).once().often()
    }

    /// The values of the primary key's first columns.
    fn key_values(&self, columns: usize) -> impl Iterator<Item = Bound<'_>> {
        self.primary_key.iter().take(columns).map(Bound::from)
    }

    /// A read of this partition and a second one, which SERIAL does not allow.
    fn invalid_read(&self) -> Option<Query<'_>> {
        let partition_columns = self.schema.partition_key();
        let (last, leading) = partition_columns.split_last()?;

        let mut other_value = made_up_value(&last.ty, 0)?;
        if other_value == *self.primary_key.get(leading.len())? {
            other_value = made_up_value(&last.ty, 1)?;
        }

        let mut condition = format!("{} IN (?, ?)", quote(&last.name));
        if !leading.is_empty() {
            condition = format!("{} AND {condition}", key_condition(leading));
        }
        let columns = key_list(partition_columns);
        let table = self.schema.name.cql();
        let cql = format!("SELECT {columns} FROM {table} WHERE {condition} LIMIT 1");

        let query = self
            .query(cql, Consistency::Serial)
            .bind(self.key_values(partition_columns.len()))
            .bind([Bound::Bytes(other_value.into())]);
        Some(query)
    }

    /// A conditional update that sets nothing, and is to be committed at SERIAL, which no write is.
    fn invalid_write(&self) -> Option<Query<'_>> {
        let column = self.schema.columns.last()?;
        if column.is_key() || column.ty == CqlType::Counter {
            return None;
        }

        let key_columns = if column.kind == ColumnKind::Static {
            self.schema.partition_key()
        } else {
            self.schema.primary_key()
        };
        let table = self.schema.name.cql();
        let name = quote(&column.name);
        let condition = key_condition(key_columns);
        let cql = format!("UPDATE {table} SET {name} = ? WHERE {condition} IF EXISTS");

        let query = self
            .query(cql, Consistency::Serial)
            .bind([Bound::Unset])
            .bind(self.key_values(key_columns.len()));
        Some(query)
    }

    /// Really reads the partition, though one row of it at most.
    async fn is_valid_read_refused(&self, refused: &AtomicI64) -> Result<bool, CqlError> {
        let columns = key_list(self.schema.partition_key());
        let table = self.schema.name.cql();
        let condition = key_condition(self.schema.primary_key());
        let cql = format!("SELECT {columns} FROM {table} WHERE {condition}");

        let keyspace = &self.schema.name.keyspace;
        let level = self.cluster.quorum_in(&self.node.datacenter, keyspace);
        let query = self
            .query(cql, level)
            .bind(self.key_values(self.primary_key.len()));

        match run_counted(query, refused).await {
            Ok(_) => Ok(false),
            Err(CqlError::Denylisted(_)) => Ok(true),
            Err(error) => Err(error.without_values()),
        }
    }
}

fn made_up_value(ty: &CqlType, number: u8) -> Option<Vec<u8>> {
    let (_text, bytes) = probe_value(ty, number)?;
    Some(bytes)
}
