//! The step of a pass that masks a row, and makes sure that the table will take the result.

use std::sync::Arc;

use cassmask_cassandra::cql::write::fits_one_request;
use cassmask_model::{
    cql::{TableSchema, name},
    hash::RowHash,
    row::{Layout, Row, Scanned, WriteTime},
    text::list,
};
use cassmask_rules::plan::{Limits, Masked, Masker, RowError, TablePlan};

use super::{
    leak_step::{LeakStep, LeakWork, MaskedRow},
    totals::Totals,
};
use crate::{
    evidence::{originals::Recognizer, receipt::Examiner},
    failure::Failure,
};

/// How a pass is to mask. No part is optional, so that no masking goes without a receipt or unsearched.
pub struct Masking {
    pub plan: Arc<TablePlan>,
    /// The run's write time.
    pub written: WriteTime,
    pub limits: Limits,
    /// The sorted tokens that the table will not take.
    pub denied: Vec<i64>,
    pub examiner: Examiner,
    pub recognizer: Recognizer,
    pub leak_work: LeakWork,
}

/// What the workers of a pass mask by.
pub(super) struct MaskSettings {
    /// The table that the rows are for.
    pub schema: Arc<TableSchema>,
    pub layout: Layout,
    pub plan: Arc<TablePlan>,
    pub written: WriteTime,
    pub leak_work: LeakWork,
    /// None in a pass of the leak search alone, which writes no row.
    pub destination: Option<Destination>,
}

/// Where the masked rows go.
pub(super) enum Destination {
    /// A table, which takes only some rows.
    Table {
        limits: Limits,
        denied: Vec<i64>,
    },
    Files,
}

/// One worker's masker.
pub(super) struct MaskStep {
    settings: Arc<MaskSettings>,
    masker: Masker,
    is_dry: bool,
    gathers_without_masker: bool,
    leak_step: LeakStep,
}

impl MaskStep {
    pub fn new(settings: &Arc<MaskSettings>) -> Self {
        let MaskSettings {
            plan, leak_work, ..
        } = &**settings;

        let is_dry = settings.destination.is_none() && leak_work.needs_no_masking(plan);
        let mut masker = leak_work.equip(Masker::new(plan.clone(), settings.written));
        if is_dry {
            masker = masker.dry();
        }
        if matches!(settings.destination, Some(Destination::Files)) {
            masker = masker.for_files();
        }

        let gathers = matches!(leak_work, LeakWork::Gather { .. });
        let always_replaces = plan.is_predictable() && !plan.may_pass_values();

        Self {
            gathers_without_masker: gathers && is_dry && always_replaces,
            settings: settings.clone(),
            masker,
            is_dry,
            leak_step: LeakStep::new(leak_work, plan),
        }
    }

    /// Whether the pass only gathers originals, and every rule replaces its value in every row.
    pub fn gathers_without_masker(&self) -> bool {
        self.gathers_without_masker
    }

    /// Whether the plan leaves this row out, since no `where` selects it.
    pub fn drops(&self, scanned: &Scanned) -> bool {
        self.settings.plan.drops(scanned.selected)
    }

    /// Whether the subset leaves this row out.
    pub fn cuts(&self, row: &Row) -> Result<bool, Failure> {
        let is_cut = self.settings.plan.identities.cuts(row);
        is_cut.map_err(|error| self.unmaskable(row, &error.into()))
    }

    /// Returns None for a static row that is left with no cells.
    pub fn mask(
        &mut self,
        scanned: &Scanned,
        totals: &mut Totals,
    ) -> Result<Option<Masked>, Failure> {
        let original = &scanned.row;
        let masked = match self.masker.mask(scanned) {
            Ok(Some(masked)) => masked,
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.unmaskable(original, &error)),
        };

        let row = MaskedRow {
            plan: &self.settings.plan,
            scanned,
            masked: &masked,
            masker: &self.masker,
            is_dry: self.is_dry,
        };
        let is_clean = self.leak_step.on_masked(row, &mut totals.found)?;
        let Some(destination) = &self.settings.destination else {
            // Only the pass that writes the rows looks for keys that collide.
            self.masker.key_marks.clear();
            return Ok(Some(masked));
        };

        if !is_clean {
            return Err(self.unclean(original));
        }
        self.check_writable(&masked.row, destination)
            .map_err(|error| self.unmaskable(original, &error))?;

        if masked.selected && !masked.is_exempt {
            self.count_cells(original, &masked, totals);
        }
        totals.partitions += u64::from(masked.opens_masked_partition);
        totals.note_row_weight(self.settings.layout.weight(&masked.row));
        Ok(Some(masked))
    }

    /// The hashes of the keys that have been masked since these were last emptied.
    pub fn key_hashes(&mut self) -> &mut Vec<RowHash> {
        &mut self.masker.key_marks
    }

    pub fn leak_step(&mut self) -> &mut LeakStep {
        &mut self.leak_step
    }

    fn check_writable(&self, row: &Row, destination: &Destination) -> Result<(), RowError> {
        let MaskSettings { schema, layout, .. } = &*self.settings;
        let Destination::Table { limits, denied } = destination else {
            return Ok(());
        };

        limits.check(schema, layout, row)?;
        if !fits_one_request(schema, layout, row, limits.request_bytes()) {
            return Err(RowError::Unfit(
                "a row has too many different write times to fit one write".into(),
            ));
        }
        if !denied.is_empty() && denied.binary_search(&layout.token(row)).is_ok() {
            return Err(RowError::Unfit(
                "a row would be written to a denylisted partition".into(),
            ));
        }
        Ok(())
    }

    /// Null, zero-length and exempt cells have nothing to hide, and nor has a text that `scrub` leaves. So they do
    /// not count as equal.
    fn count_cells(&self, original: &Row, masked: &Masked, totals: &mut Totals) {
        let is_exempt = |position| {
            masked
                .exempt_values
                .iter()
                .any(|(column, _)| *column == position)
        };

        let plan = &self.settings.plan;
        for position in self.settings.layout.key_and_own(&masked.row) {
            if !plan.columns[position].masked {
                continue;
            }

            let counts = totals.cells.entry(position).or_default();
            let cell = &original.cells[position];
            if !cell.has_same_value(&masked.row.cells[position]) {
                counts.changed += 1;
            } else if cell.size() > 0 && !is_exempt(position) && !plan.fields.only_scrubs(position)
            {
                counts.equal += 1;
            }
        }
    }

    fn unclean(&self, row: &Row) -> Failure {
        let cause = "the leak search found an original, or a path that nothing decides";
        self.unmaskable(row, &RowError::Unfit(cause.into()))
    }

    /// The failure names the row by its token, which finds it and gives no value away.
    fn unmaskable(&self, row: &Row, error: &RowError) -> Failure {
        let schema = &self.settings.schema;
        let token = self.settings.layout.token(row);
        let key_columns = schema.partition_key().iter();
        let key = list(key_columns.map(|column| name::show(&column.name)));

        Failure::permanent(
            format!("in {} at token {token}, {error}", schema.name),
            format!(
                "`WHERE token({key}) = {token}` finds the partition; \
                 change the row or the rule, and run the job again"
            ),
        )
    }
}
