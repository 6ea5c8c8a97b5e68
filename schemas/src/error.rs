//! The error that every method can return, and its codes.

use cassmask_model as model;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Finding;

/// The kind of a failure. It decides both the JSON-RPC code and the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

impl Code {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Usage => 2,
            Self::Unreachable => 3,
            Self::Refused => 4,
            Self::Failed => 5,
            Self::Incomplete => 6,
            Self::Timeout => 7,
            Self::NotAllowed => 8,
            Self::Internal => 9,
        }
    }

    /// JSON-RPC's own code for bad parameters; otherwise 1000 plus the exit code.
    pub fn rpc_code(self) -> i32 {
        match self {
            Self::Usage => -32602,
            other => 1000 + i32::from(other.exit_code()),
        }
    }
}

/// The `data` of every JSON-RPC error that the daemon raises.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// The denylist change, if one was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_id: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            change_id: None,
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

impl From<model::Code> for Code {
    fn from(code: model::Code) -> Self {
        match code {
            model::Code::Usage => Self::Usage,
            model::Code::Unreachable => Self::Unreachable,
            model::Code::Refused => Self::Refused,
            model::Code::Failed => Self::Failed,
            model::Code::Incomplete => Self::Incomplete,
            model::Code::Timeout => Self::Timeout,
            model::Code::NotAllowed => Self::NotAllowed,
            model::Code::Internal => Self::Internal,
        }
    }
}

impl From<model::Error> for Error {
    fn from(error: model::Error) -> Self {
        Self {
            code: error.code.into(),
            message: error.message,
            hint: error.hint,
            change_id: None,
            findings: Finding::all(error.findings),
        }
    }
}
