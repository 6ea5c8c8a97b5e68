//! The errors that reach a user. Runs are stored with theirs, so the fields are part of that
//! format.

use serde::{Deserialize, Serialize};

use crate::Finding;

/// The kind of a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The request is malformed, or names something that is not configured.
    Usage,
    /// The daemon or the cluster cannot be reached.
    Unreachable,
    /// Refused; nothing was changed.
    Refused,
    /// Failed; nothing is lost.
    Failed,
    /// A run is interrupted, or a change is stored but not in force everywhere.
    Incomplete,
    /// Timed out waiting; the work goes on.
    Timeout,
    /// The caller, or the daemon's role, is not allowed to.
    NotAllowed,
    /// A fault in the daemon or its disk.
    Internal,
}

/// A failure as a user is told of it: its cause and its fix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            findings: Vec::new(),
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// The same cause, as one finding among others.
    pub fn into_finding(self) -> Finding {
        Finding {
            hint: self.hint,
            ..Finding::error(self.message)
        }
    }
}
