//! Data goes to standard output and messages to standard error, with nothing in either that could steer a terminal.

use std::io::{ErrorKind, Write};

use cassmask_model::text::printable;
use cassmask_schemas::{Code, Error, Finding};
use comfy_table::{Table, presets::NOTHING};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the value as JSON or in words. Returns the exit code of success.
    pub fn show<T: Serialize>(
        &self,
        value: &T,
        words: impl FnOnce(&T) -> String,
    ) -> Result<u8, Error> {
        let text = match self.json {
            true => serde_json::to_string_pretty(value)
                .map_err(|error| Error::new(Code::Internal, error.to_string()))?,
            false => printable(&words(value)),
        };
        match if text.is_empty() {
            Ok(())
        } else {
            writeln!(std::io::stdout(), "{text}")
        } {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::new(
                Code::Internal,
                format!("cannot write the output: {error}"),
            )),
            _ => Ok(0),
        }
    }

    /// JSON output has it all in its one value.
    pub fn say(&self, message: impl ToString) {
        if !self.json {
            _ = writeln!(std::io::stderr(), "{}", printable(&message.to_string()));
        }
    }

    pub fn findings<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) {
        findings.into_iter().for_each(|finding| self.say(finding));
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

    pub fn fail(&self, error: &Error) -> u8 {
        self.explain(error);
        _ = self.show(&serde_json::json!({"error": error}), |_| String::new());
        error.code.exit_code()
    }
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header).add_rows(
        rows.into_iter()
            .map(|row| row.map(|cell| printable(&cell).replace('\n', "\\n"))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// In the local zone.
pub fn time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system())
        .strftime("%F %T %Z")
        .to_string()
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        _ => cassmask_schemas::Duration::seconds(seconds as u64).to_string(),
    }
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The paragraphs that have anything in them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub fn bullets(heading: &str, items: &[impl ToString]) -> String {
    if items.is_empty() {
        String::new()
    } else {
        items.iter().fold(heading.to_owned(), |text, item| {
            format!("{text}\n  {}", item.to_string().replace('\n', "\n  "))
        })
    }
}
