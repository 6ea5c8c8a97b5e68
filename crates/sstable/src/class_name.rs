//! Types as an SSTable's header spells them: Java class names with arguments.

use std::{iter, sync::Arc};

use cassmask_model::cql::{Column, CqlType, TableSchema, Udt, name};

use crate::error::Unsupported;

const PACKAGE: &str = "org.apache.cassandra.db.marshal.";

/// Bounds the recursion over a type from a file. Each level of a CQL type can take two classes.
const MAX_DEPTH: usize = 70;

const NATIVE: [(&str, CqlType); 20] = [
    ("AsciiType", CqlType::Ascii),
    ("BooleanType", CqlType::Boolean),
    ("ByteType", CqlType::TinyInt),
    ("BytesType", CqlType::Blob),
    ("CounterColumnType", CqlType::Counter),
    ("DecimalType", CqlType::Decimal),
    ("DoubleType", CqlType::Double),
    ("DurationType", CqlType::Duration),
    ("FloatType", CqlType::Float),
    ("InetAddressType", CqlType::Inet),
    ("Int32Type", CqlType::Int),
    ("IntegerType", CqlType::VarInt),
    ("LongType", CqlType::BigInt),
    ("ShortType", CqlType::SmallInt),
    ("SimpleDateType", CqlType::Date),
    ("TimeType", CqlType::Time),
    ("TimeUUIDType", CqlType::TimeUuid),
    ("TimestampType", CqlType::Timestamp),
    ("UTF8Type", CqlType::Text),
    ("UUIDType", CqlType::Uuid),
];

/// A column's type as a file has it.
pub struct StoredType {
    pub ty: CqlType,
    pub multi_cell: bool,
    pub descending: bool,
    /// The length of each value, if the file leaves lengths out.
    pub width: Option<usize>,
}

impl StoredType {
    pub fn parse(text: &str) -> Option<Self> {
        let (class, _) = split(text)?;
        let ty = parse(text, 0)?;

        // These two have no CQL name, but the cells of a dropped column must still be stepped over.
        let width = match class {
            "DateType" => Some(8),
            "LexicalUUIDType" => Some(16),
            _ => ty.fixed_width(),
        };
        Some(Self {
            ty,
            multi_cell: matches!(class, "ListType" | "SetType" | "MapType" | "UserType"),
            descending: class == "ReversedType",
            width,
        })
    }

    /// The types of the partition key's columns.
    pub fn parse_key(text: &str) -> Option<Vec<Self>> {
        match split(text)? {
            ("CompositeType", arguments) => arguments.into_iter().map(Self::parse).collect(),
            _ => Some(vec![Self::parse(text)?]),
        }
    }

    /// Whether the file's values are values of this column.
    pub fn fits(&self, column: &Column) -> bool {
        if column.is_key() {
            return self.descending == column.descending && fits(&self.ty, &column.ty);
        }

        // A dropped column can come back as a blob, whatever it was.
        let is_read_as_blob = column.ty == CqlType::Blob && self.ty != CqlType::Counter;
        self.multi_cell == column.multi_cell && (is_read_as_blob || fits(&self.ty, &column.ty))
    }
}

/// Since a file was written, a UDT may have gained fields, and its fields may have been renamed.
fn fits(stored: &CqlType, declared: &CqlType) -> bool {
    use CqlType as T;

    match (stored, declared) {
        (T::List(stored), T::List(declared)) | (T::Set(stored), T::Set(declared)) => {
            fits(stored, declared)
        }
        (T::Map(key, value), T::Map(declared_key, declared_value)) => {
            fits(key, declared_key) && fits(value, declared_value)
        }
        (T::Vector(stored, size), T::Vector(declared, declared_size)) => {
            size == declared_size && fits(stored, declared)
        }
        (T::Tuple(_) | T::Udt(_), T::Tuple(_) | T::Udt(_)) => {
            let mut fields = (0..).map_while(|index| Some((index, stored.part(index)?)));
            fields.all(|(index, field)| declared.part(index).is_some_and(|ty| fits(field, ty)))
        }
        (T::Ascii, T::Text) => true,
        _ => stored == declared,
    }
}

/// The class without its package, and its arguments.
fn split(text: &str) -> Option<(&str, Vec<&str>)> {
    let text = text.trim();
    let text = text.strip_prefix(PACKAGE).unwrap_or(text);
    let Some((class, rest)) = text.split_once('(') else {
        return Some((text, Vec::new()));
    };

    let mut depth = 0i64;
    let is_separator = |character: char| {
        depth += i64::from(character == '(');
        depth -= i64::from(character == ')');
        character == ',' && depth == 0
    };
    Some((class, rest.strip_suffix(')')?.split(is_separator).collect()))
}

