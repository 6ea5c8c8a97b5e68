//! What masks promise about every value that they give.

use std::collections::BTreeSet;

use cassmask_model::{
    cql::{CqlType, temporal::print_date},
    testing::seeded,
};
use proptest::prelude::*;

use super::{masked, trial};
use crate::masks::{
    ALL,
    checksum::Checksum,
    example::{SECRET, Trial},
};

#[test]
fn every_keyed_mask_follows_the_secret_and_the_seed() {
    let other_secret = "b".repeat(32);

    for mask in ALL {
        if !mask.params.iter().any(|param| param.name == "seed") {
            continue;
        }

        let outputs = |secret: &str, yaml: &str| {
            let trial = Trial::new(secret, mask.example.column, yaml).unwrap();
            (0..64)
                .map(|row| trial.run(row, mask.example.input).unwrap())
                .collect::<Vec<_>>()
        };
        let yaml = mask.example_yaml();
        let with_seed = yaml.replacen('{', "{seed: other, ", 1);
        let usual = outputs(SECRET, &yaml);

        assert_eq!(usual, outputs(SECRET, &yaml), "{}", mask.name);
        assert_ne!(usual, outputs(&other_secret, &yaml), "{}", mask.name);
        assert_ne!(usual, outputs(SECRET, &with_seed), "{}", mask.name);
    }
}

#[test]
fn one_to_one_masks_permute_whole_domains_and_leave_nothing() {
    let strings = |alphabet: &str, length: u32| -> Vec<String> {
        let letters: Vec<char> = alphabet.chars().collect();
        let spell = |n: usize| {
            (0..length)
                .map(|i| letters[n / letters.len().pow(i) % letters.len()])
                .collect()
        };
        (0..letters.len().pow(length)).map(spell).collect()
    };
    let days = (0..366).map(|day| print_date(18_262 + day)).collect();

    for (column, mask, domain) in [
        (
            "tinyint",
            "{type: imitate_unique}",
            (-128..128).map(|n| n.to_string()).collect(),
        ),
        (
            "smallint",
            "{type: imitate_unique}",
            (10_000..32_768).map(|n| n.to_string()).collect(),
        ),
        ("text", "{type: imitate_unique}", strings("0123456789", 3)),
        (
            "text",
            "{type: imitate_unique}",
            strings("0123456789abcdefghijklmnopqrstuvwxyz", 2),
        ),
        (
            "text",
            "{type: imitate_unique}",
            strings("абвгдежзийклмнопрстуфхцчшщъыьэюя", 2),
        ),
        (
            "text",
            "{type: imitate_unique, groups: ['[0-9a-f]']}",
            strings("0123456789abcdef", 2),
        ),
        (
            "date",
            "{type: imitate_date, min: 2020-01-01, max: 2020-12-31}",
            days,
        ),
        (
            "inet",
            "{type: imitate_inet, retain_prefix_bits: 24}",
            (0..256).map(|n| format!("10.0.0.{n}")).collect(),
        ),
    ] {
        let trial = trial(column, mask);
        let outputs: Vec<String> = domain
            .iter()
            .map(|input| trial.run(1, input).unwrap())
            .collect();
        assert!(
            domain
                .iter()
                .zip(&outputs)
                .all(|(input, output)| input != output),
            "{column} {mask}"
        );
        assert_eq!(
            BTreeSet::from_iter(outputs),
            BTreeSet::from_iter(domain),
            "{column} {mask}"
        );
    }
}

#[test]
fn no_script_comes_through() {
    for name in [
        "Анна Каренина",
        "李小龙",
        "محمد علي",
        "Σοφία",
        "José Ñuñez",
        "दीपिका",
        "김민준",
        "さくら",
        "ნინო",
        "٠١٢٣",
    ] {
        for mask in [
            "{type: imitate, force_change: true}",
            "{type: imitate_unique}",
        ] {
            let output = masked("text", mask, name);
            assert_eq!(output.chars().count(), name.chars().count());
            assert!(
                name.split(' ').all(|word| !output.contains(word)),
                "{name} gave {output}"
            );
        }
    }
}

#[test]
fn long_then_short_values_keep_their_shape_and_spread() {
    let shape = |text: &str| {
        text.chars()
            .map(|c| (c.is_lowercase(), c.is_numeric(), c.is_ascii()))
            .collect::<Vec<_>>()
    };

    for mask in ["{type: imitate}", "{type: imitate_unique}"] {
        let trial = trial("text", mask);
        let mut firsts = [0; 26];
        for n in 0..10_000 {
            let input = if n % 100 == 0 {
                String::new()
            } else {
                format!("x{n}{}", "é-".repeat([30, 0, 3][n % 3]))
            };
            let output = trial.run(1, &input).unwrap();
            assert_eq!(shape(&output), shape(&input));

            if let Some(first) = output.bytes().next() {
                firsts[usize::from(first - b'a')] += 1;
            }
        }
        assert!(
            firsts.iter().all(|count| (280..480).contains(count)),
            "{firsts:?}"
        );
    }
}

/// The age on the day of the examples' run, 2026-06-01.
fn age(born: &str) -> i32 {
    let years = 2026 - born[..4].parse::<i32>().unwrap();
    if &born[5..] > "06-01" {
        years - 1
    } else {
        years
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn drawn_values_keep_what_the_mask_promises(
        row: u64,
        day in -20_000i64..20_000,
        number in -50i32..150,
    ) {
        let run = |column, mask, input: &str| trial(column, mask).run(row, input).unwrap();
        let born = print_date(day);

        let same_age = run("date", "{type: retain_age}", &born);
        prop_assert!(age(&same_age) == age(&born) && same_age != born);

        let same_year = run("text", "{type: retain_year}", &born);
        prop_assert_eq!(&same_year[..4], &born[..4]);

        let mask = "{type: retain_date_component, month: true, day: true}";
        let same_birthday = run("date", mask, &born);
        prop_assert_eq!(&same_birthday[5..], &born[5..]);

        let bucket = |number: i32| [0, 18, 65].partition_point(|bound| *bound <= number);
        let mask = "{type: numeric_bucket, buckets: [0, 18, 65]}";
        let drawn = run("int", mask, &number.to_string()).parse().unwrap();
        prop_assert!(bucket(drawn) == bucket(number) && drawn != number);

        let mask = "{type: from_random_number, min: -3, max: 5, mode: 0}";
        let peaked: i32 = run("int", mask, "1").parse().unwrap();
        prop_assert!((-3..=5).contains(&peaked));

        let card = run("text", "{type: credit_card}", &born);
        prop_assert!(Checksum::Luhn.holds(&card));

        let vector = run("vector<float, 3>", "{type: from_random_vector}", "[0,0,0]");
        let vector: Vec<f64> = serde_json::from_str(&vector).unwrap();
        let squared_length: f64 = vector.iter().map(|part| part * part).sum();
        prop_assert!((squared_length - 1.0).abs() < 1e-5);
    }

    #[test]
    fn no_text_makes_a_mask_panic_or_quote_it(text in "\\PC{0,12}|[-0-9 .e]{0,45}") {
        for mask in ALL {
            if !(mask.takes.test)(&CqlType::Text) || mask.name == "from_blob" {
                continue;
            }

            for input in [text.clone(), format!("{text}MARKER")] {
                if let Err(error) = trial("text", &mask.example_yaml()).run(1, &input) {
                    prop_assert!(!error.to_string().contains("MARKER"));
                }
            }
        }
    }
}
