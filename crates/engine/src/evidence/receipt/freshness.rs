//! Whether a table may be masked, given what became of its last masking.

use std::ops::RangeInclusive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Masking the table masks nothing twice: it was never masked, is empty, or its originals are back.
    Fresh,
    /// The table holds nothing of the last masking, and no sign of its originals either. `settle` decides.
    Doubtful {
        /// The receipt could not tell the originals in any case, or its masking changed nothing.
        is_fresh_alone: bool,
    },
    /// The table is as the last masking left it.
    Unchanged,
    /// The table is as the last masking left it, which changed nothing, so it passes for fresh as well.
    Indifferent,
    /// The table holds masked rows, and possibly plaintext. The text says why.
    Changed(&'static str),
}

/// What the other tables of a job say about one that is in doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Neighbours {
    /// Some table still holds masked rows, so the keyspace was not restored.
    Masked,
    Restored,
    Silent,
}

impl Freshness {
    /// The same freshness, with any doubt decided.
    pub fn settle(self, neighbours: Neighbours) -> Self {
        let Self::Doubtful { is_fresh_alone } = self else {
            return self;
        };

        match neighbours {
            Neighbours::Masked => Self::Changed(
                "it has rows that are neither masked nor known originals, \
                 and other tables are still masked",
            ),
            Neighbours::Restored => Self::Fresh,
            Neighbours::Silent if is_fresh_alone => Self::Fresh,
            Neighbours::Silent => Self::Changed(
                "its masked rows are gone, but nothing shows that its originals are back",
            ),
        }
    }

    /// How often a table that was masked `depth` times can have been masked after a run. None if that has no bearing on
    /// joins, or the table is not to be worked on.
    pub fn depths(self, depth: u32, may_remask: bool) -> Option<RangeInclusive<u32>> {
        let once_more = depth.saturating_add(1);
        match self {
            Self::Fresh => Some(1..=1),
            Self::Unchanged if may_remask => Some(depth..=once_more),
            Self::Unchanged => Some(depth..=depth),
            Self::Changed(_) if may_remask => Some(once_more..=once_more),
            Self::Changed(_) | Self::Indifferent | Self::Doubtful { .. } => None,
        }
    }
}
