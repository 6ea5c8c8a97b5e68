//! What happens next to a claimed table, in an ordinary run and after any crash.
//!
//! Nothing here does I/O or reads a clock. `in_place` performs an [`Action`] and reports what it
//! [`Observed`], and [`decide`] updates the manifest and names the next action. A copy
//! first goes through [`decide_copy`], which commits all of its tables at once.

mod action;
mod commit;
#[cfg(test)]
mod copy_crash_tests;
#[cfg(test)]
mod crash_tests;
mod decide;
mod failure;
#[cfg(test)]
mod model;
mod observed;
mod progress;

pub use action::Action;
pub use commit::{CopyAction, CopyObserved, decide_copy};
pub use decide::{Next, decide};
pub use failure::{Reaction, is_intent_void, is_verification_forgotten, react_to_failure};
pub use observed::{Comparison, Inspection, Observed, Truncation, TruncationTimes, Verification};
pub use progress::Progress;
