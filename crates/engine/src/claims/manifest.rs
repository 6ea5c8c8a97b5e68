//! A claim on a table, how far its masking has come, and what comes next. The one authority for recovery.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::evidence::{receipt::Receipt, write_counts::WriteCounts};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The table is untouched. Anyone may take the claim.
    #[default]
    Claimed,
    /// Staging is whole and on disk. A TRUNCATE may have been sent.
    Truncating,
    /// Every node has truncated. Staging is the only whole copy.
    Copying,
    /// The table is whole and on disk. What is left is to clean up.
    Verified,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// The `state_dir` of the daemon that holds the claim.
    pub owner: Uuid,
    pub job: String,
    pub run: String,
    pub phase: Phase,
    /// The table's id and schema.
    pub fingerprint: String,
    /// The table is to be emptied, so it has no blocks.
    pub empties: bool,
    /// A copy job holds it, which stages nothing, and truncates while the phase stays `Claimed`.
    pub copies: bool,
    pub staging: String,
    /// The number of the first block. It is above 0 if the table was staged a second time.
    #[serde(default)]
    pub first_block: u64,
    /// The number after the last block.
    pub blocks: u64,
    pub rows: u64,
    pub rows_masked: u64,
    /// Rows outside a `where`, left out under `others: drop`.
    #[serde(default)]
    pub rows_dropped: u64,
    /// Cells of masked columns that came out as they were.
    #[serde(default)]
    pub cells_equal: u64,
    /// Tokens of denylisted partitions, which every scan steps round.
    pub denied: Vec<i64>,
    /// The original's latest write time.
    pub horizon: i64,
    /// A sum over the write times of the original's cells without a TTL, which a deletion changes.
    pub lasting_times: u64,
    /// Per node, when it had last truncated the table before this run.
    pub truncated_before: BTreeMap<Uuid, i64>,
    /// Likewise, once this run's TRUNCATE had landed. Any later time means that another one has.
    pub truncated_after: BTreeMap<Uuid, i64>,
    /// Snapshots that are not this run's. None if the run is not to erase its own, or cannot.
    pub snapshots_before: Option<BTreeSet<String>>,
    /// Per node, its clock when the table was verified. A later snapshot is not this run's.
    pub verified_at: BTreeMap<Uuid, i64>,
    /// A recovery has gone on with it, so the attempt that staged it no longer knows of every TRUNCATE.
    pub is_resumed: bool,
    /// TRUNCATEs that were sent and not answered: they may still land.
    pub unanswered: u32,
    /// The nodes' counts of writes to the table, from just before its last scan.
    #[serde(default)]
    pub write_counts: WriteCounts,
    /// A write came between the last look at those counts and TRUNCATE, whose snapshot is all that is left of it.
    #[serde(default)]
    pub has_lost_write: bool,
    /// The receipt that the table will get.
    pub receipt: Receipt,
}

/// In the order in which one table goes through them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Stage,
    FlushStaging,
    ReadBack,
    Rescan,
    /// Records `Truncating`.
    Arm,
    /// In place of all the above, after a failure: makes sure that the table holds nothing that staging lacks.
    Inspect,
    /// Without it a node could lose that record and keep the TRUNCATE, and a rollback would drop the only copy.
    FlushArmed,
    /// Records `Copying` once every node has truncated.
    Truncate,
    CopyBack,
    FlushTable,
    /// Outwaits any stray TRUNCATE, compares, and records `Verified`.
    Verify,
    Receipt,
    /// Without it a node could lose that record and keep the DROP.
    FlushVerified,
    DropStaging,
    Erase,
    Release,
}

