//! What happens next to a table that is masked in place, in an ordinary run and after any crash.
//!
//! Nothing here does I/O or reads a clock. `in_place` performs an [`Action`] and reports what it
//! [`Observed`], and [`decide`] updates the manifest and names the next action.

mod action;
#[cfg(test)]
mod crash_tests;
mod decide;
mod failure;
#[cfg(test)]
mod model;
mod observed;
mod progress;

pub use action::Action;
pub use decide::{Next, Problem, decide};
pub use failure::{Reaction, is_intent_void, is_verification_forgotten, react_to_failure};
pub use observed::{Comparison, Inspection, Observed, Truncation, TruncationTimes, Verification};
pub use progress::Progress;
