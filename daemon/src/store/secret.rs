//! The secret that the daemon makes for itself, once.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::Path,
};

use cassmask_model::{Code, Error, secret::Secret, system::random};
use tempfile::NamedTempFile;

use super::{database::Store, error::StoreError, file::Key};

const FILE_NAME: &str = "secret";
/// This record says that there has been a secret, and which.
const FINGERPRINT_KEY: Key = ("meta", "", "secret");

impl Store {
    /// `configured` is the content of `secret_file`, if there is one.
    pub fn secret(&self, configured: Option<&Secret>) -> Result<Secret, Error> {
        let path = self.folder.join(FILE_NAME);
        let fingerprint: Option<String> = self.get(FINGERPRINT_KEY)?;
        let is_first_use = fingerprint.is_none();

        let secret = match configured {
            Some(secret) => secret.clone(),
            None => read_or_create(&self.folder, &path, is_first_use)
                .map_err(|error| StoreError::disk(&path, error))?
                .ok_or_else(|| missing(&path))?,
        };

        if is_first_use {
            self.put(FINGERPRINT_KEY, &secret.fingerprint())?;
        }
        Ok(secret)
    }
}

/// Returns None if the secret is cut short, or is gone although there has been one.
fn read_or_create(folder: &Path, path: &Path, is_first_use: bool) -> io::Result<Option<Secret>> {
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(_) if is_first_use => create(folder, path)?,
        Err(_) => return Ok(None),
    };
    Ok(Secret::new(&text))
}

/// Writes the file under another name first, so that a crash cannot leave half a secret.
fn create(folder: &Path, path: &Path) -> io::Result<String> {
    let text = hex::encode(random::<32>());

    let mut draft = NamedTempFile::new_in(folder)?;
    writeln!(draft, "{text}")?;
    draft.as_file().sync_all()?;

    draft.persist_noclobber(path).map_err(|error| error.error)?;
    File::open(folder)?.sync_all()?;
    Ok(text)
}

fn missing(path: &Path) -> Error {
    let message = format!(
        "the masking secret {} is missing or cut short",
        path.display()
    );
    Error::new(Code::Refused, message).hint(
        "restore it from a backup, or name it as `secret_file`. With a new one (any 32 characters) \
         every value masks differently, and no longer joins what was masked before",
    )
}
