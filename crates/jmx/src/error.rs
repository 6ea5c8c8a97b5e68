//! Why a call failed.

use std::{fmt, io, process::ExitStatus, time::Duration};

use tokio::time;

use crate::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to {host} on port {port}: {cause}")]
    Connect {
        host: String,
        port: u16,
        cause: io::Error,
    },
    #[error("cannot run {program}: {cause}")]
    TunnelNotStarted { program: String, cause: io::Error },
    #[error("the tunnel {program} ended ({status})")]
    TunnelEnded {
        program: String,
        status: ExitStatus,
        /// The end of the command's standard error.
        stderr: String,
    },
    #[error(
        "port {0} takes a connection but stays silent: it is not JMX's, or the server has stalled"
    )]
    Silent(u16),
    #[error("port {0} hangs up at once: it is not JMX's, or the server is stopping")]
    HangsUp(u16),
    #[error("port {0} answers, but it is not JMX's")]
    NotJmx(u16),
    #[error("port {0} expects TLS")]
    TlsRequired(u16),
    #[error("port {0} does not speak TLS")]
    TlsNotOffered(u16),
    #[error("TLS failed: {0}")]
    Tls(rustls::Error),
    #[error("it asks for a login")]
    LoginRequired,
    #[error("it refuses the login ({0})")]
    LoginRefused(String),
    #[error("the user may not read which server it is")]
    IdentityDenied,
    #[error("it does not say which server it is, perhaps because it is still starting")]
    IdentityUnknown,
    #[error("another server answers than the one that was meant")]
    WrongServer,
    #[error("the user has only `readonly` access")]
    ReadOnly,
    #[error("access is denied ({0})")]
    Denied(String),
    /// The call did not run.
    #[error("the server has forgotten the session")]
    SessionGone,
    /// What the MBean or the server threw.
    #[error("{class}: {message}")]
    Exception { class: String, message: String },
    #[error("no answer came in {} s while {step}", .limit.as_secs())]
    TimedOut { step: Step, limit: Duration },
    #[error("the connection was lost: {0}")]
    Lost(io::Error),
    #[error("its reply cannot be read: {0}")]
    Malformed(#[from] Malformed),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let wrapped = error.get_ref();
        match wrapped.and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(cause) => Self::Tls(cause.clone()),
            None => Self::Lost(error),
        }
    }
}

/// What the client was doing when its time ran out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Connecting,
    LookingUp,
    LoggingIn,
    Calling,
}

impl Step {
    pub(crate) async fn within<T>(
        self,
        limit: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        match time::timeout(limit, work).await {
            Ok(result) => result,
            Err(_) => Err(Error::TimedOut { step: self, limit }),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Connecting => "connecting",
            Self::LookingUp => "asking the RMI registry",
            Self::LoggingIn => "logging in",
            Self::Calling => "waiting for the call",
        })
    }
}
