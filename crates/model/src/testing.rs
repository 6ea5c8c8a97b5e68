//! Short spellings of tables and rows for the unit tests.

use std::iter;

use bytes::Bytes;
use proptest::test_runner::{Config, RngSeed};
use uuid::Uuid;

use crate::{
    cql::{Column, ColumnKind, CqlType, TableName, TableSchema, UdtSources, Value},
    row::{Cell, Element, Expiry, Layout, Row, Stamp},
};

/// How a zero-length value is spelled.
const BLANK: &str = "''";

/// Settings under which a property test tries the same cases every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_261_231),
        failure_persistence: None,
        ..Config::default()
    }
}

fn udts() -> UdtSources {
    let fields = vec![
        ("street".into(), "text".into()),
        ("zip".into(), "int".into()),
    ];
    UdtSources::from([("address".into(), fields)])
}

pub fn ty(text: &str) -> CqlType {
    CqlType::parse(text, &udts())
}

/// `shop.t`, from `*partition type; +clustering type; $static type; regular type`, in that order.
pub fn table(columns: &str) -> TableSchema {
    let columns = columns.split(';').map(parse_column).collect();
    TableSchema::new(TableName::new("shop", "t"), Uuid::nil(), columns)
}

fn parse_column(text: &str) -> Column {
    let (name, declared_type) = text.trim().split_once(' ').unwrap();
    let kind = match name.as_bytes()[0] {
        b'*' => ColumnKind::Partition,
        b'+' => ColumnKind::Clustering,
        b'$' => ColumnKind::Static,
        _ => ColumnKind::Regular,
    };

    let name = name.trim_start_matches(['*', '+', '$']);
    Column::new(name, kind, declared_type, &udts())
}

/// A row from `key|value@written~expires|...`. A cell that is left out or empty is null, and `''` is zero-length.
pub fn row(schema: &TableSchema, text: &str) -> Row {
    let texts = text.split('|').chain(iter::repeat(""));
    let cells = iter::zip(&schema.columns, texts)
        .map(|(column, text)| parse_cell(column, text))
        .collect();
    Layout::of(schema).row(cells)
}

fn parse_cell(column: &Column, text: &str) -> Cell {
    let (text, stamp) = split_stamp(text);
    let value = match text {
        "" => return Cell::Null,
        BLANK => Value::Text(String::new()),
        _ => Value::Text(text.into()),
    };

    let bytes = Bytes::from(value.encode(&column.ty).unwrap().unwrap());
    if column.multi_cell {
        Cell::of_elements(Element::split(&column.ty, &bytes, |_| stamp).unwrap())
    } else {
        Cell::Whole(bytes.into(), stamp)
    }
}

fn split_stamp(text: &str) -> (&str, Stamp) {
    let (text, expires) = match text.rsplit_once('~') {
        Some((rest, second)) => (rest, Expiry::At(second.parse().unwrap())),
        None => (text, Expiry::Never),
    };

    // An `@` that no number follows is part of the value, as in an email address.
    if let Some((value, written)) = text.rsplit_once('@')
        && let Ok(written) = written.parse()
    {
        return (value, Stamp::new(written, expires));
    }
    (text, Stamp::default())
}

/// The inverse of `row`. A collection shows its first element's stamp.
pub fn show(schema: &TableSchema, row: &Row) -> String {
    let cells: Vec<String> = iter::zip(&schema.columns, &row.cells)
        .map(|(column, cell)| show_cell(column, cell))
        .collect();
    cells.join("|").trim_end_matches('|').to_owned()
}

fn show_cell(column: &Column, cell: &Cell) -> String {
    let Some(stamp) = cell.stamps().next() else {
        return String::new();
    };
    let bytes = cell.bytes(&column.ty).unwrap();
    let value = Value::decode(&column.ty, bytes.as_deref()).unwrap();

    let mut text = if value.is_blank() {
        BLANK.to_owned()
    } else {
        value.text().into_owned()
    };
    if let Some(written) = stamp.written {
        text += &format!("@{written}");
    }
    if let Expiry::At(second) = stamp.expires {
        text += &format!("~{second}");
    }
    text
}
