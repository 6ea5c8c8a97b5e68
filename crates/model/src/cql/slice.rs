//! Cuts a partition into slices by its clustering columns, without knowing any of its rows.
//!
//! A read fails when it passes too many tombstones, and the server does not say where they are. So
//! a slice that fails is cut at made-up values, and again, until each piece can be read.

use std::ops::{Bound, Range};

use super::{Column, CqlType, name::quote};

/// How many pieces one cut makes. A read that fails is slow, and one of an empty slice is quick.
pub const PIECES: u128 = 16;
/// Text is cut one character at a time, and no deeper than this.
const MAX_DIGITS: usize = 512;
const SURROGATES: Range<u128> = 0xd800..0xe000;

/// The rows whose first clustering columns are `equal`, and whose next one lies between two bounds.
#[derive(Clone)]
pub struct Slice {
    equal: Vec<Vec<u8>>,
    lower: Bound<Vec<u8>>,
    /// The upper bound is excluded.
    upper: Option<Vec<u8>>,
    /// None if the slice cannot be cut again.
    digits: Option<Digits>,
}

/// The values that start with `prefix`, and go on with a digit in `next`. A number is one digit,
/// and a text many.
#[derive(Clone)]
struct Digits {
    prefix: Vec<u128>,
    next: Range<u128>,
}

impl Digits {
    fn after(prefix: Vec<u128>) -> Self {
        Self {
            prefix,
            next: 0..u128::MAX,
        }
    }
}

impl Slice {
    pub fn whole() -> Self {
        Self::within(Vec::new())
    }

    fn within(equal: Vec<Vec<u8>>) -> Self {
        Self {
            equal,
            lower: Bound::Unbounded,
            upper: None,
            digits: Some(Digits::after(Vec::new())),
        }
    }

    /// What to add to a WHERE clause, and the values to bind to it.
    pub fn condition(&self, clustering: &[Column]) -> (String, Vec<&[u8]>) {
        let depth = self.equal.len();
        let equalities = self
            .equal
            .iter()
            .enumerate()
            .map(|(position, value)| (position, "=", value));
        let lower = match &self.lower {
            Bound::Included(value) => Some((depth, ">=", value)),
            Bound::Excluded(value) => Some((depth, ">", value)),
            Bound::Unbounded => None,
        };
        let upper = self.upper.as_ref().map(|value| (depth, "<", value));

        let mut cql = String::new();
        let mut values = Vec::new();
        for (position, operator, value) in equalities.chain(lower).chain(upper) {
            cql += &format!(" AND {} {operator} ?", quote(&clustering[position].name));
            values.push(value.as_slice());
        }
        (cql, values)
    }

    /// Smaller slices that have each of its rows exactly once. None if there are no such.
    pub fn cut(&self, clustering: &[Column]) -> Option<Vec<Self>> {
        let ty = &clustering.get(self.equal.len())?.ty;
        let digits = self.digits.as_ref()?;
        let next = digits.next.start..digits.next.end.min(radix(ty)?);

        if next.end - next.start > 1 {
            return Some(self.cut_between_digits(ty, &digits.prefix, next));
        }

        let value_digits = [&digits.prefix[..], &[next.start]].concat();
        Some(self.cut_around_value(ty, value_digits))
    }

    fn cut_between_digits(&self, ty: &CqlType, prefix: &[u128], next: Range<u128>) -> Vec<Self> {
        // Most text is ASCII, so the rest of Unicode is one piece at first.
        let dense_end = if *ty == CqlType::Text && next.start == 0 {
            next.end.min(128)
        } else {
            next.end
        };
        let step = (dense_end - next.start).div_ceil(PIECES);

        let starts = (0..PIECES).map(|piece| next.start + piece * step);
        let mut edges: Vec<u128> = starts.filter(|digit| *digit < dense_end).collect();
        edges.extend([dense_end, next.end]);
        edges.dedup();

        let value = |digit: u128| encode(ty, &[prefix, &[digit]].concat());
        let piece = |pair: &[u128]| Self {
            equal: self.equal.clone(),
            lower: if pair[0] == next.start {
                self.lower.clone()
            } else {
                Bound::Included(value(pair[0]))
            },
            upper: if pair[1] == next.end {
                self.upper.clone()
            } else {
                Some(value(pair[1]))
            },
            digits: Some(Digits {
                prefix: prefix.to_vec(),
                next: pair[0]..pair[1],
            }),
        };
        edges.windows(2).map(piece).collect()
    }

