//! Moves a CREATE statement, as DESCRIBE prints it, to another keyspace and version.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::name;

/// Text in quotes comes first, so that nothing inside it is taken for a name or an option.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let text = r"'(?:[^']|'')*'";
    let quoted = r#""(?:[^"]|"")*""#;
    let pattern = format!(
        r"(?<only5>\n +AND (?:allow_auto_snapshot|incremental_backups) = \w+)|(?<local>\n +AND memtable = {text}| MASKED WITH [^(]*\((?:{text}|[^')])*\))|(?<unified>compaction = \{{[^}}]*UnifiedCompactionStrategy[^}}]*\}})|{text}|(?<lead>(?:TABLE|TYPE|VIEW|ON|FROM) )(?<keyspace>{quoted}|\w+)\.|{quoted}"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Server-side masks and named memtables belong to the source's set-up, and are left out.
pub fn transplant(statement: &str, from: &str, to: &str, is_version_5: bool) -> String {
    let replace = |found: &Captures<'_>| match (found.name("lead"), found.name("keyspace")) {
        (Some(lead), Some(keyspace))
            if name::parse(keyspace.as_str()).is_ok_and(|it| it == from) =>
        {
            format!("{}{}.", lead.as_str(), name::quote(to))
        }
        _ if found.name("local").is_some() || (found.name("only5").is_some() && !is_version_5) => {
            String::new()
        }
        _ if found.name("unified").is_some() && !is_version_5 => {
            "compaction = {'class': 'SizeTieredCompactionStrategy'}".into()
        }
        _ => found[0].to_owned(),
    };
    PARTS.replace_all(statement, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keyspace_and_what_cannot_travel_change() {
        let statement = "CREATE TABLE \"Shop\".t (\n    \"ON Shop.x\" text MASKED WITH system.mask_replace('a)') PRIMARY KEY\n) WITH x = 1\n    \
            AND allow_auto_snapshot = true\n    AND comment = 'FROM \"Shop\".t'\n    AND memtable = 'trie';";
        let moved = "CREATE TABLE \"copy\".t (\n    \"ON Shop.x\" text PRIMARY KEY\n) WITH x = 1\n    AND comment = 'FROM \"Shop\".t';";
        assert_eq!(transplant(statement, "Shop", "copy", false), moved);
        assert!(transplant(statement, "Shop", "copy", true).contains("allow_auto_snapshot"));
    }
}