impl Action {
    /// Whether one execution serves every table that shares the staging table.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Self::FlushStaging
                | Self::FlushArmed
                | Self::FlushTable
                | Self::FlushVerified
                | Self::DropStaging
                | Self::Erase
        )
    }

    /// Where a table that was found in this phase goes on.
    pub fn first(phase: Phase) -> Self {
        match phase {
            Phase::Claimed => Self::DropStaging,
            Phase::Truncating | Phase::Copying => Self::Inspect,
            Phase::Verified => Self::Receipt,
        }
    }

    /// What follows when this one has succeeded.
    pub fn next(self) -> Option<Self> {
        Some(match self {
            Self::Stage => Self::FlushStaging,
            Self::FlushStaging => Self::ReadBack,
            Self::ReadBack => Self::Rescan,
            Self::Rescan => Self::Arm,
            Self::Arm | Self::Inspect => Self::FlushArmed,
            Self::FlushArmed => Self::Truncate,
            Self::Truncate => Self::CopyBack,
            Self::CopyBack => Self::FlushTable,
            Self::FlushTable => Self::Verify,
            Self::Verify => Self::Receipt,
            Self::Receipt => Self::FlushVerified,
            Self::FlushVerified => Self::DropStaging,
            Self::DropStaging => Self::Erase,
            Self::Erase => Self::Release,
            Self::Release => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Debug, Clone, Copy, PartialEq)]
    enum Rows {
        Original,
        Incomplete,
        Masked,
    }

    /// What a node shows, and what it would show after kill -9.
    #[derive(Debug, Clone, Copy)]
    struct Stored<T> {
        now: T,
        on_disk: T,
    }

    fn stored<T: Copy>(value: T) -> Stored<T> {
        Stored {
            now: value,
            on_disk: value,
        }
    }

    #[derive(Debug)]
    struct World {
        table: Stored<Rows>,
        staging: Stored<bool>,
        phase: Stored<Option<Phase>>,
        snapshot: bool,
    }

    impl World {
        fn perform(&mut self, action: Action) {
            match action {
                Action::Stage => (self.phase.now, self.staging.now) = (Some(Phase::Claimed), true),
                Action::FlushStaging => self.staging.on_disk = self.staging.now,
                Action::Arm => self.phase.now = Some(Phase::Truncating),
                Action::FlushArmed | Action::FlushVerified => self.phase.on_disk = self.phase.now,
                Action::Truncate => {
                    (self.table, self.snapshot, self.phase.now) =
                        (stored(Rows::Incomplete), true, Some(Phase::Copying))
                }
                Action::CopyBack if self.staging.now => self.table.now = Rows::Masked,
                Action::FlushTable => self.table.on_disk = self.table.now,
                Action::Verify if self.table.now == Rows::Masked => {
                    self.phase.now = Some(Phase::Verified)
                }
                Action::DropStaging => self.staging = stored(false),
                Action::Erase if self.phase.now == Some(Phase::Verified) => self.snapshot = false,
                Action::Release => self.phase.now = None,
                _ => {}
            }
        }
    }

    /// Runs until the table is masked, crashing as `crashes` says after each action: 1 the daemon, 2 the node as well.
    fn survives(crashes: &[u8], left_out: Option<Action>) -> bool {
        let mut world = World {
            table: stored(Rows::Original),
            staging: stored(false),
            phase: stored(None),
            snapshot: false,
        };
        let (mut crashes, mut next) = (crashes.iter(), None);
        for _ in 0..500 {
            let action = match next.or(world.phase.now.map(Action::first)) {
                Some(action) => action,
                None if world.table.now == Rows::Original => Action::Stage,
                None => {
                    return world.table.on_disk == Rows::Masked
                        && !world.staging.now
                        && !world.snapshot;
                }
            };
            if Some(action) != left_out {
                world.perform(action);
            }
            let crash = crashes.next().copied().unwrap_or(0);
            next = action.next().filter(|_| crash != 1 && crash != 2);
            if crash == 2 {
                (world.table.now, world.staging.now, world.phase.now) = (
                    world.table.on_disk,
                    world.staging.on_disk,
                    world.phase.on_disk,
                );
            }
            if world.table.now == Rows::Incomplete && !world.staging.now {
                return false;
            }
        }
        false
    }

    proptest! {
        #![proptest_config(cassmask_model::testing::seeded(5000))]
        #[test]
        fn no_series_of_crashes_loses_a_row(crashes in prop::collection::vec(0u8..12, 0..80)) {
            prop_assert!(survives(&crashes, None));
        }
    }

    /// Later fields come in addition.
    fn assert_holds(opened: &serde_json::Value, stored: &serde_json::Value) {
        match stored.as_object() {
            Some(fields) => fields
                .iter()
                .for_each(|(name, field)| assert_holds(&opened[name], field)),
            None => assert_eq!(opened, stored),
        }
    }

    #[test]
    fn format_1_opens_whole() {
        let stored: serde_json::Value =
            serde_json::from_str(include_str!("manifest-1.json")).unwrap();
        let opened = serde_json::json!(serde_json::from_value::<Manifest>(stored.clone()).unwrap());
        assert_holds(&opened, &stored);
    }

    #[test]
    fn every_flush_is_needed() {
        for flush in [
            Action::FlushStaging,
            Action::FlushArmed,
            Action::FlushTable,
            Action::FlushVerified,
        ] {
            let with_crash_at = |at: usize| [vec![0; at], vec![2]].concat();
            assert!(
                (0..16).any(|at| !survives(&with_crash_at(at), Some(flush))),
                "{flush:?}"
            );
        }
    }
}
