//! The identities of one job: which of their values stay in the subset, and which are exempt.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::{Arc, OnceLock},
};

use cassmask_model::{Finding, cql::Value};

use super::comparison::{Comparison, ValueKey, draw};
use crate::{masks::MaskError, yaml::Place};

/// A set of keys, which may lie on disk.
pub trait KeySet: Send + Sync {
    fn contains(&self, key: ValueKey) -> io::Result<bool>;

    /// Differs if the keys do, and is the same whenever the set is made from the same rows.
    fn fingerprint(&self) -> u128;
}

impl KeySet for HashSet<ValueKey> {
    fn contains(&self, key: ValueKey) -> io::Result<bool> {
        Ok(Self::contains(self, &key))
    }

    fn fingerprint(&self) -> u128 {
        self.iter().copied().fold(0, u128::wrapping_add)
    }
}

/// No message quotes a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    #[error("the home tables of the identities have not been read")]
    Unresolved,

    #[error("the scratch file of the subset cannot be read: {0}")]
    Scratch(io::ErrorKind),

    #[error("column `{column}` cannot be read as an identity: {source}")]
    Unreadable { column: String, source: MaskError },

    #[error(
        "a rule for column `{column}` changes values of identity `{identity}` inside it; \
         leave those to the identity's `masks`"
    )]
    ChangedByRule { column: String, identity: String },
}

pub(super) struct Identity {
    pub name: String,
    pub comparison: Comparison,
    pub has_masks: bool,
    /// The subset leaves some of its values out.
    pub is_cut: bool,
    /// Which of its values stay is known only from the rows of its home table.
    pub is_gathered: bool,
    /// It has a column in the home table of `exempt`.
    pub may_be_exempt: bool,
}

/// How a subset chooses among the values of its own identity.
pub(super) enum Choice {
    /// The values whose draw is at most this.
    Share(u64),
    Listed(HashSet<ValueKey>),
}

/// All plans of a job share one of these, so what is resolved here reaches each of their maskers.
#[derive(Default)]
pub struct Identities {
    pub(super) list: Vec<Identity>,
    pub(super) subset: Option<(usize, Choice)>,
    /// The identity of `exempt`, and where the ruleset lists each value.
    pub(super) exempt: Option<(usize, HashMap<ValueKey, Place>)>,
    pub(super) exempt_values: OnceLock<HashSet<ValueKey>>,
    pub(super) staying: OnceLock<Arc<dyn KeySet>>,
}

impl Identities {
    /// Takes the identity values of the exempt home rows. Returns a warning for each listed value
    /// that has no such row. A second call has no effect.
    pub fn resolve_exempt(&self, mut found: HashSet<ValueKey>) -> Vec<Finding> {
        let Some((identity, listed)) = &self.exempt else {
            return Vec::new();
        };

        let mut homeless = Vec::new();
        for (key, place) in listed {
            if found.insert(*key) {
                homeless.push(place);
            }
        }
        self.exempt_values.get_or_init(|| found);

        let name = &self.list[*identity].name;
        let message = format!("this exempt value has no row in the home table of `{name}`");
        let warning = Finding::warning(message).hint("correct it, or remove it");
        homeless.sort_by_key(|place| (place.line, place.column));
        let at_place = |place| warning.clone().at(place);
        homeless.into_iter().map(at_place).collect()
    }

    /// Takes the values whose home rows stay. A second call has no effect.
    pub fn resolve_subset(&self, staying: Arc<dyn KeySet>) {
        self.staying.get_or_init(|| staying);
    }

    /// Stands for all that was resolved from the home tables. Rows that were cut and masked under
    /// one fingerprint may not join with those of another.
    pub fn fingerprint(&self) -> String {
        let exempt = self.exempt_values.get().map_or(0, KeySet::fingerprint);
        let staying = self.staying.get().map_or(0, |set| set.fingerprint());
        format!("{exempt} {staying}")
    }

    /// The exempt values, the listed ones among them.
    pub(super) fn exempt_values(&self) -> Result<&HashSet<ValueKey>, IdentityError> {
        self.exempt_values.get().ok_or(IdentityError::Unresolved)
    }

    pub(super) fn key(&self, identity: usize, value: &Value) -> ValueKey {
        self.list[identity].comparison.key(value)
    }

    /// No value is exempt before `resolve_exempt`, so a masker first makes sure of that call.
    pub(super) fn is_exempt(&self, identity: usize, value: &Value) -> bool {
        self.list[identity].may_be_exempt
            && !value.is_blank()
            && self
                .exempt_values()
                .is_ok_and(|values| values.contains(&self.key(identity, value)))
    }

    /// Applies a one-to-one mask again while its result is exempt. The mask stays one-to-one, since
    /// no other value's result is reached by way of an exempt one.
    pub(super) fn step_past_exempt(
        &self,
        is_exempt: impl Fn(&Value) -> bool,
        mut masked: Value,
        mask: impl Fn(Value) -> Result<Value, MaskError>,
    ) -> Result<Value, MaskError> {
        let most_steps = self.exempt_values().map_or(0, HashSet::len);
        for _ in 0..most_steps {
            if !is_exempt(&masked) {
                break;
            }
            masked = mask(masked)?;
        }
        Ok(masked)
    }

    pub(super) fn is_of_subset(&self, identity: usize) -> bool {
        matches!(&self.subset, Some((own, _)) if *own == identity)
    }

    /// Whether the subset takes the value, as far as that can be told without its home row.
    pub(super) fn is_chosen(&self, identity: usize, key: ValueKey) -> Result<bool, IdentityError> {
        let is_drawn = match &self.subset {
            Some((own, Choice::Share(most))) if *own == identity => draw(key) <= *most,
            Some((own, Choice::Listed(keys))) if *own == identity => keys.contains(&key),
            _ => true,
        };
        if is_drawn || !self.list[identity].may_be_exempt {
            return Ok(is_drawn);
        }
        Ok(self.exempt_values()?.contains(&key))
    }

    pub(super) fn stays(&self, identity: usize, value: &Value) -> Result<bool, IdentityError> {
        let key = self.key(identity, value);
        if !self.is_chosen(identity, key)? {
            return Ok(false);
        }
        if !self.list[identity].is_gathered {
            return Ok(true);
        }

        let staying = self.staying.get().ok_or(IdentityError::Unresolved)?;
        let is_there = staying.contains(key);
        is_there.map_err(|error| IdentityError::Scratch(error.kind()))
    }
}
