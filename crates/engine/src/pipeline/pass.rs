//! The one pipeline: read a table or staging, perhaps mask, perhaps write, and take stock on the way.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use cassmask_cassandra::cql::{Clock, Throttle, scan::Scanner, staging::Staging, write::Writer};
use cassmask_model::{Code, Error, cql::TableSchema, row::Layout, system::lock, token::Range};
use cassmask_rules::plan::{Limits, TablePlan};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{
    sorter::HashSorter,
    worker::{Input, Worker},
};
use crate::{
    evidence::{
        digest::{Difference, Digest, Digester},
        originals::{Gathered, Recognizer, Signs},
        receipt::{Evidence, Examiner, Survey},
    },
    failure::{During, Failure},
    run::{log::RunLog, meter::Meter},
};

pub fn workers() -> usize {
    std::thread::available_parallelism().map_or(4, |cores| (2 * cores.get()).clamp(4, 12))
}

pub enum Source {
    Nothing,
    /// `rows` is how many an earlier pass saw.
    Table {
        scanner: Arc<Scanner>,
        ranges: Vec<Range>,
        throttle: Throttle,
        rows: Option<u64>,
    },
    Staging {
        staging: Box<Staging>,
        blocks: std::ops::Range<u64>,
    },
}

pub enum Sink {
    Nowhere,
    Staging {
        staging: Box<Staging>,
        first_block: u64,
        block_bytes: usize,
    },
    Table {
        writer: Box<Writer>,
        throttle: Throttle,
    },
}

pub struct Masking {
    pub plan: Arc<TablePlan>,
    pub written: i64,
    pub limits: Limits,
    /// Sorted tokens that the table will not take.
    pub denied: Vec<i64>,
    pub examiner: Examiner,
    pub recognizer: Recognizer,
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
    /// Looks for a receipt's originals among the rows that are read.
    pub recognizer: Option<Recognizer>,
    /// Whether scanned rows get the expiries that CQL hides. Off for a receipt that was made without.
    pub guesses_expiries: bool,
    pub clock: Clock,
    /// A write time that does not count towards the horizon.
    pub own_time: i64,
}

#[derive(Default)]
pub struct Totals {
    pub digest: Digest,
    pub survey: Survey,
    pub evidence: Evidence,
    pub signs: Signs,
    pub originals: Gathered,
    pub rows: u64,
    pub rows_masked: u64,
    pub rows_dropped: u64,
    /// Rows with a part that shows no expiry, and that is taken to have none.
    pub rows_taken_as_lasting: u64,
    /// By the position of each masked column.
    pub cells: BTreeMap<usize, CellCounts>,
    /// In bytes.
    pub largest_row: u64,
    /// Of the blocks made.
    pub bytes: u64,
    /// The latest write time that was read.
    pub horizon: Option<i64>,
    /// As in the manifest.
    pub lasting_times: u64,
}

/// The values of one masked column, in the rows that a rule applied to.
#[derive(Default, Clone, Copy)]
pub struct CellCounts {
    pub changed: u64,
    pub equal: u64,
}

impl Totals {
    fn merge(&mut self, other: Self) {
        self.digest.merge(other.digest);
        self.survey.merge(other.survey);
        self.evidence.merge(other.evidence);
        self.signs.merge(other.signs);
        self.originals.merge(other.originals);

        self.rows += other.rows;
        self.rows_masked += other.rows_masked;
        self.rows_dropped += other.rows_dropped;
        self.rows_taken_as_lasting += other.rows_taken_as_lasting;
        self.bytes += other.bytes;
        for (position, counts) in other.cells {
            let sum = self.cells.entry(position).or_default();
            sum.changed += counts.changed;
            sum.equal += counts.equal;
        }

        self.largest_row = self.largest_row.max(other.largest_row);
        self.horizon = self.horizon.max(other.horizon);
        self.lasting_times = self.lasting_times.wrapping_add(other.lasting_times);
    }
}

pub struct Tally {
    pub totals: Totals,
    /// The number after the last block that was made.
    pub blocks: u64,
    /// In seconds, by the nodes' clock.
    finished_at: u32,
    marks: HashSorter,
}

impl Tally {
    /// Whether `later` is the same table, but for cells that have expired.
    pub fn matches(&self, later: &Self) -> Result<bool, Failure> {
        Ok(self.has_same_lasting_cells(later) && self.difference(later)?.is_none())
    }

    pub fn has_same_lasting_cells(&self, later: &Self) -> bool {
        self.totals.digest.lasting == later.totals.digest.lasting
    }

    pub fn difference(&self, later: &Self) -> Result<Difference, Failure> {
        tokio::task::block_in_place(|| self.marks.compare(&later.marks, later.finished_at))
            .map_err(scratch_failure)
    }
}

pub(super) fn scratch_failure(error: std::io::Error) -> Failure {
    Failure::transient(
        format!("cannot use a scratch file in state_dir: {error}"),
        "free some space there: 16 bytes for each masked key and each row with a TTL",
    )
}

/// What the workers of one pass have in common.
pub(super) struct Shared {
    pub pass: Pass,
    pub layout: Layout,
    pub marks: Mutex<HashSorter>,
    pub key_marks: Mutex<HashSorter>,
    pub blocks: AtomicU64,
    next_part: AtomicUsize,
    log: Arc<RunLog>,
    meter: Arc<Meter>,
}

