//! Short spellings of tables and rows for the unit tests.

use bytes::Bytes;
use proptest::test_runner::{Config, RngSeed};

use crate::{
    cql::{Column, ColumnKind, CqlType, TableName, TableSchema, UdtSources, Value},
    row::{Cell, Element, Layout, NEVER, Row, Stamp},
};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_261_231),
        failure_persistence: None,
        ..Config::default()
    }
}

fn udts() -> UdtSources {
    UdtSources::from([(
        "address".into(),
        vec![
            ("street".into(), "text".into()),
            ("zip".into(), "int".into()),
        ],
    )])
}

pub fn ty(text: &str) -> CqlType {
    CqlType::parse(text, &udts())
}

/// `shop.t`, from `*partition type; +clustering type; $static type; regular type`, in that order.
pub fn table(columns: &str) -> TableSchema {
    let column = |text: &str| {
        let (name, declared) = text.trim().split_once(' ').unwrap();
        let kind = match name.as_bytes()[0] {
            b'*' => ColumnKind::Partition,
            b'+' => ColumnKind::Clustering,
            b'$' => ColumnKind::Static,
            _ => ColumnKind::Regular,
        };
        Column::new(
            name.trim_start_matches(['*', '+', '$']),
            kind,
            declared,
            &udts(),
        )
    };
    TableSchema::new(
        TableName::new("shop", "t"),
        uuid::Uuid::nil(),
        columns.split(';').map(column).collect(),
    )
}

/// A row from `key|value@written~expires|...`. A cell left out or empty is null, and `''` is zero-length.
pub fn row(schema: &TableSchema, text: &str) -> Row {
    let cell = |(column, text): (&Column, &str)| {
        let (text, expires) = text
            .rsplit_once('~')
            .map_or((text, NEVER), |(text, at)| (text, at.parse().unwrap()));
        let (text, stamp) = match text.rsplit_once('@').map(|(text, at)| (text, at.parse())) {
            Some((text, Ok(written))) => (text, Stamp { written, expires }),
            _ => (text, Stamp::UNKNOWN),
        };
        if text.is_empty() {
            return Cell::Null;
        }
        let value = Value::Text(if text == "''" {
            String::new()
        } else {
            text.into()
        });
        let bytes = Bytes::from(value.encode(&column.ty).unwrap().unwrap());
        match column.multi_cell {
            true => Cell::of_elements(Element::split(&column.ty, &bytes, |_| stamp).unwrap()),
            false => Cell::Whole(bytes, stamp),
        }
    };
    Layout::of(schema).row(
        schema
            .columns
            .iter()
            .zip(text.split('|').chain(std::iter::repeat("")))
            .map(cell)
            .collect(),
    )
}

/// The inverse of `row`. A collection shows its first element's stamp.
pub fn show(schema: &TableSchema, row: &Row) -> String {
    let cell = |(column, cell): (&Column, &Cell)| {
        let Some((.., stamp)) = cell.pieces().next() else {
            return String::new();
        };
        let value = Value::decode(&column.ty, cell.bytes(&column.ty).unwrap().as_deref()).unwrap();
        let text = if value.is_blank() {
            "''".into()
        } else {
            value.text()
        };
        let written = if stamp.is_known() {
            format!("@{}", stamp.written)
        } else {
            String::new()
        };
        let expires = if stamp.expires == NEVER {
            String::new()
        } else {
            format!("~{}", stamp.expires)
        };
        format!("{text}{written}{expires}")
    };
    let cells: Vec<String> = schema.columns.iter().zip(&row.cells).map(cell).collect();
    cells.join("|").trim_end_matches('|').to_owned()
}
