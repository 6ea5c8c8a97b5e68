//! Masks. Each is a file in `kinds` with a `Definition`, and a line in the registry there.

mod alphabet;
mod bind;
pub mod checksum;
mod document;
mod draw;
pub mod example;
mod identifier;
mod integers;
mod kinds;
pub mod lists;
mod matcher;
mod moment;
mod permutation;
mod seeds;
mod slice;
#[cfg(test)]
mod tests;

pub use bind::{Args, Binder, Files, constant, regex};
pub(crate) use document::{Opened, Path};
pub use draw::Context;
pub use kinds::ALL;

use crate::{
    cql::{CqlType, Value, ValueError},
    yaml::{Param, Shape},
};

/// Why a value could not be masked. It never quotes the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MaskError {
    #[error("a value is {0}")]
    Value(#[from] ValueError),
    #[error("{0}")]
    Unfit(&'static str),
    #[error("a document has nothing at path {0}; `on_missing: skip` allows that")]
    Missing(String),
}

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub takes: Takes,
    pub params: &'static [Param],
    pub example: Example,
    pub bind: fn(&mut Args<'_, '_>) -> Option<Mask>,
}

/// Shown in the reference and run as a test, which pins the mask's output.
pub struct Example {
    pub column: &'static str,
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
    const NOTHING: Self = Self { words: "nothing: it makes a value up, and fills a null", test: |_| true };
    const ANYTHING: Self = Self { words: "anything", test: |_| true };
    const TEXT: Self = Self { words: "text", test: CqlType::is_text };
    const TEXT_OR_INTEGER: Self = Self { words: "text or an integer", test: |ty| ty.is_text() || ty.is_integer() };
    const TEXT_OR_NUMBER: Self = Self { words: "text or a number", test: |ty| ty.is_text() || ty.is_number() };
    const DATE: Self = Self {
        words: "a date, a timestamp, or text that holds one",
        test: |ty| ty.is_text() || matches!(ty, CqlType::Date | CqlType::Timestamp),
    };
}

const SEED: Param = Param::optional("seed", Shape::Text, "Any text. Masks with different seeds give unrelated output.");
const MASKS: Param = Param::required("masks", Shape::Masks, "The masks to apply, in order.");

type Run = Box<dyn Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync>;

/// A mask, bound to its parameters, its key and its input's type.
pub struct Mask {
    run: Run,
    /// None if it is the input's type, and `Some(None)` if it cannot be known.
    yields: Option<Option<CqlType>>,
    /// Outputs at the edges of its range: all of them must fit where they go.
    extremes: Vec<Value>,
    /// Two different inputs never give one output.
    pub one_to_one: bool,
    /// It looks at the row's key, unless `hash_columns` takes its place.
    pub generates: bool,
    /// It changes nothing.
    pub keeps: bool,
}

impl Mask {
    fn new(run: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static) -> Self {
        Self {
            run: Box::new(run),
            yields: None,
            extremes: Vec::new(),
            one_to_one: false,
            generates: false,
            keeps: false,
        }
    }

    /// A mask that leaves null and zero-length values alone.
    fn transformer(run: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static) -> Self {
        Self::new(move |value, context| if value.is_blank() { Ok(value) } else { run(value, context) })
    }

    /// A mask that ignores its input, and gives values between its `extremes`.
    fn generator(extremes: Vec<Value>, run: impl Fn(&Context<'_>) -> Value + Send + Sync + 'static) -> Self {
        Self { extremes, generates: true, yields: Some(None), ..Self::new(move |_, context| Ok(run(context))) }
    }

    fn yielding(self, ty: Option<CqlType>) -> Self {
        Self { yields: Some(ty), ..self }
    }

    fn unique(self, one_to_one: bool) -> Self {
        Self { one_to_one, ..self }
    }

    pub fn apply(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        (self.run)(value, context)
    }
}
