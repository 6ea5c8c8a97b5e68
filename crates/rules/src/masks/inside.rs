//! Lets a mask of single values take whatever JSON holds, and give the same kind back.

use cassmask_model::cql::{CqlType, Value};

use super::{
    Context, Mask, MaskError,
    document::{Opened, Side},
    limits,
};

/// Masks each value inside a list or object. Keys stay, as applications look values up by them.
pub fn apply(
    mask: &Mask,
    value: Value,
    context: &Context<'_>,
    depth: usize,
) -> Result<Value, MaskError> {
    match value {
        Value::Json(_) if depth == limits::MAX_JSON_DEPTH => Err(MaskError::TooDeep),
        Value::Json(_) => members(mask, &value, context, depth),
        Value::Bool(flag) => {
            let masked = mask.run(value, context)?;
            // A mask that scrambles the word has only the other boolean to give.
            Ok(Value::parse(&CqlType::Boolean, &masked.text()).unwrap_or(Value::Bool(!flag)))
        }
        _ => mask.run(value, context),
    }
}

fn members(
    mask: &Mask,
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
        let new = apply(mask, old.clone(), &context.at(index), depth + 1)?;
        size += limits::size_of(&new);
        limits::check_size(size)?;
        if new.text() != old.text() {
            edits.push((index, new));
        }
    }

    opened.edited(Side::Value, edits)
}
