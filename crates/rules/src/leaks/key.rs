//! The keyed hash under which originals are kept and looked up.

use cassmask_model::secret::Secret;
use siphasher::sip128::SipHasher13;

/// How a text is written before it is hashed. Each class has a key of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// An e-mail address.
    Address,
    /// Digits alone, without leading zeros.
    Number,
    /// Letters and digits without their separators, such as an IBAN, a UUID or a digest.
    Code,
    /// Words with one space between them.
    Name,
    /// Words with their separators as they stand.
    Token,
    /// One word of letters alone.
    Word,
    /// A text as it was stored, with nothing folded.
    Verbatim,
}

impl Class {
    pub(super) const ALL: [Self; 7] = [
        Self::Address,
        Self::Number,
        Self::Code,
        Self::Name,
        Self::Token,
        Self::Word,
        Self::Verbatim,
    ];
}

/// 96 bits, so 10^10 lookups among 10^8 originals meet a wrong one with a chance of about 10^-11.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyedHash {
    /// Decides the order of hashes.
    pub high: u64,
    pub low: u32,
}

/// The hashes may be stored, so they come from SipHash, which hides its input from those who lack
/// the key.
#[derive(Clone)]
pub struct SearchKey {
    classes: [SipHasher13; Class::ALL.len()],
    first_words: SipHasher13,
}

impl SearchKey {
    pub fn new(secret: &Secret) -> Self {
        let hasher = |purpose: &str| {
            let mut key = [0; 16];
            key.copy_from_slice(&secret.derive(&["leak search", purpose])[..16]);
            SipHasher13::new_with_key(&key)
        };
        Self {
            classes: Class::ALL.map(|class| hasher(&(class as u8).to_string())),
            first_words: hasher("first words"),
        }
    }

    #[inline]
    pub(super) fn hash(&self, class: Class, text: &str) -> KeyedHash {
        let hash = self.classes[class as usize].hash(text.as_bytes());
        KeyedHash {
            high: hash.h1,
            low: hash.h2 as u32,
        }
    }

    #[inline]
    pub(super) fn hash_first_word(&self, word: &str) -> u32 {
        self.first_words.hash(word.as_bytes()).h1 as u32
    }
}
