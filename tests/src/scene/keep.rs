//! Writes the `keep` section of a ruleset, so that a test names only the columns that it masks.

use std::collections::BTreeMap;

use cassmask_model::cql::name;
use serde_json::{Value, json};

/// Lists each column that no rule in `tasks` names. `columns` are rows of `system_schema.columns`,
/// which has those of views too, so `tables` says which of them belong to tables.
pub fn unmasked_columns(tasks: &str, tables: &[String], columns: &[Value]) -> Value {
    let tables_with_tasks = words_after("table: ", tasks);
    let masked_columns = words_after("column: ", tasks);

    let mut keep = BTreeMap::<String, Vec<String>>::new();
    for row in columns {
        let table = row["table_name"].as_str().unwrap().to_owned();
        let column = row["column_name"].as_str().unwrap().to_owned();

        let is_masked = tables_with_tasks.contains(&table) && masked_columns.contains(&column);
        if tables.contains(&table) && !name::is_our_table(&table) && !is_masked {
            let kept = keep.entry(name::show(&table)).or_default();
            kept.push(name::show(&column));
        }
    }
    json!(keep)
}

fn words_after(key: &str, text: &str) -> Vec<String> {
    text.split(key).skip(1).map(first_word).collect()
}

fn first_word(text: &str) -> String {
    let is_in_word = |character: &char| character.is_alphanumeric() || *character == '_';
    text.chars().take_while(is_in_word).collect()
}
