//! Writes batches, and repeats those that fail without doubling a list or a counter.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use cassmask_model::{
    cql::{TableSchema, name::quote},
    row::{Expiry, Layout, Row, WriteTime},
};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::{
    Consistency,
    batch::{Batch as Request, BatchType},
    prepared::PreparedStatement,
};

use super::{
    Clock, Cluster, CqlError, Retry, Throttle,
    batch::{Batch, BatchedRow, Batcher, Ready, Unrepeatable},
    ledger,
    ring::Ring,
    statements::{self, Cost, Form},
};

const IN_FLIGHT_PER_CALLER: usize = 16;
/// The protocol counts a batch's statements in two bytes.
const MAX_STATEMENTS: usize = 65_535;
/// Cassandra takes no TTL above twenty years.
const LONGEST_TTL: u32 = 630_720_000;
/// A second in January 2038. It is the last expiry on 4.1, and on 5.0 until that leaves `storage_compatibility_mode`.
const LAST_OLD_EXPIRY: u32 = i32::MAX as u32 - 1;
/// The server adds a TTL to its own time when the write arrives, so an expiry at its very limit would pass that.
const EXPIRY_MARGIN_SECONDS: u32 = 300;

/// Whether one request can hold all of the row's statements, which it must for the row to be written whole or not at all.
pub fn fits_one_request(
    schema: &TableSchema,
    layout: &Layout,
    row: &Row,
    request_bytes: usize,
) -> bool {
    let cost = Cost::of(schema, layout, row);
    cost.bytes <= request_bytes && cost.statements <= MAX_STATEMENTS
}

pub struct Writer {
    cluster: Arc<Cluster>,
    schema: Arc<TableSchema>,
    layout: Layout,
    ring: Ring,
    /// One statement for each `Form` that the table has a use for.
    prepared: [Option<PreparedStatement>; 3],
    written: WriteTime,
    clock: Clock,
    last_expiry: u32,
    /// The server has refused a batch of several partitions, so its limit is below the default.
    one_partition_each: AtomicBool,
}

impl Writer {
    /// `written` is the write time of whatever has none of its own.
    pub async fn new(
        cluster: &Arc<Cluster>,
        schema: &Arc<TableSchema>,
        written: WriteTime,
        clock: Clock,
    ) -> Result<Self, CqlError> {
        let mut prepared = [None, None, None];
        for form in [Form::Insert, Form::Update, Form::UpdateStatics] {
            if let Some(cql) = statements::cql(schema, form) {
                prepared[form as usize] = Some(cluster.prepare(&cql).await?);
            }
        }

        let keyspace = &schema.name.keyspace;
        Ok(Self {
            cluster: cluster.clone(),
            schema: schema.clone(),
            layout: Layout::of(schema),
            ring: cluster.ring(keyspace),
            prepared,
            written,
            clock,
            last_expiry: last_expiry(cluster, keyspace).await?,
            one_partition_each: AtomicBool::new(false),
        })
    }

