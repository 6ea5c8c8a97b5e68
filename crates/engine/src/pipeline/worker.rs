//! Takes rows from a source's chunks, through the masker and past the observers, to a sink. Nothing here waits for a node.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use cassmask_cassandra::cql::Clock;
use cassmask_model::{
    cql::TableSchema,
    expiry,
    row::{Layout, Row, Scanned, StaticSplitter},
    system::lock,
};

use super::{
    masking::{MaskSettings, MaskStep},
    observers::{Notes, Observer},
    row_counter::RowCounter,
    sinks::{Collector, OpenOutput, Output, Sink, SplitFiles},
    sorter::{HashSorter, scratch_failure},
    sources::{Chunk, RowForm},
    totals::Totals,
};
use crate::failure::Failure;

/// What the workers of one pass have in common.
pub(super) struct Shared {
    /// The table that the rows are for.
    pub schema: Arc<TableSchema>,
    pub layout: Layout,
    pub row_form: RowForm,
    pub guesses_expiries: bool,
    pub masking: Option<Arc<MaskSettings>>,
    pub observers: Vec<Box<dyn Observer>>,
    pub sink: Sink,
    pub clock: Clock,
    /// The hashes of what may expire, and those of masked keys.
    pub hashes: Mutex<HashSorter>,
    pub key_hashes: Mutex<HashSorter>,
}

impl Shared {
    fn needs_rows(&self) -> bool {
        !self.observers.is_empty() || self.masking.is_some() || !matches!(self.sink, Sink::Nowhere)
    }

    fn collector<'a>(&'a self, open: &'a mut OpenOutput) -> Collector<'a> {
        self.sink.collector(&self.schema.name, &self.layout, open)
    }
}

/// What came of one chunk.
#[derive(Default)]
pub(super) struct Processed {
    pub output: Output,
    pub rows: u64,
    /// How much of the split's share is done.
    pub share_done: u64,
}

pub(super) struct Worker {
    splitter: StaticSplitter,
    steps: RowSteps,
    open: OpenOutput,
}

impl Worker {
    pub fn new(shared: &Shared) -> Self {
        Self {
            splitter: StaticSplitter::new(shared.layout.clone()),
            steps: RowSteps {
                mask_step: shared.masking.as_ref().map(MaskStep::new),
                counter: RowCounter::default(),
                notes: Notes::default(),
            },
            open: OpenOutput::default(),
        }
    }

    /// Each row goes all the way before the next is decoded, which keeps the work in the processor's cache.
    pub fn process(&mut self, shared: &Shared, chunk: &dyn Chunk) -> Result<Processed, Failure> {
        if !shared.needs_rows() {
            chunk.check(&shared.layout)?;
            return Ok(Processed::default());
        }

        let now = shared.clock.seconds();
        let rows_before = self.steps.notes.totals.rows;
        let mut collector = shared.collector(&mut self.open);
        let splits_statics = shared.row_form != RowForm::Complete && shared.schema.has_statics();
        let mut rows = Vec::new();

        let share_done = chunk.decode(&shared.layout, &mut |scanned| {
            if !splits_statics {
                return self.steps.take(shared, scanned, now, &mut collector);
            }

            self.splitter.push(scanned, &mut rows);
            for scanned in rows.drain(..) {
                self.steps.take(shared, scanned, now, &mut collector)?;
            }
            Ok(())
        })?;

        Ok(Processed {
            output: self.steps.hand_over(shared, collector)?,
            rows: self.steps.notes.totals.rows - rows_before,
            share_done,
        })
    }

    /// Hands on what the worker still holds after its last chunk: a static row, and a block that is not full.
    pub fn flush(&mut self, shared: &Shared) -> Result<Processed, Failure> {
        let now = shared.clock.seconds();
        let rows_before = self.steps.notes.totals.rows;
        let mut collector = shared.collector(&mut self.open);

        let mut rows = Vec::new();
        self.splitter.finish(&mut rows);
        for scanned in rows {
            self.steps.take(shared, scanned, now, &mut collector)?;
        }
        collector.flush()?;

        Ok(Processed {
            output: self.steps.hand_over(shared, collector)?,
            rows: self.steps.notes.totals.rows - rows_before,
            share_done: 0,
        })
    }

    /// Begins the files of a split. If the split has been finished before, its totals are returned instead.
    pub fn begin_files(
        &mut self,
        files: Arc<dyn SplitFiles>,
        split: usize,
    ) -> Result<Option<Totals>, Failure> {
        let finished = files.finished(split)?;
        if finished.is_none() {
            self.open.files = Some(files.begin(split)?);
        }
        Ok(finished)
    }

