//! Binds a series of masks, and checks that what it gives fits where it goes.

use cassmask_model::{
    cql::{CqlType, Value, key, temporal},
    text::grouped,
};

use super::{Binder, Context, Effect, Mask, bind::KEEP_INSTEAD, limits};
use crate::yaml::Node;

impl Binder<'_> {
    /// Binds a rule's `masks` or `fallback_masks`, for the column that `start_rule` named.
    pub fn column_masks(&mut self, node: &Node) -> Option<Mask> {
        let ty = self.own_type.clone();
        let mask = self.pipeline(node, ty.clone(), ty.as_ref())?;

        if !mask.keeps() && !mask.effect.can_change() {
            let finding = node
                .error("these masks give the column's own value back, so nothing would be masked");
            return self.refuse(
                finding.hint(format!("add a mask that changes the value; {KEEP_INSTEAD}")),
            );
        }
        Some(mask)
    }

    /// Binds a series of masks from `input` to `target`, either of which may be unknown.
    pub(super) fn pipeline(
        &mut self,
        node: &Node,
        mut input: Option<CqlType>,
        target: Option<&CqlType>,
    ) -> Option<Mask> {
        let nodes = node.series(&["type"]);
        let Some(last) = nodes.last() else {
            return self.refuse(node.error("`masks` is empty").hint(KEEP_INSTEAD));
        };

        let mut masks = Vec::new();
        for node in &nodes {
            let mask = self.mask(node, input.clone());
            input = mask
                .as_ref()
                .and_then(|mask| mask.yields.clone().unwrap_or(input));
            masks.push(mask);
        }
        let masks: Vec<Mask> = masks.into_iter().collect::<Option<_>>()?;

        let growth = masks
            .iter()
            .map(|mask| mask.copies.max(1))
            .fold(1, usize::saturating_mul);
        if growth > limits::MAX_COPIES {
            let limit = grouped(limits::MAX_COPIES as u64);
            let finding = node.error(format!(
                "these masks repeat their input more than the limit of {limit} times"
            ));
            return self.refuse(
                finding
                    .hint("each `concat` multiplies its input by its number of parts; use fewer"),
            );
        }

        let series = join(masks, input);
        if let Some(target) = target {
            self.check_fit(last, &series, target)?;
        }
        Some(series)
    }

    fn check_fit(&mut self, node: &Node, series: &Mask, target: &CqlType) -> Option<()> {
        if let Some(seeds) = &series.seeds {
            self.accept(seeds.check_cells(target))?;
        }

        let mask = node.get("type").and_then(Node::text).unwrap_or_default();
        let is_day_number = |value: &Value| {
            matches!(value, Value::Int(_)) && temporal::is_stray_day_number(&value.text())
        };
        if *target == CqlType::Date && series.extremes.iter().any(is_day_number) {
            let finding = node.error(format!(
                "`{mask}` can give a plain number, which is not a date"
            ));
            return self
                .refuse(finding.hint("write dates like 1990-03-04, or use `from_random_date`"));
        }

        // Text may spell anything; only the run can tell.
        let output = series.yields.as_ref().and_then(Option::as_ref);
        let typical =
            output.filter(|ty| !ty.is_text() && *ty != target && series.extremes.is_empty());
        let typical = typical.and_then(|ty| Value::decode(ty, Some(&key::filler(ty, 1)?.1)).ok());
        let Some(error) = series
            .extremes
            .iter()
            .chain(&typical)
            .find_map(|value| value.encode(target).err())
        else {
            return Some(());
        };

        let hint = if target.is_nested() {
            "give JSON of the same shape, or use the `json` mask to reach inside".into()
        } else {
            format!("change its parameters so that all it gives fits {target}, or use another mask")
        };
        self.refuse(
            node.error(format!("`{mask}` can give a value that is {error}"))
                .hint(hint),
        )
    }
}

/// One mask that applies each of these to the output of the one before.
fn join(masks: Vec<Mask>, output: Option<CqlType>) -> Mask {
    let effect = masks
        .iter()
        .fold(Effect::Keeps, |effect, mask| effect.then(mask.effect));
    let extremes = masks
        .iter()
        .rfind(|mask| !mask.keeps())
        .map(|mask| mask.extremes.clone())
        .unwrap_or_default();
    let last_change = masks
        .iter()
        .rfind(|mask| !matches!(mask.effect, Effect::Keeps | Effect::Converts));

    Mask {
        yields: Some(output),
        extremes,
        effect,
        seeds: last_change.and_then(|mask| mask.seeds.clone()),
        copies: masks.iter().map(|mask| mask.copies).product(),
        one_to_one: masks.iter().all(|mask| mask.one_to_one),
        generates: masks.iter().any(|mask| mask.generates),
        ..Mask::new(move |value, context| {
            let is_covered = context.is_covered || effect == Effect::Replaces;
            let context = Context {
                is_covered,
                ..*context
            };
            masks
                .iter()
                .try_fold(value, |value, mask| mask.apply(value, &context))
        })
    }
}
