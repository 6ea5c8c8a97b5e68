//! Takes all tables of a copy from "staged and checked" to "will be refilled", or none of them.
//!
//! The ledger changes one row at a time, so this takes two rounds. First every claim becomes
//! `Staged`, which keeps other daemons from taking it. Then every claim becomes `Truncating`. The
//! copy is **committed** by the first of those records: from then on, whoever finds it finishes it.

use crate::claims::manifest::{Manifest, Phase};

/// Each is performed for all claims of the copy, in all of its keyspaces, before the next begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyAction {
    RecordStaged,
    RecordIntents,
    /// Without this flush, a node could lose a record and keep what we did on the strength of it.
    /// The records are then read back, since a node may have crashed before the flush.
    FlushLedgers,
    /// Performs all of the manifests' schema changes. Some drop a table, so they must never be
    /// repeated once a table is refilled.
    ChangeSchema,
    RecordSchemaChanged,
    /// Hands each table to `decide`, which truncates and refills it as it does in place.
    Refill,
    /// Records `Claimed` again.
    RecordRollback,
    /// No table was touched. The copy may go on staging, or be dropped.
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyObserved {
    /// These claims of a copy were found in the ledgers. It may have had others.
    ClaimsFound,
    /// Every table is staged, on disk and checked, and so is every claim.
    Checked,
    Performed(CopyAction),
}

/// Changes the manifests in memory only. None follows `Refill` and `Stop`.
pub fn decide_copy(manifests: &mut [&mut Manifest], observed: CopyObserved) -> Option<CopyAction> {
    use CopyObserved::{Checked, ClaimsFound, Performed};

    let action = match observed {
        ClaimsFound if is_committed(manifests) => commit(manifests),
        ClaimsFound => roll_back(manifests),
        Checked => {
            change_phase(manifests, Phase::Claimed, Phase::Staged);
            CopyAction::RecordStaged
        }
        Performed(CopyAction::RecordStaged) => commit(manifests),
        Performed(
            CopyAction::RecordIntents
            | CopyAction::RecordSchemaChanged
            | CopyAction::RecordRollback,
        ) => CopyAction::FlushLedgers,
        Performed(CopyAction::FlushLedgers) => after_flush(manifests),
        Performed(CopyAction::ChangeSchema) => {
            for manifest in manifests {
                if let Some(copy) = &mut manifest.copy {
                    copy.schema_changes.clear();
                }
            }
            CopyAction::RecordSchemaChanged
        }
        Performed(CopyAction::Refill | CopyAction::Stop) => return None,
    };
    Some(action)
}

/// A claim that is only `Claimed` beside an intent shows that a node has lost records, and so that
/// the intents were never all flushed. Or else the run was being abandoned, with tables touched.
fn is_committed(manifests: &[&mut Manifest]) -> bool {
    let has_phase = |phase| manifests.iter().any(|manifest| manifest.phase == phase);
    let may_be_touched = manifests.iter().any(|manifest| {
        manifest.phase > Phase::Truncating || (manifest.needs_staging() && manifest.unanswered > 0)
    });

    may_be_touched || (has_phase(Phase::Truncating) && !has_phase(Phase::Claimed))
}

fn commit(manifests: &mut [&mut Manifest]) -> CopyAction {
    change_phase(manifests, Phase::Staged, Phase::Truncating);
    CopyAction::RecordIntents
}

fn roll_back(manifests: &mut [&mut Manifest]) -> CopyAction {
    if are_all_claimed(manifests) {
        return CopyAction::Stop;
    }

    change_phase(manifests, Phase::Staged, Phase::Claimed);
    change_phase(manifests, Phase::Truncating, Phase::Claimed);
    CopyAction::RecordRollback
}

fn after_flush(manifests: &[&mut Manifest]) -> CopyAction {
    let has_schema_changes = manifests
        .iter()
        .any(|manifest| !manifest.schema_changes().is_empty());

    if are_all_claimed(manifests) {
        CopyAction::Stop
    } else if has_schema_changes {
        CopyAction::ChangeSchema
    } else {
        CopyAction::Refill
    }
}

fn are_all_claimed(manifests: &[&mut Manifest]) -> bool {
    manifests
        .iter()
        .all(|manifest| manifest.phase == Phase::Claimed)
}

fn change_phase(manifests: &mut [&mut Manifest], from: Phase, to: Phase) {
    for manifest in manifests {
        if manifest.phase == from {
            manifest.phase = to;
        }
    }
}