    /// What lies below the value, the value itself, which the next column can cut, and what lies
    /// above.
    fn cut_around_value(&self, ty: &CqlType, digits: Vec<u128>) -> Vec<Self> {
        let value = encode(ty, &digits);
        let has_more_digits = matches!(ty, CqlType::Text | CqlType::Ascii | CqlType::Blob)
            && digits.len() < MAX_DIGITS;
        let mut pieces = Vec::new();

        if self.lower != Bound::Included(value.clone()) {
            pieces.push(Self {
                upper: Some(value.clone()),
                digits: None,
                ..self.clone()
            });
        }
        pieces.push(Self::within(
            [&self.equal[..], std::slice::from_ref(&value)].concat(),
        ));
        pieces.push(Self {
            lower: Bound::Excluded(value),
            digits: has_more_digits.then(|| Digits::after(digits)),
            ..self.clone()
        });
        pieces
    }
}

/// How many digits the type has. None for one that cannot be cut.
fn radix(ty: &CqlType) -> Option<u128> {
    Some(match ty {
        CqlType::Boolean => 2,
        CqlType::Ascii => 128,
        CqlType::TinyInt | CqlType::Blob => 1 << 8,
        CqlType::SmallInt => 1 << 16,
        CqlType::Text => u128::from(char::MAX) + 1 - (SURROGATES.end - SURROGATES.start),
        CqlType::Int | CqlType::Date | CqlType::Inet => 1 << 32,
        CqlType::Float => 2 * u128::from(f32::INFINITY.to_bits()),
        CqlType::Double => 2 * u128::from(f64::INFINITY.to_bits()),
        CqlType::Time => 86_400_000_000_000,
        CqlType::TimeUuid => 1 << 60,
        CqlType::BigInt
        | CqlType::Timestamp
        | CqlType::VarInt
        | CqlType::Decimal
        | CqlType::Uuid => 1 << 64,
        _ => return None,
    })
}

/// The value that these digits stand for. Higher digits give a value that Cassandra sorts later.
fn encode(ty: &CqlType, digits: &[u128]) -> Vec<u8> {
    let digit = digits[0];
    let unsigned = |number: u128, width: usize| number.to_be_bytes()[16 - width..].to_vec();
    let signed = |width: usize| unsigned(digit ^ 1 << (8 * width - 1), width);
    let float = |infinity: u128, width: usize| match digit.checked_sub(infinity) {
        Some(positive) => unsigned(positive, width),
        None => unsigned((infinity - digit) | 1 << (8 * width - 1), width),
    };

    match ty {
        CqlType::Text => digits
            .iter()
            .filter_map(|digit| character(*digit))
            .collect::<String>()
            .into_bytes(),
        CqlType::TinyInt => signed(1),
        CqlType::SmallInt => signed(2),
        CqlType::Int => signed(4),
        CqlType::BigInt | CqlType::Timestamp | CqlType::VarInt => signed(8),
        // With six decimal places.
        CqlType::Decimal => [unsigned(6, 4), signed(8)].concat(),
        CqlType::Date | CqlType::Inet => unsigned(digit, 4),
        CqlType::Time => unsigned(digit, 8),
        CqlType::Float => float(f32::INFINITY.to_bits().into(), 4),
        CqlType::Double => float(f64::INFINITY.to_bits().into(), 8),
        CqlType::TimeUuid => uuid(1, digit as u64),
        CqlType::Uuid => uuid((digit >> 60) as u64, digit as u64 & ((1 << 60) - 1)),
        _ => digits.iter().map(|digit| *digit as u8).collect(),
    }
}

fn character(digit: u128) -> Option<char> {
    let code = if digit < SURROGATES.start {
        digit
    } else {
        digit + (SURROGATES.end - SURROGATES.start)
    };
    char::from_u32(code as u32)
}

