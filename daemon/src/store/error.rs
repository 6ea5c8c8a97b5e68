//! Why the state cannot be read or written.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use cassmask_model::{Code, Error};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0} is in use by another cassmaskd, or by cassmask")]
    InUse(PathBuf),
    #[error("{0} is damaged, or is not a state file of cassmask; it was left as it is")]
    Damaged(PathBuf),
    #[error("{0} has format {1}, from a newer cassmask; it was left as it is")]
    Newer(PathBuf, u32),
    #[error("cannot use {0}: {1}")]
    Disk(PathBuf, String),
}

impl StoreError {
    pub(super) fn disk(path: &Path, cause: impl Display) -> Self {
        Self::Disk(path.into(), cause.to_string())
    }

    fn hint(&self) -> &'static str {
        match self {
            Self::InUse(_) => "stop that one, or give this one a `state_dir` of its own",
            Self::Damaged(_) => {
                "restore it, or move it away and keep the secret beside it; \
                 `job run --take-over` finishes what was interrupted"
            }
            Self::Newer(..) => "upgrade cassmask",
            Self::Disk(..) => "check the free space and the permissions of `state_dir`",
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(Code::Internal, error.to_string()).hint(error.hint())
    }
}
