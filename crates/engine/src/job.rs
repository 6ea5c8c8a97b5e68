//! What a job is to do.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    num::NonZeroU32,
    path::PathBuf,
    sync::Arc,
};

use cassmask_model::{Finding, text::read_file};
use cassmask_rules::ruleset::Ruleset;

use crate::storage::Location;

#[derive(Clone)]
pub struct Job {
    pub name: String,
    /// The cluster and the keyspace that are written. A job with an `output` names no cluster.
    pub cluster: String,
    pub keyspace: String,
    /// A job without a source masks in place.
    pub source: Option<Source>,
    pub output: Option<Output>,
    pub rules: Arc<Rules>,
    pub unlisted: Unlisted,
    pub snapshots: Snapshots,
    pub on_changed: OnChanged,
    pub on_denylisted: OnDenylisted,
    pub on_leak: OnLeak,
    pub max_rows_per_second: Option<NonZeroU32>,
    pub page_rows: Option<NonZeroU32>,
}

impl Job {
    pub fn backup(&self) -> Option<&BackupSettings> {
        match &self.source.as_ref()?.input {
            Input::Backup(settings) => Some(settings),
            Input::Cluster { .. } => None,
        }
    }

    /// The keyspaces that are written.
    pub fn keyspaces(&self) -> BTreeSet<String> {
        let mut keyspaces = self.rules.ruleset.keyspaces();
        if let Some(output) = &self.output {
            keyspaces.extend(output.other_keyspaces.iter().cloned());
        }
        keyspaces
    }

    /// The keyspaces that are read.
    pub fn source_keyspaces(&self) -> BTreeSet<String> {
        let written = self.keyspaces();
        written
            .iter()
            .map(|name| self.source_name(name).to_owned())
            .collect()
    }

    /// Only the job's own keyspace can have another name in the source.
    pub fn source_name<'a>(&'a self, keyspace: &'a str) -> &'a str {
        match &self.source {
            Some(source) if keyspace == self.keyspace => &source.keyspace,
            _ => keyspace,
        }
    }
}

/// What a copy reads.
#[derive(Clone)]
pub struct Source {
    pub input: Input,
    pub keyspace: String,
}

#[derive(Clone)]
pub enum Input {
    Cluster {
        name: String,
        max_rows_per_second: Option<NonZeroU32>,
    },
    Backup(BackupSettings),
}

#[derive(Clone)]
pub struct BackupSettings {
    /// The data directory of each node, or one store of Medusa.
    pub locations: Vec<Location>,
    /// None for the latest.
    pub name: Option<String>,
    /// A backup that lacks a node is taken as it is.
    pub is_partial: bool,
}

/// Where a masked backup goes, if not into a cluster.
#[derive(Clone)]
pub struct Output {
    pub location: Location,
    pub format: Format,
    /// Keyspaces to write although the ruleset does not name them.
    pub other_keyspaces: Vec<String>,
    pub part: Part,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Folders,
    Medusa,
}

/// How much of a masked backup one process makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Prepare { shards: NonZeroU32 },
    Gather { shard: u32 },
    Mask { shard: u32 },
    Finish,
}

/// What to do about columns and fields with neither a rule nor a line under `keep`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unlisted {
    Refuse,
    Keep,
}

/// What to do about the snapshots that TRUNCATE writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Snapshots {
    Erase,
    Keep,
}

/// What to do about tables that have changed since they were masked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnChanged {
    Refuse,
    Keep,
    Mask,
}

/// What to do about denylisted partitions, which cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnDenylisted {
    Refuse,
    Drop,
}

/// What to do about a hit of the leak search that `allow` does not name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnLeak {
    Refuse,
    Warn,
}

/// A ruleset, and the files that it read, as they were at one moment.
pub struct Rules {
    pub ruleset: Ruleset,
    pub hash: String,
    /// What is wrong with the ruleset, whatever the cluster holds.
    pub findings: Vec<Finding>,
    /// The folder that the ruleset's file names are relative to.
    pub folder: PathBuf,
    /// The files by name. One that could not be read has no content.
    pub files: BTreeMap<String, Option<Arc<[u8]>>>,
}

impl Rules {
    pub fn file(&self, name: &str) -> io::Result<Arc<[u8]>> {
        if let Some(Some(bytes)) = self.files.get(name) {
            return Ok(bytes.clone());
        }
        if self.is_sound() {
            return Err(io::ErrorKind::NotFound.into());
        }

        // A ruleset with errors never runs. Reading the disk now only makes its findings exact.
        let bytes = read_file(&self.folder.join(name))?;
        Ok(Arc::from(bytes))
    }

    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }
}
