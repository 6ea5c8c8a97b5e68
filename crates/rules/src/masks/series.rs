//! Binds a series of masks as one, and checks that what the series gives fits where it goes.

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, key, temporal},
    text::grouped,
};

use super::{
    binder::{Binder, KEEP_INSTEAD},
    carried::Carried,
    context::Context,
    effect::Effect,
    limits,
    mask::{Mask, OutputType},
    reach::{Action, Reach},
};
use crate::yaml::Node;

/// Binds one mask of any kind. A mask that holds others is given this, and so need not know them.
pub type BindMask = fn(&mut Binder<'_>, &Node, Option<CqlType>) -> Option<Mask>;

/// Binds a series of masks from `input` to `target`, either of which may be unknown.
pub fn bind(
    binder: &mut Binder<'_>,
    bind_mask: BindMask,
    node: &Node,
    input: Option<CqlType>,
    target: Option<&CqlType>,
) -> Option<Mask> {
    let mask_nodes = node.series(&["type"]);
    let Some(last_node) = mask_nodes.last() else {
        return binder.refuse(node.error("`masks` is empty").hint(KEEP_INSTEAD));
    };

    // Binding goes on after a mistake, so that the later masks' mistakes are reported too.
    let mut masks = Vec::new();
    let mut ty = input;
    let given = binder.given.clone();
    for mask_node in &mask_nodes {
        let mask = bind_mask(binder, mask_node, ty.clone());
        ty = mask.as_ref().and_then(|mask| mask.output_type.given(ty));
        binder.given = match &mask {
            Some(mask) => binder.given.clone().then(&mask.carried),
            None => Carried::default(),
        };
        masks.push(mask);
    }
    binder.given = given;
    let masks: Vec<Mask> = masks.into_iter().collect::<Option<_>>()?;
    binder.accept(check_growth(node, &masks))?;

    let joined = join(masks, ty);
    if let Some(target) = target {
        binder.accept(check_fit(last_node, &joined, target))?;
    }
    Some(joined)
}

/// One mask that applies each of these to the output of the one before.
fn join(masks: Vec<Mask>, output_type: Option<CqlType>) -> Mask {
    let effect = masks
        .iter()
        .fold(Effect::Keeps, |effect, mask| effect.then(mask.effect));

    let carried = masks.iter().fold(Carried::input(), |carried, mask| {
        carried.then(&mask.carried)
    });

    let last_not_keeping = masks.iter().rfind(|mask| !mask.keeps());
    let extremes = last_not_keeping.map_or_else(Vec::new, |mask| mask.extremes.clone());

    let last_changing = masks
        .iter()
        .rfind(|mask| !matches!(mask.effect, Effect::Keeps | Effect::Converts));
    let seeds = last_changing.and_then(|mask| mask.seeds.clone());

    let copies = masks.iter().map(|mask| mask.copies).product();
    let one_to_one = masks.iter().all(|mask| mask.one_to_one);
    let generates = masks.iter().any(|mask| mask.generates);
    let reaches: Vec<_> = masks.iter().map(|mask| mask.reaches.clone()).collect();

    let joined = Mask::new(move |mut value, context| {
        let context = Context {
            is_covered: context.is_covered || effect == Effect::Replaces,
            ..*context
        };
        let Some((last, earlier)) = masks.split_last() else {
            return Ok(value);
        };

        for mask in earlier {
            value = mask.apply(value, &context)?;
        }
        last.apply(value, &context)
    });

    let joined = Mask {
        extremes,
        effect,
        carried,
        seeds,
        copies,
        one_to_one,
        generates,
        ..joined.yielding(output_type)
    };
    let reaches = reaches_of_series(&reaches, &joined);
    joined.with_reaches(reaches)
}

/// The reaches of `joined`, which applies these masks one after the other.
fn reaches_of_series(masks: &[Vec<Reach>], joined: &Mask) -> Vec<Reach> {
    let all = masks.iter().flatten();
    if all.clone().all(Reach::is_whole) {
        let names = all.clone().flat_map(|reach| reach.masks.clone());
        let borrows = all.clone().any(|reach| reach.borrows);
        return vec![joined.whole_reach(names.collect(), borrows)];
    }

    let mut reaches: Vec<Reach> = Vec::new();
    for reach in all {
        // A mask that ignores its input undoes all that came before it.
        if reach.is_whole() && !reach.reads_input {
            reaches.clear();
        }
        // `do_nothing` beside a `json` mask decides none of its paths.
        if !(reach.is_whole() && reach.action == Action::Keeps) {
            reaches.push(reach.clone());
        }
    }
    reaches
}

/// Refuses masks that together repeat their input too many times.
fn check_growth(node: &Node, masks: &[Mask]) -> Result<(), Finding> {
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
fn check_fit(last_mask: &Node, series: &Mask, target: &CqlType) -> Result<(), Finding> {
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
