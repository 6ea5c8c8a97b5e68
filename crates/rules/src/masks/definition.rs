//! What a mask declares about itself. The checks, the JSON Schema and the reference follow from it.

use cassmask_model::cql::CqlType;

use super::{Args, Mask};
use crate::yaml::{Param, Shape};

pub(super) const SEED: Param = Param::optional(
    "seed",
    Shape::Text,
    "Any text. Masks with different seeds give unrelated output.",
);
pub(super) const MASKS: Param =
    Param::required("masks", Shape::Masks, "The masks to apply, in order.");

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub takes: Takes,
    pub params: &'static [Param],
    pub example: Example,
    pub bind: fn(&mut Args<'_, '_>) -> Option<Mask>,
}

impl Definition {
    /// The example as it stands in a ruleset.
    pub fn example_yaml(&self) -> String {
        if self.example.params.starts_with('[') {
            self.example.params.to_owned()
        } else if self.example.params.is_empty() {
            format!("{{type: {}}}", self.name)
        } else {
            format!("{{type: {}, {}}}", self.name, self.example.params)
        }
    }
}

/// Shown in the reference and run as a test, which pins the mask's output.
pub struct Example {
    pub column: &'static str,
    /// For a mask that needs another before it, the whole series in its brackets.
    pub params: &'static str,
    pub input: &'static str,
    pub output: &'static str,
}

/// The input that a mask can work on.
#[derive(Clone, Copy)]
pub struct Takes {
    pub words: &'static str,
    pub test: fn(&CqlType) -> bool,
}

impl Takes {
    /// Whether the mask takes text or the like, but nothing that has members.
    pub(super) fn is_single_value(self) -> bool {
        let map = CqlType::Map(CqlType::Text.into(), CqlType::Text.into());
        (self.test)(&CqlType::Text) && !(self.test)(&map)
    }

    pub(super) const NOTHING: Self = Self {
        words: "nothing: it makes a value up, and fills a null",
        test: |_| true,
    };
    pub(super) const ANYTHING: Self = Self {
        words: "anything",
        test: |_| true,
    };
    pub(super) const TEXT: Self = Self {
        words: "text",
        test: CqlType::is_text,
    };
    pub(super) const TEXT_OR_INTEGER: Self = Self {
        words: "text or an integer",
        test: |ty| ty.is_text() || ty.is_integer(),
    };
    pub(super) const TEXT_OR_NUMBER: Self = Self {
        words: "text or a number",
        test: |ty| ty.is_text() || ty.is_number(),
    };
    pub(super) const DATE: Self = Self {
        words: "a date, a timestamp, or text that holds one",
        test: |ty| ty.is_text() || matches!(ty, CqlType::Date | CqlType::Timestamp),
    };
}
