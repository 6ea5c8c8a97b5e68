//! Hashes the spellings of an original into records.

use crate::leaks::{
    key::{Class, SearchKey},
    kind::Kind,
    original::{Basis, Form, Original},
    outline,
};

/// An original with a longer stand-in gets one of its kind instead.
const MAX_STAND_IN_BYTES: usize = 4096;

/// Where the records of one column's value go.
pub struct Records<'a> {
    key: &'a SearchKey,
    origin: u32,
    out: &'a mut Vec<Original>,
    /// The basis of the records that are pushed from now on.
    pub basis: Basis,
}

/// One text to hash.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub kind: Kind,
    pub class: Class,
    pub form: Form,
    pub text: &'a str,
    pub stand_in: Option<&'a str>,
}

impl<'a> Spelling<'a> {
    pub fn whole(kind: Kind, class: Class, text: &'a str, stand_in: Option<&'a str>) -> Self {
        Self {
            kind,
            class,
            form: Form::Whole,
            text,
            stand_in,
        }
    }
}

impl<'a> Records<'a> {
    pub fn new(key: &'a SearchKey, origin: u32, out: &'a mut Vec<Original>) -> Self {
        Self {
            key,
            origin,
            out,
            basis: Basis::Certain,
        }
    }

    pub fn push(&mut self, spelling: Spelling<'_>) {
        self.push_with_opening(spelling, 0);
    }

    /// Pushes a name or token, which the search finds by its first word if it has several.
    pub fn push_phrase(&mut self, spelling: Spelling<'_>, first_word: &str, words: usize) {
        if words == 1 {
            return self.push(spelling);
        }
        let opening = outline::opening_of(self.key, spelling.class, first_word, words);
        self.push_with_opening(spelling, opening);
    }

    fn push_with_opening(&mut self, spelling: Spelling<'_>, opening: u32) {
        let fits = |text: &&str| (1..=MAX_STAND_IN_BYTES).contains(&text.len());
        self.out.push(Original {
            hash: self.key.hash(spelling.class, spelling.text),
            origin: self.origin,
            kind: spelling.kind,
            form: spelling.form,
            basis: self.basis,
            class: spelling.class,
            length: outline::length_of(spelling.text),
            opening,
            stand_in: spelling.stand_in.filter(fits).map(Box::from),
        });
    }
}
