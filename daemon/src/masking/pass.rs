//! The one pipeline: read a table or staging, perhaps mask, perhaps write, and take stock on the way.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use cassmask_core::{
    cql::TableSchema,
    digest::{Difference, Digest, Digester},
    plan::{Limits, TablePlan},
    receipt::{Evidence, Examiner, Survey},
    row::Layout,
};
use cassmask_schemas::{Code, Error};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{
    failure::{During, Failure},
    journal::{Journal, Meter},
    marks::Marks,
    worker::{Input, Worker},
};
use crate::{
    cassandra::{Throttle, ring::Range, scan::Scanner, staging::Staging, write::Writer},
    lock,
};

pub fn workers() -> usize {
    std::thread::available_parallelism().map_or(4, |cores| (2 * cores.get()).clamp(4, 12))
}

pub enum Source {
    Nothing,
    Table { scanner: Arc<Scanner>, ranges: Vec<Range>, throttle: Throttle },
    Staging { staging: Box<Staging>, blocks: u64 },
}

pub enum Sink {
    Nowhere,
    Staging { staging: Box<Staging>, block_bytes: usize },
    Table { writer: Box<Writer>, throttle: Throttle },
}

pub struct Masking {
    pub plan: Arc<TablePlan>,
    pub written: i64,
    pub limits: Limits,
    /// Sorted tokens that the table will not take.
    pub denied: Vec<i64>,
    pub examiner: Examiner,
}

pub struct Pass {
    /// The table that the rows are for.
    pub schema: Arc<TableSchema>,
    pub source: Source,
    pub sink: Sink,
    pub masking: Option<Masking>,
    /// For the rows that are written to a table, or else for those that are read.
    pub digester: Option<Digester>,
    pub surveyor: Option<Examiner>,
    /// A write time that does not count towards the horizon.
    pub own_time: i64,
}

#[derive(Default)]
pub struct Totals {
    pub digest: Digest,
    pub survey: Survey,
    pub evidence: Evidence,
    pub rows: u64,
    pub rows_masked: u64,
    /// Of the blocks made.
    pub bytes: u64,
    /// The latest write time that was read.
    pub horizon: Option<i64>,
    /// As in the manifest.
    pub lasting_times: u64,
}

pub struct Tally {
    pub totals: Totals,
    pub blocks: u64,
    marks: Marks,
}

impl Tally {
    /// Whether `later` is the same table, but for cells that have expired.
    pub fn matches(&self, later: &Self) -> Result<bool, Failure> {
        Ok(self.totals.digest.lasting == later.totals.digest.lasting
            && self.difference(later)? == Difference::default())
    }

    pub fn difference(&self, later: &Self) -> Result<Difference, Failure> {
        tokio::task::block_in_place(|| self.marks.compare(&later.marks)).map_err(scratch_failure)
    }
}

pub(super) fn scratch_failure(error: std::io::Error) -> Failure {
    Failure::passing(
        format!("cannot use a scratch file in state_dir: {error}"),
        "free some space there: 16 bytes for each masked key and each row with a TTL",
    )
}

/// What the workers of one pass have in common.
pub(super) struct Shared {
    pub pass: Pass,
    pub layout: Layout,
    pub marks: Mutex<Marks>,
    pub key_marks: Mutex<Marks>,
    pub blocks: AtomicU64,
    next_part: AtomicUsize,
    journal: Arc<Journal>,
    meter: Arc<Meter>,
}

