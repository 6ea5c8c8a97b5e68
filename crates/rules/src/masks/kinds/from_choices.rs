//! The mask `from_choices`: picks among values that the ruleset lists.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "from_choices",
    summary: "Picks one of the given values.",
    takes: Takes::NOTHING,
    params: &[
        Param::required(
            "choices",
            Shape::Any,
            "A list of values, or a map from value to weight.",
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "choices: {basic: 9, gold: 1}",
        input: "platinum",
        output: "gold",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let choices = read_choices(args.place("choices")).unwrap_or_default();

    // Each value owns the part of `0..total` that ends at its upper bound.
    let mut values = Vec::new();
    let mut upper_bounds = Vec::new();
    let mut total = 0.0;
    for (value, weight) in choices {
        if weight > 0.0 {
            total += weight;
            values.push(value);
            upper_bounds.push(total);
        }
    }
    if values.is_empty() {
        return args.refuse(
            "choices",
            "`choices` has nothing to pick",
            "write [a, b], or with weights {a: 9, b: 1}",
        );
    }

    let key = args.generator_key();
    Some(Mask::generator(values.clone(), move |context| {
        let point = context.draw(&key).fraction() * total;
        let index = upper_bounds.partition_point(|bound| *bound <= point);
        values[index.min(values.len() - 1)].clone()
    }))
}

/// Each value with its weight. None if the node is no list or map, or a weight cannot be read.
fn read_choices(node: &Node) -> Option<Vec<(Value, f64)>> {
    let Some(entries) = node.entries() else {
        let items = node.list()?;
        return Some(items.iter().map(|item| (constant(item), 1.0)).collect());
    };

    let mut choices = Vec::new();
    for (value, weight) in entries {
        let weight: f64 = weight.text()?.parse().ok()?;
        if !weight.is_finite() || weight < 0.0 {
            return None;
        }
        choices.push((constant(value), weight));
    }
    Some(choices)
}
