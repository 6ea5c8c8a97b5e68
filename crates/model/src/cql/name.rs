//! Identifiers: as people type them, and as statements need them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Staging tables' names start with this.
pub const STAGING_PREFIX: &str = "dm_stage_";
/// The table, in each masked keyspace, that holds claims, manifests and receipts.
pub const LEDGER_TABLE: &str = "dm_run_history";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a CQL name: write it bare, or in double quotes if its case matters")]
pub struct NameError(String);

/// The dot-separated names in `text`, each folded to lower case unless it is in double quotes.
pub fn parse_path(text: &str) -> Result<Vec<String>, NameError> {
    let malformed = || NameError(text.to_owned());
    let mut names = Vec::new();
    let mut rest = text.trim();
    loop {
        let (name, after) = if rest.starts_with('"') {
            unquote(rest, '"').ok_or_else(malformed)?
        } else {
            let (name, after) = rest.split_at(rest.find(['.', '"']).unwrap_or(rest.len()));
            (name.trim().to_lowercase(), after)
        };

        if name.is_empty() {
            return Err(malformed());
        }
        names.push(name);
        if after.is_empty() {
            return Ok(names);
        }
        rest = after.strip_prefix('.').ok_or_else(malformed)?;
    }
}

pub fn parse(text: &str) -> Result<String, NameError> {
    let [name] = parse_path(text)?
        .try_into()
        .map_err(|_| NameError(text.to_owned()))?;
    Ok(name)
}

/// Splits off the quoted text that `text` starts with, in which a doubled quote stands for itself.
pub fn unquote(text: &str, quote: char) -> Option<(String, &str)> {
    let mut content = String::new();
    let mut rest = text.strip_prefix(quote)?;
    loop {
        let (piece, after) = rest.split_once(quote)?;
        content.push_str(piece);
        match after.strip_prefix(quote) {
            Some(more) => rest = more,
            None => return Some((content, after)),
        }
        content.push(quote);
    }
}

/// The name for a statement.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The name for a person: quoted only if `parse` would not give it back otherwise.
pub fn show(name: &str) -> String {
    let is_bare = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_bare {
        name.to_owned()
    } else {
        quote(name)
    }
}

pub fn is_system_keyspace(keyspace: &str) -> bool {
    let suffixes = [
        "",
        "_auth",
        "_cluster_metadata",
        "_distributed",
        "_schema",
        "_traces",
        "_views",
        "_virtual_schema",
    ];
    keyspace
        .strip_prefix("system")
        .is_some_and(|suffix| suffixes.contains(&suffix))
}

pub fn is_our_table(table: &str) -> bool {
    table.starts_with(STAGING_PREFIX) || table == LEDGER_TABLE
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub keyspace: String,
    pub table: String,
}

impl TableName {
    pub fn new(keyspace: impl Into<String>, table: impl Into<String>) -> Self {
        Self {
            keyspace: keyspace.into(),
            table: table.into(),
        }
    }

    pub fn cql(&self) -> String {
        format!("{}.{}", quote(&self.keyspace), quote(&self.table))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", show(&self.keyspace), show(&self.table))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn folds_unless_quoted() {
        assert_eq!(parse_path("Shop.Users").unwrap(), ["shop", "users"]);
        assert_eq!(parse_path(r#""Shop"."a"".b""#).unwrap(), ["Shop", "a\".b"]);
        for malformed in ["", "a.", "\"a", "a\"b", "\"a\"b", "\"\""] {
            assert!(parse_path(malformed).is_err(), "{malformed}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]
        #[test]
        fn what_is_shown_parses_back(name in "[a-zA-Z\". é]{1,8}") {
            prop_assert_eq!(parse(&show(&name)).unwrap(), name);
        }
    }
}
