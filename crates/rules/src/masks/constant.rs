//! Reads a value that is written in a ruleset.

use cassmask_model::cql::{CqlType, Value, literal};

use crate::yaml::{Content, Node};

/// The value prints as it was typed, so `00123` and `1.10` lose nothing.
pub fn constant(node: &Node) -> Value {
    if node.is_null() {
        return Value::Null;
    }

    match &node.content {
        Content::Scalar { text, plain: true } => unquoted(text),
        Content::Scalar { text, plain: false } => Value::Text(text.to_string()),
        Content::List(items) => {
            let items: Vec<String> = items.iter().map(json).collect();
            Value::Json(format!("[{}]", items.join(",")))
        }
        Content::Map(entries) => {
            let members: Vec<String> = entries.iter().map(json_member).collect();
            Value::Json(format!("{{{}}}", members.join(",")))
        }
    }
}

/// A number or a boolean if that prints as the same text, and otherwise the text.
fn unquoted(text: &str) -> Value {
    for ty in [CqlType::VarInt, CqlType::Decimal, CqlType::Boolean] {
        if let Ok(value) = Value::parse(&ty, text)
            && value.text() == text
        {
            return value;
        }
    }
    Value::Text(text.to_owned())
}

fn json(node: &Node) -> String {
    literal::print(&constant(node), literal::Style::Json)
}

fn json_member((key, value): &(Node, Node)) -> String {
    let key = serde_json::Value::from(key.text());
    format!("{key}:{}", json(value))
}
