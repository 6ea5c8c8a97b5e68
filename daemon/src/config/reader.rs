//! Reads the files that a configuration names, and remembers which they were.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use cassmask_core::yaml::{self, Node};
use cassmask_schemas::Finding;
use secrecy::SecretString;

pub const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn read_limited(path: &Path) -> io::Result<Arc<[u8]>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes.into())
}

pub struct Reader {
    folder: PathBuf,
    /// Each file that was asked for, with the hash of what it held.
    pub seen: BTreeMap<PathBuf, Option<blake3::Hash>>,
}

impl Reader {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), seen: BTreeMap::new() }
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        // Outside the unit, as for `--check`, they are where systemd puts them while it runs.
        let credentials =
            || std::env::var_os("CREDENTIALS_DIRECTORY").unwrap_or("/run/credentials/cassmaskd.service".into());
        path.strip_prefix("$CREDENTIALS_DIRECTORY")
            .map_or_else(|_| self.folder.join(path), |name| Path::new(&credentials()).join(name))
    }

    /// A program with a slash in its name is a path like any other.
    pub fn command(&self, mut words: Vec<String>) -> Vec<String> {
        if let Some(program) = words.first_mut().filter(|program| program.contains('/')) {
            *program = self.resolve(Path::new(program)).to_string_lossy().into();
        }
        words
    }

    pub fn read(&mut self, path: &Path) -> io::Result<Arc<[u8]>> {
        let path = self.resolve(path);
        let bytes = read_limited(&path);
        self.seen.insert(path, bytes.as_ref().ok().map(|bytes| blake3::hash(bytes)));
        bytes
    }

    /// `node` is the key that names the file.
    pub fn bytes(&mut self, path: &Path, node: &Node) -> Result<Arc<[u8]>, Finding> {
        self.read(path).map_err(|error| {
            node.error(format!("cannot read {}: {error}", self.resolve(path).display()))
                .hint("a relative path starts at the configuration file, and the daemon's user must be able to read it")
        })
    }

    /// A file's one line, without its line end.
    pub fn secret(&mut self, path: &Path, node: &Node) -> Result<SecretString, Finding> {
        let text = yaml::decode(&path.to_string_lossy(), &self.bytes(path, node)?)?;
        match text.trim_matches(['\r', '\n']) {
            "" => Err(node.error(format!("{} is empty", path.display()))),
            line => Ok(line.into()),
        }
    }
}

/// The node under `key`, or failing that the map itself: where a mistake in it is shown.
pub fn at<'a>(map: &'a Node, key: &str) -> &'a Node {
    let exact = map.entries().into_iter().flatten().find(|(name, _)| name.text() == Some(key));
    exact.map(|(_, value)| value).or_else(|| map.get(key)).unwrap_or(map)
}
