//! Reads a job's ruleset, and the files that the ruleset names.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cassmask_engine::job::Rules;
use cassmask_rules::{plan, ruleset::Ruleset, yaml::Node};
use jiff::Timestamp;

use super::reader::Reader;

/// `node` is the key that names the ruleset. A mistake becomes one of the rules' findings.
pub fn read(path: &Path, keyspace: &str, node: &Node, reader: &mut Reader) -> Rules {
    let text = reader.bytes(path, node);
    let folder = reader.resolve(path).parent().map(Path::to_owned);
    let mut named_files = NamedFiles {
        folder: folder.unwrap_or_default(),
        contents: BTreeMap::new(),
    };
    let mut read_named = |name: &str| named_files.read(name, reader);

    let ruleset = match &text {
        Ok(text) => Ruleset::parse(&path.to_string_lossy(), text, keyspace, &mut read_named),
        Err(finding) => Ruleset {
            keyspace: keyspace.into(),
            findings: vec![finding.clone()],
            is_partial: true,
            ..Ruleset::default()
        },
    };
    let now = Timestamp::now().as_millisecond();
    let findings = plan::check_offline(&ruleset, now, &mut read_named);

    let mut hasher = blake3::Hasher::new();
    if let Ok(text) = &text {
        hasher.update(text);
    }
    for bytes in named_files.contents.values().flatten() {
        hasher.update(bytes);
    }

    Rules {
        ruleset,
        hash: hasher.finalize().to_string(),
        findings,
        folder: named_files.folder,
        files: named_files.contents,
    }
}

/// The files that a ruleset names. Each is read once, so that all its uses see the same bytes.
struct NamedFiles {
    folder: PathBuf,
    /// A file that could not be read has `None`.
    contents: BTreeMap<String, Option<Arc<[u8]>>>,
}

impl NamedFiles {
    fn read(&mut self, name: &str, reader: &mut Reader) -> io::Result<Arc<[u8]>> {
        if let Some(Some(bytes)) = self.contents.get(name) {
            return Ok(bytes.clone());
        }

        let bytes = reader.read(&self.folder.join(name));
        self.contents
            .insert(name.to_owned(), bytes.as_ref().ok().cloned());
        bytes
    }
}
