//! What a mask can do to a value. Masks that can change nothing are refused before any row is read.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The mask gives its input back, and the ruleset says so with `do_nothing`.
    Keeps,
    /// The mask gives its input back in another type or by another way.
    Converts,
    /// The mask gives the column's own value back, whatever came before.
    Restores,
    /// The mask changes some values, or some part of them.
    Edits,
    /// The mask masks every value.
    Replaces,
}

impl Effect {
    /// The effect of this mask followed by the next one.
    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (_, Self::Restores | Self::Replaces) | (Self::Keeps, _) => next,
            (_, Self::Keeps | Self::Converts) | (Self::Replaces, Self::Edits) => self,
            (_, Self::Edits) => Self::Edits,
        }
    }

    pub fn can_change(self) -> bool {
        matches!(self, Self::Edits | Self::Replaces)
    }
}
