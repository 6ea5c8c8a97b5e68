//! The secret that keys every mask.

use std::fmt;

use crate::vint;

pub const MIN_SECRET_CHARS: usize = 32;

#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    /// None if the text is too short. Space around the text, such as a last line end, is ignored.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        let key = blake3::derive_key("cassmask 2026-12-31 secret v1", text.as_bytes());
        (text.chars().count() >= MIN_SECRET_CHARS).then_some(Self(key))
    }

    /// For binding masks only to see whether they bind.
    pub fn placeholder() -> Self {
        Self([0; 32])
    }

    /// An independent key for one use.
    pub fn derive(&self, purpose: &[&str]) -> [u8; 32] {
        let mut bytes = Vec::new();
        for part in purpose {
            vint::put_bytes(&mut bytes, part.as_bytes());
        }

        blake3::keyed_hash(&self.0, &bytes).into()
    }

    /// Tells secrets apart, and gives nothing away.
    pub fn fingerprint(&self) -> String {
        hex::encode(&self.derive(&["fingerprint"])[..8])
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
