//! The one function that moves a manifest from phase to phase.

use cassmask_model::cql::TableName;

use super::{
    action::Action,
    observed::{Inspection, Observed, Truncation, TruncationTimes, Verification},
    progress::Progress,
};
use crate::{
    claims::manifest::{Manifest, Phase},
    evidence::write_counts::{Activity, WriteCounts},
    failure::Failure,
};

/// How often one run starts over from `Inspect` before it leaves the table to a later attempt.
const MAX_ROUNDS: u32 = 3;
/// How often the last scan is repeated because a node has counted a write since it began.
const MAX_DISTURBANCES: u32 = 4;

#[derive(Debug)]
pub enum Next {
    Perform(Action),
    /// Logs the problem, and goes back to `Inspect`.
    StartOver(Problem),
    Stop(Problem),
    Done,
}

#[derive(Debug)]
pub enum Problem {
    Cluster(Failure),
    NodeDidNotTruncate,
    KeepsBeingWritten,
    WrittenRowsMissing,
    DiffersFromStaging,
}

/// Changes `manifest` in memory only. Each change that must last is followed by a `Record` action.
pub fn decide(manifest: &mut Manifest, progress: &mut Progress, observed: Observed) -> Next {
    use Next::Perform;

    match observed {
        Observed::ClaimFound => Perform(match manifest.phase {
            Phase::Claimed | Phase::Staged => Action::DropStaging,
            // `decide_copy` has just flushed the intent, and staging has just been read back.
            Phase::Truncating if manifest.copies && !manifest.is_resumed => Action::PrepareAttempt,
            Phase::Truncating | Phase::Copying => Action::Inspect,
            Phase::Verified => Action::Report,
        }),

        Observed::Staged => Perform(Action::FlushStaging),
        Observed::StagingFlushed => Perform(Action::ReadBack),
        Observed::ReadBack => Perform(Action::Rescan),
        Observed::Rescanned { has_expired_rows } => after_rescan(manifest, has_expired_rows),
        Observed::TableChecked(truncated_at) => {
            manifest.truncated_before = truncated_at;
            manifest.phase = Phase::Truncating;
            Perform(Action::RecordTruncateIntent)
        }
        Observed::TruncateIntentRecorded => Perform(Action::FlushTruncateIntent),

        Observed::ReopenedRecorded => Perform(Action::Inspect),
        Observed::Inspected(inspection) => {
            after_inspection(manifest, progress, inspection, Action::FlushTruncateIntent)
        }

        Observed::TruncateIntentFlushed => Perform(Action::Recheck),
        Observed::Rechecked(None) => Perform(Action::PrepareAttempt),
        Observed::Rechecked(Some(inspection)) => {
            after_inspection(manifest, progress, inspection, Action::PrepareAttempt)
        }
        Observed::AttemptPrepared => {
            manifest.unanswered += 1;
            Perform(Action::RecordAttempt)
        }
        Observed::AttemptRecorded => Perform(Action::CountWrites),
        Observed::WritesCounted { is_disturbed } => after_count(manifest, progress, is_disturbed),
        Observed::AttemptWithdrawn => after_withdrawal(progress),
        Observed::Truncated(truncation) => after_truncate(manifest, progress, truncation),

        Observed::TruncatedRecorded => Perform(Action::CopyBack),
        Observed::CopiedBack => Perform(Action::FlushTable),
        Observed::TableFlushed if manifest.expects_late_truncate() => {
            Perform(Action::WaitForLateTruncates)
        }
        Observed::TableFlushed => Perform(Action::Verify),
        Observed::Waited => {
            manifest.unanswered = 0;
            manifest.receipt.has_open_truncate = false;
            Perform(Action::Verify)
        }
        Observed::Verified(verification) => after_verify(manifest, progress, &verification),

        Observed::VerifiedRecorded => Perform(Action::Report),
        Observed::Reported => Perform(Action::FlushVerified),
        Observed::VerifiedFlushed => Perform(Action::ConfirmStillWhole),
        Observed::StillWholeChecked(None) => Perform(Action::DropStaging),
        Observed::StillWholeChecked(Some(truncated_at)) => after_last_look(manifest, &truncated_at),
        Observed::DropDelayed if manifest.phase == Phase::Verified => {
            Perform(Action::ConfirmStillWhole)
        }
        Observed::DropDelayed => Perform(Action::DropStaging),
        Observed::StagingDropped => Perform(Action::Erase),
        Observed::Erased => Perform(Action::Release),
        Observed::Released => Next::Done,
    }
}

fn after_rescan(manifest: &Manifest, has_expired_rows: bool) -> Next {
    // Staged, those rows would come back. Once more is enough, since others may go on expiring.
    let is_first_staging = manifest.first_block == 0;
    if has_expired_rows && is_first_staging {
        return Next::Perform(Action::Stage);
    }

    Next::Perform(Action::CheckTable)
}