fn parse(text: &str, depth: usize) -> Option<CqlType> {
    if depth > MAX_DEPTH {
        return None;
    }
    let inner = |text: &str| parse(text, depth + 1);

    let (class, arguments) = split(text)?;
    Some(match (class, arguments.as_slice()) {
        ("FrozenType" | "ReversedType", [wrapped]) => inner(wrapped)?,
        ("ListType", [element]) => CqlType::List(inner(element)?.into()),
        ("SetType", [element]) => CqlType::Set(inner(element)?.into()),
        ("MapType", [key, value]) => CqlType::Map(inner(key)?.into(), inner(value)?.into()),
        ("VectorType", [element, size]) => {
            CqlType::Vector(inner(element)?.into(), size.trim().parse().ok()?)
        }
        ("TupleType", fields) => {
            let fields = fields.iter().map(|field| inner(field));
            CqlType::Tuple(fields.collect::<Option<_>>()?)
        }
        ("UserType", [_keyspace, name, fields @ ..]) => {
            let fields = fields.iter().map(|field| {
                let (name, ty) = field.split_once(':')?;
                Some((from_hex(name)?, inner(ty)?))
            });
            CqlType::Udt(Arc::new(Udt {
                name: from_hex(name)?,
                fields: fields.collect::<Option<_>>()?,
            }))
        }
        _ => match NATIVE.into_iter().find(|(name, _)| *name == class) {
            Some((_, native)) => native,
            None => CqlType::Unsupported(class.into()),
        },
    })
}

fn from_hex(digits: &str) -> Option<String> {
    String::from_utf8(hex::decode(digits.trim()).ok()?).ok()
}

pub fn check_supported(schema: &TableSchema) -> Result<(), Unsupported> {
    if schema.compact {
        return Err(Unsupported::CompactStorage);
    }

    let mut columns = schema.columns.iter();
    match columns.find(|column| column.ty.is_unsupported()) {
        Some(column) => Err(Unsupported::Type {
            column: name::show(&column.name),
            declared: column.declared.clone(),
        }),
        None => Ok(()),
    }
}

pub fn of_partition_key(schema: &TableSchema) -> String {
    let columns = schema.partition_key();
    let mut classes = columns.iter().map(|column| of_column(schema, column));
    if columns.len() == 1 {
        return classes.next().unwrap_or_default();
    }
    with_arguments("CompositeType", classes)
}

pub fn of_column(schema: &TableSchema, column: &Column) -> String {
    let keyspace = &schema.name.keyspace;
    let class = if column.multi_cell {
        bare(&column.ty, keyspace, &|part| frozen(part, keyspace))
    } else {
        frozen(&column.ty, keyspace)
    };

    if column.descending {
        return with_arguments("ReversedType", [class]);
    }
    class
}

/// Only the outermost frozen type is marked as such. A tuple is always frozen, and never marked.
fn frozen(ty: &CqlType, keyspace: &str) -> String {
    match ty {
        CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..) | CqlType::Udt(_) => {
            with_arguments("FrozenType", [unmarked(ty, keyspace)])
        }
        CqlType::Vector(..) => bare(ty, keyspace, &|part| frozen(part, keyspace)),
        _ => unmarked(ty, keyspace),
    }
}

fn unmarked(ty: &CqlType, keyspace: &str) -> String {
    bare(ty, keyspace, &|part| unmarked(part, keyspace))
}

/// The type's own class, with its parts as `inner` spells them.
fn bare(ty: &CqlType, keyspace: &str, inner: &dyn Fn(&CqlType) -> String) -> String {
    match ty {
        CqlType::List(element) => with_arguments("ListType", [inner(element)]),
        CqlType::Set(element) => with_arguments("SetType", [inner(element)]),
        CqlType::Map(key, value) => with_arguments("MapType", [inner(key), inner(value)]),
        CqlType::Tuple(fields) => with_arguments("TupleType", fields.iter().map(inner)),
        CqlType::Vector(element, size) => {
            with_arguments("VectorType", [format!("{} , {size}", inner(element))])
        }
        CqlType::Udt(udt) => {
            let names = [keyspace.to_owned(), hex::encode(&udt.name)];
            let fields = udt.fields.iter();
            let fields = fields.map(|(name, ty)| format!("{}:{}", hex::encode(name), inner(ty)));
            with_arguments("UserType", iter::chain(names, fields))
        }
        _ => {
            let native = NATIVE.iter().find(|(_, native)| native == ty);
            format!("{PACKAGE}{}", native.map_or("BytesType", |(name, _)| name))
        }
    }
}

fn with_arguments(class: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<String> = arguments.into_iter().collect();
    format!("{PACKAGE}{class}({})", arguments.join(","))
}
