//! Gathers a receipt's evidence of masked rows, or looks for that evidence in a table.

use cassmask_model::row::{Row, Scanned};
use cassmask_rules::plan::Masked;

use super::observer::{Notes, Observer};
use crate::evidence::receipt::Examiner;

/// Fills in `evidence`.
pub struct GatherEvidence(pub Examiner);

impl Observer for GatherEvidence {
    fn on_masked(&self, _original: &Row, masked: &Masked, notes: &mut Notes) {
        let evidence = &mut notes.totals.evidence;
        self.0.record(&masked.row, masked.changed, evidence);
    }
}

/// Fills in `survey`.
pub struct FindEvidence(pub Examiner);

impl Observer for FindEvidence {
    fn on_read(&self, scanned: &Scanned, notes: &mut Notes) {
        self.0.survey(&scanned.row, &mut notes.totals.survey);
    }
}
