//! Why a run stopped, and whether to try again.

use std::fmt::Display;

use cassmask_cassandra::{admin::JmxError, cql::CqlError};
use cassmask_model::{Code, Error, Finding};
use tokio::task::{JoinError, spawn_blocking};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A person has to remove the cause.
    Permanent,
    /// The cause may go away by itself, as when a node is down.
    Transient,
    Cancelled,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub error: Box<Error>,
    pub cause: Cause,
}

impl Failure {
    pub fn new(error: Error, cause: Cause) -> Self {
        Self {
            error: Box::new(error),
            cause,
        }
    }

    pub fn permanent(message: String, hint: impl Into<String>) -> Self {
        let error = Error::new(Code::Failed, message).hint(hint);
        Self::new(error, Cause::Permanent)
    }

    pub fn transient(message: String, hint: &str) -> Self {
        let error = Error::new(Code::Failed, message).hint(hint);
        Self::new(error, Cause::Transient)
    }

    pub fn cancelled() -> Self {
        let error = Error::new(Code::Failed, "the run was cancelled");
        Self::new(error, Cause::Cancelled)
    }

    /// The refusal that the errors among these findings amount to, if there are any.
    pub fn refusal(findings: &[Finding], cause: Cause) -> Option<Self> {
        let mut errors = findings.to_vec();
        errors.retain(Finding::is_error);
        let (first, others) = errors.split_first()?;

        let message = if others.is_empty() {
            first.message.clone()
        } else {
            format!("{} (and {} more)", first.message, others.len())
        };
        let error = Error {
            hint: first.hint.clone(),
            findings: errors,
            ..Error::new(Code::Refused, message)
        };
        Some(Self::new(error, cause))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let cause = if error.code == Code::Unreachable {
            Cause::Transient
        } else {
            Cause::Permanent
        };
        Self::new(error, cause)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        *failure.error
    }
}

impl From<JmxError> for Failure {
    fn from(error: JmxError) -> Self {
        Self::new(Error::from(error), Cause::Transient)
    }
}

/// Does work that blocks on a thread of its own, so that the run can be cancelled meanwhile.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    spawn_blocking(work).await.map_err(crashed)?
}

pub fn crashed(error: JoinError) -> Failure {
    let message = if error.is_panic() {
        "a worker crashed; the daemon's log says where"
    } else {
        "the daemon is stopping"
    };
    Error::new(Code::Internal, message).into()
}

pub trait During<T> {
    /// Turns the error into a failure that says what could not be done, and to what.
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure>;
}

impl<T> During<T> for Result<T, CqlError> {
    fn during(self, doing: &str, subject: impl Display) -> Result<T, Failure> {
        self.map_err(|error| {
            let cause = cause_of(&error);
            Failure::new(error.during(format!("{doing} {subject}")), cause)
        })
    }
}

fn cause_of(error: &CqlError) -> Cause {
    // A block may be lifted, and a TRUNCATE fails when a node is away.
    let may_go_away = matches!(error, CqlError::Denylisted(_) | CqlError::Truncate(_));
    if error.is_transient() || may_go_away {
        Cause::Transient
    } else {
        Cause::Permanent
    }
}
