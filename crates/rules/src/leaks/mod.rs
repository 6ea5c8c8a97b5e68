//! The leak search: which replaced values are originals, and where they stand in other values.
//!
//! A `Gatherer` turns replaced values into keyed hashes, which the engine puts in an index. A
//! `Searcher` hashes the parts of a kept value in the same way and looks them up. Both read text
//! through `plain`, so spellings that it folds together are found alike. `docs/leaks.md` has the
//! rules.

mod addresses;
mod binary;
mod census;
mod codes;
mod gather;
mod hint;
mod hints;
mod json_key;
mod key;
mod kind;
mod numbers;
mod original;
mod originals;
mod outline;
mod plain;
mod search;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use census::Census;
pub use gather::Gatherer;
pub use hint::Hint;
pub(crate) use hints::Hints;
pub use json_key::looks_like_data;
pub(crate) use key::Class;
pub use key::{KeyedHash, SearchKey};
pub use kind::Kind;
pub(crate) use original::Form;
pub use original::Original;
pub use originals::{OriginalSet, Originals};
pub use outline::Outline;
pub(crate) use plain::plain_text;
pub(crate) use search::Find;
pub use search::{Hit, Searcher};
pub(crate) use {original::PASSED, search::json_digits};
