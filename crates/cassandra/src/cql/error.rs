//! The driver's errors, reduced to what decides our next step, and to words that quote no value.

use cassmask_model::{Code, Error};
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};

use crate::verifier::WRONG_NAME_HINT;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CqlError {
    /// The request was not sent.
    #[error("no node can be reached")]
    NoConnection,
    #[error("{0}; {WRONG_NAME_HINT}")]
    WrongName(String),
    #[error("the connection broke")]
    Broken,
    #[error("the request timed out")]
    Timeout,
    #[error("only {alive} of the {required} replicas needed are up")]
    Unavailable { required: i32, alive: i32 },
    #[error("the node is overloaded or still starting")]
    Overloaded,
    #[error("a replica failed the request; its log says why")]
    ReplicaFailed,
    /// With the partition's token, once a scan has narrowed it down.
    #[error("{} has more tombstones in a row than a read may pass", partition(*.0))]
    Tombstones(Option<i64>),
    /// The server's words, which name the key in hex.
    #[error("a partition of the table is denylisted")]
    Denylisted(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("the guardrail {0} forbids it")]
    Guardrail(String),
    /// The server's words, or for a statement with data in it ours.
    #[error("{0}")]
    Invalid(String),
    #[error("TRUNCATE failed: {0}")]
    Truncate(String),
    #[error("the server's reply cannot be read")]
    Malformed,
}

fn partition(token: Option<i64>) -> String {
    token.map_or("the table".into(), |token| {
        format!("the partition with token {token}")
    })
}

impl CqlError {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::NoConnection
                | Self::Broken
                | Self::Timeout
                | Self::Unavailable { .. }
                | Self::Overloaded
                | Self::ReplicaFailed
        )
    }

    /// Whether a write that failed this way may have been applied.
    pub fn is_uncertain(&self) -> bool {
        matches!(
            self,
            Self::Broken | Self::Timeout | Self::ReplicaFailed | Self::Overloaded
        )
    }

    /// For statements that carry cells, which the server may quote.
    pub(super) fn scrubbed(self) -> Self {
        const HARMLESS: [&str; 6] = [
            "Batch too large",
            "Request is too big",
            "Undefined column name",
            "table ",
            "unconfigured table",
            "keyspace ",
        ];
        match self {
            Self::Invalid(words) if HARMLESS.iter().any(|start| words.starts_with(start)) => {
                Self::Invalid(words)
            }
            Self::Invalid(_) => Self::Invalid(
                "the server rejects it; its words are withheld, since they may quote a value"
                    .into(),
            ),
            other => other,
        }
    }

    /// As the end of a sentence that starts with what could not be done.
    pub fn during(self, doing: impl std::fmt::Display) -> Error {
        let error = |code| Error::new(code, format!("cannot {doing}: {self}"));
        match &self {
            Self::NoConnection | Self::Broken | Self::Unavailable { .. } => {
                error(Code::Unreachable).hint("`nodetool status` shows which nodes are down")
            }
            Self::Unauthorized(_) => {
                error(Code::NotAllowed).hint("`cassmaskctl doctor` prints the GRANT statements that are missing")
            }
            Self::Denylisted(_) => error(Code::Failed).hint("`cassmaskctl denylist list` shows it"),
            Self::Tombstones(_) => error(Code::Failed).hint(
                "while the job runs, raise tombstone_failure_threshold on every node; or purge them, with a low \
                 gc_grace_seconds and `nodetool compact`",
            ),
            _ => error(Code::Failed),
        }
    }
}

impl From<RequestAttemptError> for CqlError {
    fn from(error: RequestAttemptError) -> Self {
        let (error, words) = match error {
            RequestAttemptError::DbError(error, words) => (error, words),
            RequestAttemptError::BrokenConnectionError(_)
            | RequestAttemptError::UnableToAllocStreamId => {
                return Self::Broken;
            }
            _ => return Self::Malformed,
        };
        match error {
            DbError::Unavailable {
                required, alive, ..
            } => Self::Unavailable { required, alive },
            DbError::ReadTimeout { .. } | DbError::WriteTimeout { .. } => Self::Timeout,
            DbError::Overloaded | DbError::IsBootstrapping | DbError::Unprepared { .. } => {
                Self::Overloaded
            }
            DbError::ServerError if words.contains("AllowAllAuthorizer") => Self::Invalid(words),
            DbError::ReadFailure { .. } if words.contains("READ_TOO_MANY_TOMBSTONES") => {
                Self::Tombstones(None)
            }
            DbError::ReadFailure { .. } | DbError::WriteFailure { .. } | DbError::ServerError => {
                Self::ReplicaFailed
            }
            DbError::Unauthorized if words.contains("Unable to perform") => Self::Overloaded,
            DbError::Unauthorized => Self::Unauthorized(words),
            DbError::TruncateError => Self::Truncate(words),
            _ if words.contains(" denylisted ") => Self::Denylisted(words),
            _ => match words
                .split_once("Guardrail ")
                .and_then(|(_, rest)| rest.split_once(" violated"))
            {
                Some((name, _)) => Self::Guardrail(name.into()),
                None => Self::Invalid(words),
            },
        }
    }
}

impl From<PrepareError> for CqlError {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::AllAttemptsFailed { first_attempt } => first_attempt.into(),
            _ => Self::NoConnection,
        }
    }
}

impl From<ExecutionError> for CqlError {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::LastAttemptError(error) => error.into(),
            ExecutionError::PrepareError(error) => error.into(),
            ExecutionError::RequestTimeout(_) => Self::Timeout,
            ExecutionError::EmptyPlan | ExecutionError::ConnectionPoolError(_) => {
                Self::NoConnection
            }
            ExecutionError::BadQuery(_) => {
                Self::Invalid("the statement's values do not fit it".into())
            }
            _ => Self::Broken,
        }
    }
}
