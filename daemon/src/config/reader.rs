//! Reads the files that a configuration names, and remembers which they were.

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cassmask_model::{Finding, text};
use cassmask_rules::yaml::Node;
use secrecy::{ExposeSecret, SecretString};

/// Where systemd puts the unit's credentials. Outside the unit, as for `--check`, it does not say.
const DEFAULT_CREDENTIALS: &str = "/run/credentials/cassmaskd.service";

/// Each file that was asked for, with the hash of what it held if it could be read.
pub type Files = BTreeMap<PathBuf, Option<blake3::Hash>>;

pub struct Reader {
    /// Where relative paths start.
    folder: PathBuf,
    pub seen: Files,
}

impl Reader {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            seen: BTreeMap::new(),
        }
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        let Ok(name) = path.strip_prefix("$CREDENTIALS_DIRECTORY") else {
            return self.folder.join(path);
        };

        let credentials =
            env::var_os("CREDENTIALS_DIRECTORY").unwrap_or(DEFAULT_CREDENTIALS.into());
        Path::new(&credentials).join(name)
    }

    /// Resolves the command's program like any other path, if its name has a slash.
    pub fn command(&self, mut words: Vec<String>) -> Vec<String> {
        if let Some(program) = words.first_mut()
            && program.contains('/')
        {
            *program = self.resolve(Path::new(program)).to_string_lossy().into();
        }
        words
    }

    pub fn read(&mut self, path: &Path) -> io::Result<Arc<[u8]>> {
        let path = self.resolve(path);
        let bytes = text::read_file(&path).map(Arc::<[u8]>::from);

        let hash = bytes.as_ref().ok().map(|bytes| blake3::hash(bytes));
        self.seen.insert(path, hash);
        bytes
    }

    /// `node` is the key that names the file.
    pub fn bytes(&mut self, path: &Path, node: &Node) -> Result<Arc<[u8]>, Finding> {
        self.read(path).map_err(|error| {
            let message = format!("cannot read {}: {error}", self.resolve(path).display());
            let hint = "a relative path starts at the configuration file, \
                        and the daemon's user must be able to read it";
            node.error(message).hint(hint)
        })
    }

    /// `node` is the key that names the file.
    pub fn text(&mut self, path: &Path, node: &Node) -> Result<SecretString, Finding> {
        let bytes = self.bytes(path, node)?;
        Ok(text::decode(&path.to_string_lossy(), &bytes)?.into())
    }

    /// A password or token: the file's one line that is not blank, with any spaces on it.
    pub fn secret(&mut self, path: &Path, node: &Node) -> Result<SecretString, Finding> {
        let text = self.text(path, node)?;
        let lines = text.expose_secret().lines().zip(1..);
        let mut filled = lines.filter(|(line, _)| !line.trim().is_empty());

        let Some((line, _)) = filled.next() else {
            return Err(node.error(format!("{} is empty", path.display())));
        };
        if let Some((_, number)) = filled.next() {
            return Err(Finding::error("the file has a second line of text")
                .at(format!("{}:{number}", path.display()))
                .hint("leave only the line with the password or token"));
        }
        Ok(line.trim_matches('\r').into())
    }
}

/// Where a mistake about `key` is shown: at its value or, if the map lacks the key, at the map.
pub fn place_of<'a>(map: &'a Node, key: &str) -> &'a Node {
    // `Node::get` ignores letter case, in which alone the names of two jobs may differ.
    for (name, value) in map.entries().into_iter().flatten() {
        if name.text() == Some(key) {
            return value;
        }
    }

    map.get(key).unwrap_or(map)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use cassmask_rules::yaml;

    use super::*;

    fn password(saved: &[u8]) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("password"), saved).unwrap();
        let node = yaml::parse("config.yaml", b"password").unwrap();

        match Reader::new(folder.path()).secret(Path::new("password"), &node) {
            Ok(line) => Ok(line.expose_secret().to_owned()),
            Err(finding) => Err(finding.to_string()),
        }
    }

    #[test]
    fn blank_lines_are_no_part_of_a_password() {
        for saved in [
            &b"a b "[..],
            b"a b \r\n",
            b"a b \n \n\t\n",
            b" \r\n\r\na b \r\r\n  ",
            b"\xff\xfea\0 \0b\0 \0\n\0 \0",
        ] {
            assert_eq!(password(saved).unwrap(), "a b ");
        }
    }

    #[test]
    fn a_file_without_exactly_one_line_is_refused_and_not_quoted() {
        let refusal = password(b" \n\n").unwrap_err();
        assert!(refusal.contains("password is empty"));

        let refusal = password(b"hunter2\n\nhunter3\n").unwrap_err();
        assert!(refusal.contains("password:3"), "{refusal}");
        assert!(!refusal.contains("hunter"), "{refusal}");
    }
}
