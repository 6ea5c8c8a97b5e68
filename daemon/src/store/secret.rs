//! The secret that the daemon makes for itself, once.

use std::io::{ErrorKind, Write};

use cassmask_model::{Code, Error, secret::Secret};

use super::{Store, StoreError, json};

const FILE: &str = "secret";
/// Says that there has been a secret, and which.
const MADE: super::Key = ("meta", "", "secret");

impl Store {
    /// `configured` is the content of `secret_file`, if there is one.
    pub fn secret(&self, configured: Option<&Secret>) -> Result<Secret, Error> {
        let path = self.folder.join(FILE);
        let disk = |error: std::io::Error| StoreError::Disk(path.clone(), error.to_string());
        let known: Option<String> = self.get(MADE)?;
        let secret = match (configured, std::fs::read_to_string(&path)) {
            (Some(secret), _) => Some(secret.clone()),
            (None, Ok(text)) => Secret::new(&text),
            (None, Err(error)) if error.kind() != ErrorKind::NotFound => {
                return Err(disk(error).into());
            }
            (None, Err(_)) if known.is_some() => None,
            (None, Err(_)) => {
                let text = hex::encode(cassmask_model::system::random::<32>());
                let mut draft = tempfile::NamedTempFile::new_in(&self.folder).map_err(disk)?;
                writeln!(draft, "{text}")
                    .and_then(|()| draft.as_file().sync_all())
                    .map_err(disk)?;
                draft
                    .persist_noclobber(&path)
                    .map_err(|error| disk(error.error))?;
                std::fs::File::open(&self.folder)
                    .and_then(|folder| folder.sync_all())
                    .map_err(disk)?;
                Secret::new(&text)
            }
        };
        let secret = secret.ok_or_else(|| {
            Error::new(Code::Refused, format!("the masking secret {} is missing or cut short", path.display())).hint(
                "restore it from a backup, or name it as `secret_file`. With a new one (any 32 characters) every value masks differently, and no longer joins what was masked before",
            )
        })?;
        if known.is_none() {
            self.commit(&[(MADE, json(&secret.fingerprint()))])?;
        }
        Ok(secret)
    }
}