impl Pass {
    pub async fn run(
        self,
        log: &Arc<RunLog>,
        meter: &Arc<Meter>,
        scratch: &std::path::Path,
    ) -> Result<Tally, Failure> {
        let parts = match &self.source {
            Source::Nothing => 0,
            Source::Table { ranges, .. } => ranges.len(),
            Source::Staging { blocks, .. } => (blocks.end - blocks.start) as usize,
        };
        let (marks, key_marks, layout) = (
            Mutex::new(HashSorter::new(scratch)),
            Mutex::new(HashSorter::new(scratch)),
            Layout::of(&self.schema),
        );
        let first_block = if let Sink::Staging { first_block, .. } = self.sink {
            first_block
        } else {
            0
        };
        let (blocks, next_part, log, meter) =
            (first_block.into(), 0.into(), log.clone(), meter.clone());
        meter.begin_pass(if let Source::Table { rows, .. } = self.source {
            rows
        } else {
            None
        });
        let shared = Arc::new(Shared {
            pass: self,
            layout,
            marks,
            key_marks,
            blocks,
            next_part,
            log,
            meter,
        });
        let mut running: JoinSet<_> = (0..workers().min(parts))
            .map(|_| drive(shared.clone()).in_current_span())
            .collect();
        let mut all = Totals::default();
        while let Some(totals) = running.join_next().await {
            all.merge(totals.map_err(crashed)??);
        }
        let [mut marks, mut key_marks] = [&shared.marks, &shared.key_marks]
            .map(|it| std::mem::replace(&mut *lock(it), HashSorter::new(scratch)));
        let sealed = tokio::task::block_in_place(|| {
            marks
                .seal()
                .and_then(|()| key_marks.seal())
                .and_then(|()| key_marks.repeats())
        });
        match sealed.map_err(scratch_failure)? {
            0 => Ok(Tally {
                totals: all,
                blocks: shared.blocks.load(Relaxed),
                finished_at: shared.pass.clock.seconds(),
                marks,
            }),
            repeats => Err(Failure::permanent(
                format!(
                    "masked keys of {} collide {}, so rows would be lost",
                    shared.pass.schema.name,
                    cassmask_model::text::count(repeats, "time")
                ),
                "mask key columns with a one-to-one mask, such as `imitate_unique`, `imitate_uuid` or `email`, and in every row",
            )),
        }
    }
}

fn crashed(error: tokio::task::JoinError) -> Failure {
    Error::new(
        Code::Internal,
        if error.is_panic() {
            "a worker crashed; the daemon's log says where"
        } else {
            "the daemon is stopping"
        },
    )
    .into()
}

/// Takes ranges or blocks until none is left.
async fn drive(shared: Arc<Shared>) -> Result<Totals, Failure> {
    let (mut worker, retry, name) = (
        Box::new(Worker::new(&shared)),
        &shared.log.retry,
        &shared.pass.schema.name,
    );
    loop {
        let part = shared.next_part.fetch_add(1, Relaxed);
        match &shared.pass.source {
            Source::Table {
                scanner,
                ranges,
                throttle,
                ..
            } => {
                let Some(range) = ranges.get(part) else { break };
                let mut cursor = scanner
                    .open(*range, part, retry)
                    .await
                    .during("filter", &scanner.schema.name)?;
                worker.position = range.after;
                while let Some(page) = scanner
                    .next(&mut cursor, retry)
                    .await
                    .during("read", &scanner.schema.name)?
                {
                    throttle.admit(page.rows()).await;
                    worker =
                        step(&shared, worker, Input::Page(page.into(), scanner.clone())).await?;
                }
                shared
                    .meter
                    .advance(0, range.last.abs_diff(worker.position));
            }
            Source::Nothing => break,
            Source::Staging { staging, blocks } => {
                let Some(number) = blocks.clone().nth(part) else {
                    break;
                };
                let block = staging
                    .get(&name.table, number, retry)
                    .await
                    .during("read the staged rows of", name)?;
                worker = step(&shared, worker, Input::Block(number, block)).await?;
            }
        }
    }
    Ok(step(&shared, worker, Input::End).await?.totals)
}

/// Works off the I/O threads, then writes what came of it. The next read waits for that.
async fn step(
    shared: &Arc<Shared>,
    mut worker: Box<Worker>,
    input: Input,
) -> Result<Box<Worker>, Failure> {
    let (own, rows, position) = (shared.clone(), worker.totals.rows, worker.position);
    let share_of_block = match (&input, &shared.pass.source) {
        (Input::Block(..), Source::Staging { blocks, .. }) => {
            u64::MAX / (blocks.end - blocks.start)
        }
        _ => 0,
    };
    let work = move || worker.work(&own, input).map(|output| (worker, output));
    let (worker, output) = tokio::task::spawn_blocking(work).await.map_err(crashed)??;
    let (name, retry) = (&shared.pass.schema.name, &shared.log.retry);
    match &shared.pass.sink {
        Sink::Nowhere => {}
        Sink::Staging { staging, .. } => {
            for (number, block) in output.blocks {
                staging
                    .put(&name.table, number, &block, retry)
                    .await
                    .during("stage the rows of", name)?;
            }
        }
        Sink::Table { writer, throttle } => writer
            .write(output.batches, retry, throttle)
            .await
            .during("write to", name)?,
    }
    shared.meter.advance(
        worker.totals.rows - rows,
        share_of_block + worker.position.abs_diff(position),
    );
    Ok(worker)
}
