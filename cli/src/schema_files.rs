//! Reads the files and folders that `--schema` names.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cassmask_model::{
    Finding,
    cql::script::Script,
    text::{decode, read_file},
};

/// Applies each file to the script, in the order given.
pub fn read_into(script: &mut Script, paths: &[PathBuf]) -> Result<(), Finding> {
    for path in paths {
        let files = if path.is_dir() {
            migrations_in(path)?
        } else {
            vec![path.clone()]
        };

        for file in files {
            let name = file.to_string_lossy();
            let bytes = read_file(&file).map_err(|error| cannot_read(&file, &error))?;
            script.read(&name, &decode(&name, &bytes)?)?;
        }
    }
    Ok(())
}

pub fn cannot_read(path: &Path, error: &io::Error) -> Finding {
    Finding::error(format!("cannot read {}: {error}", path.display()))
}

fn migrations_in(folder: &Path) -> Result<Vec<PathBuf>, Finding> {
    let entries: io::Result<Vec<_>> = fs::read_dir(folder).and_then(Iterator::collect);
    let entries = entries.map_err(|error| cannot_read(folder, &error))?;

    let mut files = Vec::new();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if is_migration(&name) {
            files.push((numbers_in(&name), entry.path()));
        }
    }
    if files.is_empty() {
        let message = format!("{} has no file whose name ends in .cql", folder.display());
        return Err(Finding::error(message).hint("give each file with a --schema of its own"));
    }

    files.sort();
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

/// A file that undoes a migration is none.
fn is_migration(name: &str) -> bool {
    let Some(stem) = name.strip_suffix(".cql") else {
        return false;
    };
    !stem.starts_with('.') && !stem.ends_with(".down")
}

/// The numbers of the version in a name, by which `V2__add` comes before `V2.1__fix` and `V10__drop`.
fn numbers_in(name: &str) -> Vec<u128> {
    let from_first_digit = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let parts = from_first_digit.split(|c: char| !c.is_ascii_digit());
    parts.map_while(|part| part.parse().ok()).collect()
}
