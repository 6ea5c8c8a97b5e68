//! What a mask's `bind` function is given: its parameters, its keys, and ways to refuse them.

use std::ops::Deref;

use cassmask_model::cql::{CqlType, name};

use super::{
    Binder, Mask,
    binder::KEEP_INSTEAD,
    effect::Effect,
    series::{self, BindMask},
};
use crate::yaml::{Fields, Node};

pub struct Args<'a, 'b> {
    pub(super) binder: &'a mut Binder<'b>,
    pub(super) bind_mask: BindMask,
    pub(super) fields: Fields<'a>,
    /// The name in the mask's definition, whatever alias the ruleset uses.
    pub(super) name: &'static str,
    /// The input's type, if it is known.
    pub(super) input: Option<CqlType>,
    /// How many masks of this kind came before this one in the rule.
    pub(super) occurrence: usize,
}

impl<'a> Deref for Args<'a, '_> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl Args<'_, '_> {
    /// Reports a mistake at the place of the parameter `param`.
    pub(super) fn refuse<T>(
        &mut self,
        param: &str,
        message: impl Into<String>,
        hint: &str,
    ) -> Option<T> {
        let finding = self.fields.place(param).error(message).hint(hint);
        self.binder.refuse(finding)
    }

    /// Refuses settings with which the mask can change no value.
    pub(super) fn refuse_idle<T>(&mut self, param: &str, cause: &str, fix: &str) -> Option<T> {
        let message = format!("`{}` would mask nothing: {cause}", self.name);
        self.refuse(param, message, &format!("{fix}; {KEEP_INSTEAD}"))
    }

    /// For a mask that hands parts of its input to the `inner` masks. One of those must change
    /// something.
    pub(super) fn nesting<'m>(
        &mut self,
        inner: impl IntoIterator<Item = &'m Mask>,
    ) -> Option<Nesting> {
        let inner: Vec<&Mask> = inner.into_iter().collect();
        if !inner.iter().any(|mask| mask.effect.can_change()) {
            return self.refuse_idle(
                "type",
                "the masks inside it change no value",
                "give it a mask such as `imitate`",
            );
        }

        Some(Nesting {
            generates: inner.iter().any(|mask| mask.generates),
            copies: inner.iter().map(|mask| mask.copies).fold(1, usize::max),
        })
    }

    /// Whether the input's type is known, and passes the test.
    pub(super) fn input_is(&self, test: fn(&CqlType) -> bool) -> bool {
        self.input.as_ref().is_some_and(test)
    }

    /// Whether `node` names the column that the rule masks.
    pub(super) fn is_masked_column(&self, node: &Node) -> bool {
        let named = node.text().and_then(|text| name::parse(text).ok());
        named.is_some() && named == self.binder.column_name
    }

    /// The key is the same wherever this mask and seed are used, so that joins hold.
    pub(super) fn key(&self) -> [u8; 32] {
        self.key_for("")
    }

    /// Each generator has a key of its own, so that two of a kind in one rule do not draw alike.
    pub(super) fn generator_key(&self) -> [u8; 32] {
        self.key_for(&self.occurrence.to_string())
    }

    pub(super) fn key_for(&self, subject: &str) -> [u8; 32] {
        let seed = self.text("seed").unwrap_or_default();
        self.derive(self.name, seed, subject)
    }

    /// The key that another mask has when it is given no seed.
    pub(super) fn unseeded_key_of(&self, mask: &str) -> [u8; 32] {
        self.derive(mask, "", "")
    }

    fn derive(&self, mask: &str, seed: &str, subject: &str) -> [u8; 32] {
        self.binder.secret.derive(&["mask", mask, seed, subject])
    }

    /// The run's start, in milliseconds.
    pub(super) fn now(&self) -> i64 {
        self.binder.now
    }

    /// Binds the masks under `masks`, from `input` to `target`.
    pub(super) fn masks(
        &mut self,
        input: Option<CqlType>,
        target: Option<&CqlType>,
    ) -> Option<Mask> {
        self.nested_series(self.fields.place("masks"), input, target)
    }

    /// Binds masks that this one holds, as a series from `input` to `target`.
    pub(super) fn nested_series(
        &mut self,
        node: &Node,
        input: Option<CqlType>,
        target: Option<&CqlType>,
    ) -> Option<Mask> {
        series::bind(self.binder, self.bind_mask, node, input, target)
    }

    /// Binds one mask that this one holds, for the same input.
    pub(super) fn nested_mask(&mut self, node: &Node) -> Option<Mask> {
        (self.bind_mask)(self.binder, node, self.input.clone())
    }

    /// The position and type of the column that `node` names, which the rule now counts as read.
    pub(super) fn column(&mut self, node: &Node) -> Option<(usize, Option<CqlType>)> {
        let (position, ty) = self.binder.column(node)?;
        self.binder.reads.push(position);
        Some((position, ty))
    }
}

/// What a mask takes over from the masks inside it.
pub(super) struct Nesting {
    generates: bool,
    copies: usize,
}

impl Nesting {
    pub fn around(self, mask: Mask) -> Mask {
        Mask {
            generates: self.generates,
            copies: self.copies,
            effect: Effect::Edits,
            ..mask
        }
    }
}
