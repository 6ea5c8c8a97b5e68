//! The mask `name`: replaces each word of a person's name by another name.

mod stand_in;
mod words;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "name",
    summary: "Replaces each word of a person's name by another name. A word's stand-in follows from \
              that word alone, whatever its case and accents, so `Ada`, `LOVELACE` and `Lovelace, \
              Ada` agree in every table. No name maps to itself, but two names may get one \
              stand-in, so this mask is not fit for keys.\n\n\
              A known given name becomes a given name, of the same sex where the lists tell it. A \
              surname or an unknown word becomes a surname. Case, script, punctuation and Unicode \
              form stay, and a word in ASCII gets a stand-in in ASCII. Initials become other \
              initials. Titles such as `Dr` stay, and so do particles such as `van der`, `de la`, \
              `bin` and `al-` before a name. A name that is spelled like a particle, as in `Van \
              Morrison`, is taken for one there. Chinese, Japanese and Korean names are replaced \
              character by character, so that they agree with or without a space. Digits, and words \
              in a script that has no list, get other characters of their kind.\n\n\
              There are lists for Latin, Cyrillic, Greek, Arabic, Devanagari, Han, kana and Hangul. \
              Most of their names come from the Rust crate `fake` 5.1.0 (MIT or Apache-2.0), and a \
              model wrote the others from memory.\n\n\
              Frequent names can be guessed from their counts: the commonest stand-in probably \
              hides the commonest name. To avoid that, give the rule `hash_columns` with the \
              person's id. Each person then gets stand-ins of their own, which still agree wherever \
              the same id is hashed, but no longer agree with `email`.",
    takes: Takes::TEXT,
    params: &[SEED],
    example: Example {
        column: "text",
        params: "",
        input: "Dr Ada van der Berg",
        output: "Dr Tuula van der Gentile",
    },
    bind,
};

pub(super) struct Renamer {
    key: [u8; 32],
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let renamer = Renamer::new(args);

    Some(Mask::transformer(move |value, context| {
        let renamed = if context.hashed {
            let own_key = blake3::keyed_hash(&renamer.key, context.material);
            renamer.rename_with(own_key.as_bytes(), &value.text())
        } else {
            renamer.rename(&value.text())
        };
        Ok(Value::Text(renamed))
    }))
}

impl Renamer {
    /// Every mask that has the same `seed` gets the same stand-ins.
    pub fn new(args: &Args<'_, '_>) -> Self {
        let seed = args.text("seed").unwrap_or_default();
        let key = args.binder.secret.derive(&["mask", "name", seed, "words"]);
        Self { key }
    }

    pub fn rename(&self, text: &str) -> String {
        self.rename_with(&self.key, text)
    }

    fn rename_with(&self, key: &[u8; 32], text: &str) -> String {
        let is_composed = text.is_ascii() || is_nfc(text);
        let composed: Cow<str> = if is_composed {
            text.into()
        } else {
            text.nfc().collect()
        };

        let mut renamed = String::with_capacity(text.len() + 16);
        let mut copied_until = 0;
        for word in words::to_replace(&composed) {
            renamed.push_str(&composed[copied_until..word.start]);
            copied_until = word.start + word.text.len();

            stand_in::write(key, &word, &mut renamed);
        }
        renamed.push_str(&composed[copied_until..]);

        if is_composed {
            renamed
        } else {
            renamed.nfd().collect()
        }
    }
}
