//! Names inside CQL text: how the server prints them, and where a condition has them.

use super::tokens::{Token, tokens};
use crate::cql::name;

/// The keywords that cannot be a bare name.
const RESERVED: &str = "add allow alter and apply asc authorize batch begin by columnfamily create \
    default delete desc describe drop entries execute from full grant if in index infinity insert \
    into is keyspace limit materialized mbean mbeans modify nan norecursive not null of on or order \
    primary rename replace revoke schema select set table to token truncate unlogged unset update \
    use using view where with true false";

const OPERATORS: [&str; 9] = ["=", "<", ">", "!", "[", "IN", "CONTAINS", "LIKE", "IS"];

/// The name for a statement that a person may read: in quotes only where it needs them.
pub fn identifier(name: &str) -> String {
    if name.starts_with(|first: char| first.is_ascii_lowercase()) && !is_reserved(name) {
        name::show(name)
    } else {
        name::quote(name)
    }
}

fn is_reserved(word: &str) -> bool {
    RESERVED
        .split(' ')
        .any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// The columns that a WHERE clause compares with something.
pub fn columns_in_condition(condition: &str) -> Vec<String> {
    compared(condition)
        .filter_map(|token| token.name())
        .collect()
}

/// The condition after one of its columns has been renamed.
pub fn with_column_renamed(condition: &str, from: &str, to: &str) -> String {
    let mut renamed = String::new();
    let mut copied_until = 0;

    for token in compared(condition) {
        if token.name().as_deref() == Some(from) {
            renamed += &condition[copied_until..token.start];
            renamed += &identifier(to);
            copied_until = token.end();
        }
    }
    renamed + &condition[copied_until..]
}

/// The tokens that open a relation, and stand before its operator.
fn compared(condition: &str) -> impl Iterator<Item = Token<'_>> {
    let mut opens_relation = true;

    tokens(condition).filter(move |token| {
        let is_first = opens_relation;
        opens_relation = token.is("AND") || (is_first && token.is("("));
        is_first && Token::at(condition, token.end()).is_any(&OPERATORS)
    })
}
