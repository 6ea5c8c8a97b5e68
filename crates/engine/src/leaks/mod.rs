//! The leak search: gathers the originals of all of a job's tables, and looks for them in all that passes unchanged.
//!
//! A pass that masks a table searches it too, and stops at the first row that must not be written. The tables that
//! no such pass has read get one of their own, before any table is truncated.

mod gather;
pub mod index;
mod messages;
mod report;
mod saved;
mod search;
mod tables;

pub use gather::Gathering;
pub use saved::forget;
pub use search::LeakSearch;
pub use tables::{JobTable, Reader};
