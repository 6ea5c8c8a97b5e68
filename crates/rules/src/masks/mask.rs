//! A mask that is ready to run, and what is known about it before any row is read.

use cassmask_model::cql::{CqlType, Value};

use super::{
    carried::Carried,
    context::Context,
    document::{Opened, Side},
    effect::Effect,
    error::{MaskError, check_size},
    limits,
    reach::{Action, Reach},
    seeds::Source,
};

type Function = Box<dyn Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync>;

/// The type of the values that a mask gives.
pub(super) enum OutputType {
    SameAsInput,
    Known(CqlType),
    Unknown,
}

impl OutputType {
    /// The output's type for this type of input. None stands for an unknown type.
    pub fn given(&self, input: Option<CqlType>) -> Option<CqlType> {
        match self {
            Self::SameAsInput => input,
            Self::Known(ty) => Some(ty.clone()),
            Self::Unknown => None,
        }
    }
}

/// A mask, bound to its parameters, its key and its input's type.
pub struct Mask {
    pub(super) function: Function,
    pub(super) output_type: OutputType,
    /// Outputs at the edges of the mask's range. All of them must fit where they go.
    pub(super) extremes: Vec<Value>,
    /// Two different inputs never give one output.
    pub one_to_one: bool,
    /// The mask looks at the row's key, unless `hash_columns` takes its place.
    pub generates: bool,
    pub(super) effect: Effect,
    pub(super) carried: Carried,
    /// How many times the output repeats the input.
    pub(super) copies: usize,
    /// The mask is applied to each value inside a JSON list or object, and not to the whole.
    pub(super) goes_inside: bool,
    /// The seed file whose cells the mask gives unchanged. Every cell must fit where it goes.
    pub(super) seeds: Option<Source>,
    pub(super) uses_scrub: bool,
    /// The places that the mask works on. A mask that sets none takes the value as a whole.
    pub(crate) reaches: Vec<Reach>,
}

