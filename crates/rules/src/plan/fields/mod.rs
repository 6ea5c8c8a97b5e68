//! What a plan does to each field inside a column, and the two halves of the leak search that follow from it.
//!
//! `lines` holds what the ruleset says of each path, and `walk` tells each value of a cell its fate by those. `gather`
//! takes the originals from the values that are replaced, and `search` looks for them in all the others.

mod bind;
mod declared;
mod found;
mod gather;
mod lines;
mod path;
mod search;
#[cfg(test)]
mod tests;
mod walk;

pub(super) use bind::{FieldLines, unplaced_exceptions};
pub use found::{Found, HitPlace, Seen};
pub use gather::{GatherSettings, RowGatherer};
pub use lines::{Exception, Field, RuleUse, TableFields, Uses};
pub use path::{Segment, Site};
pub use search::{RowSearcher, SearchSettings};
