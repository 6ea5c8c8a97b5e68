//! Finds personal data in sampled rows, by names and by values, and proposes a ruleset for it.
//!
//! `examine` judges each leaf of each column. `choose` and `nested` turn that into masks, `links`
//! into identities, and `proposal` gathers both as `additions`, which are printed or go into a file.

mod additions;
mod choose;
mod copies;
mod digests;
mod doubts;
mod examine;
mod existing;
mod judge;
mod judged;
mod kind;
mod leaf_names;
mod leaves;
mod links;
mod names;
mod nested;
mod proposal;
mod review;
mod rule;
mod scope;
mod table_names;
mod tally;
#[cfg(test)]
mod tests;
mod token_tables;
mod update;
mod values;
mod vocabulary;

pub use existing::Existing;
pub use judged::{Sample, Verdict};
pub use proposal::{DiscoveredColumn, Discovery, propose};
pub use review::{KeptPersonal, kept_personal, looks_personal_warning, review};
