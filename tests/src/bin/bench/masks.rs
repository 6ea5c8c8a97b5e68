//! What each mask costs for one value.

use std::hint::black_box;

use cassmask_rules::masks::{self, Definition, example};

use crate::measure::{at_most, median, seconds};

const VALUES: u64 = 20_000;

pub fn masks() {
    let mut costs = Vec::new();
    for definition in masks::ALL.iter() {
        costs.push((definition.name, microseconds_per_value(definition)));
    }
    costs.sort_by(|(_, left), (_, right)| right.total_cmp(left));

    let described: Vec<String> = costs
        .iter()
        .map(|(name, cost)| format!("{name} {cost:.2}"))
        .collect();
    println!("Microseconds a value: {}", described.join(", "));

    let (_, highest) = costs[0];
    at_most("the dearest", highest, 2.0);
}

fn microseconds_per_value(definition: &Definition) -> f64 {
    let yaml = definition.example_yaml();
    let trial = example::Trial::new(example::SECRET, definition.example.column, &yaml).unwrap();
    let cell = trial.cell(definition.example.input).unwrap();

    let mask_all = || {
        for row in 0..VALUES {
            black_box(trial.mask(row, cell.as_deref()).unwrap());
        }
    };
    let rounds = (0..5).map(|_| seconds(mask_all)).collect();
    median(rounds) / VALUES as f64 * 1e6
}
