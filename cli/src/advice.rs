//! Rewrites the commands that answers advise, so that they can be pasted where no daemon runs.

use cassmask_schemas::Error;
use serde_json::Value;

const CTL: &str = "cassmaskctl ";

/// This program, with the options that say where it works.
#[derive(Clone)]
pub struct Invocation(pub String);

impl Invocation {
    /// Only hints and commands change. Other fields may hold a user's own text.
    pub fn adapt_result(&self, result: &mut Value) {
        match result {
            Value::Array(items) => items.iter_mut().for_each(|item| self.adapt_result(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match (name.as_str(), field) {
                        ("hint" | "command", Value::String(text)) => self.adapt(text),
                        (_, field) => self.adapt_result(field),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn adapt_error(&self, error: &mut Error) {
        let of_findings = error.findings.iter_mut().map(|finding| &mut finding.hint);
        for hint in of_findings.chain([&mut error.hint]).flatten() {
            self.adapt(hint);
        }
    }

    /// A command is the whole text, or stands in backquotes. Its arguments stay as they are.
    pub fn adapt(&self, text: &mut String) {
        let program = &self.0;
        *text = match text.strip_prefix(CTL) {
            Some(arguments) => format!("{program} {arguments}"),
            None => text.replace(&format!("`{CTL}"), &format!("`{program} ")),
        };
    }
}
