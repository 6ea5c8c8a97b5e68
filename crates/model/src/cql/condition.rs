//! Decides whether a row meets a `WHERE` clause, as a server with `ALLOW FILTERING` does.

use std::{cmp::Ordering, ops::Range};

use super::{CqlType, TableSchema, compare, nested};
use crate::row::{Layout, Raw, Row};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    In,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
    ContainsKey,
}

pub(super) enum Subject {
    Column(usize),
    /// The value of a map column at a key.
    Entry(usize, Vec<u8>),
    /// Neighbouring clustering columns, as a tuple.
    Clustering(Range<usize>),
    Token,
}

pub(super) struct Relation {
    pub subject: Subject,
    pub operator: Operator,
    pub operand_type: CqlType,
    /// Only `IN` can have more or fewer than one.
    pub values: Vec<Vec<u8>>,
}

/// `script::parse_condition` makes one.
pub struct Condition {
    layout: Layout,
    types: Vec<CqlType>,
    relations: Vec<Relation>,
}

impl Condition {
    pub(super) fn new(schema: &TableSchema, relations: Vec<Relation>) -> Self {
        let types = schema.columns.iter().map(|column| column.ty.clone());
        Self {
            layout: Layout::of(schema),
            types: types.collect(),
            relations,
        }
    }

    /// The positions of the columns that the condition reads, apart from the key's.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.relations
            .iter()
            .filter_map(|relation| match relation.subject {
                Subject::Column(position) | Subject::Entry(position, _) => Some(position),
                Subject::Clustering(_) | Subject::Token => None,
            })
    }

    /// A null meets no relation.
    pub fn holds(&self, row: &Row) -> bool {
        let holds = |relation| self.meets(relation, row).unwrap_or(false);
        self.relations.iter().all(holds)
    }

    fn meets(&self, relation: &Relation, row: &Row) -> Option<bool> {
        let value = self.value_of(relation, row)?;
        let order_of = |part: &[u8], wanted: &Vec<u8>| -> Ordering {
            compare(&relation.operand_type, Some(part), Some(wanted))
        };
        let is_wanted = |part: &[u8]| {
            let mut wanted = relation.values.iter();
            wanted.any(|wanted| order_of(part, wanted).is_eq())
        };
        let order = || Some(order_of(&value, relation.values.first()?));

        Some(match relation.operator {
            Operator::Equal | Operator::In => is_wanted(&value),
            Operator::Less => order()?.is_lt(),
            Operator::AtMost => order()?.is_le(),
            Operator::Greater => order()?.is_gt(),
            Operator::AtLeast => order()?.is_ge(),
            Operator::Contains | Operator::ContainsKey => {
                let members = self.members(relation, &value)?;
                members.into_iter().any(is_wanted)
            }
        })
    }

    fn value_of(&self, relation: &Relation, row: &Row) -> Option<Raw> {
        match &relation.subject {
            Subject::Column(position) => row.cells[*position].bytes(&self.types[*position]).ok()?,
            Subject::Entry(position, key) => {
                let key_type = self.types[*position].part(0)?;
                let mut entries = row.cells[*position].elements().iter();
                let entry =
                    entries.find(|entry| compare(key_type, Some(&entry.key), Some(key)).is_eq())?;
                Some(entry.value.clone().into())
            }
            Subject::Clustering(_) if row.is_static() => None,
            Subject::Clustering(positions) => {
                let cells = row.cells[positions.clone()].iter();
                let parts: Vec<_> = cells.map(|cell| cell.whole()).collect();
                nested::join(&relation.operand_type, &parts)
                    .ok()
                    .map(Raw::from)
            }
            Subject::Token => Some(self.layout.token(row).to_be_bytes().to_vec().into()),
        }
    }

    /// The items of a list or set, or the keys or the values of a map.
    fn members<'v>(&self, relation: &Relation, collection: &'v [u8]) -> Option<Vec<&'v [u8]>> {
        let Subject::Column(position) = relation.subject else {
            return None;
        };
        let ty = &self.types[position];

        let (first, step) = match (ty, relation.operator) {
            (CqlType::Map(..), Operator::ContainsKey) => (0, 2),
            (CqlType::Map(..), _) => (1, 2),
            _ => (0, 1),
        };
        let parts = nested::split(ty, collection).ok()?.into_iter();
        Some(parts.skip(first).step_by(step).flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        cql::{Value, script::parse_condition},
        row::{Cell, Layout},
        testing::table,
    };

    /// 31 March 2024, at noon.
    const NOW: i64 = 1_711_886_400_000;

    #[test]
    fn times_are_worked_out_from_the_runs_own_now() {
        let schema = table("*id int; at timestamp; day date");
        let cells = schema
            .columns
            .iter()
            .zip(["1", "2024-02-29T12:00:00Z", "2024-03-24"]);
        let cells = cells.map(|(column, text)| {
            let bytes = Value::parse(&column.ty, text).unwrap().encode(&column.ty);
            Cell::untimed(bytes.unwrap().unwrap().into())
        });
        let row = Layout::of(&schema).row(cells.collect());
        let cases = [
            ("at = currentTimestamp() - 1mo", true),
            ("at = toTimestamp(now()) - 30d - 24h", true),
            ("at > currentTimestamp() - 31d", false),
            ("at = toTimestamp(currentDate()) - 31d + 12h", true),
            ("day = currentDate() - 1w", true),
            ("day < toDate(now()) - 7d", false),
        ];

        for (text, expected) in cases {
            let condition = parse_condition(text, &schema, NOW).unwrap();
            assert_eq!(condition.holds(&row), expected, "{text}");
        }
    }

    #[test]
    fn any_other_form_is_refused() {
        let schema = table("*id int; +a int; +b int; at timestamp; name text; tags set<text>");
        let deep = format!("at = {}", "toTimestamp(toDate(".repeat(9));
        let cases = [
            ("a = 1 OR b = 2", "expected `AND`"),
            ("a != 1", "expected an operator"),
            ("name LIKE 'a%'", "expected an operator"),
            ("nmae = 'a'", "column `nmae` is not in"),
            ("name = a", "no valid text"),
            ("a = '1'", "no valid int"),
            ("a = 1 + 1", "expected `AND`"),
            ("a = abs(1)", "the function abs"),
            ("a = null", "null"),
            ("a CONTAINS 1", "does not go with"),
            ("tags = {'a'}", "does not go with"),
            ("(b, a) > (1, 2)", "in their order"),
            ("token(a) > 0", "partition key"),
            ("at > '2024-01-01'", "without a zone"),
            ("(a = 1", "expected `)`"),
            (&deep, "too deeply"),
            ("", "expected a name"),
        ];

        for (text, cause) in cases {
            let refusal = parse_condition(text, &schema, NOW).err().expect(text);
            assert!(refusal.message.contains(cause), "{text}: {refusal}");
        }
    }
}
