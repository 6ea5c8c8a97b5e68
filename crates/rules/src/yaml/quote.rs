//! Quotes names for YAML that cassmask prints.

/// A name as `name::show` gives it, quoted as YAML needs.
pub fn quote_name(shown: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    if shown.chars().all(is_plain) && shown != "null" {
        shown.to_owned()
    } else {
        serde_json::Value::from(shown).to_string()
    }
}
