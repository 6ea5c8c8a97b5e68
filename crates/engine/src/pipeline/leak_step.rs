//! The step of a pass that gathers a row's originals, or searches the row for those of the job.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cassmask_model::row::{Row, Scanned};
use cassmask_rules::{
    leaks::Original,
    plan::{
        Masked, Masker, TablePlan,
        fields::{Found, GatherSettings, RowGatherer, RowSearcher, SearchSettings, Uses},
    },
};

use super::sorter::scratch_failure;
use crate::failure::Failure;

pub type KeepOriginals = dyn Fn(&mut Vec<Original>) -> io::Result<()> + Send + Sync;
/// Fails once a lookup of an original has failed. Such a lookup finds nothing, so a row may then be wrongly clean.
pub type CheckLookups = dyn Fn() -> io::Result<()> + Send + Sync;

/// What a pass does for the leak search.
#[derive(Clone)]
pub enum LeakWork {
    Gather {
        settings: GatherSettings,
        keep: Arc<KeepOriginals>,
    },
    Search {
        settings: SearchSettings,
        check_lookups: Arc<CheckLookups>,
        /// Set when a row is found that must not be written.
        has_refused: Arc<AtomicBool>,
    },
}

impl LeakWork {
    /// Whether a pass that writes nothing can do its work without masking any value.
    pub fn needs_no_masking(&self, plan: &TablePlan) -> bool {
        match self {
            Self::Gather { settings, .. } => {
                settings.is_masked_already || (plan.is_predictable() && !settings.keeps_stand_ins)
            }
            Self::Search { settings, .. } => settings.is_masked_already,
        }
    }

    /// Gives the masker what `scrub` looks for.
    pub(super) fn equip(&self, masker: Masker) -> Masker {
        match self {
            Self::Gather { .. } => masker,
            Self::Search { settings, .. } => {
                masker.with_originals(&settings.key, settings.originals.clone())
            }
        }
    }
}

/// One worker's part of that work.
pub(super) enum LeakStep {
    Gather {
        gatherer: Box<RowGatherer>,
        keep: Arc<KeepOriginals>,
    },
    Search {
        searcher: Box<RowSearcher>,
        check_lookups: Arc<CheckLookups>,
        has_refused: Arc<AtomicBool>,
    },
}

/// A row that has been through the masker.
pub(super) struct MaskedRow<'a> {
    pub plan: &'a TablePlan,
    pub scanned: &'a Scanned,
    pub masked: &'a Masked,
    pub masker: &'a Masker,
    /// The masker has only tried the rules.
    pub is_dry: bool,
}

impl LeakStep {
    pub fn new(work: &LeakWork, plan: &Arc<TablePlan>) -> Self {
        match work.clone() {
            LeakWork::Gather { settings, keep } => Self::Gather {
                gatherer: Box::new(RowGatherer::new(plan.fields.clone(), settings)),
                keep,
            },
            LeakWork::Search {
                settings,
                check_lookups,
                has_refused,
            } => Self::Search {
                searcher: Box::new(RowSearcher::new(plan.fields.clone(), settings)),
                check_lookups,
                has_refused,
            },
        }
    }

    /// Gathers from a row as if every rule had replaced its values.
    pub fn gather_whole(&mut self, original: &Row) {
        if let Self::Gather { gatherer, .. } = self {
            gatherer.gather_whole(original);
        }
    }

    /// Returns whether the row may be written.
    pub fn on_masked(&mut self, row: MaskedRow<'_>, found: &mut Found) -> Result<bool, Failure> {
        let original = &row.scanned.row;
        let masked = &row.masked.row;
        let uses = Uses {
            rules: row.masker.uses(),
            exempt: &row.masked.exempt_values,
        };

        match self {
            Self::Gather { gatherer, .. } => {
                let result = (!row.is_dry).then_some(masked);
                gatherer.gather(original, result, uses);
                Ok(true)
            }
            Self::Search { searcher, .. } if row.plan.is_outside(row.scanned.selected) => {
                searcher.pass(original, found);
                Ok(true)
            }
            Self::Search {
                searcher,
                check_lookups,
                has_refused,
            } => {
                let is_clean = searcher.search(original, masked, uses, found);
                check_lookups().map_err(scratch_failure)?;
                if !is_clean {
                    has_refused.store(true, Relaxed);
                }
                Ok(is_clean)
            }
        }
    }

    /// Hands on the originals of the last chunk.
    pub fn hand_over(&mut self) -> Result<(), Failure> {
        match self {
            Self::Gather { gatherer, keep } => keep(gatherer.originals()).map_err(scratch_failure),
            Self::Search { .. } => Ok(()),
        }
    }
}
