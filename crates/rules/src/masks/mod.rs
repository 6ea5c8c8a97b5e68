//! Masks. Each is a file in `kinds` with a `Definition`, and a line in the registry there.

mod alphabet;
mod bind;
pub mod checksum;
mod document;
mod draw;
mod effect;
pub mod example;
mod identifier;
mod inside;
mod integers;
mod kinds;
mod layout;
mod limits;
pub mod lists;
mod matcher;
mod moment;
mod pattern;
mod permutation;
mod pipeline;
mod seeds;
mod slice;
#[cfg(test)]
mod tests;

pub use bind::{Args, Binder, Files, constant};
use cassmask_model::cql::{CqlType, Value, ValueError};
pub(crate) use document::{Opened, Path};
pub use draw::Context;
use effect::Effect;

use crate::yaml::{Param, Shape};
pub use kinds::{ALIASES, ALL};
pub use pattern::regex;

/// Why a value could not be masked. It never quotes the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MaskError {
    #[error("a value is {0}")]
    Value(#[from] ValueError),
    #[error("{0}")]
    Unfit(&'static str),
    #[error("a document has nothing at path {0}; `on_missing: skip` allows that")]
    Missing(String),
    #[error("the masked value is {0}")]
    Output(ValueError),
    #[error("a value of column `{0}` is not JSON, so `json_path` cannot be read in it")]
    Operand(String),
    #[error("a masked value would be larger than the limit of {} MiB", limits::MAX_VALUE_BYTES >> 20)]
    TooLarge,
    #[error(
        "a JSON value is nested deeper than the limit of {} levels",
        limits::MAX_JSON_DEPTH
    )]
    TooDeep,
    #[error("the masks multiply a value, and reach the limit on the work for one cell")]
    TooMuchWork,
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
    /// Whether it takes text or the like, but nothing that has members.
    fn is_single_value(self) -> bool {
        let map = CqlType::Map(CqlType::Text.into(), CqlType::Text.into());
        (self.test)(&CqlType::Text) && !(self.test)(&map)
    }

    const NOTHING: Self = Self {
        words: "nothing: it makes a value up, and fills a null",
        test: |_| true,
    };
    const ANYTHING: Self = Self {
        words: "anything",
        test: |_| true,
    };
    const TEXT: Self = Self {
        words: "text",
        test: CqlType::is_text,
    };
    const TEXT_OR_INTEGER: Self = Self {
        words: "text or an integer",
        test: |ty| ty.is_text() || ty.is_integer(),
    };
    const TEXT_OR_NUMBER: Self = Self {
        words: "text or a number",
        test: |ty| ty.is_text() || ty.is_number(),
    };
    const DATE: Self = Self {
        words: "a date, a timestamp, or text that holds one",
        test: |ty| ty.is_text() || matches!(ty, CqlType::Date | CqlType::Timestamp),
    };
}

const SEED: Param = Param::optional(
    "seed",
    Shape::Text,
    "Any text. Masks with different seeds give unrelated output.",
);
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
    effect: Effect,
    /// How many times its output repeats its input.
    copies: usize,
    /// It is applied to each value inside a JSON list or object, and not to the whole.
    goes_inside: bool,
    /// The seed file that its output comes from as it stands. Every cell must fit where it goes.
    seeds: Option<seeds::Source>,
}

impl Mask {
    fn new(
        run: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            run: Box::new(run),
            yields: None,
            extremes: Vec::new(),
            one_to_one: false,
            generates: false,
            effect: Effect::Replaces,
            copies: 1,
            goes_inside: false,
            seeds: None,
        }
    }

    /// A mask that leaves null and zero-length values alone.
    fn transformer(
        run: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |value, context| {
            if value.is_blank() {
                Ok(value)
            } else {
                run(value, context)
            }
        })
    }

    /// A mask that ignores its input, and gives values between its `extremes`.
    fn generator(
        extremes: Vec<Value>,
        run: impl Fn(&Context<'_>) -> Value + Send + Sync + 'static,
    ) -> Self {
        Self {
            extremes,
            generates: true,
            yields: Some(None),
            copies: 0,
            ..Self::new(move |_, context| Ok(run(context)))
        }
    }

    fn yielding(self, ty: Option<CqlType>) -> Self {
        Self {
            yields: Some(ty),
            ..self
        }
    }

    fn unique(self, one_to_one: bool) -> Self {
        Self { one_to_one, ..self }
    }

    fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Whether it is `do_nothing`.
    pub fn keeps(&self) -> bool {
        self.effect == Effect::Keeps
    }

    pub fn apply(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        if self.goes_inside {
            inside::apply(self, value, context, 0)
        } else {
            self.run(value, context)
        }
    }

    fn run(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let masked = (self.run)(value, context)?;

        let size = limits::size_of(&masked);
        limits::check_size(size)?;
        context.count_work(size + limits::WORK_PER_STEP)?;
        Ok(masked)
    }
}