impl Mask {
    pub(super) fn new(
        function: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            function: Box::new(function),
            output_type: OutputType::SameAsInput,
            extremes: Vec::new(),
            one_to_one: false,
            generates: false,
            effect: Effect::Replaces,
            carried: Carried::default(),
            copies: 1,
            goes_inside: false,
            seeds: None,
            uses_scrub: false,
            reaches: Vec::new(),
        }
    }

    /// A mask that leaves null and zero-length values alone.
    pub(super) fn transformer(
        transform: impl Fn(Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(move |value, context| {
            if value.is_blank() {
                Ok(value)
            } else {
                transform(value, context)
            }
        })
    }

    /// A mask that ignores its input, and gives values between its `extremes`.
    pub(super) fn generator(
        extremes: Vec<Value>,
        generate: impl Fn(&Context<'_>) -> Value + Send + Sync + 'static,
    ) -> Self {
        Self {
            extremes,
            generates: true,
            output_type: OutputType::Unknown,
            copies: 0,
            ..Self::new(move |_, context| Ok(generate(context)))
        }
    }

    /// A mask that gives one value to every row.
    pub(super) fn fixed(value: Value) -> Self {
        Self {
            generates: false,
            ..Self::generator(vec![value.clone()], move |_| value.clone())
        }
    }

    /// Sets the output's type. None says that the type cannot be known.
    pub(super) fn yielding(self, ty: Option<CqlType>) -> Self {
        let output_type = ty.map_or(OutputType::Unknown, OutputType::Known);
        Self {
            output_type,
            ..self
        }
    }

    pub(super) fn with_one_to_one(self, one_to_one: bool) -> Self {
        Self { one_to_one, ..self }
    }

    pub(super) fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub(super) fn carrying(self, carried: Carried) -> Self {
        Self { carried, ..self }
    }

    /// Says that the mask changes its input without a key, and so does not hide it.
    pub(super) fn carrying_input(self) -> Self {
        self.carrying(Carried::input())
    }

    pub(super) fn with_extremes(self, extremes: Vec<Value>) -> Self {
        Self { extremes, ..self }
    }

    /// A mask that leaves it to `apply` where and how this one is applied.
    pub(crate) fn applied_by(
        self,
        apply: impl Fn(&Self, Value, &Context<'_>) -> Result<Value, MaskError> + Send + Sync + 'static,
    ) -> Self {
        let effect = self.effect;
        Self::new(move |value, context| apply(&self, value, context)).with_effect(effect)
    }

    pub(crate) fn with_reaches(self, reaches: Vec<Reach>) -> Self {
        Self { reaches, ..self }
    }

    /// The one reach of a mask that takes its value as a whole.
    pub(super) fn whole_reach(&self, masks: Vec<&'static str>, borrows: bool) -> Reach {
        let action = match self.effect {
            Effect::Replaces => Action::Replaces,
            Effect::Edits | Effect::Restores => Action::Edits,
            Effect::Keeps | Effect::Converts => Action::Keeps,
        };

        Reach {
            path: Vec::new(),
            action,
            masks,
            reads_input: self.copies > 0,
            borrows,
            generates: self.generates,
            one_to_one: self.one_to_one,
        }
    }

    /// The mask's reaches, where `fallback` takes the values that it cannot.
    pub(crate) fn reaches_with(&self, fallback: Option<&Self>) -> Vec<Reach> {
        let may_stay = fallback.is_some_and(|fallback| fallback.effect != Effect::Replaces);

        let mut reaches = self.reaches.clone();
        for reach in &mut reaches {
            if may_stay && reach.path.is_empty() && reach.action == Action::Replaces {
                reach.action = Action::Edits;
            }
        }
        reaches
    }

    /// Whether the mask is `do_nothing`.
    pub fn keeps(&self) -> bool {
        self.effect == Effect::Keeps
    }

    /// Whether `scrub` is among a column's masks, at any depth.
    pub fn uses_scrub(&self) -> bool {
        self.uses_scrub
    }

    #[inline]
    pub fn apply(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        if self.goes_inside {
            self.apply_inside(value, context, 0)
        } else {
            self.run(value, context)
        }
    }

    /// Lets a mask of single values take whatever JSON holds, and give the same kind back.
    fn apply_inside(
        &self,
        value: Value,
        context: &Context<'_>,
        depth: usize,
    ) -> Result<Value, MaskError> {
        match value {
            Value::Json(_) if depth == limits::MAX_JSON_DEPTH => Err(MaskError::TooDeep),
            Value::Json(_) => self.apply_to_members(&value, context, depth),
            Value::Bool(flag) => {
                let masked = self.run(value, context)?;
                let parsed = Value::parse(&CqlType::Boolean, &masked.text());
                // A mask that scrambles the word has only the other boolean to give.
                Ok(parsed.unwrap_or(Value::Bool(!flag)))
            }
            _ => self.run(value, context),
        }
    }

    /// Masks each value inside a list or object. Keys stay, as applications look values up by them.
    fn apply_to_members(
        &self,
        container: &Value,
        context: &Context<'_>,
        depth: usize,
    ) -> Result<Value, MaskError> {
        let Some(opened) = Opened::of(container)? else {
            return Ok(container.clone());
        };

        let mut edits = Vec::new();
        let mut size = 0;
        for index in 0..opened.count() {
            let old = opened.value(index)?;
            let new = self.apply_inside(old.clone(), &context.for_match(index), depth + 1)?;

            size += limits::size_of(&new);
            check_size(size)?;

            if new.text() != old.text() {
                edits.push((index, new));
            }
        }

        opened.edited(Side::Value, edits)
    }

    /// Calls the mask's function, and holds the result to the limits on size and work.
    #[inline]
    fn run(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let result = (self.function)(value, context);

        // The value stays in its result, since moving it out and in again takes longer than most masks.
        if let Ok(masked) = &result {
            let size = limits::size_of(masked);
            check_size(size)?;
            context.count_work(size + limits::WORK_PER_STEP)?;
        }
        result
    }
}
