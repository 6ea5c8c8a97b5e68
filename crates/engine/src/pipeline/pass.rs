//! One pass over a table's rows: how it is put together, and how its workers share the splits.

use std::{
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use cassmask_cassandra::cql::Clock;
use cassmask_model::{
    Code, Error,
    cql::{TableName, TableSchema},
    row::{Layout, WriteTime},
    system::lock,
    text::count,
};
use cassmask_rules::plan::TablePlan;
use tokio::task::{JoinSet, block_in_place};
use tracing::Instrument;

use super::{
    checkpoint::{Checkpoint, Checkpoints},
    leak_step::LeakWork,
    masking::{Destination, MaskSettings, Masking},
    observers::{
        Observer,
        originals::{FindOriginals, GatherOriginals},
        receipt::{FindEvidence, GatherEvidence},
    },
    sinks::{Sink, SplitFiles},
    sorter::{HashSorter, scratch_failure},
    sources::{Source, Split},
    tally::Tally,
    totals::Totals,
    worker::{Processed, Shared, Worker},
};
use crate::{
    evidence::{originals::Recognizer, receipt::Examiner},
    failure::{Failure, blocking, crashed},
    run::{log::RunLog, meter::Meter},
};

/// How many splits are read at once. There are more workers than cores, since each waits for the nodes.
pub fn worker_count() -> usize {
    thread::available_parallelism().map_or(4, |cores| (2 * cores.get()).clamp(4, 12))
}

#[must_use]
pub struct Pass {
    /// The table that the rows are for.
    schema: Arc<TableSchema>,
    source: Box<dyn Source>,
    guesses_expiries: bool,
    masking: Option<Arc<MaskSettings>>,
    observers: Vec<Box<dyn Observer>>,
    sink: Sink,
    checkpoints: Option<Arc<Checkpoints>>,
    clock: Clock,
}

impl Pass {
    /// A pass that only proves its source readable, until it is given observers, a masking or a sink.
    pub fn new(schema: &Arc<TableSchema>, source: Box<dyn Source>, clock: Clock) -> Self {
        Self {
            schema: schema.clone(),
            source,
            guesses_expiries: true,
            masking: None,
            observers: Vec::new(),
            sink: Sink::Nowhere,
            checkpoints: None,
            clock,
        }
    }

    /// Rows get the expiries that CQL hides, unless they are to be compared with a receipt that was made without.
    pub fn guess_expiries(mut self, guesses: bool) -> Self {
        self.guesses_expiries = guesses;
        self
    }

    pub fn observe(mut self, observer: impl Observer + 'static) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Looks for a receipt's masked rows among the rows that are read.
    pub fn find_evidence(self, examiner: Examiner) -> Self {
        self.observe(FindEvidence(examiner))
    }

    /// Looks for a receipt's originals among the rows that are read, if there is a recognizer.
    pub fn find_originals(self, recognizer: Option<Recognizer>) -> Self {
        match recognizer {
            Some(recognizer) => self.observe(FindOriginals(recognizer)),
            None => self,
        }
    }

    /// Masks and searches the rows, and gathers what their receipt needs.
    pub fn mask(mut self, masking: Masking) -> Self {
        let layout = Layout::of(&self.schema);
        self.masking = Some(Arc::new(MaskSettings {
            schema: self.schema.clone(),
            layout: layout.clone(),
            plan: masking.plan,
            written: masking.written,
            leak_work: masking.leak_work,
            destination: Some(Destination::Table {
                limits: masking.limits,
                denied: masking.denied,
            }),
        }));

        let recognizer = masking.recognizer;
        self.observe(GatherEvidence(masking.examiner))
            .observe(GatherOriginals { recognizer, layout })
    }

    /// Takes the rows through the masker for the leak search alone. `written` is the run's write time.
    pub fn examine(self, plan: &Arc<TablePlan>, written: WriteTime, work: LeakWork) -> Self {
        self.with_masker(plan, written, work, None)
    }

    /// Masks and searches the rows for SSTables, which have no receipt.
    pub fn mask_for_files(self, plan: &Arc<TablePlan>, written: WriteTime, work: LeakWork) -> Self {
        self.with_masker(plan, written, work, Some(Destination::Files))
    }

    fn with_masker(
        mut self,
        plan: &Arc<TablePlan>,
        written: WriteTime,
        leak_work: LeakWork,
        destination: Option<Destination>,
    ) -> Self {
        self.masking = Some(Arc::new(MaskSettings {
            schema: self.schema.clone(),
            layout: Layout::of(&self.schema),
            plan: plan.clone(),
            written,
            leak_work,
            destination,
        }));
        self.guess_expiries(false)
    }

    pub fn write_to(mut self, sink: Sink) -> Self {
        self.sink = sink;
        self
    }

    /// Each split that is staged gets a checkpoint, and one that has a checkpoint is not read.
    pub fn with_checkpoints(mut self, checkpoints: Arc<Checkpoints>) -> Self {
        self.checkpoints = Some(checkpoints);
        self
    }

    /// `scratch` is the folder for hashes that do not fit in memory.
    pub async fn run(
        self,
        log: &Arc<RunLog>,
        meter: &Arc<Meter>,
        scratch: &Path,
    ) -> Result<Tally, Failure> {
        meter.begin_pass(self.source.known_rows(), self.source.known_bytes());

        let shared = Shared {
            layout: Layout::of(&self.schema),
            schema: self.schema,
            row_form: self.source.row_form(),
            guesses_expiries: self.guesses_expiries,
            masking: self.masking,
            observers: self.observers,
            sink: self.sink,
            clock: self.clock,
            hashes: Mutex::new(HashSorter::new(scratch)),
            key_hashes: Mutex::new(HashSorter::new(scratch)),
        };
        let driver = Arc::new(Driver {
            splits: self.source.splits(),
            source: self.source,
            next_split: AtomicUsize::new(0),
            checkpoints: self.checkpoints,
            shared: Arc::new(shared),
            log: log.clone(),
            meter: meter.clone(),
        });

        let totals = driver.run_workers().await?;
        tally(&driver.shared, totals)
    }
}

/// Does the I/O for the workers of a running pass.
struct Driver {
    source: Box<dyn Source>,
    splits: Vec<Split>,
    next_split: AtomicUsize,
    checkpoints: Option<Arc<Checkpoints>>,
    shared: Arc<Shared>,
    log: Arc<RunLog>,
    meter: Arc<Meter>,
}

impl Driver {
    /// The first failure stops the other workers, since dropping the set aborts them.
    async fn run_workers(self: &Arc<Self>) -> Result<Totals, Failure> {
        let mut workers = JoinSet::new();
        for _ in 0..self.source.worker_count().min(self.splits.len()) {
            workers.spawn(self.clone().run_worker().in_current_span());
        }

        let mut totals = Totals::default();
        while let Some(joined) = workers.join_next().await {
            totals.merge(joined.map_err(crashed)??);
        }
        Ok(totals)
    }

    /// Takes splits until none is left.
    async fn run_worker(self: Arc<Self>) -> Result<Totals, Failure> {
        if let Some(checkpoints) = &self.checkpoints {
            return self.run_worker_with_checkpoints(checkpoints).await;
        }
        if let Sink::Files(files) = &self.shared.sink {
            return self.run_worker_with_files(files).await;
        }

        let mut worker = Box::new(Worker::new(&self.shared));
        let mut blocks = Vec::new();
        while let Some(index) = self.take_split() {
            worker = self.read_split(worker, index, &mut blocks).await?;
        }

        let mut worker = self.flush(worker, &mut blocks).await?;
        Ok(worker.take_totals())
    }

    /// No block holds rows of two splits, so that each split can be kept or staged again by itself.
    async fn run_worker_with_checkpoints(
        &self,
        checkpoints: &Checkpoints,
    ) -> Result<Totals, Failure> {
        let retry = &self.log.retry;
        let mut worker = Box::new(Worker::new(&self.shared));
        let mut all_totals = Totals::default();

        while let Some(index) = self.take_split() {
            if let Some(totals) = checkpoints.restore(index, &self.shared, retry).await? {
                self.meter.advance(totals.rows, self.splits[index].share);
                all_totals.merge(totals);
                continue;
            }

            let mut blocks = Vec::new();
            worker = self.read_split(worker, index, &mut blocks).await?;
            worker = self.flush(worker, &mut blocks).await?;

            let totals = worker.take_totals();
            let checkpoint = Checkpoint { blocks, totals };
            checkpoints.save(index, &checkpoint, retry).await?;
            all_totals.merge(checkpoint.totals);
        }
        Ok(all_totals)
    }

    async fn run_worker_with_files(&self, files: &Arc<dyn SplitFiles>) -> Result<Totals, Failure> {
        let mut all_totals = Totals::default();

        while let Some(index) = self.take_split() {
            let files = files.clone();
            let begin = move |worker: &mut Worker, _: &Shared| worker.begin_files(files, index);
            let worker = Box::new(Worker::new(&self.shared));
            let (worker, finished) = self.off_io_threads(worker, begin).await?;
            if let Some(totals) = finished {
                self.meter.skip(self.splits[index].share);
                all_totals.merge(totals);
                continue;
            }

            let worker = self.read_split(worker, index, &mut Vec::new()).await?;
            let finish = |worker: &mut Worker, _: &Shared| worker.finish_files();
            let (_, totals) = self.off_io_threads(worker, finish).await?;
            all_totals.merge(totals);
        }
        Ok(all_totals)
    }

    /// The index of a split that no worker has yet.
    fn take_split(&self) -> Option<usize> {
        let index = self.next_split.fetch_add(1, Relaxed);
        (index < self.splits.len()).then_some(index)
    }

    /// Each chunk is written before the next is read, so a slow sink holds the source back.
    /// `blocks` gets the numbers of the blocks that are staged.
    async fn read_split(
        &self,
        mut worker: Box<Worker>,
        index: usize,
        blocks: &mut Vec<u64>,
    ) -> Result<Box<Worker>, Failure> {
        let split = &self.splits[index];
        let Some(mut reader) = self.source.reader(index, &self.shared.schema) else {
            let message = format!("the source has no reader for {}", split.name);
            return Err(Error::new(Code::Internal, message).into());
        };
        tracing::trace!("reading {} of {}", split.name, self.shared.schema.name);

        let mut share_done = 0;
        while let Some(chunk) = reader.next(&self.log.retry).await? {
            let process =
                move |worker: &mut Worker, shared: &Shared| worker.process(shared, &*chunk);
            let (returned, processed) = self.off_io_threads(worker, process).await?;
            worker = returned;

            let share_of_chunk = processed.share_done.abs_diff(share_done);
            share_done = processed.share_done;
            blocks.extend(processed.output.block_numbers());
            self.write(processed, share_of_chunk).await?;
        }

        self.meter.advance(0, split.share.abs_diff(share_done));
        Ok(worker)
    }

    /// Writes what the worker still holds.
    async fn flush(
        &self,
        worker: Box<Worker>,
        blocks: &mut Vec<u64>,
    ) -> Result<Box<Worker>, Failure> {
        let (worker, processed) = self.off_io_threads(worker, Worker::flush).await?;

        blocks.extend(processed.output.block_numbers());
        self.write(processed, 0).await?;
        Ok(worker)
    }

    /// The worker moves to a blocking thread for the work, and comes back with the result.
    async fn off_io_threads<T: Send + 'static>(
        &self,
        mut worker: Box<Worker>,
        work: impl FnOnce(&mut Worker, &Shared) -> Result<T, Failure> + Send + 'static,
    ) -> Result<(Box<Worker>, T), Failure> {
        let shared = self.shared.clone();
        let task = blocking(move || {
            let result = work(&mut worker, &shared)?;
            Ok((worker, result))
        });
        task.await
    }

    async fn write(&self, processed: Processed, share: u64) -> Result<(), Failure> {
        let Shared { sink, schema, .. } = &*self.shared;
        sink.write(&schema.name, processed.output, &self.log.retry)
            .await?;

        self.meter.advance(processed.rows, share);
        Ok(())
    }
}

/// Ends a pass whose workers are done. It fails if two rows were given the same key.
fn tally(shared: &Shared, totals: Totals) -> Result<Tally, Failure> {
    let hashes = block_in_place(|| lock(&shared.hashes).finish()).map_err(scratch_failure)?;
    let collisions = block_in_place(|| lock(&shared.key_hashes).finish()?.count_repeats())
        .map_err(scratch_failure)?;

    if collisions > 0 {
        return Err(keys_collide(&shared.schema.name, Some(collisions as u64)));
    }

    Ok(Tally {
        totals,
        blocks: shared.sink.next_block(),
        finished_at: shared.clock.seconds(),
        hashes,
    })
}

/// The number of collisions is not known where the first one ends the work.
pub fn keys_collide(table: &TableName, collisions: Option<u64>) -> Failure {
    let times = collisions.map_or("at least once".into(), |number| count(number, "time"));
    Failure::permanent(
        format!("masked keys of {table} collide {times}, so rows would be lost"),
        "mask key columns with a one-to-one mask, such as `imitate_unique`, \
         `imitate_uuid` or `email`, and in every row",
    )
}
