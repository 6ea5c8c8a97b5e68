//! The limits on what a server's reply can make us hold, and why a reply is refused.

/// How deeply objects may nest, and how many ancestors a class may have.
pub const MAX_DEPTH: usize = 64;
/// The memory for one reply. A list of 50,000 snapshots fits.
const MAX_BYTES: usize = 128 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it has an unexpected {0}")]
    Unexpected(&'static str),
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it takes more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the server could not serialise it")]
    Aborted,
}

/// The memory that is left. It is charged before it is taken.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_BYTES)
    }
}

impl Budget {
    /// Charges for `count` values of type `T`.
    pub fn charge<T>(&mut self, count: usize) -> Result<(), Malformed> {
        let bytes = count.saturating_mul(size_of::<T>());
        self.0 = self.0.checked_sub(bytes).ok_or(Malformed::TooLarge)?;
        Ok(())
    }
}

/// The depth of what is inside something at `depth`.
pub fn deeper(depth: usize) -> Result<usize, Malformed> {
    if depth >= MAX_DEPTH {
        return Err(Malformed::TooDeep);
    }
    Ok(depth + 1)
}