    pub fn batcher(&self) -> Batcher<'_> {
        Batcher::new(&self.schema, &self.layout, &self.ring, self.written)
    }

    pub async fn write(
        &self,
        batches: Vec<Batch>,
        retry: &Retry,
        throttle: &Throttle,
    ) -> Result<(), CqlError> {
        stream::iter(batches)
            .map(|batch| self.write_batch(batch, retry, throttle))
            .buffer_unordered(IN_FLIGHT_PER_CALLER)
            .try_collect()
            .await
    }

    async fn write_batch(
        &self,
        batch: Batch,
        retry: &Retry,
        throttle: &Throttle,
    ) -> Result<(), CqlError> {
        throttle.admit(batch.rows.len()).await;

        if !self.one_partition_each.load(Relaxed) {
            match self.write_rows(&batch, &batch.rows, retry).await {
                // The server has no error code for this refusal.
                Err(CqlError::Invalid(message)) if message.starts_with("Batch too large") => {
                    self.one_partition_each.store(true, Relaxed);
                }
                result => return result,
            }
        }

        for partition in batch.rows.chunk_by(|_, next| !next.opens_partition) {
            self.write_rows(&batch, partition, retry).await?;
        }
        Ok(())
    }

    /// Writes some rows of the batch in one request, and tries again if that fails.
    async fn write_rows(
        &self,
        batch: &Batch,
        rows: &[BatchedRow],
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let may_have_landed = AtomicBool::new(false);
        let attempt = |_| self.attempt(batch, rows, &may_have_landed);

        let written = retry.run("a write", attempt).await;
        written.map_err(CqlError::without_values)
    }

    /// After an attempt that may have landed, later ones leave out the rows that they would double.
    async fn attempt(
        &self,
        batch: &Batch,
        rows: &[BatchedRow],
        may_have_landed: &AtomicBool,
    ) -> Result<(), CqlError> {
        let mut to_send = Vec::with_capacity(rows.len());
        for row in rows {
            if may_have_landed.load(Relaxed)
                && let Some(unrepeatable) = &row.unrepeatable
                && self.has_landed(unrepeatable).await?
            {
                continue;
            }
            to_send.push(row);
        }

        let window = &self.cluster.write_window;
        let sent = window.run(self.send(batch, to_send)).await;
        if sent.as_ref().is_err_and(CqlError::is_uncertain) {
            may_have_landed.store(true, Relaxed);
        }
        sent
    }

    /// Whether the list or counter is there already. Should it land later still, the verify sees that.
    async fn has_landed(&self, unrepeatable: &Unrepeatable) -> Result<bool, CqlError> {
        let Unrepeatable { position, row_key } = unrepeatable;
        let column = quote(&self.schema.columns[*position].name);
        let table = self.schema.name.cql();
        let condition = statements::key_condition(&self.schema.columns[..row_key.len()]);
        let cql = format!("SELECT {column} AS it FROM {table} WHERE {condition} LIMIT 1");

        let key = row_key
            .iter()
            .map(|cell| cell.whole().unwrap_or_default().into());
        let query = self.cluster.query(cql).bind(key).at(Consistency::All);
        let records = query.run().await?;
        Ok(records.iter().any(|record| record.bytes("it").is_some()))
    }

    async fn send(&self, batch: &Batch, rows: Vec<&BatchedRow>) -> Result<(), CqlError> {
        let now = self.clock.seconds();
        let longest_ttl = self.longest_ttl(now);
        let has_times = !self.schema.is_counter();

        let mut values = Vec::with_capacity(2 * rows.len());
        for row in rows {
            values.extend(batch.ready(row, now, longest_ttl, has_times));
        }
        if values.is_empty() {
            return Ok(());
        }

        let request = self.request_for(&values)?;
        Box::pin(self.cluster.session.batch(&request, values)).await?;
        Ok(())
    }

    fn longest_ttl(&self, now: u32) -> u32 {
        let last_safe_expiry = self.last_expiry - EXPIRY_MARGIN_SECONDS;
        last_safe_expiry.saturating_sub(now).clamp(1, LONGEST_TTL)
    }

    fn request_for(&self, values: &[Ready<'_>]) -> Result<Request, CqlError> {
        let mut statements = Vec::with_capacity(values.len());
        for ready in values {
            let prepared = self.prepared[ready.form as usize].clone();
            statements.push(prepared.ok_or(CqlError::Malformed)?.into());
        }

        let kind = if self.schema.is_counter() {
            BatchType::Counter
        } else {
            BatchType::Unlogged
        };
        let mut request = Request::new_with_statements(kind, statements);
        request.set_consistency(self.cluster.quorum(&self.schema.name.keyspace));
        Ok(request)
    }
}

/// The latest expiry that the cluster takes. The server judges the TTL of a write to no row, in the keyspace's ledger.
async fn last_expiry(cluster: &Cluster, keyspace: &str) -> Result<u32, CqlError> {
    let ledger = ledger::name(keyspace).cql();
    let cql =
        format!("UPDATE {ledger} USING TTL {LONGEST_TTL} SET revision = 0 WHERE table_name IN ()");

    match cluster.query(cql).at(Consistency::Quorum).run().await {
        Ok(_) => Ok(Expiry::LAST_SECOND),
        Err(CqlError::Invalid(_)) => Ok(LAST_OLD_EXPIRY),
        Err(error) => Err(error),
    }
}
