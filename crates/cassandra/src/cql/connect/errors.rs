//! Says why a connection failed, and what to do about it.

use cassmask_model::{Code, Error, text::list};

use crate::{config::ClusterConfig, verifier::WRONG_NAME_HINT};

/// The driver reads the ring and the keyspaces in pages of this many rows, which cannot be set.
pub const DRIVER_PAGE_ROWS: i32 = 1024;

/// The driver nests its causes several deep and gives them as text, so the text is what is read.
pub fn cannot_connect(config: &ClusterConfig, cause: &str) -> Error {
    let error = |code, reason: &str| {
        let ClusterConfig { name, port, .. } = config;
        let hosts = list(&config.hosts);
        let message = format!("cannot connect to cluster {name} at {hosts}, port {port}: {reason}");
        Error::new(code, message)
    };

    if let Some((_, refusal)) = cause.split_once("invalid peer certificate: ") {
        let reason = format!("its certificate is refused: {refusal}");
        return error(Code::Unreachable, &reason).hint(certificate_hint(refusal));
    }
    if cause.contains("password are incorrect") || cause.contains("not permitted to log in") {
        return error(Code::NotAllowed, "the username or password is wrong")
            .hint("check `username` and `password_file`");
    }
    if cause.contains("Authentication is required") {
        return error(Code::NotAllowed, "it asks for a login")
            .hint("set `username` and `password_file`");
    }
    if cause.contains("Guardrail page_size violated") {
        return pages_too_small(config);
    }
    if cause.contains("Connection refused") {
        return error(Code::Unreachable, "connection refused")
            .hint("check `hosts` and `port`, and that the node is up");
    }

    let innermost = cause.rsplit(": ").next().unwrap_or(cause);
    error(Code::Unreachable, innermost)
        .hint("check `hosts` and `port`, and whether the node wants `tls` or a client certificate")
}

fn certificate_hint(refusal: &str) -> &'static str {
    if refusal.contains("not valid for name") {
        WRONG_NAME_HINT
    } else {
        "`ca_file` must hold the certificate's issuers, or the certificate itself. \
         It must be X.509 v3"
    }
}

pub fn pages_too_small(config: &ClusterConfig) -> Error {
    let message = format!(
        "cluster {} has a page_size_fail_threshold under {DRIVER_PAGE_ROWS}, \
         the page size in which the driver reads the ring",
        config.name
    );
    let hint = format!(
        "set `page_size_fail_threshold: {DRIVER_PAGE_ROWS}` or more in cassandra.yaml on every \
         node, or log in as a superuser, whom guardrails do not bind"
    );

    Error::new(Code::Refused, message).hint(hint)
}
