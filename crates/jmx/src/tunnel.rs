//! A command whose standard input and output stand in for a socket.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncReadExt, Join, join},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time,
};

use crate::Error;

/// How much of the command's standard error is kept. The cause stands at its end.
const KEPT_STDERR_BYTES: usize = 4096;
/// How long a command may take to end, once its connection has failed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// The command is killed when this value is dropped.
pub struct Tunnel {
    program: String,
    child: Child,
    stderr: JoinHandle<String>,
}

impl Tunnel {
    pub fn open(mut command: Command) -> Result<(Self, Join<ChildStdout, ChildStdin>), Error> {
        let program = command.as_std().get_program().display().to_string();
        let not_started = |cause| Error::TunnelNotStarted {
            program: program.clone(),
            cause,
        };

        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped());
        command.stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().map_err(not_started)?;

        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(not_started(io::ErrorKind::BrokenPipe.into()));
        };

        let tunnel = Self {
            program,
            child,
            stderr: tokio::spawn(read_tail(stderr)),
        };
        Ok((tunnel, join(stdout, stdin)))
    }

    /// The command's own account of a connection that broke, if the command has failed.
    pub async fn failure(mut self) -> Option<Error> {
        let ended = time::timeout(EXIT_TIMEOUT, self.child.wait()).await;
        let status = ended.ok()?.ok()?;
        if status.success() {
            return None;
        }

        // A process that the command left behind may hold its standard error open.
        let stderr = match time::timeout(EXIT_TIMEOUT, self.stderr).await {
            Ok(Ok(text)) => text,
            _ => String::new(),
        };
        Some(Error::TunnelEnded {
            program: self.program,
            status,
            stderr,
        })
    }
}

/// Reads all the time, so that a talkative command never blocks on a full pipe.
async fn read_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::new();
    while let Ok(1..) = stderr.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    String::from_utf8_lossy(&tail).into_owned()
}
