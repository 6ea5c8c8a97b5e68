//! What follows WITH in a statement.

use std::collections::BTreeMap;

use super::{cursor::Cursor, tokens::unquoted};
use crate::Finding;

/// Only the options that the text names are here. The server's defaults are not filled in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, OptionValue>);

/// Constants are kept as they are written, so that they can be written again.
#[derive(Debug, Clone, PartialEq, Eq)]
enum OptionValue {
    Constant(String),
    Map(Vec<(String, String)>),
}

impl Options {
    /// The value of an option such as `default_time_to_live`, without its quotes.
    pub fn text(&self, option: &str) -> Option<String> {
        match self.0.get(option)? {
            OptionValue::Constant(constant) => Some(unquoted(constant)),
            OptionValue::Map(_) => None,
        }
    }

    pub fn flag(&self, option: &str) -> Option<bool> {
        let text = self.text(option)?.to_lowercase();
        Some(matches!(text.as_str(), "true" | "yes" | "1"))
    }

    /// The entries of an option such as `compaction`, without their quotes.
    pub fn map(&self, option: &str) -> BTreeMap<String, String> {
        let Some(OptionValue::Map(entries)) = self.0.get(option) else {
            return BTreeMap::new();
        };
        let entries = entries.iter();
        entries
            .map(|(key, value)| (unquoted(key), unquoted(value)))
            .collect()
    }

    /// Each option as `name = value`.
    pub(super) fn clauses(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(option, value)| match value {
            OptionValue::Constant(constant) => format!("{option} = {constant}"),
            OptionValue::Map(entries) => {
                let entries: Vec<String> = entries
                    .iter()
                    .map(|(key, value)| format!("{key}: {value}"))
                    .collect();
                format!("{option} = {{{}}}", entries.join(", "))
            }
        })
    }

    /// Reads options with AND between them. Each replaces what it was before.
    pub(super) fn read_all(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        self.read_one(cursor)?;
        while cursor.accept("AND") {
            self.read_one(cursor)?;
        }
        Ok(())
    }

    pub(super) fn read_one(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        let option = cursor.name()?;
        cursor.expect("=")?;

        let value = if cursor.accept("{") {
            OptionValue::Map(read_entries(cursor)?)
        } else {
            OptionValue::Constant(cursor.constant()?.to_owned())
        };
        self.0.insert(option, value);
        Ok(())
    }
}

fn read_entries(cursor: &mut Cursor<'_>) -> Result<Vec<(String, String)>, Finding> {
    let mut entries = Vec::new();

    while !cursor.accept("}") {
        if !entries.is_empty() {
            cursor.expect(",")?;
        }
        let key = cursor.constant()?;
        cursor.expect(":")?;
        entries.push((key.to_owned(), cursor.constant()?.to_owned()));
    }
    Ok(entries)
}
