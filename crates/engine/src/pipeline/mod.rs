//! The one pipeline that every route is made of.
//!
//! A `Pass` reads the splits of a source. The masker, if there is one, changes or drops each row. Observers watch the
//! rows and fill in the `Totals`, and a sink takes what is left. `worker` is where a row goes through these steps.

pub mod block;
pub mod checkpoint;
pub mod envelope;
mod leak_step;
mod masking;
pub mod observers;
mod pass;
mod row_counter;
mod sinks;
mod sorter;
pub mod sources;
mod spilled_set;
mod tally;
mod totals;
mod warnings;
mod worker;

pub use leak_step::LeakWork;
pub use masking::Masking;
pub use pass::{Pass, keys_collide, worker_count};
pub use sinks::{Sink, SplitFiles, SplitWriter};
pub use sorter::scratch_failure;
pub use sources::Source;
pub use spilled_set::{SpilledSet, SpilledSetBuilder};
pub use tally::Tally;
pub use totals::Totals;
pub use warnings::masking_warnings;
