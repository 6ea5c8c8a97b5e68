//! Puts rows whose keys were masked into their new order, in bounded memory.
//!
//! The masked rows are written as sorted runs, which are SSTables in the work folder. Merging those gives the table's
//! files, none of which tells which original tokens its rows had. Rows with equal keys merge too, so counts show them.

use std::{mem, ops::Range, sync::Arc};

use bytes::Bytes;
use cassmask_model::{
    Code, Error,
    cql::{ColumnKind, TableSchema},
    row::Row,
};
use cassmask_sstable::{Components, RowOrder, packed};

use super::{
    Work,
    files::{Destination, Folder, Stored, TableFiles, counts_of},
    table::{MaskedTable, final_destination, runs_destination},
};
use crate::{
    backup::BackupTable,
    failure::{Failure, blocking},
    pipeline::{Pass, Sink, keys_collide},
    run::report::Step,
};

/// The memory of the rows that one worker sorts at once.
const RUN_BYTES: usize = 16 << 20;
/// The most runs that are merged at once. Each holds a few chunks in memory.
const MAX_RUNS: usize = 128;

struct Entry {
    key: Range<usize>,
    /// The packed row lies between its key and this.
    end: usize,
}

pub struct RunSorter {
    folder: Folder,
    order: RowOrder,
    buffer: Vec<u8>,
    entries: Vec<Entry>,
    counts: Stored,
}

impl RunSorter {
    pub fn new(folder: Folder) -> Self {
        Self {
            order: RowOrder::new(&folder.destination.schema),
            folder,
            buffer: Vec::new(),
            entries: Vec::new(),
            counts: Stored::default(),
        }
    }

    pub fn push(&mut self, row: &Row) -> Result<(), Failure> {
        let start = self.buffer.len();
        let keyed = self.order.put_key(row, &mut self.buffer);
        keyed.map_err(|error| self.folder.failure(error))?;
        let key = start..self.buffer.len();

        packed::put(row, &mut self.buffer);
        let end = self.buffer.len();
        self.entries.push(Entry { key, end });

        // The last row should not be the one that doubles the buffer.
        if end + size_of_val(&*self.entries) >= RUN_BYTES / 8 * 7 {
            self.write_run()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Stored, Failure> {
        self.write_run()?;
        Ok(self.counts)
    }

    fn write_run(&mut self) -> Result<(), Failure> {
        let buffer = Bytes::from(mem::take(&mut self.buffer));
        self.entries
            .sort_unstable_by_key(|entry| &buffer[entry.key.clone()]);

        let mut writer = self.folder.writer()?;
        for entry in self.entries.drain(..) {
            let row = packed::take(&buffer.slice(entry.key.end..entry.end));
            let row =
                row.ok_or_else(|| Error::new(Code::Internal, "a sorted row cannot be read"))?;
            writer
                .push(&row)
                .map_err(|error| self.folder.failure(error))?;
        }

        let written = writer
            .finish()
            .map_err(|error| self.folder.failure(error))?;
        self.counts.add(counts_of(written));
        Ok(())
    }
}

/// SSTables that do not overlap, so that a merge reads one of them at a time.
type Run = Vec<Components>;

/// Merges the table's sorted runs into its files.
pub async fn merge_runs(work: &Work<'_>, table: &MaskedTable) -> Result<Stored, Failure> {
    let schema = &table.plan.schema;
    let first = runs_destination(work, schema, "masked");
    let sstables = sstables_of(&first, &table.written).into_iter();
    let mut runs: Vec<Run> = sstables.map(|sstable| vec![sstable]).collect();

    let mut round = 0;
    while runs.len() > MAX_RUNS {
        round += 1;
        let mut longer_runs = Vec::new();
        for (index, group) in runs.chunks(MAX_RUNS).enumerate() {
            let destination = runs_destination(work, schema, &format!("{round}-{index}"));
            let stored = merge(work, &first.schema, group.concat(), &destination).await?;
            longer_runs.push(sstables_of(&destination, &stored));
        }
        runs = longer_runs;
    }

    let destination = final_destination(work, schema);
    let mut merged = merge(work, &first.schema, runs.concat(), &destination).await?;
    merged.capped_expiries = table.written.capped_expiries;

    let mut collisions = table.written.rows.abs_diff(merged.rows);
    if table.plan.masks_any(ColumnKind::Partition) {
        collisions = collisions.max(table.totals.partitions.abs_diff(merged.partitions));
    }
    if collisions > 0 {
        return Err(keys_collide(&schema.name, Some(collisions)));
    }
    Ok(merged)
}

fn sstables_of(destination: &Destination, stored: &Stored) -> Vec<Components> {
    let Destination {
        workspace, folder, ..
    } = destination;
    Components::group(stored.files.iter().map(|file| {
        let path = format!("{folder}/{}", file.name);
        workspace.storage.input(&path, file.bytes)
    }))
}

async fn merge(
    work: &Work<'_>,
    schema: &Arc<TableSchema>,
    sstables: Vec<Components>,
    destination: &Destination,
) -> Result<Stored, Failure> {
    let timer = work.log.step(Step::Sort, Some(&schema.name));

    // What had expired was left out by the masking, so this merge takes a time at which nothing has.
    let of_runs = schema.clone();
    let opening = blocking(move || {
        let runs = BackupTable::open(&of_runs, &sstables)?;
        Ok(runs.source(runs.splits(1)?, 0))
    });
    let source = opening.await?;

    let count = source.splits.len();
    let files = TableFiles::new(destination.clone(), (0..count).collect(), count);
    let pass = Pass::new(schema, Box::new(source), work.checked.tables.clock());
    let pass = pass.write_to(Sink::Files(files.clone()));
    pass.run(
        work.log,
        &timer.meter,
        work.environment.state.scratch_folder(),
    )
    .await?;
    Ok(files.take_stored())
}
