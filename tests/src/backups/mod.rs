//! Runs `cassmask backup`, and loads what it writes.

mod medusa;
mod s3;
pub mod shop;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

pub use medusa::Medusa;
pub use s3::S3;
use serde_json::Value;

use crate::{
    process::{self, entries},
    reply::Reply,
    scene::Scene,
    sstables::{self, Snapshot},
    tools::program,
};

/// `cassmask`, in the scene's folder and with its variables. The words of `line` are set apart by spaces.
pub fn cassmask(scene: &Scene<'_>, line: &str) -> Command {
    let mut command = process::tethered(program("cassmask"));
    command.current_dir(&scene.folder).envs(scene.env.clone());
    command.args(scene.fill(line).split_whitespace());
    command
}

/// Masks the scene's keyspace with its ruleset and secret. `options` name the input and the output.
pub fn command(scene: &Scene<'_>, options: &str) -> Command {
    let line = format!("backup $ks --ruleset rules.yaml --secret-file secret {options}");
    cassmask(scene, &line)
}

pub fn mask(scene: &Scene<'_>, options: &str) -> Reply {
    Reply::of(&mut command(scene, options))
}

/// Takes a snapshot of the scene's keyspace, and masks it into a new folder.
#[track_caller]
pub fn snapshot_and_mask(scene: &Scene<'_>, options: &str) -> Masked {
    let from = Snapshot::take(scene).options();
    let output = format!("masked{}", process::serial());

    mask(scene, &format!("{from} --to {output} {options}")).exits(0);
    Masked::at(scene, &output)
}

/// A masked backup in folders.
pub struct Masked {
    pub path: PathBuf,
    keyspace: String,
}

impl Masked {
    /// `path` starts at the folder of the scene whose keyspace was masked.
    pub fn at(scene: &Scene<'_>, path: &str) -> Self {
        Self {
            path: scene.folder.join(path),
            keyspace: scene.keyspace.clone(),
        }
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.read("manifest.json")).unwrap()
    }

    pub fn folder(&self, table: &str) -> PathBuf {
        self.path.join(&self.keyspace).join(table)
    }

    pub fn files(&self, table: &str) -> Vec<PathBuf> {
        entries(&self.folder(table))
    }

    /// Runs `schema.cql` or `views.cql` for the target's keyspace.
    #[track_caller]
    pub fn run_script(&self, file: &str, target: &Scene<'_>) {
        let own_name = format!("\"{}\"", self.keyspace);
        target.cql(&self.read(file).replace(&own_name, "$ks"));
    }

    /// Creates the tables in the target's keyspace, and imports their files.
    #[track_caller]
    pub fn load_into(&self, target: &Scene<'_>) {
        self.run_script("schema.cql", target);
        self.import_into(target);
    }

    pub fn import_into(&self, target: &Scene<'_>) {
        for folder in entries(&self.path.join(&self.keyspace)) {
            let table = folder.file_name().unwrap().to_string_lossy();
            sstables::import(target, &table, &folder);
        }
    }
}

/// The paths of all files below the folder, from there, and sorted.
pub fn files_below(folder: &Path) -> Vec<String> {
    let mut find = Command::new("find");
    find.arg(folder).args(["-type", "f", "-printf", "%P\\n"]);

    let mut files: Vec<String> = Reply::of(&mut find).out.lines().map(String::from).collect();
    files.sort();
    files
}
