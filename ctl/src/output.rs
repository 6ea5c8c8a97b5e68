//! Data goes to standard output and messages to standard error, with nothing in either that could steer a terminal.

use std::io::{self, ErrorKind, Write};

use cassmask_model::text::printable;
use cassmask_schemas::{Code, Error, Finding};
use serde::Serialize;
use serde_json::json;

pub struct Output {
    pub json: bool,
    /// What stands for `cassmaskctl` in the commands that a text advises, if that is another program.
    pub program: Option<String>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            program: None,
        }
    }

    fn finish(&self, text: &str) -> String {
        match &self.program {
            Some(program) => printable(&text.replace("`cassmaskctl ", &format!("`{program} "))),
            None => printable(text),
        }
    }

    /// Prints the value as JSON, or else the text that puts it into words.
    pub fn show(&self, value: &impl Serialize, text: &str) -> Result<(), Error> {
        let text = if self.json {
            serde_json::to_string_pretty(value)
                .map_err(|error| Error::new(Code::Internal, error.to_string()))?
        } else {
            self.finish(text)
        };
        if text.is_empty() {
            return Ok(());
        }

        match writeln!(io::stdout(), "{text}") {
            Ok(()) => Ok(()),
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            Err(error) => {
                let message = format!("cannot write the output: {error}");
                Err(Error::new(Code::Internal, message))
            }
        }
    }

    /// Prints a message, except beside JSON, whose one value has it all.
    pub fn say(&self, message: impl ToString) {
        if !self.json {
            _ = writeln!(io::stderr(), "{}", self.finish(&message.to_string()));
        }
    }

    pub fn findings<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) {
        for finding in findings {
            self.say(finding);
        }
    }

    pub fn explain(&self, error: &Error) {
        self.findings(&error.findings);
        if !error.findings.iter().any(Finding::is_error) {
            self.say(error.clone().into_finding());
        }
        if error.code == Code::Refused {
            self.say("Nothing was changed.");
        }
    }

    /// Prints the error, and returns its exit code.
    pub fn fail(&self, error: &Error) -> u8 {
        self.explain(error);
        _ = self.show(&json!({"error": error}), "");
        error.code.exit_code()
    }
}