impl Pass {
    pub async fn run(
        self,
        journal: &Arc<Journal>,
        meter: &Arc<Meter>,
        scratch: &std::path::Path,
    ) -> Result<Tally, Failure> {
        let parts = match &self.source {
            Source::Nothing => 0,
            Source::Table { ranges, .. } => ranges.len(),
            Source::Staging { blocks, .. } => *blocks as usize,
        };
        let (marks, key_marks, layout) =
            (Mutex::new(Marks::new(scratch)), Mutex::new(Marks::new(scratch)), Layout::of(&self.schema));
        let (blocks, next_part, journal, meter) = (0.into(), 0.into(), journal.clone(), meter.clone());
        meter.done.store(0, Relaxed);
        let shared = Arc::new(Shared { pass: self, layout, marks, key_marks, blocks, next_part, journal, meter });
        let mut running: JoinSet<_> =
            (0..workers().min(parts)).map(|_| drive(shared.clone()).in_current_span()).collect();
        let mut all = Totals::default();
        while let Some(totals) = running.join_next().await {
            let totals = totals.map_err(crashed)??;
            all.digest.merge(totals.digest);
            all.survey.merge(totals.survey);
            all.evidence.merge(totals.evidence);
            (all.rows, all.rows_masked, all.bytes) =
                (all.rows + totals.rows, all.rows_masked + totals.rows_masked, all.bytes + totals.bytes);
            all.horizon = all.horizon.max(totals.horizon);
            all.lasting_times = all.lasting_times.wrapping_add(totals.lasting_times);
        }
        let [mut marks, mut key_marks] =
            [&shared.marks, &shared.key_marks].map(|it| std::mem::replace(&mut *lock(it), Marks::new(scratch)));
        let sealed = tokio::task::block_in_place(|| {
            marks.seal().and_then(|()| key_marks.seal()).and_then(|()| key_marks.repeats())
        });
        match sealed.map_err(scratch_failure)? {
            0 => Ok(Tally { totals: all, blocks: shared.blocks.load(Relaxed), marks }),
            repeats => Err(Failure::lasting(
                format!(
                    "masked keys of {} collide {}, so rows would be lost",
                    shared.pass.schema.name,
                    cassmask_schemas::text::count(repeats, "time")
                ),
                "mask key columns with a one-to-one mask, such as `imitate_unique`, `imitate_uuid` or `email`, and in every row",
            )),
        }
    }
}

fn crashed(error: tokio::task::JoinError) -> Failure {
    Error::new(
        Code::Internal,
        if error.is_panic() { "a worker crashed; the daemon's log says where" } else { "the daemon is stopping" },
    )
    .into()
}

/// Takes ranges or blocks until none is left.
async fn drive(shared: Arc<Shared>) -> Result<Totals, Failure> {
    let (mut worker, pace, name) = (Box::new(Worker::new(&shared)), &shared.journal.pace, &shared.pass.schema.name);
    loop {
        let part = shared.next_part.fetch_add(1, Relaxed);
        match &shared.pass.source {
            Source::Table { scanner, ranges, throttle } => {
                let Some(range) = ranges.get(part) else { break };
                let mut cursor = scanner.open(*range, part, pace).await.during("filter", &scanner.schema.name)?;
                worker.position = range.after;
                while let Some(page) = scanner.next(&mut cursor, pace).await.during("read", &scanner.schema.name)? {
                    throttle.admit(page.rows()).await;
                    worker = step(&shared, worker, Input::Page(page.into(), scanner.clone())).await?;
                }
                shared.meter.done.fetch_add(range.last.abs_diff(worker.position), Relaxed);
            }
            Source::Nothing => break,
            Source::Staging { blocks, .. } if part as u64 >= *blocks => break,
            Source::Staging { staging, blocks } => {
                let block =
                    staging.get(&name.table, part as u64, pace).await.during("read the staged rows of", name)?;
                shared.meter.done.fetch_add(u64::MAX / blocks, Relaxed);
                worker = step(&shared, worker, Input::Block(part as u64, block)).await?;
            }
        }
    }
    Ok(step(&shared, worker, Input::End).await?.totals)
}

/// Works off the I/O threads, then writes what came of it. The next read waits for that.
async fn step(shared: &Arc<Shared>, mut worker: Box<Worker>, input: Input) -> Result<Box<Worker>, Failure> {
    let (own, rows, position) = (shared.clone(), worker.totals.rows, worker.position);
    let work = move || worker.work(&own, input).map(|output| (worker, output));
    let (worker, output) = tokio::task::spawn_blocking(work).await.map_err(crashed)??;
    let (name, pace) = (&shared.pass.schema.name, &shared.journal.pace);
    match &shared.pass.sink {
        Sink::Nowhere => {}
        Sink::Staging { staging, .. } => {
            for (number, block) in output.blocks {
                staging.put(&name.table, number, &block, pace).await.during("stage the rows of", name)?;
            }
        }
        Sink::Table { writer, throttle } => {
            writer.write(output.batches, pace, throttle).await.during("write to", name)?
        }
    }
    shared.meter.done.fetch_add(worker.position.abs_diff(position), Relaxed);
    shared.meter.rows.fetch_add(worker.totals.rows - rows, Relaxed);
    Ok(worker)
}
