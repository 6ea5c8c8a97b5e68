//! Makes up rows for a table from its labels. Only plain text columns get values.

use cassmask_model::{
    cql::TableSchema,
    row::{Cell, Layout, Row, Stamp},
};

const FIRST_NAMES: [&str; 7] = ["Maria", "John", "Wei", "Fatima", "Olga", "Kwame", "Sarah"];
const LAST_NAMES: [&str; 6] = ["Smith", "Okafor", "Garcia", "Nguyen", "Ivanova", "Brown"];

pub fn row<'a>(
    schema: &TableSchema,
    number: usize,
    label: impl Fn(usize) -> Option<&'a str>,
) -> Row {
    let mut cells = Vec::new();
    for (position, column) in schema.columns.iter().enumerate() {
        if column.ty.is_text() {
            let text = text(label(position), &column.name, number);
            cells.push(Cell::Whole(text.into(), Stamp::default()));
        } else {
            cells.push(Cell::Null);
        }
    }
    Layout::of(schema).row(cells)
}

/// Secrets, ids and harmless columns all get letters and digits that give nothing away.
fn text(label: Option<&str>, column: &str, number: usize) -> String {
    let first = FIRST_NAMES[number % FIRST_NAMES.len()];
    let last = LAST_NAMES[number % LAST_NAMES.len()];
    match label.unwrap_or_default() {
        "email" => format!("{first}.{last}{number}@mail.test"),
        "phone" => format!("+44 20 7946 0{number:03}"),
        "first" => first.into(),
        "last" => last.into(),
        "name" => format!("{first} {last}"),
        "handle" => format!("{}_{number}", last.to_lowercase()),
        "street" => format!("{number} Mill Lane"),
        "ip" => format!("203.0.113.{number}"),
        "text" => format!("see you at {number} then"),
        _ => {
            let hash = blake3::hash(format!("{column} {number}").as_bytes());
            format!("x{}", &hash.to_hex()[..11])
        }
    }
}
