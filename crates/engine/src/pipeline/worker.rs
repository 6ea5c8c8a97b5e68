//! What a pass does to rows between reading and writing them.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytes::Bytes;
use cassmask_cassandra::cql::{
    batch::{Batch, Batcher},
    scan::{Page, Scanner},
    write::fits_one_request,
};
use cassmask_model::{
    cql::name,
    expiry,
    hash::RowHash,
    row::{Cell, NEVER, Row, Scanned, StaticSplitter},
    system::lock,
    text::list,
};
use cassmask_rules::plan::{Masker, RowError};

use super::{
    block::{self, BlockName, Packer},
    pass::{Masking, Shared, Sink, Source, Totals, scratch_failure},
};
use crate::failure::{During, Failure};

pub enum Input {
    Page(Box<Page>, Arc<Scanner>),
    /// A staged block and its number.
    Block(u64, Option<Bytes>),
    End,
}

/// At most one of the two has anything, as the sink has it.
pub struct Output {
    pub blocks: Vec<(u64, Vec<u8>)>,
    pub batches: Vec<Batch>,
}

/// What comes of one input.
struct Yield<'a> {
    marks: Vec<RowHash>,
    blocks: Vec<(u64, Vec<u8>)>,
    batcher: Option<Batcher<'a>>,
    /// In seconds, by the nodes' clock.
    now: u32,
}

pub struct Worker {
    /// The token that the scan has reached.
    pub position: i64,
    pub totals: Totals,
    splitter: StaticSplitter,
    masker: Option<Masker>,
    packer: Packer,
    /// The current partition's rows so far, and how many of them no rule applied to.
    partition: (u64, u64),
    dropped_in_partition: u64,
    /// Of the table that is scanned. None if its rows get no guessed expiries.
    default_ttl: Option<u32>,
}

fn token(shared: &Shared, row: &Row) -> i64 {
    cassmask_model::token::of(&shared.layout.partition_key(&row.cells))
}

/// Names the row by its token, which finds it and gives no value away.
fn unmaskable(shared: &Shared, row: &Row, error: &RowError) -> Failure {
    let schema = &shared.pass.schema;
    let token = token(shared, row);
    let key = list(
        schema
            .partition_key()
            .iter()
            .map(|column| name::show(&column.name)),
    );

    Failure::permanent(
        format!("in {} at token {token}, {error}", schema.name),
        format!(
            "`WHERE token({key}) = {token}` finds the partition; change the row or the rule, and run the job again"
        ),
    )
}

impl Worker {
    pub fn new(shared: &Shared) -> Self {
        let masker = shared
            .pass
            .masking
            .as_ref()
            .map(|it| Masker::new(it.plan.clone(), it.written));
        let (position, totals, packer, partition) = Default::default();
        let default_ttl = match &shared.pass.source {
            Source::Table { scanner, .. } if shared.pass.guesses_expiries => {
                Some(scanner.schema.default_ttl)
            }
            _ => None,
        };
        let splitter = StaticSplitter::new(shared.layout.clone());
        Self {
            splitter,
            position,
            totals,
            masker,
            packer,
            partition,
            dropped_in_partition: 0,
            default_ttl,
        }
    }

    /// Each row goes all the way before the next is decoded, which keeps the work in the processor's cache.
    pub fn work(&mut self, shared: &Shared, input: Input) -> Result<Output, Failure> {
        let batcher = if let Sink::Table { writer, .. } = &shared.pass.sink {
            Some(writer.batcher())
        } else {
            None
        };
        let mut out = Yield {
            marks: Vec::new(),
            blocks: Vec::new(),
            batcher,
            now: shared.pass.clock.seconds(),
        };
        let mut split = Vec::new();
        match input {
            Input::Page(page, scanner) => {
                let name = &scanner.schema.name;
                let rows = page.rows();
                for (number, scanned) in (1..).zip(scanner.decode(&page).during("read", name)?) {
                    let scanned = scanned.during("read", name)?;
                    if number == rows {
                        self.position = token(shared, &scanned.row);
                    }
                    self.splitter.push(scanned, &mut split);
                    split
                        .drain(..)
                        .try_for_each(|scanned| self.take(shared, scanned, &mut out))?;
                }
            }
            Input::Block(number, block) => self.take_block(shared, number, block, &mut out)?,
            Input::End => {
                self.splitter.finish(&mut split);
                split
                    .drain(..)
                    .try_for_each(|scanned| self.take(shared, scanned, &mut out))?;
                self.close_block(shared, &mut out);
            }
        }
        lock(&shared.marks)
            .add(&mut out.marks)
            .map_err(scratch_failure)?;
        if let Some(masker) = &mut self.masker {
            lock(&shared.key_marks)
                .add(&mut masker.key_marks)
                .map_err(scratch_failure)?;
        }
        Ok(Output {
            blocks: out.blocks,
            batches: out.batcher.map_or(Vec::new(), Batcher::finish),
        })
    }