/// There is no rollback from here, even if no node shows a truncation: a node deletes first and
/// notes the time afterwards, and may have died in between.
fn after_inspection(
    manifest: &mut Manifest,
    progress: &mut Progress,
    inspection: Inspection,
    next: Action,
) -> Next {
    let has_any_truncated = inspection.truncated_nodes > 0;
    let is_newly_confirmed =
        manifest.phase == Phase::Truncating && inspection.truncated_nodes == inspection.nodes;
    let was_first_truncate = is_newly_confirmed && !progress.was_partly_truncated;
    progress.was_partly_truncated |= has_any_truncated;

    if is_newly_confirmed {
        // If only one TRUNCATE was unanswered, it is the one that took effect. The new phase keeps
        // the same truncation times from vouching for a later one.
        if manifest.unanswered == 1 {
            manifest.unanswered = 0;
        }
        manifest.phase = Phase::Copying;
    } else if manifest.phase == Phase::Truncating && has_any_truncated {
        // A TRUNCATE reached only some nodes. It must be counted even if a crash lost its record,
        // or its effect would later be taken for that of the next one.
        manifest.unanswered = manifest.unanswered.max(1);
    }

    let Some(comparison) = inspection.comparison else {
        manifest.has_lost_write = false;
        return Next::Perform(next);
    };

    let has_foreign_rows = if manifest.phase == Phase::Copying {
        comparison.has_unstaged_rows
    } else {
        comparison.has_grown
    };
    // Once some nodes have truncated, the others repair them, and that counts as writes.
    let was_written = inspection.activity == Activity::Written;
    let was_written_while_whole = was_written && !has_any_truncated;
    if has_foreign_rows || was_written_while_whole || comparison.has_lost_cells {
        return Next::Stop(Problem::DiffersFromStaging);
    }

    manifest.has_lost_write |= was_first_truncate && was_written;
    Next::Perform(next)
}

fn after_count(
    manifest: &mut Manifest,
    progress: &mut Progress,
    is_disturbed: Result<bool, Failure>,
) -> Next {
    match is_disturbed {
        Ok(false) => {
            progress.was_touched_before_attempt = progress.is_touched;
            progress.is_touched = true;
            Next::Perform(Action::Truncate)
        }
        Ok(true) => {
            manifest.unanswered -= 1;
            manifest.write_counts = WriteCounts::default();
            Next::Perform(Action::WithdrawAttempt)
        }
        Err(failure) => {
            manifest.unanswered -= 1;
            Next::Stop(Problem::Cluster(failure))
        }
    }
}

/// Hints and read repairs count as writes too. Only another scan shows whether rows have changed.
fn after_withdrawal(progress: &mut Progress) -> Next {
    progress.disturbances += 1;
    if progress.disturbances > MAX_DISTURBANCES {
        return Next::Stop(Problem::KeepsBeingWritten);
    }

    Next::Perform(Action::Recheck)
}

fn after_truncate(
    manifest: &mut Manifest,
    progress: &mut Progress,
    truncation: Truncation,
) -> Next {
    match truncation {
        Truncation::Refused(failure) => {
            manifest.unanswered -= 1;
            progress.is_touched = progress.was_touched_before_attempt;
            Next::Stop(Problem::Cluster(failure))
        }
        Truncation::Unanswered(failure) => start_over(progress, Problem::Cluster(failure)),
        Truncation::Answered {
            activity,
            confirmed_at,
        } => {
            manifest.has_lost_write |= activity == Activity::Written;
            manifest.write_counts = WriteCounts::default();

            // A TRUNCATE that missed a node stays counted. Otherwise its effect on the other nodes
            // could be taken for that of an unanswered one.
            let Some(truncated_at) = confirmed_at else {
                return start_over(progress, Problem::NodeDidNotTruncate);
            };
            manifest.unanswered -= 1;
            manifest.phase = Phase::Copying;
            manifest.truncated_after = truncated_at;
            Next::Perform(Action::RecordTruncated)
        }
    }
}

fn after_verify(
    manifest: &mut Manifest,
    progress: &mut Progress,
    verification: &Verification,
) -> Next {
    if !verification.passes(manifest) {
        return start_over(progress, Problem::WrittenRowsMissing);
    }

    manifest.phase = Phase::Verified;
    Next::Perform(Action::RecordVerified)
}

fn after_last_look(manifest: &mut Manifest, truncated_at: &TruncationTimes) -> Next {
    let was_truncated_again = manifest
        .truncated_after
        .iter()
        .any(|(node, ours)| truncated_at.get(node).is_some_and(|latest| latest > ours));
    if !was_truncated_again {
        return Next::Perform(Action::DropStaging);
    }

    manifest.phase = Phase::Copying;
    Next::Perform(Action::RecordReopened)
}

fn start_over(progress: &mut Progress, problem: Problem) -> Next {
    progress.rounds += 1;
    if progress.rounds > MAX_ROUNDS {
        return Next::Stop(problem);
    }

    Next::StartOver(problem)
}

impl Problem {
    /// The problem in the words that the run reports.
    pub fn into_failure(self, table: &TableName) -> Failure {
        match self {
            Self::Cluster(failure) => failure,
            Self::NodeDidNotTruncate => Failure::transient(
                format!("a node did not truncate {table}"),
                "its log says why",
            ),
            Self::KeepsBeingWritten => Failure::transient(
                format!("{table} keeps being written to, so it was not truncated"),
                "stop whatever writes to it, let hints and repairs end, and run the job again",
            ),
            Self::WrittenRowsMissing => Failure::transient(
                format!("{table} does not hold the rows that were written to it"),
                "look for a node that loses writes, or an application that deletes rows or changes counters",
            ),
            Self::DiffersFromStaging => Failure::permanent(
                format!(
                    "{table} differs from its staged rows: it was restored or written to since it \
                     was staged"
                ),
                "`run resume --force` replaces its rows by the staged ones; `run abandon --force` \
                 keeps them and gives the staged rows up",
            ),
        }
    }
}
