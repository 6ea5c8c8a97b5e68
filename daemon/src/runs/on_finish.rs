//! Checks and runs a job's `on_finish` command. No masking depends on it.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use cassmask_cassandra::admin;
use cassmask_model::{Finding, text::shell_word};
use cassmask_schemas::run::Run;
use nix::unistd::{AccessFlags, access};
use tokio::{io::AsyncWriteExt, time::timeout};

use crate::config::JobConfig;

const TIMEOUT: Duration = Duration::from_secs(60);
/// As much of a script's first line as the kernel reads.
const FIRST_LINE_BYTES: u64 = 256;
/// Where the C library looks for a program when PATH is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Exited(ExitStatus),
    #[error("it was killed after {} s", TIMEOUT.as_secs())]
    TimedOut,
}

/// Gives the command the run as JSON, and waits for it to end.
pub async fn run(program: &str, arguments: &[String], run: &Run) -> Result<(), RunError> {
    let mut line = serde_json::to_vec(run).map_err(io::Error::from)?;
    line.push(b'\n');

    // Standard output is for the data that `cassmask` prints.
    let mut child = admin::command(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(io::stderr())
        .spawn()?;
    let feed_and_wait = async {
        if let Some(mut input) = child.stdin.take() {
            // The command need not read its input.
            _ = input.write_all(&line).await;
        }
        child.wait().await
    };

    let status = timeout(TIMEOUT, feed_and_wait)
        .await
        .map_err(|_| RunError::TimedOut)??;
    if status.success() {
        Ok(())
    } else {
        Err(RunError::Exited(status))
    }
}

#[derive(Debug, thiserror::Error)]
enum CannotStart {
    #[error("does not exist")]
    Missing,
    #[error("cannot be opened: {0}")]
    Inaccessible(io::Error),
    #[error("is a directory")]
    Directory,
    #[error("is not executable")]
    NotExecutable,
    #[error("is not on PATH")]
    NotOnPath,
    #[error("names the interpreter {0:?}, which cannot be run")]
    Interpreter(String),
}

impl CannotStart {
    fn hint(&self, program: &str) -> String {
        let hint = match self {
            Self::NotExecutable => return format!("chmod +x {}", shell_word(program)),
            Self::Missing | Self::Directory => {
                "correct it, or remove `on_finish`; \
                 a relative path starts at the configuration file"
            }
            Self::Inaccessible(_) => {
                "the daemon's user must be able to enter every folder above it"
            }
            Self::NotOnPath => {
                "give its path, and each argument as an item of its own: \
                 `on_finish: [./notify.sh, --quiet]`"
            }
            Self::Interpreter(_) => "correct its `#!` line, and save it with Unix line ends",
        };
        hint.to_owned()
    }
}

/// Why the job's command could not start now, if it could not.
pub fn check(job: &JobConfig) -> Option<Finding> {
    let program = job.file.on_finish.first()?;
    let checked = locate(program).and_then(|path| check_interpreter(&path));
    let cause = checked.err()?;

    let job = &job.name;
    let message = format!("job {job}: the `on_finish` command `{program}` {cause}");
    Some(Finding::error(message).hint(cause.hint(program)))
}

fn locate(program: &str) -> Result<PathBuf, CannotStart> {
    if program.contains('/') {
        check_file(Path::new(program))?;
        return Ok(program.into());
    }

    let folders = env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(program));
    candidates
        .find(|path| check_file(path).is_ok())
        .ok_or(CannotStart::NotOnPath)
}

fn check_file(path: &Path) -> Result<(), CannotStart> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(CannotStart::Missing),
        Err(error) => Err(CannotStart::Inaccessible(error)),
        Ok(metadata) if metadata.is_dir() => Err(CannotStart::Directory),
        Ok(metadata) if metadata.is_file() && access(path, AccessFlags::X_OK).is_ok() => Ok(()),
        Ok(_) => Err(CannotStart::NotExecutable),
    }
}

fn check_interpreter(path: &Path) -> Result<(), CannotStart> {
    // A binary need not be readable, and then there is nothing to check.
    let mut start = Vec::new();
    if let Ok(file) = File::open(path) {
        _ = file.take(FIRST_LINE_BYTES).read_to_end(&mut start);
    }
    let Some(line) = start.strip_prefix(b"#!") else {
        return Ok(());
    };

    let line = String::from_utf8_lossy(line);
    let interpreter = line
        .trim_start_matches([' ', '\t'])
        .split([' ', '\t', '\n'])
        .next()
        .unwrap_or_default();
    check_file(Path::new(interpreter)).map_err(|_| CannotStart::Interpreter(interpreter.to_owned()))
}
