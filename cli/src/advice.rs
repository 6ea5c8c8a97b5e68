//! Rewrites the commands that answers advise, so that they can be pasted where no daemon runs.

use cassmask_schemas::Error;
use serde_json::Value;

use crate::host_advice::in_terms_of_options;

const CTL: &str = "cassmaskctl ";

#[derive(Clone)]
pub struct Invocation {
    /// This program, with the options that say where it works.
    pub program: String,
    /// False with `--host`.
    pub has_configuration: bool,
}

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
        let program = &self.program;
        if let Some(arguments) = text.strip_prefix(CTL) {
            *text = format!("{program} {arguments}");
            return;
        }

        if !self.has_configuration {
            *text = in_terms_of_options(text);
        }
        *text = text.replace(&format!("`{CTL}"), &format!("`{program} "));
    }
}
