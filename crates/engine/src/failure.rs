//! Why a run stopped, and whether to try again.

use std::fmt::Display;

use cassmask_cassandra::{admin::JmxError, cql::CqlError};
use cassmask_model::{Code, Error, Finding};

use crate::run::state::StateError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// It needs a person.
    Permanent,
    /// It may go away by itself, as when a node is down.
    Transient,
    Cancelled,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub error: Box<Error>,
    pub cause: Cause,
}

impl Failure {
    pub fn permanent(message: String, hint: impl Into<String>) -> Self {
        Error::new(Code::Failed, message).hint(hint).into()
    }

    pub fn transient(message: String, hint: &str) -> Self {
        Self {
            cause: Cause::Transient,
            ..Self::permanent(message, hint)
        }
    }

    pub fn cancelled() -> Self {
        Self {
            error: Error::new(Code::Failed, "the run was cancelled").into(),
            cause: Cause::Cancelled,
        }
    }

    /// None unless there is an error among the findings.
    pub fn refusal(findings: &[Finding], cause: Cause) -> Option<Self> {
        let errors: Vec<Finding> = findings
            .iter()
            .filter(|it| it.is_error())
            .cloned()
            .collect();
        let (first, more) = (errors.first()?, errors.len() - 1);
        let message = first.message.clone()
            + &if more > 0 {
                format!(" (and {more} more)")
            } else {
                String::new()
            };
        Some(Self {
            error: Error {
                hint: first.hint.clone(),
                findings: errors,
                ..Error::new(Code::Refused, message)
            }
            .into(),
            cause,
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            cause: if error.code == Code::Unreachable {
                Cause::Transient
            } else {
                Cause::Permanent
            },
            error: error.into(),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        *failure.error
    }
}

impl From<JmxError> for Failure {
    fn from(error: JmxError) -> Self {
        Self {
            cause: Cause::Transient,
            ..Error::from(error).into()
        }
    }
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self {
            cause: Cause::Transient,
            ..error.0.into()
        }
    }
}

pub trait During<T> {
    /// Says what could not be done, and to what.
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure>;
}

impl<T> During<T> for Result<T, CqlError> {
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure> {
        self.map_err(|error| {
            let may_pass = error.is_transient()
                || matches!(error, CqlError::Denylisted(_) | CqlError::Truncate(_));
            Failure {
                cause: if may_pass {
                    Cause::Transient
                } else {
                    Cause::Permanent
                },
                error: error.during(format!("{doing} {subject}")).into(),
            }
        })
    }
}