    /// A pass that takes no stock only proves the block sound.
    fn take_block(
        &mut self,
        shared: &Shared,
        number: u64,
        block: Option<Bytes>,
        out: &mut Yield<'_>,
    ) -> Result<(), Failure> {
        let schema = &shared.pass.schema;
        let lost = |why: &dyn std::fmt::Display| {
            Failure::permanent(
                format!(
                    "staged block {number} of {} cannot be used: {why}",
                    schema.name
                ),
                "if a node lost data, repair the keyspace and try again",
            )
        };
        let (block, name) = (
            block.ok_or_else(|| lost(&"it is missing"))?,
            BlockName {
                table: &schema.name.table,
                number,
            },
        );
        let mut rows =
            block::unpack(&block, name, schema.columns.len()).map_err(|error| lost(&error))?;
        if shared.pass.digester.is_none() && shared.pass.recognizer.is_none() {
            return Ok(());
        }
        rows.try_for_each(|row| {
            self.take(
                shared,
                Scanned {
                    row: row.map_err(|error| lost(&error))?,
                    selected: 0,
                },
                out,
            )
        })
    }

    fn take(
        &mut self,
        shared: &Shared,
        mut scanned: Scanned,
        out: &mut Yield<'_>,
    ) -> Result<(), Failure> {
        let (pass, is_static) = (&shared.pass, shared.layout.is_static(&scanned.row));
        let is_taken_as_lasting = self.default_ttl.is_some_and(|default_ttl| {
            expiry::guess(&shared.layout, &mut scanned.row, default_ttl, out.now)
        });
        if out.batcher.is_none() {
            self.take_stock(shared, &scanned, &mut out.marks);
        }
        self.weigh(shared, &scanned.row);

        let has_only_dropped_rows =
            self.dropped_in_partition > 0 && self.dropped_in_partition == self.partition.0;
        let (row, is_masked) = match &pass.masking {
            Some(masking)
                if masking.plan.drops(scanned.selected) || (is_static && has_only_dropped_rows) =>
            {
                self.drop_row(shared, masking, &scanned.row);
                return Ok(());
            }
            Some(masking) => self
                .mask(shared, masking, &scanned)
                .map_err(|error| unmaskable(shared, &scanned.row, &error))?,
            None => (Some(scanned.row), false),
        };
        self.count(is_static, is_masked);
        self.totals.rows_taken_as_lasting += u64::from(is_taken_as_lasting);

        let Some(row) = row else { return Ok(()) };
        if let Some(batcher) = &mut out.batcher {
            pass.digester
                .iter()
                .for_each(|digester| digester.add(&row, &mut self.totals.digest, &mut out.marks));
            batcher.push(&row).during("write to", &pass.schema.name)?;
        } else if let Sink::Staging { block_bytes, .. } = &pass.sink {
            if self.packer.size() + shared.layout.weight(&row) > *block_bytes {
                self.close_block(shared, out);
            }
            self.packer.push(&row);
        }
        Ok(())
    }

    fn take_stock(&mut self, shared: &Shared, scanned: &Scanned, marks: &mut Vec<RowHash>) {
        if let Some(recognizer) = &shared.pass.recognizer {
            recognizer.survey(&scanned.row, &mut self.totals.signs);
        }

        let Some(digester) = &shared.pass.digester else {
            return;
        };
        digester.add(&scanned.row, &mut self.totals.digest, marks);
        digester.add_selection(scanned, marks);
        scanned
            .row
            .cells
            .iter()
            .flat_map(Cell::pieces)
            .for_each(|(.., stamp)| {
                if stamp.written != shared.pass.own_time {
                    self.totals.horizon = self.totals.horizon.max(Some(stamp.written));
                }
                if stamp.is_known() && stamp.expires == NEVER {
                    // Odd, so that a cell written at time 0 counts too.
                    self.totals.lasting_times = self
                        .totals
                        .lasting_times
                        .wrapping_add((stamp.written as u64) << 1 | 1);
                }
            });
        shared
            .pass
            .surveyor
            .iter()
            .for_each(|surveyor| surveyor.survey(&scanned.row, &mut self.totals.survey));
    }