/// UUIDs sort by version, and then by their time or by the other 60 bits of their first half.
fn uuid(version: u64, rank: u64) -> Vec<u8> {
    let first_half = match version {
        1 => rank << 32 | (rank >> 32 & 0xffff) << 16 | rank >> 48,
        _ => rank >> 12 << 16 | rank & 0xfff,
    };
    [(first_half | version << 12).to_be_bytes(), [0x80; 8]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cql::{Value, order},
        testing::table,
    };

    fn holds(slice: &Slice, clustering: &[Column], row: &[Vec<u8>]) -> bool {
        let compare = |position: usize, value: &[u8]| {
            order::compare(&clustering[position].ty, Some(&row[position]), Some(value))
        };
        let depth = slice.equal.len();
        let is_equal = slice
            .equal
            .iter()
            .enumerate()
            .all(|(position, value)| compare(position, value).is_eq());
        let is_above = match &slice.lower {
            Bound::Included(value) => compare(depth, value).is_ge(),
            Bound::Excluded(value) => compare(depth, value).is_gt(),
            Bound::Unbounded => true,
        };
        is_equal
            && is_above
            && slice
                .upper
                .as_ref()
                .is_none_or(|value| compare(depth, value).is_lt())
    }

    /// Cuts each slice that holds several rows, and checks that no row is lost or doubled on the
    /// way.
    fn assert_isolates(columns: &str, rows: &[Vec<&str>]) {
        let schema = table(columns);
        let clustering = &schema.columns[1..];
        let bytes = |(text, column): (&&str, &Column)| {
            Value::Text((*text).into())
                .encode(&column.ty)
                .unwrap()
                .unwrap()
        };
        let rows: Vec<Vec<Vec<u8>>> = rows
            .iter()
            .map(|row| row.iter().zip(clustering).map(bytes).collect())
            .collect();

        let mut crowded = vec![Slice::whole()];
        while let Some(slice) = crowded.pop() {
            let pieces = slice
                .cut(clustering)
                .unwrap_or_else(|| panic!("{columns} cannot be cut"));
            for row in &rows {
                let holders = pieces
                    .iter()
                    .filter(|piece| holds(piece, clustering, row))
                    .count();
                assert_eq!(
                    holders,
                    usize::from(holds(&slice, clustering, row)),
                    "{columns}: {row:?}"
                );
            }
            let is_crowded = |piece: &Slice| {
                rows.iter()
                    .filter(|row| holds(piece, clustering, row))
                    .count()
                    > 1
            };
            crowded.extend(pieces.into_iter().filter(is_crowded));
        }
    }

    #[test]
    fn neighbours_of_every_type_end_in_slices_of_their_own() {
        let uuids = "00000000-0000-1000-8000-000000000001 00000001-0000-1000-8000-000000000001 \
            ffffffff-0000-1000-8000-000000000000 00000000-0001-1000-ff00-000000000000";
        let random_uuids = format!(
            "{uuids} 00000000-0000-4000-8000-000000000001 f0000000-0000-4002-8000-000000000000"
        );

        for (ty, values) in [
            ("boolean", "false true"),
            ("tinyint", "-128 -1 0 127"),
            ("smallint", "-2 -1 0 300"),
            ("int", "-2147483648 -1 0 1 2147483647"),
            ("bigint", "-9223372036854775808 7 8 9223372036854775807"),
            ("varint", "-99999999999999999999999 -1 128 129"),
            ("decimal", "-2E+30 1.10 1.11 0"),
            ("float", "-3 -2.5 0 0.1 Infinity"),
            ("double", "-Infinity -0.5 0 1e-300 1e308"),
            ("date", "1815-12-10 2027-01-01 2027-01-02"),
            ("time", "00:00:00 00:00:00.000000001 23:59:59.999999999"),
            (
                "timestamp",
                "1969-12-31T23:59:59.999Z 2027-01-01T00:00:00Z 2027-01-01T00:00:00.001Z",
            ),
            ("inet", "192.0.2.1 192.0.2.2 2001:db8::7"),
            ("timeuuid", uuids),
            ("uuid", &random_uuids),
            ("ascii", "a ab abc b"),
            (
                "text",
                "job-0001 job-0002 job-00020 李 杏 \u{e000} \u{10ffff}",
            ),
            ("blob", "0x00 0x0000 0xff 0xff00"),
        ] {
            let rows: Vec<_> = values.split_whitespace().map(|value| vec![value]).collect();
            assert_isolates(&format!("*p int; +c {ty}"), &rows);
        }
    }

    #[test]
    fn rows_that_share_a_clustering_column_are_cut_by_the_next() {
        let rows = [
            vec!["due", "1"],
            vec!["due", "2"],
            vec!["done", "1"],
            vec!["due!", "1"],
        ];
        assert_isolates("*p int; +state text; +n int", &rows);
    }

    #[test]
    fn a_partition_without_a_column_to_cut_by_stays_whole() {
        for columns in ["*p int", "*p int; +c frozen<list<int>>"] {
            assert!(Slice::whole().cut(&table(columns).columns[1..]).is_none());
        }
    }
}
