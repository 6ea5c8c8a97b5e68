//! Joins a series of masks into one, and checks that what the series gives fits where it goes.

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, key, temporal},
    text::grouped,
};

use super::{
    context::Context,
    effect::Effect,
    limits,
    mask::{Mask, OutputType},
};
use crate::yaml::Node;

/// One mask that applies each of these to the output of the one before.
pub fn join(masks: Vec<Mask>, output_type: Option<CqlType>) -> Mask {
    let effect = masks
        .iter()
        .fold(Effect::Keeps, |effect, mask| effect.then(mask.effect));

    let last_not_keeping = masks.iter().rfind(|mask| !mask.keeps());
    let extremes = last_not_keeping.map_or_else(Vec::new, |mask| mask.extremes.clone());

    let last_changing = masks
        .iter()
        .rfind(|mask| !matches!(mask.effect, Effect::Keeps | Effect::Converts));
    let seeds = last_changing.and_then(|mask| mask.seeds.clone());

    let copies = masks.iter().map(|mask| mask.copies).product();
    let one_to_one = masks.iter().all(|mask| mask.one_to_one);
    let generates = masks.iter().any(|mask| mask.generates);

    let joined = Mask::new(move |mut value, context| {
        let context = Context {
            is_covered: context.is_covered || effect == Effect::Replaces,
            ..*context
        };
        for mask in &masks {
            value = mask.apply(value, &context)?;
        }
        Ok(value)
    });

    Mask {
        extremes,
        effect,
        seeds,
        copies,
        one_to_one,
        generates,
        ..joined.yielding(output_type)
    }
}

/// Refuses masks that together repeat their input too many times.
pub fn check_growth(node: &Node, masks: &[Mask]) -> Result<(), Finding> {
    let growth = masks
        .iter()
        .map(|mask| mask.copies.max(1))
        .fold(1, usize::saturating_mul);
    if growth <= limits::MAX_COPIES {
        return Ok(());
    }

    let limit = grouped(limits::MAX_COPIES as u64);
    let message = format!("these masks repeat their input more than the limit of {limit} times");
    let hint = "each `concat` multiplies its input by its number of parts; use fewer";
    Err(node.error(message).hint(hint))
}

/// Refuses a series that can give a value that `target` cannot hold. The last mask takes the blame.
pub fn check_fit(last_mask: &Node, series: &Mask, target: &CqlType) -> Result<(), Finding> {
    if let Some(seeds) = &series.seeds {
        seeds.check_cells(target)?;
    }

    let name = last_mask
        .get("type")
        .and_then(Node::text)
        .unwrap_or_default();
    if *target == CqlType::Date && series.extremes.iter().any(is_day_number) {
        let message = format!("`{name}` can give a plain number, which is not a date");
        let hint = "write dates like 1990-03-04, or use `from_random_date`";
        return Err(last_mask.error(message).hint(hint));
    }

    let typical = typical_output(series, target);
    let mut outputs = series.extremes.iter().chain(&typical);
    let Some(error) = outputs.find_map(|value| value.encode(target).err()) else {
        return Ok(());
    };

    let message = format!("`{name}` can give a value that is {error}");
    let hint = if target.is_nested() {
        "give JSON of the same shape, or use the `json` mask to reach inside".into()
    } else {
        format!("change its parameters so that all it gives fits {target}, or use another mask")
    };
    Err(last_mask.error(message).hint(hint))
}

fn is_day_number(value: &Value) -> bool {
    matches!(value, Value::Int(_)) && temporal::is_stray_day_number(&value.text())
}

/// A value of the output's type, to try in `target` when the series has no extremes.
fn typical_output(series: &Mask, target: &CqlType) -> Option<Value> {
    let OutputType::Known(ty) = &series.output_type else {
        return None;
    };
    // Text may spell anything, so only the run can tell whether it fits.
    if ty.is_text() || ty == target || !series.extremes.is_empty() {
        return None;
    }

    let (_, bytes) = key::probe_value(ty, 1)?;
    Value::decode(ty, Some(&bytes)).ok()
}
