//! What becomes of a table when an action has failed, for it or for another table of its group.

use super::{action::Action, progress::Progress};
use crate::claims::manifest::{Manifest, Phase};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reaction {
    /// Records `Claimed` again, and goes on with `DropStaging`.
    RollBack,
    GoOn,
    /// The claim and staging stay as they are, for a later attempt.
    Leave,
}

/// `next` is the table's pending action, and `has_failed` says whether that is the one that failed.
pub fn react_to_failure(progress: &Progress, next: Action, has_failed: bool) -> Reaction {
    let is_cleaning_up = next >= Action::DropStaging;
    if !progress.is_touched && !is_cleaning_up {
        return Reaction::RollBack;
    }

    if has_failed {
        Reaction::Leave
    } else {
        Reaction::GoOn
    }
}

/// Whether a node that crashed before `FlushVerified` took the record with it. Staging must then
/// stay, because a recovery would look for it. `recorded` is what the ledger holds now.
pub fn is_verification_forgotten(manifest: &Manifest, recorded: Option<&Manifest>) -> bool {
    manifest.phase == Phase::Verified
        && recorded.is_some_and(|recorded| recorded.phase < Phase::Verified)
}

/// Whether a recovery that takes the claim may roll it back, although it shows the intent to
/// truncate. `was_cancelled` says that the attempt that staged the table sent no TRUNCATE. That
/// attempt cannot speak for a recovery that has held the claim since.
pub fn is_intent_void(manifest: &Manifest, was_cancelled: bool) -> bool {
    manifest.phase == Phase::Truncating && was_cancelled && !manifest.is_resumed
}
