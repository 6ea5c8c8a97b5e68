//! Reads one column of a seed file.

use std::{cmp::Reverse, collections::HashMap};

use cassmask_model::{
    Finding, suggest,
    text::{count, decode, list},
};

use super::{
    notes,
    rows::{self, Row, comparable},
};

/// Title rows may stand above the header, up to this many.
const HEADER_WITHIN: usize = 20;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A value of more lines than this is the rest of the file, after a quote that was not closed.
const MAX_VALUE_LINES: usize = 9;

pub struct Seeds {
    pub(super) file: String,
    /// One column, with a value for every row, so that two columns of a file stay in step.
    pub values: Vec<String>,
    /// The line of each value.
    pub(super) lines: Vec<usize>,
    /// For each value of the filter column, the rows that have it.
    by_filter: HashMap<String, Vec<usize>>,
}

impl Seeds {
    /// The rows whose filter column has this value; none if no row has.
    pub fn rows_with(&self, filter_value: &str) -> Option<&[usize]> {
        self.by_filter
            .get(&comparable(filter_value))
            .map(Vec::as_slice)
    }

    pub fn parse(
        file: &str,
        bytes: &[u8],
        column: Option<&str>,
        filter: Option<&str>,
    ) -> Result<Self, Finding> {
        let text = decode(file, bytes)?;
        let place = find_column(file, &text, column)?;

        let mut rows = rows::read(&text, place.separator, usize::MAX);
        let body = rows.split_off(place.header + 1);
        let header = &rows[place.header];
        let filter_position = match filter {
            Some(name) => Some(
                header
                    .position(name)
                    .ok_or_else(|| no_column(file, name, header))?,
            ),
            None => None,
        };

        if column.is_none() {
            notes::check_no_title(file, header, &body)?;
        }
        notes::check_all_data(file, header, &body, place.position)?;
        for row in &body {
            check_shape(row, header, &place)
                .map_err(|finding| finding.at(format!("{file}:{}", row.line)))?;
        }

        let values: Vec<String> = body
            .iter()
            .map(|row| row.field(place.position).to_owned())
            .collect();
        if values.iter().all(String::is_empty) {
            let name = header.field(place.position);
            let message = format!("{file} has no values under `{name}`");
            return Err(Finding::error(message).hint("add some values"));
        }

        Ok(Self {
            file: file.into(),
            values,
            lines: body.iter().map(|row| row.line).collect(),
            by_filter: filter_position
                .map_or_else(HashMap::new, |position| group_rows(&body, position)),
        })
    }
}

/// For each value of the column at `position`, the indexes of the rows that have it.
fn group_rows(body: &[Row<'_>], position: usize) -> HashMap<String, Vec<usize>> {
    let mut groups: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, row) in body.iter().enumerate() {
        let value = comparable(row.field(position));
        groups.entry(value).or_default().push(index);
    }
    groups
}

/// Where in a file the wanted column is.
struct ColumnPlace {
    separator: u8,
    /// The header's index among the rows.
    header: usize,
    position: usize,
}

/// The separator is the one that makes a header with the wanted column in it.
fn find_column(file: &str, text: &str, column: Option<&str>) -> Result<ColumnPlace, Finding> {
    let mut readings =
        SEPARATORS.map(|separator| (separator, rows::read(text, separator, HEADER_WITHIN)));
    readings.sort_by_key(|(_, rows)| Reverse(rows.first().map_or(0, |header| header.fields.len())));

    let (widest, first_rows) = &readings[0];
    let Some(first) = first_rows.first() else {
        return Err(Finding::error(format!("{file} is empty"))
            .hint("give it a header, and values under that"));
    };

    let Some(column) = column else {
        if first.fields.len() == 1 {
            return Ok(ColumnPlace {
                separator: *widest,
                header: 0,
                position: 0,
            });
        }

        let finding = Finding::error(format!("{file} does not have exactly one column"));
        let hint = format!("name one in `seed_column`: {}", list(&first.fields));
        return Err(finding.at(format!("{file}:{}", first.line)).hint(hint));
    };

    for (separator, rows) in &readings {
        for (header, row) in rows.iter().enumerate() {
            if let Some(position) = row.position(column) {
                return Ok(ColumnPlace {
                    separator: *separator,
                    header,
                    position,
                });
            }
        }
    }
    Err(no_column(file, column, first))
}

fn no_column(file: &str, name: &str, header: &Row<'_>) -> Finding {
    let known = header.fields.iter().map(String::as_str);
    Finding::error(format!("{file} has no column `{name}`")).hint(suggest::hint(name, known))
}

fn check_shape(row: &Row<'_>, header: &Row<'_>, place: &ColumnPlace) -> Result<(), Finding> {
    let separator = char::from(place.separator);
    let columns = header.fields.len();

    let most_lines = row
        .fields
        .iter()
        .map(|field| field.lines().count())
        .max()
        .unwrap_or(0);
    let has_odd_quotes = row.text.matches('"').count() % 2 == 1;
    if most_lines > MAX_VALUE_LINES || (most_lines > 1 && has_odd_quotes) {
        return Err(Finding::error("a double quote in this row is not closed")
            .hint("close it, or remove it"));
    }

    if row.fields.len() > columns {
        let message = format!(
            "this row does not fit the header's {}",
            count(columns, "column")
        );
        let hint = format!(
            "put double quotes around a value that has `{separator}` in it; a number is written \
             like 1200.50"
        );
        return Err(Finding::error(message).hint(hint));
    }

    // A line without any separator is as likely a remark as a row.
    if row.width <= place.position || (row.width == 1 && columns > 1) {
        let missing = header.field(place.position.max(1));
        let finding = Finding::error(format!("this row ends before the column `{missing}`"));
        return Err(finding.hint(format!(
            "complete the row, with `{separator}` for each empty cell, or remove it"
        )));
    }

    let value = row.field(place.position);
    if value.starts_with('"') && row.text.contains(&format!(" {value}")) {
        return Err(Finding::error(
            "a space stands before an opening quote, which makes the quotes part of the value",
        )
        .hint("remove the space"));
    }
    Ok(())
}