    pub fn finish_files(&mut self) -> Result<Totals, Failure> {
        let totals = self.take_totals();
        if let Some(writer) = self.open.files.take() {
            writer.finish(&totals)?;
        }
        Ok(totals)
    }

    pub fn take_totals(&mut self) -> Totals {
        mem::take(&mut self.steps.notes.totals)
    }
}

/// The steps that each row goes through.
struct RowSteps {
    mask_step: Option<MaskStep>,
    counter: RowCounter,
    notes: Notes,
}

/// What the masker made of a row.
enum Outcome {
    Dropped,
    /// A static row that is left with no cells.
    Empty,
    Kept {
        row: Row,
        is_masked: bool,
    },
}

impl RowSteps {
    /// `now` is in seconds, by the nodes' clock.
    fn take(
        &mut self,
        shared: &Shared,
        mut scanned: Scanned,
        now: u32,
        collector: &mut Collector<'_>,
    ) -> Result<(), Failure> {
        let is_static = scanned.row.is_static();
        if let Some(mask_step) = &mut self.mask_step
            && mask_step.gathers_without_masker()
        {
            mask_step.leak_step().gather_whole(&scanned.row);
            self.counter
                .count_kept(is_static, true, &mut self.notes.totals);
            return Ok(());
        }

        let is_taken_as_lasting = match shared.row_form {
            RowForm::AsCqlShows { default_ttl } if shared.guesses_expiries => {
                expiry::guess(&shared.layout, &mut scanned.row, default_ttl, now)
            }
            RowForm::AsCqlShows { .. } | RowForm::Complete => false,
        };
        self.observe_read(shared, &scanned);

        let is_masked = match self.mask(shared, scanned)? {
            Outcome::Dropped => return Ok(()),
            Outcome::Empty => false,
            Outcome::Kept { row, is_masked } => {
                self.observe_written(shared, &row);
                collector.push(&row)?;
                is_masked
            }
        };

        let totals = &mut self.notes.totals;
        self.counter.count_kept(is_static, is_masked, totals);
        if is_taken_as_lasting {
            totals.rows_taken_as_lasting += 1;
        }
        Ok(())
    }

    fn observe_read(&mut self, shared: &Shared, scanned: &Scanned) {
        let weight = shared.layout.weight(&scanned.row);
        self.notes.totals.note_row_weight(weight);

        if !shared.sink.is_table() {
            for observer in &shared.observers {
                observer.on_read(scanned, &mut self.notes);
            }
        }
    }

    fn observe_written(&mut self, shared: &Shared, row: &Row) {
        if shared.sink.is_table() {
            for observer in &shared.observers {
                observer.on_written(row, &mut self.notes);
            }
        }
    }

    fn mask(&mut self, shared: &Shared, scanned: Scanned) -> Result<Outcome, Failure> {
        let Some(mask_step) = &mut self.mask_step else {
            return Ok(Outcome::Kept {
                row: scanned.row,
                is_masked: false,
            });
        };
        let original = &scanned.row;

        // A partition's static cells go with the last of its rows.
        let has_lost_its_rows = original.is_static() && self.counter.has_only_dropped_rows();
        let is_cut = mask_step.cuts(original)?;
        if is_cut || mask_step.drops(&scanned) || has_lost_its_rows {
            for observer in &shared.observers {
                observer.on_dropped(original, &mut self.notes);
            }
            self.counter
                .count_dropped(original, is_cut, &mut self.notes.totals);
            mask_step.leak_step().gather_whole(original);
            return Ok(Outcome::Dropped);
        }

        let Some(masked) = mask_step.mask(&scanned, &mut self.notes.totals)? else {
            return Ok(Outcome::Empty);
        };
        for observer in &shared.observers {
            observer.on_masked(original, &masked, &mut self.notes);
        }
        if masked.is_exempt {
            self.counter
                .count_exempted(original, &mut self.notes.totals);
        }
        Ok(Outcome::Kept {
            row: masked.row,
            is_masked: masked.selected && !masked.is_exempt,
        })
    }

    /// Gives the chunk's hashes to the sorters, and returns what the sink is to write.
    fn hand_over(&mut self, shared: &Shared, collector: Collector<'_>) -> Result<Output, Failure> {
        lock(&shared.hashes)
            .add(&mut self.notes.hashes)
            .map_err(scratch_failure)?;
        if let Some(mask_step) = &mut self.mask_step {
            lock(&shared.key_hashes)
                .add(mask_step.key_hashes())
                .map_err(scratch_failure)?;
            mask_step.leak_step().hand_over()?;
        }

        let output = collector.into_output();
        self.notes.totals.bytes += output.staged_bytes();
        Ok(output)
    }
}
