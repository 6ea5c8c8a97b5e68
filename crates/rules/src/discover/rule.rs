//! Writes the rule for one column.

use super::{
    choose::{IMITATE, LoginMasks, UNIQUE, has_mixed_logins},
    nested::{Chosen, column_masks},
};
use crate::yaml::quote_name;

/// The rule's `key: value` entries, which are none if it needs no rule, and what goes under `keep`.
pub fn rule_entries(
    column: &str,
    leaves: &[&Chosen<'_>],
    is_partial: bool,
    logins: &LoginMasks,
) -> (Vec<String>, Vec<String>) {
    let quoted = quote_name(column);
    if matches!(leaves, [only] if has_mixed_logins(only.judged)) {
        return (mixed_login_entries(&quoted, logins), Vec::new());
    }

    let result = column_masks(column, leaves, is_partial);
    if result.masks.is_empty() {
        return (Vec::new(), result.kept);
    }

    let mut entries = vec![
        format!("column: {quoted}"),
        format!("masks: [{}]", result.masks.join(", ")),
    ];
    if result.draws {
        entries.push("hash_columns: [{source: self}]".into());
    }
    if result.can_fail {
        let is_distinct = matches!(leaves, [only] if only.judged.leaf.is_distinct);
        let fallback = if is_distinct { UNIQUE } else { IMITATE };
        entries.push(format!("fallback_masks: [{fallback}]"));
    }
    (entries, result.kept)
}

/// Each value gets the mask that its own kind has in other tables.
fn mixed_login_entries(column: &str, logins: &LoginMasks) -> Vec<String> {
    let test = |pattern: &str| format!("if: [{{column: {column}, matches: '{pattern}'}}]");
    let rules = |masks: &str| format!("rules: [{{column: {column}, masks: [{masks}]}}]");

    let is_phone = test(r"^\+?[0-9 ().-]{7,}$");
    let for_phone = rules(&logins.phone);
    let for_handle = rules(&logins.handle);
    vec![
        test("@"),
        rules(&logins.email),
        format!("else_rules: [{{\n{is_phone},\n{for_phone},\nelse_{for_handle}}}]"),
    ]
}
