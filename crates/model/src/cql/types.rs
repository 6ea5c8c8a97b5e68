//! The types of columns, as `system_schema` prints them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::name;
use crate::text::list;

/// Bounds the recursion of everything that walks a type.
pub(super) const MAX_DEPTH: usize = 32;

/// A column's type. Whether it is frozen is the column's business: the bytes are the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CqlType {
    Ascii,
    BigInt,
    Blob,
    Boolean,
    Counter,
    Date,
    Decimal,
    Double,
    Duration,
    Float,
    Inet,
    Int,
    SmallInt,
    Text,
    Time,
    Timestamp,
    TimeUuid,
    TinyInt,
    Uuid,
    VarInt,
    List(Arc<CqlType>),
    Set(Arc<CqlType>),
    Map(Arc<CqlType>, Arc<CqlType>),
    Tuple(Arc<[CqlType]>),
    Udt(Arc<Udt>),
    Vector(Arc<CqlType>, usize),
    /// A Java class, or anything else that cannot be read.
    Unsupported(Arc<str>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Udt {
    pub name: String,
    pub fields: Vec<(String, CqlType)>,
}

/// A keyspace's user-defined types as `system_schema.types` has them: name to (field, type text).
pub type UdtSources = BTreeMap<String, Vec<(String, String)>>;

const NATIVE: [(&str, CqlType); 20] = [
    ("ascii", CqlType::Ascii),
    ("bigint", CqlType::BigInt),
    ("blob", CqlType::Blob),
    ("boolean", CqlType::Boolean),
    ("counter", CqlType::Counter),
    ("date", CqlType::Date),
    ("decimal", CqlType::Decimal),
    ("double", CqlType::Double),
    ("duration", CqlType::Duration),
    ("float", CqlType::Float),
    ("inet", CqlType::Inet),
    ("int", CqlType::Int),
    ("smallint", CqlType::SmallInt),
    ("text", CqlType::Text),
    ("time", CqlType::Time),
    ("timestamp", CqlType::Timestamp),
    ("timeuuid", CqlType::TimeUuid),
    ("tinyint", CqlType::TinyInt),
    ("uuid", CqlType::Uuid),
    ("varint", CqlType::VarInt),
];

impl CqlType {
    /// Reads a type as `system_schema` prints it.
    pub fn parse(text: &str, udts: &UdtSources) -> Self {
        parse_whole(text, udts, 0).unwrap_or_else(|| Self::Unsupported(text.into()))
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Ascii)
    }

    pub fn is_integer(&self) -> bool {
        matches!(
            self,
            Self::TinyInt
                | Self::SmallInt
                | Self::Int
                | Self::BigInt
                | Self::VarInt
                | Self::Counter
        )
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal | Self::Float | Self::Double)
    }

    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(
            self,
            Self::List(_)
                | Self::Set(_)
                | Self::Map(..)
                | Self::Tuple(_)
                | Self::Udt(_)
                | Self::Vector(..)
        )
    }

    /// Whether this type is a vector, or holds one at any depth.
    pub fn has_vector(&self) -> bool {
        match self {
            Self::Vector(..) => true,
            Self::List(element) | Self::Set(element) => element.has_vector(),
            Self::Map(key, value) => key.has_vector() || value.has_vector(),
            Self::Tuple(fields) => fields.iter().any(Self::has_vector),
            Self::Udt(udt) => udt.fields.iter().any(|(_, field)| field.has_vector()),
            _ => false,
        }
    }

    /// The type of the `index`th part of a nested value. A map's parts are key, value, key, value.
    pub fn part(&self, index: usize) -> Option<&CqlType> {
        match self {
            Self::List(element) | Self::Set(element) => Some(element),
            Self::Vector(element, dimensions) => (index < *dimensions).then_some(element),
            Self::Map(key, value) => Some(if index.is_multiple_of(2) { key } else { value }),
            Self::Tuple(fields) => fields.get(index),
            Self::Udt(udt) => udt.fields.get(index).map(|(_, field)| field),
            _ => None,
        }
    }

    /// The width of this type inside a vector or an SSTable, if it goes there without a length.
    pub fn fixed_width(&self) -> Option<usize> {
        match self {
            Self::Boolean => Some(1),
            Self::Int | Self::Float => Some(4),
            Self::BigInt | Self::Double | Self::Timestamp => Some(8),
            Self::Uuid | Self::TimeUuid => Some(16),
            Self::Vector(element, dimensions) => element.fixed_width()?.checked_mul(*dimensions),
            _ => None,
        }
    }

    /// Whether the server takes zero bytes as a value of this type.
    pub(super) fn allows_empty(&self) -> bool {
        !self.is_nested()
            && !matches!(
                self,
                Self::TinyInt | Self::SmallInt | Self::Date | Self::Time | Self::Duration
            )
    }

    /// The type with every user-defined type's fields spelled out, for comparing two schemas.
    pub fn spelled_out(&self) -> String {
        let printed = self.to_string();
        let arguments: Vec<String> = match self {
            Self::Udt(udt) => udt
                .fields
                .iter()
                .map(|(field, ty)| format!("{} {}", name::show(field), ty.spelled_out()))
                .collect(),
            Self::Tuple(fields) => fields.iter().map(Self::spelled_out).collect(),
            Self::List(element) | Self::Set(element) => vec![element.spelled_out()],
            Self::Map(key, value) => vec![key.spelled_out(), value.spelled_out()],
            Self::Vector(element, dimensions) => {
                vec![element.spelled_out(), dimensions.to_string()]
            }
            _ => return printed,
        };

        let name = printed.split('<').next().unwrap_or_default();
        format!("{name}<{}>", arguments.join(", "))
    }
}

