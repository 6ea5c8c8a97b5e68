//! Writes rows in batches that each go to one set of replicas.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cassmask_core::{
    cql::{TableSchema, name::quote},
    row::{Layout, Row},
};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::{
    Consistency,
    batch::{Batch, BatchType},
    prepared::PreparedStatement,
};

use super::{
    Cluster, CqlError, Pace,
    ring::{self, Ring},
    statements::{self, Form, Statements},
};

/// Past this the server logs a warning for each batch of several partitions.
const MIXED_BATCH_BYTES: usize = 5 << 10;
const PARTITION_BATCH_BYTES: usize = 32 << 10;
const IN_FLIGHT_PER_CALLER: usize = 16;
const MAX_STATEMENTS: usize = 65_535;

pub struct Writer {
    cluster: Arc<Cluster>,
    schema: Arc<TableSchema>,
    layout: Layout,
    ring: Ring,
    prepared: [Option<PreparedStatement>; 3],
    written: i64,
    /// The server takes batches smaller than its default.
    one_partition_each: AtomicBool,
}

/// Whether one request can hold all of the row's statements, which it must for the row to be written whole or not at all.
pub fn fits_one_request(schema: &TableSchema, layout: &Layout, row: &Row, request_bytes: usize) -> bool {
    let (bytes, count) = statements::cost(schema, layout, row);
    bytes <= request_bytes && count <= MAX_STATEMENTS
}

impl Writer {
    /// `written` is the write time of whatever has none of its own.
    pub async fn new(cluster: &Arc<Cluster>, schema: &Arc<TableSchema>, written: i64) -> Result<Self, CqlError> {
        let mut prepared = [None, None, None];
        for form in [Form::Insert, Form::Update, Form::UpdateStatics] {
            if let Some(cql) = statements::cql(schema, form) {
                prepared[form as usize] = Some(cluster.prepare(&cql).await?);
            }
        }
        let (ring, layout) = (cluster.ring(&schema.name.keyspace), Layout::of(schema));
        Ok(Self {
            cluster: cluster.clone(),
            schema: schema.clone(),
            layout,
            ring,
            prepared,
            written,
            one_partition_each: false.into(),
        })
    }

    /// The work that needs no I/O.
    pub fn batches(&self, rows: Vec<Row>) -> Vec<Vec<Row>> {
        #[derive(Default)]
        struct Open {
            rows: Vec<Row>,
            weight: usize,
            is_mixed: bool,
        }
        let (mut open, mut full, key) =
            (BTreeMap::<&[uuid::Uuid], Open>::new(), Vec::new(), self.layout.partition.clone());
        let mut replicas: &[uuid::Uuid] = &[];
        let is_uniform = self.ring.edges().is_empty();
        for row in rows {
            if !is_uniform {
                replicas = self.ring.replicas(ring::token(&self.layout.partition_key(&row.cells)));
            }
            let batch = open.entry(replicas).or_default();
            let weight = self.layout.weight(&row);
            let is_mixed = batch.is_mixed
                || batch.rows.first().is_some_and(|first| first.cells[key.clone()] != row.cells[key.clone()]);
            if !batch.rows.is_empty()
                && batch.weight + weight > if is_mixed { MIXED_BATCH_BYTES } else { PARTITION_BATCH_BYTES }
            {
                full.push(std::mem::take(batch).rows);
            }
            (batch.is_mixed, batch.weight) = (is_mixed && !batch.rows.is_empty(), batch.weight + weight);
            batch.rows.push(row);
        }
        full.extend(open.into_values().map(|batch| batch.rows));
        full
    }

    pub async fn write(&self, batches: Vec<Vec<Row>>, pace: &Pace, throttle: &super::Throttle) -> Result<(), CqlError> {
        let write = |rows: Vec<Row>| async move {
            throttle.admit(rows.len()).await;
            if !self.one_partition_each.load(Relaxed) {
                match self.write_surely(&rows, pace).await {
                    Err(CqlError::Invalid(words)) if words.starts_with("Batch too large") => {
                        self.one_partition_each.store(true, Relaxed)
                    }
                    result => return result,
                }
            }
            for partition in
                rows.chunk_by(|a, b| a.cells[self.layout.partition.clone()] == b.cells[self.layout.partition.clone()])
            {
                self.write_surely(partition, pace).await?;
            }
            Ok(())
        };
        stream::iter(batches).map(write).buffer_unordered(IN_FLIGHT_PER_CALLER).try_collect().await
    }

    async fn write_surely(&self, rows: &[Row], pace: &Pace) -> Result<(), CqlError> {
        let may_have_landed = &AtomicBool::new(false);
        let attempt = |_| async move {
            let mut missing = Vec::with_capacity(rows.len());
            for row in rows {
                if !may_have_landed.load(Relaxed) || !self.must_not_repeat(row).await? {
                    missing.push(row);
                }
            }
            pace.windowed(self.send(missing))
                .await
                .inspect_err(|error| _ = may_have_landed.fetch_or(error.is_uncertain(), Relaxed))
        };
        pace.retry("a write", attempt).await.map_err(CqlError::scrubbed)
    }

    /// Whether the row has a list or counter, and is there already. Should it land later still, the verify sees that.
    async fn must_not_repeat(&self, row: &Row) -> Result<bool, CqlError> {
        let Some(at) = statements::unrepeatable(&self.schema, &self.layout, row) else { return Ok(false) };
        let (key, column) = (self.layout.key(row), quote(&self.schema.columns[at].name));
        let cql = format!(
            "SELECT {column} AS it FROM {} WHERE {} LIMIT 1",
            self.schema.name.cql(),
            statements::key_condition(&self.schema.columns[key.clone()])
        );
        let values = row.cells[key].iter().map(|cell| cell.whole().unwrap_or_default().into());
        Ok(self
            .cluster
            .query(cql)
            .bind(values)
            .at(Consistency::All)
            .run()
            .await?
            .iter()
            .any(|found| found.bytes("it").is_some()))
    }

    async fn send(&self, rows: Vec<&Row>) -> Result<(), CqlError> {
        let mut statements = Statements {
            schema: &self.schema,
            layout: &self.layout,
            written: self.written,
            now: crate::now_seconds(),
            out: Vec::new(),
        };
        rows.into_iter().try_for_each(|row| statements.add(row))?;
        let mut batch = Batch::new(if self.schema.is_counter() { BatchType::Counter } else { BatchType::Unlogged });
        batch.set_consistency(Consistency::LocalQuorum);
        let mut values = Vec::with_capacity(statements.out.len());
        for (form, bound) in statements.out {
            batch.append_statement(self.prepared[form as usize].clone().ok_or(CqlError::Malformed)?);
            values.push(bound);
        }
        if !values.is_empty() {
            Box::pin(self.cluster.session.batch(&batch, values)).await?;
        }
        Ok(())
    }
}
