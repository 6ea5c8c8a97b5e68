//! Why a call to a node's MBeans failed, or cannot be made.

use std::net::IpAddr;

use cassmask_model::{Code, Error};

use crate::verifier::WRONG_NAME_HINT;

/// A node's own words may be a whole stack trace.
const MAX_QUOTED_CHARS: usize = 300;

pub(super) const CHECK_LOGIN: &str = "check `username` and `password_file` under `jmx`";
pub(super) const ALLOW_WRITING: &str = "give the user `readwrite` in the nodes' jmxremote.access";
const CHECK_ADDRESS: &str = "check `jmx` in the configuration. A stock node's JMX listens on \
    loopback alone: from another machine, use \
    `jmx: {tunnel: [ssh, -W, \"localhost:{port}\", \"{address}\"]}`; \
    on the machine of the only node, use `host: localhost`";

#[derive(Debug, Clone, thiserror::Error)]
pub enum JmxError {
    /// A call that was under way may have run.
    #[error("JMX on {0} cannot be reached: {1}")]
    Unreachable(IpAddr, String),
    /// This one call failed.
    #[error("JMX on {0} failed: {1}")]
    Failed(IpAddr, String),
    /// The login lacks the right for this call.
    #[error("JMX on {address} denies the call: {reason}")]
    Denied {
        address: IpAddr,
        reason: String,
        fix: String,
    },
    /// No call gets through until someone mends a login, a key, a certificate or a setting.
    #[error("JMX on {address} cannot be used: {reason}")]
    Unusable {
        address: IpAddr,
        reason: String,
        fix: String,
    },
    #[error("JMX for {0} leads to another node")]
    WrongNode(IpAddr),
    #[error("JMX on {0} is refused: {1}; in `jmx`, {WRONG_NAME_HINT}")]
    WrongName(IpAddr, String),
}

impl JmxError {
    pub(super) fn failed(address: IpAddr, reason: &str) -> Self {
        Self::Failed(address, shortened(reason))
    }

    pub(super) fn unusable(address: IpAddr, reason: &str, fix: &str) -> Self {
        Self::Unusable {
            address,
            reason: shortened(reason),
            fix: fix.into(),
        }
    }

    pub(super) fn denied(address: IpAddr, reason: &str, fix: &str) -> Self {
        Self::Denied {
            address,
            reason: shortened(reason),
            fix: fix.into(),
        }
    }

    /// Whether the same call may succeed later, although nobody mends anything.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(..))
    }

    /// Whether any other call to the node would fail too, until someone mends the cause.
    pub(super) fn stops_every_call(&self) -> bool {
        matches!(
            self,
            Self::Unusable { .. } | Self::WrongNode(_) | Self::WrongName(..)
        )
    }

    pub fn fix(&self) -> &str {
        match self {
            Self::Denied { fix, .. } | Self::Unusable { fix, .. } => fix,
            Self::Unreachable(..) | Self::WrongNode(_) => CHECK_ADDRESS,
            Self::Failed(..) | Self::WrongName(..) => {
                "check `jmx` in the configuration; `{address}` stands for each node's address"
            }
        }
    }
}

pub(super) fn shortened(reason: &str) -> String {
    reason.chars().take(MAX_QUOTED_CHARS).collect()
}

impl From<JmxError> for Error {
    fn from(error: JmxError) -> Self {
        let code = if error.is_transient() {
            Code::Unreachable
        } else {
            Code::Failed
        };

        Self::new(code, error.to_string()).hint(error.fix())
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
