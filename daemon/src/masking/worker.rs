//! What a pass does to rows between reading and writing them.

use std::sync::atomic::Ordering::Relaxed;

use cassmask_core::{
    block::{BlockName, Packer},
    digest::Mark,
    plan::{Masker, RowError},
    row::{Cell, Row, Scanned, StaticSplitter},
};

use super::{
    failure::Failure,
    pass::{Masking, Shared, Sink, Totals, scratch_failure},
};
use crate::{
    cassandra::{ring, write::fits_one_request},
    lock,
};

pub enum Output {
    Nothing,
    Blocks(Vec<(u64, Vec<u8>)>),
    Batches(Vec<Vec<Row>>),
}

pub struct Worker {
    pub splitter: StaticSplitter,
    /// The token that the scan has reached.
    pub position: i64,
    pub is_finishing: bool,
    pub totals: Totals,
    masker: Option<Masker>,
    packer: Packer,
    /// The current partition's rows so far, and how many of them no rule applied to.
    partition: (u64, u64),
}

impl Worker {
    pub fn new(shared: &Shared) -> Self {
        let masker = shared.pass.masking.as_ref().map(|it| Masker::new(it.plan.clone(), it.written));
        let (position, is_finishing, totals, packer, partition) = Default::default();
        Self {
            splitter: StaticSplitter::new(shared.layout.clone()),
            position,
            is_finishing,
            totals,
            masker,
            packer,
            partition,
        }
    }

    pub fn work(&mut self, shared: &Shared, read: Vec<Scanned>) -> Result<Output, Failure> {
        let (pass, mut marks) = (&shared.pass, Vec::new());
        let writes_table = matches!(pass.sink, Sink::Table { .. });
        if !writes_table {
            self.take_stock(shared, &read, &mut marks);
        }
        let mut rows = Vec::with_capacity(read.len());
        for scanned in read {
            let is_static = shared.layout.is_static(&scanned.row);
            let (row, is_masked) = match &pass.masking {
                Some(masking) => self.mask(shared, masking, &scanned).map_err(|error| {
                    Failure::lasting(
                        format!("in {}, {error}", pass.schema.name),
                        "change the rule, and run the job again",
                    )
                })?,
                None => (Some(scanned.row), false),
            };
            self.count(is_static, is_masked);
            rows.extend(row);
        }
        if let Some(digester) = pass.digester.as_ref().filter(|_| writes_table) {
            digester.add(&rows, &mut self.totals.digest, &mut marks);
        }
        lock(&shared.marks).add(&mut marks).map_err(scratch_failure)?;
        self.masker
            .as_mut()
            .map_or(Ok(()), |masker| lock(&shared.key_marks).add(&mut masker.key_marks))
            .map_err(scratch_failure)?;
        Ok(match &pass.sink {
            Sink::Nowhere => Output::Nothing,
            Sink::Table { writer, .. } => Output::Batches(writer.batches(rows)),
            Sink::Staging { block_bytes, .. } => Output::Blocks(self.pack(shared, &rows, *block_bytes)),
        })
    }

    fn take_stock(&mut self, shared: &Shared, read: &[Scanned], marks: &mut Vec<Mark>) {
        let Some(digester) = &shared.pass.digester else { return };
        digester.add(read.iter().map(|it| &it.row), &mut self.totals.digest, marks);
        for scanned in read {
            digester.add_selection(scanned, marks);
            let times = scanned.row.cells.iter().flat_map(Cell::pieces).map(|(.., stamp)| stamp.written);
            self.totals.horizon = self.totals.horizon.max(times.filter(|time| *time != shared.pass.own_time).max());
            shared.pass.surveyor.iter().for_each(|surveyor| surveyor.survey(&scanned.row, &mut self.totals.survey));
        }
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

    fn pack(&mut self, shared: &Shared, rows: &[Row], block_bytes: usize) -> Vec<(u64, Vec<u8>)> {
        let mut blocks = Vec::new();
        let mut close = |packer: &mut Packer| {
            let number = shared.blocks.fetch_add(1, Relaxed);
            self.totals.bytes += packer.size() as u64;
            blocks.push((
                number,
                std::mem::take(packer).finish(BlockName { table: &shared.pass.schema.name.table, number }),
            ));
        };
        for row in rows {
            if self.packer.has_rows() && self.packer.size() + shared.layout.weight(row) > block_bytes {
                close(&mut self.packer);
            }
            self.packer.push(row);
        }
        if self.is_finishing && self.packer.has_rows() {
            close(&mut self.packer);
        }
        blocks
    }
}
