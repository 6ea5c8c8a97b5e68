//! The actions that mask a table in place. A copy joins them where its tables are truncated.

/// In the order in which one table goes through them. Any of them may be performed twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Writes the masked rows to the staging table.
    Stage,
    FlushStaging,
    /// Reads staging back, to prove that it is whole.
    ReadBack,
    /// Scans the table again, to prove that it is still as it was staged.
    Rescan,
    /// Checks the schema, and notes when each node last truncated the table.
    CheckTable,
    /// Records `Truncating`. From here on, a crash is followed by `Inspect` and not by a rollback.
    RecordTruncateIntent,
    /// Records that a verified table was truncated again, and so needs its staged rows after all.
    RecordReopened,
    /// After a failure: makes sure that the table holds nothing that staging lacks.
    Inspect,
    /// Without this flush, a node could lose the intent and keep the TRUNCATE. A rollback would
    /// then drop the only copy of the rows.
    FlushTruncateIntent,
    /// Repeats the scan or the inspection, unless that was the last thing that the group did.
    Recheck,
    /// Checks the schema and the denylist, and notes the truncation times once more.
    PrepareAttempt,
    /// Records that a TRUNCATE is about to be sent, so that a recovery knows it may still land.
    RecordAttempt,
    /// Asks the nodes whether the table was written to since its last scan.
    CountWrites,
    /// Records that the announced TRUNCATE is not sent, because the table was written to.
    WithdrawAttempt,
    Truncate,
    /// Records `Copying`.
    RecordTruncated,
    /// Writes the staged rows to the table.
    CopyBack,
    FlushTable,
    /// Waits until a TRUNCATE that got no answer can no longer take effect.
    WaitForLateTruncates,
    /// Compares every replica with what was written.
    Verify,
    /// Records `Verified`, with the receipt.
    RecordVerified,
    /// Puts the table's result into the run's record.
    Report,
    /// Without this flush, a node could lose `Verified` and keep the DROP of staging.
    FlushVerified,
    /// Asks every node whether it has truncated the table since it was verified.
    ConfirmStillWhole,
    DropStaging,
    /// Erases the snapshots and caches that hold original rows.
    Erase,
    /// Gives the claim back.
    Release,
}

impl Action {
    /// Whether one execution serves every table that shares the staging table.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Self::FlushStaging
                | Self::RecordReopened
                | Self::FlushTruncateIntent
                | Self::FlushTable
                | Self::FlushVerified
                | Self::ConfirmStillWhole
                | Self::DropStaging
                | Self::Erase
        )
    }
}