fn parse_whole(text: &str, udts: &UdtSources, depth: usize) -> Option<CqlType> {
    let (parsed, rest) = parse_next(text, udts, depth)?;
    rest.trim().is_empty().then_some(parsed)
}

/// The type that `text` starts with, and the text after it.
fn parse_next<'a>(text: &'a str, udts: &UdtSources, depth: usize) -> Option<(CqlType, &'a str)> {
    if depth > MAX_DEPTH {
        return None;
    }

    let text = text.trim_start();
    if let Some((name, rest)) = name::unquote(text, '"') {
        return Some((parse_udt(&name, udts, depth)?, rest));
    }

    let word_end = text
        .find(|c: char| !c.is_alphanumeric() && c != '_')
        .unwrap_or(text.len());
    let (word, rest) = text.split_at(word_end);
    let Some(rest) = rest.strip_prefix('<') else {
        let parsed = match NATIVE.into_iter().find(|(name, _)| *name == word) {
            Some((_, native)) => native,
            None => parse_udt(word, udts, depth)?,
        };
        return Some((parsed, rest));
    };

    if word == "vector" {
        let (element, rest) = parse_next(rest, udts, depth + 1)?;
        let (dimensions, rest) = rest.strip_prefix(',')?.split_once('>')?;
        let dimensions = dimensions.trim().parse().ok()?;
        return Some((CqlType::Vector(element.into(), dimensions), rest));
    }

    let (arguments, rest) = parse_arguments(rest, udts, depth + 1)?;
    let parsed = match (word, arguments.as_slice()) {
        ("frozen", [inner]) => inner.clone(),
        ("list", [element]) => CqlType::List(element.clone().into()),
        ("set", [element]) => CqlType::Set(element.clone().into()),
        ("map", [key, value]) => CqlType::Map(key.clone().into(), value.clone().into()),
        ("tuple", fields) => CqlType::Tuple(fields.into()),
        _ => return None,
    };
    Some((parsed, rest))
}

/// The types up to the closing `>`, and the text after it.
fn parse_arguments<'a>(
    mut text: &'a str,
    udts: &UdtSources,
    depth: usize,
) -> Option<(Vec<CqlType>, &'a str)> {
    let mut arguments = Vec::new();
    loop {
        let (argument, rest) = parse_next(text, udts, depth)?;
        arguments.push(argument);
        match rest.strip_prefix(',') {
            Some(more) => text = more,
            None => return Some((arguments, rest.strip_prefix('>')?)),
        }
    }
}

fn parse_udt(name: &str, udts: &UdtSources, depth: usize) -> Option<CqlType> {
    let mut fields = Vec::new();
    for (field, type_text) in udts.get(name)? {
        fields.push((field.clone(), parse_whole(type_text, udts, depth + 1)?));
    }

    let udt = Udt {
        name: name.to_owned(),
        fields,
    };
    Some(CqlType::Udt(Arc::new(udt)))
}

impl fmt::Display for CqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(f, "list<{element}>"),
            Self::Set(element) => write!(f, "set<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Self::Tuple(fields) => write!(f, "tuple<{}>", list(fields.iter())),
            Self::Udt(udt) => f.write_str(&name::show(&udt.name)),
            Self::Vector(element, dimensions) => write!(f, "vector<{element}, {dimensions}>"),
            Self::Unsupported(text) => f.write_str(text),
            native => {
                let (name, _) = NATIVE
                    .iter()
                    .find(|(_, known)| known == native)
                    .ok_or(fmt::Error)?;
                f.write_str(name)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_what_the_schema_tables_print() {
        let udts = UdtSources::from([
            (
                "Addr".into(),
                vec![("zip".into(), "frozen<set<int>>".into())],
            ),
            ("loop".into(), vec![("again".into(), "frozen<loop>".into())]),
        ]);
        for (text, spelled_out) in [
            ("text", "text"),
            (
                "map<text, frozen<list<frozen<\"Addr\">>>>",
                "map<text, list<\"Addr\"<zip set<int>>>>",
            ),
            (
                "frozen<tuple<int, vector<float, 3>>>",
                "tuple<int, vector<float, 3>>",
            ),
        ] {
            assert_eq!(CqlType::parse(text, &udts).spelled_out(), spelled_out);
        }
        for text in [
            "'org.apache.cassandra.db.marshal.LexicalUUIDType'",
            "list<nothing>",
            "loop",
            "list<int",
        ] {
            assert!(
                matches!(CqlType::parse(text, &udts), CqlType::Unsupported(_)),
                "{text}"
            );
        }
    }
}
