//! Turns a ruleset's masks into `Mask`s, and reports every mistake in them.

use cassmask_model::{cql::CqlType, text::grouped};

use super::{
    Args, Binder, Mask, binder::KEEP_INSTEAD, carried::Carried, effect::Effect, limits, lookup,
    series,
};
use crate::yaml::{Fields, Node};

/// Binds a rule's `masks` or `fallback_masks`, for the column that `start_rule` named.
pub fn column_masks(binder: &mut Binder<'_>, node: &Node) -> Option<Mask> {
    let ty = binder.column_type.clone();
    let earlier_masks = binder.names.len();
    binder.given = Carried::own_value();
    let mut mask = series::bind(binder, one_mask, node, ty.clone(), ty.as_ref())?;
    mask.uses_scrub = binder.names[earlier_masks..].contains(&"scrub");

    if !mask.keeps() && !mask.effect.can_change() {
        let message = "these masks give the column's own value back, so nothing would be masked";
        let hint = format!("add a mask that changes the value; {KEEP_INSTEAD}");
        return binder.refuse(node.error(message).hint(hint));
    }
    Some(mask)
}

/// Binds one mask, whose input may be of an unknown type.
fn one_mask(binder: &mut Binder<'_>, node: &Node, input: Option<CqlType>) -> Option<Mask> {
    if binder.is_too_large || binder.names.len() >= limits::MAX_MASKS {
        let limit = format!("{} masks", grouped(limits::MAX_MASKS as u64));
        let hint = "use fewer; nested masks count, and so does each use of an alias";
        return binder.refuse_size(node, &limit, hint);
    }

    let definition = binder.accept(lookup::definition(node))?;
    let subject = format!("mask `{}`", definition.name);
    let fields = Fields::check(node, &subject, definition.params, &mut binder.findings)?;
    if let Some(input) = &input {
        binder.accept(lookup::check_input(node, definition, input))?;
    }

    let occurrence = binder
        .names
        .iter()
        .filter(|name| **name == definition.name)
        .count();
    binder.names.push(definition.name);
    let borrowings = binder.borrowings;

    let mut args = Args {
        binder,
        bind_mask: one_mask,
        fields,
        name: definition.name,
        input,
        occurrence,
    };
    let mut mask = (definition.bind)(&mut args)?;
    mask.goes_inside = definition.takes.is_single_value();
    match mask.effect {
        Effect::Keeps | Effect::Converts => mask.carried = Carried::input(),
        Effect::Restores => mask.carried = Carried::own_value(),
        Effect::Edits | Effect::Replaces => {}
    }
    if mask.reaches.is_empty() {
        let borrows = binder.borrowings > borrowings;
        mask.reaches = vec![mask.whole_reach(vec![definition.name], borrows)];
    }

    let sizes = mask.extremes.iter().map(limits::size_of);
    if sizes.clone().any(|size| size > limits::MAX_VALUE_BYTES) {
        return binder.refuse_large_value(node);
    }
    binder.count_memory(node, sizes.sum())?;
    Some(mask)
}
