//! Tests that run whole masks on values, and the helpers that they share.

mod dates;
mod digests;
mod ibans;
mod idle;
mod json;
mod limits;
mod names;
mod outputs;
mod phones;
mod properties;
mod refusals;
mod shifts;

use super::example::{SECRET, Trial};

fn trial(column: &str, masks: &str) -> Trial {
    Trial::new(SECRET, column, masks).unwrap_or_else(|findings| panic!("{masks}: {findings:?}"))
}

/// The masked value as text, or the error's message.
fn masked(column: &str, masks: &str, input: &str) -> String {
    trial(column, masks)
        .run(1, input)
        .unwrap_or_else(|error| error.to_string())
}

/// The first finding, with its place and hint.
fn refusal(column: &str, masks: &str) -> String {
    let findings = Trial::new(SECRET, column, masks)
        .err()
        .unwrap_or_else(|| panic!("{masks} was accepted"));
    findings[0].to_string()
}
