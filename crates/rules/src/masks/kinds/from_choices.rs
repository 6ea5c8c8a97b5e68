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
    let node = args.place("choices");
    let weight = |node: &Node| {
        node.text()?
            .parse::<f64>()
            .ok()
            .filter(|weight| weight.is_finite() && *weight >= 0.0)
    };
    let weighted: Option<Vec<(Value, f64)>> = match node.entries() {
        Some(entries) => entries
            .iter()
            .map(|(value, it)| Some((constant(value), weight(it)?)))
            .collect(),
        None => node
            .list()
            .map(|items| items.iter().map(|item| (constant(item), 1.0)).collect()),
    };
    let mut total = 0.0;
    let cumulative = weighted
        .into_iter()
        .flatten()
        .filter(|(_, weight)| *weight > 0.0)
        .map(|(value, weight)| {
            total += weight;
            (value, total)
        });
    let (values, bounds): (Vec<_>, Vec<_>) = cumulative.unzip();
    if values.is_empty() {
        return args.refuse(
            "choices",
            "`choices` has nothing to pick",
            "write [a, b], or with weights {a: 9, b: 1}",
        );
    }
    let key = args.own_key();
    Some(Mask::generator(values.clone(), move |context| {
        let point = context.draw(&key).fraction() * total;
        values[bounds
            .partition_point(|bound| *bound <= point)
            .min(values.len() - 1)]
        .clone()
    }))
}
