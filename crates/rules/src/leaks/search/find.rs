//! What a search finds, and which of two overlapping finds counts.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use crate::leaks::{
    key::Class,
    kind::Kind,
    original::{Form, Original},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    pub kind: Kind,
    /// The column that the original came from. None if the hit was found by its pattern.
    pub origin: Option<u32>,
    pub span: Range<usize>,
}

/// A hit, with what `scrub` needs to replace it.
pub struct Find {
    pub hit: Hit,
    pub class: Class,
    pub form: Form,
    pub stand_in: Option<Box<str>>,
    /// The hit is the bytes of a whole UUID or blob, and is not spelled out in it.
    pub is_raw: bool,
    /// The hit comes from a second reading of the text, and yields to those of the first.
    pub(super) is_second_reading: bool,
}

impl Find {
    pub(super) fn of_original(original: Original, span: Range<usize>) -> Self {
        let mut find = Self::of_pattern(original.kind, original.class, span);
        find.hit.origin = Some(original.origin);
        find.form = original.form;
        find.stand_in = original.stand_in;
        find
    }

    pub(super) fn of_pattern(kind: Kind, class: Class, span: Range<usize>) -> Self {
        Self {
            hit: Hit {
                kind,
                origin: None,
                span,
            },
            class,
            form: Form::Whole,
            stand_in: None,
            is_raw: false,
            is_second_reading: false,
        }
    }
}

/// Keeps the longest of the finds that overlap, and sorts them by their place.
#[inline]
pub fn drop_overlaps(finds: &mut Vec<Find>) {
    if finds.len() < 2 {
        return;
    }

    finds.sort_by_key(|find| {
        let hit = &find.hit;
        let length = Reverse(hit.span.len());
        (
            find.is_second_reading,
            length,
            hit.origin.is_none(),
            find.form,
        )
    });

    let mut kept: BTreeMap<usize, Find> = BTreeMap::new();
    for find in finds.drain(..) {
        let span = &find.hit.span;
        let nearest = kept.range(..span.end).next_back();
        if nearest.is_none_or(|(_, other)| other.hit.span.end <= span.start) {
            kept.insert(span.start, find);
        }
    }
    finds.extend(kept.into_values());
}
