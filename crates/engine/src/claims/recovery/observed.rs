//! What the actions observe.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::{claims::manifest::Manifest, evidence::write_counts::Activity, failure::Failure};

/// By host id, when each node last truncated a table.
pub type TruncationTimes = BTreeMap<Uuid, i64>;

/// The result of an action that succeeded. Each action has one variant, in the same order.
#[derive(Debug, Clone)]
pub enum Observed {
    /// No action yet: the claim was found in the ledger.
    ClaimFound,
    Staged,
    StagingFlushed,
    ReadBack,
    Rescanned {
        /// Staged rows have expired since, at a time that CQL does not show.
        has_expired_rows: bool,
    },
    TableChecked(TruncationTimes),
    TruncateIntentRecorded,
    ReopenedRecorded,
    Inspected(Inspection),
    TruncateIntentFlushed,
    /// With the inspection, if one was needed.
    Rechecked(Option<Inspection>),
    AttemptPrepared,
    AttemptRecorded,
    WritesCounted {
        /// Whether the last scan may have missed a write, or why the nodes could not be asked.
        is_disturbed: Result<bool, Failure>,
    },
    AttemptWithdrawn,
    Truncated(Truncation),
    TruncatedRecorded,
    CopiedBack,
    TableFlushed,
    Waited,
    Verified(Verification),
    VerifiedRecorded,
    Reported,
    VerifiedFlushed,
    /// With no times if there is no way back: staging is gone, or the table was made anew.
    StillWholeChecked(Option<TruncationTimes>),
    /// No action: the drop has to wait, because another table of the group needs staging again.
    DropDelayed,
    StagingDropped,
    Erased,
    Released,
}

/// How a TRUNCATE ended.
#[derive(Debug, Clone)]
pub enum Truncation {
    /// The coordinator refused the statement, so no node has truncated.
    Refused(Failure),
    /// Any node may have truncated, or may still do so.
    Unanswered(Failure),
    Answered {
        /// Writes that the nodes counted between the last scan and the answer.
        activity: Activity,
        /// The new truncation times. None unless every node's time has advanced.
        confirmed_at: Option<TruncationTimes>,
    },
}

impl Truncation {
    /// The coordinator's answer proves nothing of a node that it did not count as a replica.
    pub fn answered(before: &TruncationTimes, after: TruncationTimes, activity: Activity) -> Self {
        let has_advanced =
            |(node, time): (&Uuid, &i64)| before.get(node).is_none_or(|before| time > before);
        let is_confirmed = after.iter().all(has_advanced);

        Self::Answered {
            activity,
            confirmed_at: is_confirmed.then_some(after),
        }
    }
}

/// A table as it was read after it was written.
#[derive(Debug, Clone, Default)]
pub struct Verification {
    /// Every replica holds the rows that were written.
    pub has_written_rows: bool,
    /// From after the scan. Empty if the rows already differ.
    pub truncated_at: TruncationTimes,
}

impl Verification {
    /// Whether the rows are as written, and no TRUNCATE has taken effect since ours.
    pub fn passes(&self, manifest: &Manifest) -> bool {
        self.has_written_rows && self.truncated_at == manifest.truncated_after
    }
}

/// A table as it was found after a failure.
#[derive(Debug, Clone)]
pub struct Inspection {
    /// The nodes of the cluster.
    pub nodes: usize,
    /// The nodes that have truncated the table since the run first meant to.
    pub truncated_nodes: usize,
    /// Writes that the nodes counted since the last scan before the failure.
    pub activity: Activity,
    /// None if the table's rows do not matter: it is to be emptied or copied to, or the resume is
    /// forced.
    pub comparison: Option<Comparison>,
}

/// How the rows of a table relate to its staged rows.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// The table has a row that is not among the staged ones. That is so for any original row.
    pub has_unstaged_rows: bool,
    /// The table has more rows than were staged, or a cell that was written after them.
    pub has_grown: bool,
    /// As far as is known no TRUNCATE was sent, and yet a cell without a TTL is gone.
    pub has_lost_cells: bool,
}
