//! Why a call to a node's MBeans failed, or cannot be made.

use std::net::IpAddr;

use cassmask_model::{Code, Error};

use crate::verifier::WRONG_NAME_HINT;

/// A node's own words may be a whole stack trace.
const MAX_QUOTED_CHARS: usize = 300;

#[derive(Debug, Clone, thiserror::Error)]
pub enum JmxError {
    #[error("JMX on {0} cannot be reached: {1}")]
    Unreachable(IpAddr, String),
    #[error("JMX on {0} failed: {1}")]
    Failed(IpAddr, String),
    #[error("JMX for {0} leads to another node")]
    WrongNode(IpAddr),
    #[error("JMX on {0} is refused: {1}; in `jmx`, {WRONG_NAME_HINT}")]
    WrongName(IpAddr, String),
}

impl JmxError {
    pub(super) fn failed(address: IpAddr, reason: &str) -> Self {
        Self::Failed(address, shortened(reason))
    }
}

pub(super) fn shortened(reason: &str) -> String {
    reason.chars().take(MAX_QUOTED_CHARS).collect()
}

impl From<JmxError> for Error {
    fn from(error: JmxError) -> Self {
        let code = match error {
            JmxError::Unreachable(..) => Code::Unreachable,
            JmxError::Failed(..) | JmxError::WrongNode(_) | JmxError::WrongName(..) => Code::Failed,
        };

        Self::new(code, error.to_string())
            .hint("check `jmx` in the configuration; `{address}` stands for each node's address")
    }
}

/// The transport would not deliver a denylist key unchanged.
#[derive(Debug, thiserror::Error)]
pub enum UnsafeKey {
    #[error(
        "the key cannot be passed to nodetool safely, because a shell on the way could change it"
    )]
    ForNodetool,
    #[error(
        "the key cannot be passed to Jolokia, which takes this text for a null or an empty string"
    )]
    ForJolokia,
}
