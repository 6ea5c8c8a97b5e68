//! Recognises the hashes of sampled addresses, phone numbers and user names.

use cassmask_model::cql::Value;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
}

impl Algorithm {
    /// The algorithm whose hashes are as long as this value, if it is bytes or hex.
    pub fn of(value: &Value) -> Option<Self> {
        match bytes_of(value)?.len() {
            16 => Some(Self::Md5),
            20 => Some(Self::Sha1),
            32 => Some(Self::Sha256),
            _ => None,
        }
    }

    /// As the mask `digest` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    /// The hashes of the text as it is, and in small letters.
    pub fn hashes(self, text: &str) -> [Vec<u8>; 2] {
        [text, &text.to_lowercase()].map(|text| match self {
            Self::Md5 => Md5::digest(text).to_vec(),
            Self::Sha1 => Sha1::digest(text).to_vec(),
            Self::Sha256 => Sha256::digest(text).to_vec(),
        })
    }
}

pub fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Blob(bytes) => Some(bytes.clone()),
        Value::Text(text) => hex::decode(text).ok(),
        _ => None,
    }
}
