//! Compares the hashes of what may expire in two readings of a table, and forgives those whose time has come.

use std::iter::Peekable;

use cassmask_model::hash::{Required, RowHash};

/// A TTL is read in whole seconds and added to our clock, so an expiry can be this far off.
pub(super) const EXPIRY_SLACK_SECONDS: u32 = 2;

/// Each is a number of hashes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Difference {
    /// The later reading lacks these, although they had not expired.
    pub missing: u64,
    /// Only the later reading has these.
    pub extra: u64,
    /// The later reading lacks these, and they may have expired at a time that nobody can see.
    pub vanished: u64,
}

/// How often one reading has one hash.
#[derive(Default)]
struct Copies {
    all: u64,
    required: u64,
    optional: u64,
}

impl Difference {
    /// Both readings are sorted, and the later one was complete at `now`.
    pub fn between(
        earlier: impl Iterator<Item = RowHash>,
        later: impl Iterator<Item = RowHash>,
        now: u32,
    ) -> Self {
        let mut earlier = earlier.peekable();
        let mut later = later.peekable();
        let mut difference = Self::default();

        loop {
            let heads = earlier.peek().into_iter().chain(later.peek());
            let Some(hash) = heads.map(|head| head.hash()).min() else {
                return difference;
            };

            let expected = take_copies(&mut earlier, hash, now);
            let found = take_copies(&mut later, hash, now).all;
            difference.missing += expected.required.saturating_sub(found);
            difference.extra += found.saturating_sub(expected.all);
            difference.vanished += expected.optional.saturating_sub(found);
        }
    }

    /// Whether expiry alone can account for the difference.
    pub fn is_none(&self) -> bool {
        self.missing == 0 && self.extra == 0
    }
}

fn take_copies(
    sorted: &mut Peekable<impl Iterator<Item = RowHash>>,
    hash: u128,
    now: u32,
) -> Copies {
    let may_have_expired_until = now.saturating_add(EXPIRY_SLACK_SECONDS);

    let mut copies = Copies::default();
    while let Some(copy) = sorted.next_if(|next| next.hash() == hash) {
        copies.all += 1;
        match copy.required() {
            Required::No => copies.optional += 1,
            Required::Until(second) if second <= may_have_expired_until => {}
            Required::Until(_) | Required::Always => copies.required += 1,
        }
    }
    copies
}
