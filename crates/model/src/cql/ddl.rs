//! Moves a CREATE statement, as DESCRIBE prints it, to another keyspace and version.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

use super::name;

/// One CREATE statement of a keyspace, as the server words it.
pub struct Definition {
    /// `type`, `table`, `index` or `materialized_view`.
    pub kind: String,
    pub name: String,
    pub cql: String,
}

/// Text in quotes comes first, so that nothing inside it is taken for a name or an option.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let text = r"'(?:[^']|'')*'";
    let quoted = r#""(?:[^"]|"")*""#;
    let alternatives = [
        r"(?<only5>\n +AND (?:allow_auto_snapshot|incremental_backups) = \w+)".to_owned(),
        format!(r"(?<local>\n +AND memtable = {text}| MASKED WITH [^(]*\((?:{text}|[^')])*\))"),
        r"(?<unified>compaction = \{[^}]*UnifiedCompactionStrategy[^}]*\})".to_owned(),
        text.to_owned(),
        format!(r"(?<lead>(?:TABLE|TYPE|VIEW|ON|FROM) )(?<keyspace>{quoted}|\w+)\."),
        quoted.to_owned(),
    ];
    Regex::new(&alternatives.join("|")).expect("the pattern is valid")
});

static MASKED_COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    let column = r#""(?:[^"]|"")*"|\w+"#;
    let mask = r"[^(]*\((?:'(?:[^']|'')*'|[^')])*\)";
    let line = format!(r"(?m)^    (?<column>{column}) [^\n']*? MASKED WITH (?<mask>{mask})");
    Regex::new(&line).expect("the pattern is valid")
});

/// The server-side masks of a CREATE TABLE, by column: what follows each `MASKED WITH`.
pub fn server_masks(statement: &str) -> BTreeMap<String, String> {
    let column_and_mask = |found: Captures<'_>| {
        let column = name::parse(&found["column"]).ok()?;
        Some((column, found["mask"].to_owned()))
    };
    let lines = MASKED_COLUMN.captures_iter(statement);
    lines.filter_map(column_and_mask).collect()
}

/// The statement for the keyspace `to`.
///
/// Named memtables belong to the source's set-up, and are left out. So are server-side masks, which
/// only some columns keep.
pub fn for_keyspace(statement: &str, from: &str, to: &str, is_version_5: bool) -> String {
    let replace = |found: &Captures<'_>| {
        if let Some(keyspace) = found.name("keyspace")
            && name::parse(keyspace.as_str()).is_ok_and(|keyspace| keyspace == from)
        {
            return format!("{}{}.", &found["lead"], name::quote(to));
        }

        let is_in = |group: &str| found.name(group).is_some();
        if is_in("local") || (is_in("only5") && !is_version_5) {
            String::new()
        } else if is_in("unified") && !is_version_5 {
            "compaction = {'class': 'SizeTieredCompactionStrategy'}".into()
        } else {
            found[0].to_owned()
        }
    };
    PARTS.replace_all(statement, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keyspace_and_what_cannot_travel_change() {
        let statement = r#"CREATE TABLE "Shop".t (
    "ON Shop.x" text MASKED WITH system.mask_replace('a)') PRIMARY KEY
) WITH x = 1
    AND allow_auto_snapshot = true
    AND comment = 'FROM "Shop".t'
    AND memtable = 'trie';"#;
        let moved = r#"CREATE TABLE "copy".t (
    "ON Shop.x" text PRIMARY KEY
) WITH x = 1
    AND comment = 'FROM "Shop".t';"#;

        assert_eq!(for_keyspace(statement, "Shop", "copy", false), moved);
        assert!(for_keyspace(statement, "Shop", "copy", true).contains("allow_auto_snapshot"));

        let mask = ("ON Shop.x".into(), "system.mask_replace('a)')".into());
        assert_eq!(server_masks(statement), BTreeMap::from([mask]));
    }
}
