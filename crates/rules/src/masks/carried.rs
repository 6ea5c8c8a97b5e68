//! Which values a mask hands on without hiding them, so that `digest` is never given an original.

/// What can be read, or guessed and tested, from a mask's result.
#[derive(Debug, Clone, Default)]
pub(super) struct Carried {
    /// Whatever the mask was given.
    pub input: bool,
    /// The value that the rule's own column had.
    pub own_value: bool,
    /// The positions of other columns, as earlier rules left them.
    pub columns: Vec<usize>,
}

impl Carried {
    pub fn input() -> Self {
        Self {
            input: true,
            ..Self::default()
        }
    }

    pub fn own_value() -> Self {
        Self {
            own_value: true,
            ..Self::default()
        }
    }

    pub fn column(position: usize) -> Self {
        Self {
            columns: vec![position],
            ..Self::default()
        }
    }

    /// What the two results carry when they are joined.
    pub fn and(mut self, other: &Self) -> Self {
        self.input |= other.input;
        self.own_value |= other.own_value;
        self.columns.extend(&other.columns);

        self.columns.sort_unstable();
        self.columns.dedup();
        self
    }

    /// What is carried once the next mask has had this result.
    pub fn then(self, next: &Self) -> Self {
        if !next.input {
            return next.clone();
        }
        Self {
            input: self.input,
            ..self.and(next)
        }
    }
}
