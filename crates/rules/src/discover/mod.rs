//! Finds personal data in sampled rows, by names and by values.

mod choose;
mod examine;
mod judge;
mod kind;
mod leaves;
mod names;
mod proposal;
mod review;
#[cfg(test)]
mod tests;
mod values;

pub use examine::{Sample, Verdict};
pub use proposal::{DiscoveredColumn, Discovery, propose};
pub use review::{KeptPersonal, kept_personal, looks_personal_warning, review};
