//! A receipt is the stored evidence of a table's last masking. By it, a later scan tells whether the table is still masked.

mod evidence;
mod examiner;
mod freshness;
mod stored;
#[cfg(test)]
mod tests;

pub use evidence::{Evidence, Survey};
pub use examiner::Examiner;
pub use freshness::{Freshness, Neighbours};
pub use stored::{Found, Receipt, TableState, VERSION};
