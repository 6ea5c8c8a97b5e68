//! CQL types, each with some literals.

use crate::{dice::Dice, tools::Version};

/// Each type with three distinct values.
const SCALARS: &[(&str, [&str; 3])] = &[
    ("ascii", ["''", "'a'", "'it''s'"]),
    ("text", ["'李'", "'b'", "'\\n'"]),
    ("bigint", ["-9223372036854775808", "0", "7"]),
    ("blob", ["0x00", "0xff00", "0xfe"]),
    ("date", ["'1815-12-10'", "0", "4294967295"]),
    ("decimal", ["1.10", "-2E+30", "0.000"]),
    ("double", ["NaN", "-0.5", "1e308"]),
    ("float", ["Infinity", "0.1", "-3"]),
    ("inet", ["'::1'", "'192.0.2.1'", "'2001:db8::7'"]),
    ("int", ["-1", "0", "2147483647"]),
    ("smallint", ["-1", "0", "300"]),
    ("time", ["'00:00:00'", "'23:59:59.999999999'", "1"]),
    ("timestamp", ["-1", "'2024-02-29T12:00:00Z'", "0"]),
    (
        "timeuuid",
        [
            "00000000-0000-1000-8000-000000000001",
            "ffffffff-0000-1000-8000-000000000000",
            "00000000-0001-1000-ff00-000000000000",
        ],
    ),
    ("tinyint", ["-128", "0", "1"]),
    (
        "uuid",
        [
            "00000000-0000-4000-8000-000000000001",
            "ffffffff-0000-1000-8000-000000000000",
            "f0000000-0000-4000-8000-000000000000",
        ],
    ),
    ("varint", ["-99999999999999999999999", "128", "0"]),
];

/// A CQL type, and some distinct values of it.
#[derive(Clone)]
pub struct Sample {
    pub name: String,
    pub values: Vec<String>,
}

impl Sample {
    fn new(name: String, value: impl Fn(usize) -> String) -> Self {
        let values = (0..3).map(value).collect();
        Self { name, values }
    }

    pub fn of(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            name: name.into(),
            values: values.into_iter().map(|value| value.to_string()).collect(),
        }
    }

    /// Every type that is not nested and can be part of a key, except for `boolean`, which lacks a third value.
    pub fn scalars() -> impl Iterator<Item = Self> {
        SCALARS.iter().map(|(name, values)| Self::of(name, values))
    }

    /// A frozen or scalar type, with three values.
    pub fn random(dice: &mut Dice, depth: usize, version: Version) -> Self {
        if depth == 0 || dice.below(2) == 0 {
            let (name, values) = dice.pick(SCALARS);
            return Self::new(name.to_string(), |n| values[n].into());
        }

        let Self {
            name: first,
            values: firsts,
        } = Self::random(dice, depth - 1, version);
        let Self {
            name: second,
            values: seconds,
        } = Self::random(dice, depth - 1, version);

        // Only 5.0 has vectors, and a vector cannot hold an empty value.
        let allows_vector = version == Version::V5 && !firsts[0].contains("''");
        let kinds = if allows_vector { 5 } else { 4 };
        match dice.below(kinds) {
            0 => Self::new(format!("frozen<list<{first}>>"), |n| {
                format!("[{}, {}]", firsts[n], firsts[0])
            }),
            1 => Self::new(format!("frozen<set<{first}>>"), |n| {
                format!("{{{}, {}}}", firsts[n], firsts[(n + 1) % 3])
            }),
            2 => Self::new(format!("frozen<map<{first}, {second}>>"), |n| {
                format!("{{{}: {}}}", firsts[n], seconds[n])
            }),
            3 => Self::new(format!("frozen<tuple<{first}, {second}>>"), |n| {
                let last = if n == 1 { "null" } else { &seconds[n] };
                format!("({}, {last})", firsts[n])
            }),
            _ => Self::new(format!("vector<{first}, 2>"), |n| {
                format!("[{}, {}]", firsts[n], firsts[1])
            }),
        }
    }
}
