//! Counts what a leaf's values look like.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use cassmask_model::cql::Value;

use super::{kind::Kind, leaves::Leaf, values};

/// A leaf with no more distinct values than this may hold a fixed set of labels.
pub const MAX_LABELS: usize = 30;

/// What a leaf's values look like.
pub struct Tally<'a> {
    pub texts: Vec<Cow<'a, str>>,
    pub is_text: bool,
    /// How many values look like each kind.
    hits: BTreeMap<Kind, usize>,
}

impl<'a> Tally<'a> {
    pub fn of(leaf: &'a Leaf) -> Self {
        let texts: Vec<_> = leaf.values.iter().map(Value::text).collect();
        let is_text = match &leaf.ty {
            Some(ty) => ty.is_text(),
            None => leaf
                .values
                .iter()
                .any(|value| matches!(value, Value::Text(_))),
        };

        let mut hits = BTreeMap::new();
        if is_text
            || leaf
                .values
                .iter()
                .all(|value| matches!(value, Value::Int(_)))
        {
            for kind in texts.iter().filter_map(|text| values::kind_of(text)) {
                *hits.entry(kind).or_default() += 1;
            }
        }
        Self {
            texts,
            is_text,
            hits,
        }
    }

    pub fn total(&self) -> usize {
        self.texts.len()
    }

    pub fn distinct(&self) -> usize {
        self.texts.iter().collect::<HashSet<_>>().len()
    }

    /// The wanted kind that most values look like, and how many do.
    pub fn commonest(&self, is_wanted: fn(Kind) -> bool) -> Option<(Kind, usize)> {
        let hits = self.hits.iter().map(|(kind, hits)| (*kind, *hits));
        hits.filter(|(kind, _)| is_wanted(*kind))
            .max_by_key(|(_, hits)| *hits)
    }

    pub fn name_hits(&self) -> usize {
        let of_names = self.hits.iter().filter(|(kind, _)| kind.is_name());
        of_names.map(|(_, hits)| hits).sum()
    }

    pub fn looks_like_names(&self) -> bool {
        self.total() > 0 && self.name_hits() * 2 >= self.total()
    }

    /// Whether the values are a few words that come again and again.
    pub fn is_enumeration(&self) -> bool {
        let distinct = self.distinct();
        let is_word = |text: &Cow<'_, str>| text.len() <= 40 && !text.contains([' ', '/']);
        let is_repeated = distinct > 0 && distinct * 4 <= self.total();
        is_repeated && distinct <= MAX_LABELS && self.texts.iter().all(is_word)
    }

    pub fn any(&self, test: impl Fn(&str) -> bool) -> bool {
        self.texts.iter().any(|text| test(text))
    }

    /// False if there are no values.
    pub fn all(&self, test: impl Fn(&str) -> bool) -> bool {
        self.total() > 0 && self.texts.iter().all(|text| test(text))
    }
}
