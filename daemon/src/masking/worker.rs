//! What a pass does to rows between reading and writing them.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytes::Bytes;
use cassmask_core::{
    block::{self, BlockName, Packer},
    digest::Mark,
    plan::{Masker, RowError},
    row::{Cell, NEVER, Row, Scanned, StaticSplitter},
};

use super::{
    failure::{During, Failure},
    pass::{Masking, Shared, Sink, Totals, scratch_failure},
};
use crate::{
    cassandra::{
        batch::{Batch, Batcher},
        ring,
        scan::{Page, Scanner},
        write::fits_one_request,
    },
    lock,
};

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
    marks: Vec<Mark>,
    blocks: Vec<(u64, Vec<u8>)>,
    batcher: Option<Batcher<'a>>,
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
}

impl Worker {
    pub fn new(shared: &Shared) -> Self {
        let masker = shared.pass.masking.as_ref().map(|it| Masker::new(it.plan.clone(), it.written));
        let (position, totals, packer, partition) = Default::default();
        Self { splitter: StaticSplitter::new(shared.layout.clone()), position, totals, masker, packer, partition }
    }

    /// Each row goes all the way before the next is decoded, which keeps the work in the processor's cache.
    pub fn work(&mut self, shared: &Shared, input: Input) -> Result<Output, Failure> {
        let batcher = if let Sink::Table { writer, .. } = &shared.pass.sink { Some(writer.batcher()) } else { None };
        let (mut out, mut split) = (Yield { marks: Vec::new(), blocks: Vec::new(), batcher }, Vec::new());
        match input {
            Input::Page(page, scanner) => {
                let name = &scanner.schema.name;
                for (number, scanned) in (1..).zip(scanner.decode(&page).during("read", name)?) {
                    let scanned = scanned.during("read", name)?;
                    if number == page.rows() {
                        self.position = ring::token(&shared.layout.partition_key(&scanned.row.cells));
                    }
                    self.splitter.push(scanned, &mut split);
                    split.drain(..).try_for_each(|scanned| self.take(shared, scanned, &mut out))?;
                }
            }
            Input::Block(number, block) => self.take_block(shared, number, block, &mut out)?,
            Input::End => {
                self.splitter.finish(&mut split);
                split.drain(..).try_for_each(|scanned| self.take(shared, scanned, &mut out))?;
                self.close_block(shared, &mut out);
            }
        }
        lock(&shared.marks).add(&mut out.marks).map_err(scratch_failure)?;
        if let Some(masker) = &mut self.masker {
            lock(&shared.key_marks).add(&mut masker.key_marks).map_err(scratch_failure)?;
        }
        Ok(Output { blocks: out.blocks, batches: out.batcher.map_or(Vec::new(), Batcher::finish) })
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
            Failure::lasting(
                format!("staged block {number} of {} cannot be used: {why}", schema.name),
                "if a node lost data, repair the keyspace and try again",
            )
        };
        let (block, name) =
            (block.ok_or_else(|| lost(&"it is missing"))?, BlockName { table: &schema.name.table, number });
        let mut rows = block::unpack(&block, name, schema.columns.len()).map_err(|error| lost(&error))?;
        if shared.pass.digester.is_none() {
            return Ok(());
        }
        rows.try_for_each(|row| {
            self.take(shared, Scanned { row: row.map_err(|error| lost(&error))?, selected: 0 }, out)
        })
    }

    fn take(&mut self, shared: &Shared, scanned: Scanned, out: &mut Yield<'_>) -> Result<(), Failure> {
        let (pass, is_static) = (&shared.pass, shared.layout.is_static(&scanned.row));
        if out.batcher.is_none() {
            self.take_stock(shared, &scanned, &mut out.marks);
        }
        let (row, is_masked) = match &pass.masking {
            Some(masking) => self.mask(shared, masking, &scanned).map_err(|error| {
                Failure::lasting(format!("in {}, {error}", pass.schema.name), "change the rule, and run the job again")
            })?,
            None => (Some(scanned.row), false),
        };
        self.count(is_static, is_masked);
        let Some(row) = row else { return Ok(()) };
        if let Some(batcher) = &mut out.batcher {
            pass.digester.iter().for_each(|digester| digester.add(&row, &mut self.totals.digest, &mut out.marks));
            batcher.push(&row).during("write to", &pass.schema.name)?;
        } else if let Sink::Staging { block_bytes, .. } = &pass.sink {
            if self.packer.size() + shared.layout.weight(&row) > *block_bytes {
                self.close_block(shared, out);
            }
            self.packer.push(&row);
        }
        Ok(())
    }

    fn take_stock(&mut self, shared: &Shared, scanned: &Scanned, marks: &mut Vec<Mark>) {
        let Some(digester) = &shared.pass.digester else { return };
        digester.add(&scanned.row, &mut self.totals.digest, marks);
        digester.add_selection(scanned, marks);
        scanned.row.cells.iter().flat_map(Cell::pieces).for_each(|(.., stamp)| {
            if stamp.written != shared.pass.own_time {
                self.totals.horizon = self.totals.horizon.max(Some(stamp.written));
            }
            if stamp.is_known() && stamp.expires == NEVER {
                // Odd, so that a cell written at time 0 counts too.
                self.totals.lasting_times = self.totals.lasting_times.wrapping_add((stamp.written as u64) << 1 | 1);
            }
        });
        shared.pass.surveyor.iter().for_each(|surveyor| surveyor.survey(&scanned.row, &mut self.totals.survey));
    }

    fn mask(&mut self, shared: &Shared, masking: &Masking, scanned: &Scanned) -> Result<(Option<Row>, bool), RowError> {
        let Some(masked) = self.masker.as_mut().map_or(Ok(None), |masker| masker.mask(scanned))? else {
            return Ok((None, false));
        };
        let (schema, layout, row) = (&shared.pass.schema, &shared.layout, &masked.row);
        masking.limits.check(schema, layout, row)?;
        if !fits_one_request(schema, layout, row, masking.limits.request_bytes()) {
            return Err(RowError::Unfit("a row has too many different write times to fit one write".into()));
        }
        if !masking.denied.is_empty()
            && masking.denied.binary_search(&ring::token(&layout.partition_key(&row.cells))).is_ok()
        {
            return Err(RowError::Unfit("a row would be written to a denylisted partition".into()));
        }
        masking.examiner.record(row, masked.changed, &mut self.totals.evidence);
        Ok((Some(masked.row), masked.selected))
    }

    /// Counts as CQL does: static cells are part of each row of their partition, and are a row where it has none.
    fn count(&mut self, is_static: bool, is_masked: bool) {
        let (rows, masked) = if is_static {
            let (rows, exempt) = std::mem::take(&mut self.partition);
            (u64::from(rows == 0), u64::from(is_masked) * if rows == 0 { 1 } else { exempt })
        } else {
            self.partition = (self.partition.0 + 1, self.partition.1 + u64::from(!is_masked));
            (1, u64::from(is_masked))
        };
        self.totals.rows += rows;
        self.totals.rows_masked += masked;
    }

    fn close_block(&mut self, shared: &Shared, out: &mut Yield<'_>) {
        if self.packer.has_rows() {
            let name = BlockName { table: &shared.pass.schema.name.table, number: shared.blocks.fetch_add(1, Relaxed) };
            self.totals.bytes += self.packer.size() as u64;
            out.blocks.push((name.number, std::mem::take(&mut self.packer).finish(name)));
        }
    }
}
