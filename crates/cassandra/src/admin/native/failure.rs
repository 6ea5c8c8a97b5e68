//! Gives each failure of the JMX client its class and its fix.

use std::net::IpAddr;

use cassmask_jmx::Error;

use super::NativeSettings;
use crate::{
    admin::{
        JmxError,
        command::{cannot_run, failure_to_reach, last_words},
        error::{ALLOW_WRITING, CHECK_LOGIN, shortened},
        transport::STORAGE_SERVICE,
    },
    verifier::is_wrong_name,
};

const METRICS_DOMAIN: &str = "org.apache.cassandra.metrics:";

/// What a Cassandra role needs on an MBean. A node's refusal does not say which was missing.
#[derive(Clone, Copy)]
pub enum Permission {
    Select,
    Modify,
    Execute,
}

impl Permission {
    /// The statement that gives a role this permission.
    pub fn grant(self, bean: &str, role: &str) -> String {
        let permission = match self {
            Self::Select => "SELECT",
            Self::Modify => "MODIFY",
            Self::Execute => "EXECUTE",
        };
        let resource = if bean.starts_with(METRICS_DOMAIN) {
            format!("MBEANS '{METRICS_DOMAIN}*'")
        } else {
            format!("MBEAN '{bean}'")
        };
        let role = role.replace('\'', "''");

        format!("GRANT {permission} ON {resource} TO '{role}';")
    }
}

/// `grant` gives the statement that would allow the call.
pub fn explain(
    error: Error,
    address: IpAddr,
    settings: &NativeSettings,
    grant: impl FnOnce() -> String,
) -> JmxError {
    let reason = error.to_string();
    let unusable = |fix: &str| JmxError::unusable(address, &reason, fix);

    match error {
        Error::Connect { .. }
        | Error::Silent(_)
        | Error::HangsUp(_)
        | Error::IdentityUnknown
        | Error::SessionGone
        | Error::TimedOut { .. }
        | Error::Lost(_) => JmxError::Unreachable(address, reason),

        Error::TunnelNotStarted { program, cause } => cannot_run(address, &program, &cause),
        Error::TunnelEnded { stderr, .. } => {
            failure_to_reach(address, &stderr).unwrap_or_else(|| {
                let reason = format!("{reason}: {}", last_words(&stderr));
                JmxError::Unreachable(address, shortened(&reason))
            })
        }

        Error::NotJmx(_) if settings.tunnel.is_some() => {
            unusable("check `port` under `jmx`, and that the tunnel prints nothing of its own")
        }
        Error::NotJmx(_) => unusable("under `jmx`, set `port` to JMX_PORT of cassandra-env.sh"),
        Error::TlsRequired(_) => unusable("under `jmx`, add `tls` with the nodes' `ca_file`"),
        Error::TlsNotOffered(_) => {
            unusable("remove `tls` under `jmx`, or turn TLS on for the nodes' JMX")
        }
        Error::Tls(rustls::Error::InvalidCertificate(refusal)) if is_wrong_name(&refusal) => {
            JmxError::WrongName(address, refusal.to_string())
        }
        Error::Tls(rustls::Error::InvalidCertificate(_)) => {
            unusable("under `jmx.tls`, set `ca_file` to the CA of the nodes' certificates")
        }
        Error::Tls(_) => unusable(
            "the node may want a client certificate that it trusts: \
             under `jmx.tls`, check `cert_file` and `key_file`",
        ),

        Error::LoginRequired => unusable("under `jmx`, set `username` and `password_file`"),
        Error::LoginRefused(_) => unusable(CHECK_LOGIN),
        Error::IdentityDenied => {
            unusable(&Permission::Select.grant(STORAGE_SERVICE, settings.username()))
        }
        Error::WrongServer => JmxError::WrongNode(address),

        Error::ReadOnly => JmxError::denied(address, &reason, ALLOW_WRITING),
        Error::Denied(_) => JmxError::denied(address, &reason, &grant()),
        Error::Exception { .. } | Error::Malformed(_) => JmxError::failed(address, &reason),
    }
}
