//! Remembers the hints of the field names and keys that a worker meets.

use std::collections::HashMap;

use super::hint::Hint;

/// Keys may be data, so there is no end to them.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Hints(HashMap<String, Hint>);

impl Hints {
    /// The hint of a member of something whose own hint is `around`.
    pub fn of_member(&mut self, member: &str, around: Hint) -> Hint {
        if let Some(own) = self.0.get(member) {
            return around.of_member(member, *own);
        }
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }

        let own = Hint::of(member);
        self.0.insert(member.to_owned(), own);
        around.of_member(member, own)
    }
}
