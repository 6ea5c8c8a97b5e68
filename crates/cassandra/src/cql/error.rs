//! The driver's errors, reduced to what decides our next step, and to words that quote no value.

use std::fmt::Display;

use cassmask_model::{Code, Error};
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};

use crate::verifier::WRONG_NAME_HINT;

/// The server's messages that start like this quote no value.
const HARMLESS_PREFIXES: [&str; 6] = [
    "Batch too large",
    "Request is too big",
    "Undefined column name",
    "table ",
    "unconfigured table",
    "keyspace ",
];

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
    /// The error holds the partition's token once a scan has narrowed it down.
    #[error("{} has more tombstones in a row than a read may pass", partition_or_table(*.0))]
    Tombstones(Option<i64>),
    /// The server's words, which name the key in hex.
    #[error("a partition of the table is denylisted")]
    Denylisted(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("the guardrail {0} forbids it")]
    Guardrail(String),
    /// The server's words, or ours if the statement has data in it.
    #[error("{0}")]
    Invalid(String),
    #[error("TRUNCATE failed: {0}")]
    Truncate(String),
    #[error("the server's reply cannot be read")]
    Malformed,
}

fn partition_or_table(token: Option<i64>) -> String {
    match token {
        Some(token) => format!("the partition with token {token}"),
        None => "the table".into(),
    }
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

    /// Withholds the server's words about a statement that carries cells, which they may quote.
    pub(super) fn without_values(self) -> Self {
        match self {
            Self::Invalid(words) if !is_harmless(&words) => Self::Invalid(
                "the server rejects it; its words are withheld, since they may quote a value"
                    .into(),
            ),
            other => other,
        }
    }

    /// The error for the user: "cannot `doing`: ...".
    pub fn during(self, doing: impl Display) -> Error {
        let error = |code| Error::new(code, format!("cannot {doing}: {self}"));

        match &self {
            Self::NoConnection | Self::Broken | Self::Unavailable { .. } => {
                error(Code::Unreachable).hint("`nodetool status` shows which nodes are down")
            }
            Self::Unauthorized(_) => error(Code::NotAllowed)
                .hint("`cassmaskctl doctor` prints the GRANT statements that are missing"),
            Self::Denylisted(_) => error(Code::Failed).hint("`cassmaskctl denylist list` shows it"),
            Self::Tombstones(_) => error(Code::Failed).hint(
                "while the job runs, raise tombstone_failure_threshold on every node; \
                 or purge them, with a low gc_grace_seconds and `nodetool compact`",
            ),
            _ => error(Code::Failed),
        }
    }

    /// The protocol has one code for several causes, which only the server's words tell apart.
    fn from_server(error: DbError, words: String) -> Self {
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
            // The node could not read the role's permissions just now.
            DbError::Unauthorized if words.contains("Unable to perform") => Self::Overloaded,
            DbError::Unauthorized => Self::Unauthorized(words),
            DbError::TruncateError => Self::Truncate(words),
            _ if words.contains(" denylisted ") => Self::Denylisted(words),
            _ => match violated_guardrail(&words) {
                Some(name) => Self::Guardrail(name.into()),
                None => Self::Invalid(words),
            },
        }
    }
}

fn is_harmless(words: &str) -> bool {
    HARMLESS_PREFIXES
        .iter()
        .any(|prefix| words.starts_with(prefix))
}

fn violated_guardrail(words: &str) -> Option<&str> {
    let (_, rest) = words.split_once("Guardrail ")?;
    let (name, _) = rest.split_once(" violated")?;
    Some(name)
}

impl From<RequestAttemptError> for CqlError {
    fn from(error: RequestAttemptError) -> Self {
        match error {
            RequestAttemptError::DbError(error, words) => Self::from_server(error, words),
            RequestAttemptError::BrokenConnectionError(_)
            | RequestAttemptError::UnableToAllocStreamId => Self::Broken,
            _ => Self::Malformed,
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
