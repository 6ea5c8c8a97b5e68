//! The secret in `state_dir`, which the daemon makes for itself, once.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{self, Path},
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
        let has_had_secret = self.has_had_secret()?;
        let secret = match configured {
            Some(secret) => secret.clone(),
            None => read(&self.folder.join(FILE_NAME), has_had_secret)?,
        };

        if !has_had_secret {
            self.put(FINGERPRINT_KEY, &secret.fingerprint())?;
        }
        Ok(secret)
    }

    /// Does nothing if there has been a secret, since a new one would mask every value differently.
    pub fn make_first_secret(&self) -> Result<(), Error> {
        let path = self.folder.join(FILE_NAME);
        if !self.has_had_secret()? && !path.exists() {
            create_secret(&path).map_err(|error| StoreError::disk(&path, error))?;
        }
        Ok(())
    }

    fn has_had_secret(&self) -> Result<bool, StoreError> {
        let fingerprint: Option<String> = self.get(FINGERPRINT_KEY)?;
        Ok(fingerprint.is_some())
    }
}

fn read(path: &Path, has_had_secret: bool) -> Result<Secret, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Secret::new(&text).ok_or_else(|| missing(path)),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(StoreError::disk(path, error).into())
        }
        Err(_) if has_had_secret => Err(missing(path)),
        Err(_) => Err(never_made()),
    }
}

/// Writes a new secret that only its owner can read, and never over a file that exists.
///
/// The file gets another name first, so that a crash cannot leave half a secret.
pub fn create_secret(path: &Path) -> io::Result<()> {
    let path = path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);

    let mut draft = NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", hex::encode(random::<32>()))?;
    draft.as_file().sync_all()?;

    draft
        .persist_noclobber(&path)
        .map_err(|error| error.error)?;
    File::open(folder)?.sync_all()
}

fn never_made() -> Error {
    Error::new(Code::Refused, "there is no masking secret").hint(
        "make one with `cassmask secret FILE`, and name that file as `secret_file`. \
         Keep it: values mask alike from one run to the next only under the same secret",
    )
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
