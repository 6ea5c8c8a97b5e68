//! Reads what only rows can say of a job's identities: which values are exempt, and which stay in
//! the subset. Every route does this before it masks a row. The result is attached to the plans.

mod estimate;
mod live;
mod reading;
mod resolution;
mod resolve;
mod staying;

pub use estimate::count_staying;
pub use live::LiveSources;
pub use reading::{Reading, Sources};
pub use resolution::Resolution;
pub use resolve::resolve;
