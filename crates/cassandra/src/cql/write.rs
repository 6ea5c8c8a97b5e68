//! Writes batches, and repeats those that fail without doubling a list or a counter.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use cassmask_model::{
    cql::{TableSchema, name::quote},
    row::{Layout, Row},
};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::{
    Consistency,
    batch::{Batch as Request, BatchType},
    prepared::PreparedStatement,
};

use super::{
    Clock, Cluster, CqlError, Retry, Throttle,
    batch::{Batch, Batcher, Entry},
    ring::Ring,
    statements::{self, Form},
};

const IN_FLIGHT_PER_CALLER: usize = 16;
const MAX_STATEMENTS: usize = 65_535;
const LONGEST_TTL: u32 = 630_720_000;
/// In January 2038. It is the last expiry on 4.1, and on 5.0 until that leaves `storage_compatibility_mode`.
const LAST_OLD_EXPIRY: u32 = i32::MAX as u32 - 1;
/// The server adds a TTL to its own time when the write arrives, so an expiry at its very limit would pass that.
const EXPIRY_MARGIN_SECONDS: u32 = 300;

pub struct Writer {
    cluster: Arc<Cluster>,
    schema: Arc<TableSchema>,
    layout: Layout,
    ring: Ring,
    prepared: [Option<PreparedStatement>; 3],
    written: i64,
    clock: Clock,
    last_expiry: u32,
    /// The server takes batches smaller than its default.
    one_partition_each: AtomicBool,
}

/// Whether one request can hold all of the row's statements, which it must for the row to be written whole or not at all.
pub fn fits_one_request(
    schema: &TableSchema,
    layout: &Layout,
    row: &Row,
    request_bytes: usize,
) -> bool {
    let (bytes, count) = statements::cost(schema, layout, row);
    bytes <= request_bytes && count <= MAX_STATEMENTS
}

impl Cluster {
    /// The latest expiry that the cluster takes. It judges the TTL of a write to no row, in the keyspace's ledger.
    async fn last_expiry(&self, keyspace: &str) -> Result<u32, CqlError> {
        let ledger = super::ledger::name(keyspace).cql();
        let cql = format!(
            "UPDATE {ledger} USING TTL {LONGEST_TTL} SET revision = 0 WHERE table_name IN ()"
        );
        match self.query(cql).at(Consistency::Quorum).run().await {
            Ok(_) => Ok(u32::MAX - 1),
            Err(CqlError::Invalid(_)) => Ok(LAST_OLD_EXPIRY),
            Err(error) => Err(error),
        }
    }
}

impl Writer {
    /// `written` is the write time of whatever has none of its own.
    pub async fn new(
        cluster: &Arc<Cluster>,
        schema: &Arc<TableSchema>,
        written: i64,
        clock: Clock,
    ) -> Result<Self, CqlError> {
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
            clock,
            last_expiry: cluster.last_expiry(&schema.name.keyspace).await?,
            one_partition_each: false.into(),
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
        let write = |batch: Batch| async move {
            throttle.admit(batch.rows.len()).await;
            if !self.one_partition_each.load(Relaxed) {
                match self.write_surely(&batch, &batch.rows, retry).await {
                    Err(CqlError::Invalid(words)) if words.starts_with("Batch too large") => {
                        self.one_partition_each.store(true, Relaxed)
                    }
                    result => return result,
                }
            }
            for partition in batch.rows.chunk_by(|_, next| !next.opens_partition) {
                self.write_surely(&batch, partition, retry).await?;
            }
            Ok(())
        };
        stream::iter(batches)
            .map(write)
            .buffer_unordered(IN_FLIGHT_PER_CALLER)
            .try_collect()
            .await
    }

    async fn write_surely(
        &self,
        batch: &Batch,
        rows: &[Entry],
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let may_have_landed = &AtomicBool::new(false);
        let attempt = |_| async move {
            let mut missing = Vec::with_capacity(rows.len());
            for row in rows {
                if !may_have_landed.load(Relaxed) || !self.must_not_repeat(row).await? {
                    missing.push(row);
                }
            }
            self.cluster
                .write_window
                .run(self.send(batch, missing))
                .await
                .inspect_err(|error| _ = may_have_landed.fetch_or(error.is_uncertain(), Relaxed))
        };
        retry
            .run("a write", attempt)
            .await
            .map_err(CqlError::scrubbed)
    }

    /// Whether the row has a list or counter, and is there already. Should it land later still, the verify sees that.
    async fn must_not_repeat(&self, row: &Entry) -> Result<bool, CqlError> {
        let Some((at, key)) = &row.unrepeatable else {
            return Ok(false);
        };
        let cql = format!(
            "SELECT {} AS it FROM {} WHERE {} LIMIT 1",
            quote(&self.schema.columns[*at].name),
            self.schema.name.cql(),
            statements::key_condition(&self.schema.columns[..key.len()])
        );
        let values = key
            .iter()
            .map(|cell| cell.whole().unwrap_or_default().into());
        let found = self
            .cluster
            .query(cql)
            .bind(values)
            .at(Consistency::All)
            .run()
            .await?;
        Ok(found.iter().any(|found| found.bytes("it").is_some()))
    }

    async fn send(&self, batch: &Batch, rows: Vec<&Entry>) -> Result<(), CqlError> {
        let now = self.clock.seconds();
        let longest_ttl = (self.last_expiry - EXPIRY_MARGIN_SECONDS)
            .saturating_sub(now)
            .clamp(1, LONGEST_TTL);
        let is_counter = self.schema.is_counter();

        let mut values = Vec::with_capacity(2 * rows.len());
        rows.into_iter()
            .for_each(|row| values.extend(batch.ready(row, now, longest_ttl, !is_counter)));
        let mut statements = Vec::with_capacity(values.len());
        for ready in &values {
            statements.push(
                self.prepared[ready.form as usize]
                    .clone()
                    .ok_or(CqlError::Malformed)?
                    .into(),
            );
        }
        let kind = if is_counter {
            BatchType::Counter
        } else {
            BatchType::Unlogged
        };
        let mut request = Request::new_with_statements(kind, statements);
        request.set_consistency(self.cluster.quorum(&self.schema.name.keyspace));
        if !values.is_empty() {
            Box::pin(self.cluster.session.batch(&request, values)).await?;
        }
        Ok(())
    }
}
