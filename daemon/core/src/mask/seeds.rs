//! Seed files: CSV as a spreadsheet saves it.

use std::collections::HashMap;

use cassmask_schemas::Finding;

use crate::suggest;

/// Title rows may stand above the header, up to this many.
const HEADER_WITHIN: usize = 20;

pub struct Seeds {
    /// One column, with a value for every row, so that two columns of a file stay in step.
    pub values: Vec<String>,
    /// For each value of the filter column, in lower case, the rows that have it.
    pub by_filter: HashMap<String, Vec<usize>>,
}

impl Seeds {
    /// The separator is the one that makes a header with the wanted column in it.
    pub fn parse(file: &str, bytes: &[u8], column: Option<&str>, filter: Option<&str>) -> Result<Self, Finding> {
        let text = cassmask_schemas::text::decode(file, bytes)?;
        let mut readings =
            [b',', b';', b'\t', b'|'].map(|separator| (separator, rows(&text, separator, HEADER_WITHIN)));
        readings.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.first().map_or(0, |header| header.fields.len())));
        let first_header = readings[0].1.first().map(|header| header.fields.as_slice()).unwrap_or_default();
        let names = || first_header.iter().map(String::as_str);
        let column = match (column, first_header) {
            (Some(column), _) => column,
            (None, [only]) => only,
            (None, _) => {
                let hint = format!("name one in `seed_column`: {}", cassmask_schemas::text::list(names()));
                return Err(Finding::error(format!("{file} does not have exactly one column")).hint(hint));
            }
        };
        let find = |header: &[String], name: &str| {
            header.iter().position(|it| it.to_lowercase() == name.trim().to_lowercase())
        };
        let missing =
            |name: &str| Finding::error(format!("{file} has no column `{name}`")).hint(suggest::hint(name, names()));
        let located = readings.iter().find_map(|(separator, rows)| {
            rows.iter()
                .enumerate()
                .find_map(|(at, Line { fields, .. })| Some((*separator, at, fields, find(fields, column)?)))
        });
        let (separator, at, header, position) = located.ok_or_else(|| missing(column))?;
        let filter = filter.map(|name| find(header, name).ok_or_else(|| missing(name))).transpose()?;
        let mut seeds = Self { values: Vec::new(), by_filter: HashMap::new() };
        for Line { number: line, fields: row, width } in rows(&text, separator, usize::MAX).into_iter().skip(at + 1) {
            if width <= position {
                let finding = Finding::error(format!("this row ends before the column `{column}`"));
                return Err(finding.at(format!("{file}:{line}")).hint("complete the row, or remove it"));
            }
            if row.len() > header.len() || row.iter().any(|field| field.matches('\n').count() > 8) {
                let message = format!("this row does not fit the header's {} columns", header.len());
                let hint =
                    format!("put double quotes around a value that has `{}` in it, and close them", separator as char);
                return Err(Finding::error(message).at(format!("{file}:{line}")).hint(hint));
            }
            let field = |position: usize| row.get(position).cloned().unwrap_or_default();
            if let Some(filter) = filter {
                seeds.by_filter.entry(field(filter).to_lowercase()).or_default().push(seeds.values.len());
            }
            seeds.values.push(field(position));
        }
        if seeds.values.iter().all(String::is_empty) {
            return Err(Finding::error(format!("{file} has no values under `{column}`")).hint("add some values"));
        }
        Ok(seeds)
    }
}

struct Line {
    number: u64,
    /// Trimmed, and without the empty ones at the end.
    fields: Vec<String>,
    /// With those.
    width: usize,
}

/// The rows that are not empty.
fn rows(text: &str, separator: u8, limit: usize) -> Vec<Line> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text in memory with rows of any length cannot fail to read.
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(|record| {
        let mut fields: Vec<String> = record.iter().map(|field| field.replace("\r\n", "\n")).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        Line { number: record.position().map_or(0, csv::Position::line), fields, width: record.len() }
    });
    rows.filter(|line| !line.fields.is_empty()).take(limit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}id\tcity\r\n1\tKöln\r\n2\tA, B\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            "id,city\n1,Köln\n2,\"A, B\"\n".as_bytes(),
            "\u{feff}ID, City \r\n1, Köln\r\n,\r\n\r\n2,\"A, B\",,".as_bytes(),
            "sep=;\nid;city\n1;Köln\n2;A, B\n".as_bytes(),
            "Cities, by id\n\nid;city\r1;Köln\r2;A, B\r".as_bytes(),
            "city\nKöln\n\"A, B\"\n".as_bytes(),
            &utf16,
        ] {
            assert_eq!(Seeds::parse("f.csv", saved, Some("city"), None).unwrap().values, ["Köln", "A, B"]);
        }
    }

    #[test]
    fn what_is_ambiguous_is_named() {
        for (saved, column, message) in [
            ("id,city\n1,A, B\n", Some("city"), "does not fit the header's 2 columns\n  --> f.csv:2"),
            ("id,city\n1,x\n", Some("citty"), "did you mean `city`?"),
            ("id,city\n1,x\n", None, "name one in `seed_column`: id, city"),
            ("city\n", None, "no values under `city`"),
            ("id,city\n1,\n", Some("city"), "no values under `city`"),
            ("id,city\n1,x\n1 row in all\n", Some("city"), "ends before the column `city`\n  --> f.csv:3"),
        ] {
            let finding = Seeds::parse("f.csv", saved.as_bytes(), column, None).err().unwrap().to_string();
            assert!(finding.contains(message), "{finding}");
        }
    }
}