    fn mask(
        &mut self,
        shared: &Shared,
        masking: &Masking,
        scanned: &Scanned,
    ) -> Result<(Option<Row>, bool), RowError> {
        let Some(masked) = self
            .masker
            .as_mut()
            .map_or(Ok(None), |masker| masker.mask(scanned))?
        else {
            return Ok((None, false));
        };
        let (schema, layout, row) = (&shared.pass.schema, &shared.layout, &masked.row);
        masking.limits.check(schema, layout, row)?;
        if !fits_one_request(schema, layout, row, masking.limits.request_bytes()) {
            return Err(RowError::Unfit(
                "a row has too many different write times to fit one write".into(),
            ));
        }
        if !masking.denied.is_empty()
            && masking
                .denied
                .binary_search(&cassmask_model::token::of(
                    &layout.partition_key(&row.cells),
                ))
                .is_ok()
        {
            return Err(RowError::Unfit(
                "a row would be written to a denylisted partition".into(),
            ));
        }

        masking
            .examiner
            .record(row, masked.changed, &mut self.totals.evidence);
        masking
            .recognizer
            .note_masked(row, &mut self.totals.originals);
        if masked.changed {
            let token = token(shared, &scanned.row);
            masking.recognizer.note_original(
                &scanned.row,
                Some(row),
                token,
                &mut self.totals.originals,
            );
        }
        if masked.selected {
            self.count_cells(shared, masking, &scanned.row, row);
        }
        self.weigh(shared, row);
        Ok((Some(masked.row), masked.selected))
    }

    /// Leaves out a row that a `where` does not select.
    fn drop_row(&mut self, shared: &Shared, masking: &Masking, row: &Row) {
        masking
            .recognizer
            .note_original(row, None, token(shared, row), &mut self.totals.originals);

        let rows_before = self.totals.rows;
        let is_static = shared.layout.is_static(row);
        // Counted as masked, it does not become exempt when the partition's static cells are.
        self.count(is_static, !is_static);
        self.dropped_in_partition += u64::from(!is_static);
        self.totals.rows_masked -= u64::from(!is_static);
        self.totals.rows_dropped += self.totals.rows - rows_before;
    }

    fn weigh(&mut self, shared: &Shared, row: &Row) {
        self.totals.largest_row = self
            .totals
            .largest_row
            .max(shared.layout.weight(row) as u64);
    }

    /// Null and zero-length cells have nothing to hide, so they do not count as equal.
    fn count_cells(&mut self, shared: &Shared, masking: &Masking, original: &Row, masked: &Row) {
        let positions = shared.layout.key(masked).chain(shared.layout.own(masked));
        for position in positions.filter(|position| masking.plan.columns[*position].masked) {
            let counts = self.totals.cells.entry(position).or_default();
            let cell = &original.cells[position];
            if !cell.has_same_value(&masked.cells[position]) {
                counts.changed += 1;
            } else if cell.size() > 0 {
                counts.equal += 1;
            }
        }
    }

    /// Counts as CQL does: static cells are part of each row of their partition, and are a row where it has none.
    fn count(&mut self, is_static: bool, is_masked: bool) {
        let (rows, masked) = if is_static {
            self.dropped_in_partition = 0;
            let (rows, exempt) = std::mem::take(&mut self.partition);
            (
                u64::from(rows == 0),
                u64::from(is_masked) * if rows == 0 { 1 } else { exempt },
            )
        } else {
            self.partition = (
                self.partition.0 + 1,
                self.partition.1 + u64::from(!is_masked),
            );
            (1, u64::from(is_masked))
        };
        self.totals.rows += rows;
        self.totals.rows_masked += masked;
    }

    fn close_block(&mut self, shared: &Shared, out: &mut Yield<'_>) {
        if self.packer.has_rows() {
            let name = BlockName {
                table: &shared.pass.schema.name.table,
                number: shared.blocks.fetch_add(1, Relaxed),
            };
            self.totals.bytes += self.packer.size() as u64;
            out.blocks
                .push((name.number, std::mem::take(&mut self.packer).finish(name)));
        }
    }
}
