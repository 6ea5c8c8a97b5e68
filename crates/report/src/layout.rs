//! The pieces that every text is made of: tables, lists, times and missing values.

use cassmask_model::text::printable;
use cassmask_schemas::Duration;
use comfy_table::{Table, presets::NOTHING};
use jiff::{Timestamp, tz::TimeZone};

pub const DASH: &str = "-";

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header);

    for row in rows {
        table.add_row(row.map(|cell| printable(&cell).replace('\n', "\\n")));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Prints the time in the local zone.
pub fn time(timestamp: Timestamp) -> String {
    let local = timestamp.to_zoned_datetime(TimeZone::system());
    local.strftime("%F %T %Z").to_string()
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        _ => Duration::seconds(seconds as u64).to_string(),
    }
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or(DASH.into(), |value| value.to_string())
}

/// Joins the paragraphs that have anything in them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

/// Indents the items under the heading. Without items there is no heading either.
pub fn bullets(heading: &str, items: &[impl ToString]) -> String {
    if items.is_empty() {
        return String::new();
    }

    let mut text = heading.to_owned();
    for item in items {
        text += "\n  ";
        text += &item.to_string().replace('\n', "\n  ");
    }
    text
}
