//! `secret`: makes the masking secret, which no other command of this program does.

use std::{io::ErrorKind, path::Path};

use cassmask_model::{
    secret::{MIN_SECRET_CHARS, Secret},
    text::{decode, read_file},
};
use cassmask_schemas::{Code, Error};
use cassmaskctl::{exit, output::Output};
use cassmaskd::create_secret;
use serde_json::json;

pub fn make(path: &Path, output: &Output) -> Result<u8, Error> {
    let file = path.to_string_lossy();

    let is_new = match read_file(path) {
        Ok(bytes) if holds_secret(&file, &bytes) => false,
        Ok(_) => {
            let message = format!(
                "{file} exists, and is not a text of {MIN_SECRET_CHARS} characters or more"
            );
            return Err(Error::new(Code::Refused, message).hint("remove it, or name another file"));
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create_secret(path).map_err(|error| {
                Error::new(Code::Usage, format!("cannot write {file}: {error}"))
            })?;
            true
        }
        Err(error) => {
            return Err(Error::new(
                Code::Usage,
                format!("cannot read {file}: {error}"),
            ));
        }
    };

    let text = if is_new {
        format!(
            "Made a masking secret in {file}. Give it as --secret-file or `secret_file`, and keep a copy: \
             under another secret every value masks differently."
        )
    } else {
        format!("{file} holds a secret already, and was left as it is.")
    };
    output.show(&json!({"file": file, "created": is_new}), &text)?;
    Ok(exit::SUCCESS)
}

fn holds_secret(file: &str, bytes: &[u8]) -> bool {
    decode(file, bytes).is_ok_and(|text| Secret::new(&text).is_some())
}
