//! Gathers what a receipt remembers of the original rows, or looks for those rows in a table.

use cassmask_model::row::{Layout, Row, Scanned};
use cassmask_rules::plan::Masked;

use super::observer::{Notes, Observer};
use crate::evidence::originals::Recognizer;

/// Fills in `originals`.
pub struct GatherOriginals {
    pub recognizer: Recognizer,
    pub layout: Layout,
}

impl GatherOriginals {
    fn note_original(&self, original: &Row, masked: Option<&Row>, notes: &mut Notes) {
        let token = self.layout.token(original);
        let gathered = &mut notes.totals.originals;
        self.recognizer
            .note_original(original, masked, token, gathered);
    }
}

impl Observer for GatherOriginals {
    fn on_masked(&self, original: &Row, masked: &Masked, notes: &mut Notes) {
        let gathered = &mut notes.totals.originals;
        self.recognizer.note_masked(&masked.row, gathered);

        if masked.changed {
            self.note_original(original, Some(&masked.row), notes);
        }
    }

    fn on_dropped(&self, original: &Row, notes: &mut Notes) {
        self.note_original(original, None, notes);
    }
}

/// Fills in `signs`.
pub struct FindOriginals(pub Recognizer);

impl Observer for FindOriginals {
    fn on_read(&self, scanned: &Scanned, notes: &mut Notes) {
        self.0.survey(&scanned.row, &mut notes.totals.signs);
    }
}
