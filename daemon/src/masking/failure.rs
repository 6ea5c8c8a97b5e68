//! Why a run stopped, and whether to try again.

use std::fmt::Display;

use cassmask_schemas::{Code, Error, Finding};

use crate::{cassandra::CqlError, jmx::JmxError, store::StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// It needs a person.
    Lasting,
    /// It may go away by itself, as when a node is down.
    Passing,
    Cancelled,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub error: Box<Error>,
    pub cause: Cause,
}

impl Failure {
    pub fn lasting(message: String, hint: impl Into<String>) -> Self {
        Error::new(Code::Failed, message).hint(hint).into()
    }

    pub fn passing(message: String, hint: &str) -> Self {
        Self { cause: Cause::Passing, ..Self::lasting(message, hint) }
    }

    pub fn cancelled() -> Self {
        Self { error: Error::new(Code::Failed, "the run was cancelled").into(), cause: Cause::Cancelled }
    }

    /// None unless there is an error among the findings.
    pub fn refusal(findings: &[Finding], cause: Cause) -> Option<Self> {
        let errors: Vec<Finding> = findings.iter().filter(|it| it.is_error()).cloned().collect();
        let (first, more) = (errors.first()?, errors.len() - 1);
        let message = first.message.clone() + &if more > 0 { format!(" (and {more} more)") } else { String::new() };
        Some(Self {
            error: Error { hint: first.hint.clone(), findings: errors, ..Error::new(Code::Refused, message) }.into(),
            cause,
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            cause: if error.code == Code::Unreachable { Cause::Passing } else { Cause::Lasting },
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
        Self { cause: Cause::Passing, ..Error::from(error).into() }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self { cause: Cause::Passing, ..Error::from(error).into() }
    }
}

pub trait During<T> {
    /// Says what could not be done, and to what.
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure>;
}

impl<T> During<T> for Result<T, CqlError> {
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure> {
        self.map_err(|error| {
            let may_pass = error.is_transient() || matches!(error, CqlError::Denylisted(_) | CqlError::Truncate(_));
            Failure {
                cause: if may_pass { Cause::Passing } else { Cause::Lasting },
                error: error.during(format!("{doing} {subject}")).into(),
            }
        })
    }
}
