//! Tells from what nodetool printed whether it failed, and why.

use std::{net::IpAddr, process::Output};

use crate::admin::{
    JmxError,
    command::{failure_to_reach, last_words},
    error::ALLOW_WRITING,
};

const LOGIN_REFUSALS: [&str; 4] = [
    "Credentials required",
    "Invalid username or password",
    "Authentication error",
    "FailedLoginException",
];
const TLS_FAILURES: [&str; 2] = ["non-JRMP server", "SSLHandshakeException"];
/// What a shell exits with when it cannot run a program, and when it cannot find one.
const NOT_RUN: [i32; 2] = [126, 127];

pub fn stdout_or_error(address: IpAddr, ended: &Output) -> Result<String, JmxError> {
    let stdout = String::from_utf8_lossy(&ended.stdout);
    let stderr = String::from_utf8_lossy(&ended.stderr);

    // `sjk` exits with 0 when its call fails.
    let reported = stderr.lines().find(|line| reports_failure(line));
    if reported.is_none() && ended.status.success() {
        return Ok(stdout.into_owned());
    }

    if let Some(error) = refusal(address, &stderr).or_else(|| failure_to_reach(address, &stderr)) {
        return Err(error);
    }

    let reason = match reported {
        Some(line) => line.into(),
        None => last_words(&format!("{stdout}\n{stderr}")),
    };
    if ended
        .status
        .code()
        .is_some_and(|code| NOT_RUN.contains(&code))
    {
        let fix = "give nodetool's full path, as it is on the node";
        return Err(JmxError::unusable(address, &reason, fix));
    }
    Err(JmxError::failed(address, &reason))
}

fn reports_failure(line: &str) -> bool {
    line.contains("Exception") || line.starts_with("MBean not found") || line.starts_with("No such")
}

/// nodetool says "Failed to connect" of these too, although the node has answered.
fn refusal(address: IpAddr, stderr: &str) -> Option<JmxError> {
    stderr.lines().find_map(|line| {
        let says = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));

        if says(&LOGIN_REFUSALS) {
            let fix = "give nodetool a login among its words, with `-u` and `-pwf`";
            Some(JmxError::unusable(address, line, fix))
        } else if says(&TLS_FAILURES) {
            let fix = "check nodetool's `--ssl`, and its nodetool-ssl.properties";
            Some(JmxError::unusable(address, line, fix))
        } else if says(&["Invalid access level"]) {
            Some(JmxError::denied(address, line, ALLOW_WRITING))
        } else if says(&["Access Denied"]) {
            let fix = "GRANT the role its permissions on the MBeans, as the manual's page on JMX lists them";
            Some(JmxError::denied(address, line, fix))
        } else {
            None
        }
    })
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

    use super::*;

    #[test]
    fn a_failure_is_classed_and_quoted_by_its_cause() {
        let banner = "Warning: Permanently added 'db1' (ED25519)\r\nWho connects here agrees\n";
        let failed = "nodetool: Failed to connect to '127.0.0.1:7199' -";

        for (code, stderr, expected) in [
            (
                255,
                format!("{banner}ops@db1: Permission denied (publickey).\r\n"),
                "cannot be used: ops@db1: Permission denied (publickey).",
            ),
            (
                255,
                "No ED25519 host key is known\nHost key verification failed.\n".into(),
                "cannot be used: Host key verification failed.",
            ),
            (
                255,
                "Load key: Permission denied\nssh: connect to db1: No route to host\n".into(),
                "cannot be reached: ssh: connect to db1: No route to host",
            ),
            (
                1,
                format!("{failed} ConnectException: 'Connection refused'."),
                "cannot be reached: nodetool: Failed to connect",
            ),
            (
                1,
                format!("{failed} FailedLoginException: 'Invalid username or password'."),
                "cannot be used: nodetool: Failed to connect",
            ),
            (
                1,
                format!("{failed} ConnectIOException: 'non-JRMP server at remote endpoint'."),
                "cannot be used: nodetool: Failed to connect",
            ),
            (
                127,
                "sh: 1: nodetool: not found".into(),
                "cannot be used: sh: 1: nodetool: not found",
            ),
            (
                0,
                "java.lang.IllegalArgumentException: Unknown table connections".into(),
                "failed: java.lang.IllegalArgumentException: Unknown table connections",
            ),
            (
                2,
                "java.io.FileNotFoundException: /data (Permission denied)".into(),
                "failed: java.io.FileNotFoundException",
            ),
            (
                0,
                "java.lang.SecurityException: Access Denied".into(),
                "denies the call",
            ),
            (
                1,
                "WARNING: an old option\nKeyspace [connect] does not exist.\n".into(),
                "failed: Keyspace [connect] does not exist.",
            ),
            (1, String::new(), "failed: it gave no reason"),
        ] {
            let ended = Output {
                status: ExitStatus::from_raw(code << 8),
                stdout: Vec::new(),
                stderr: stderr.into_bytes(),
            };
            let error = stdout_or_error([127, 0, 0, 1].into(), &ended).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
