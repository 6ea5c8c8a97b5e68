//! The partition denylist, as `cassmaskctl` sees it.

mod methods;
mod types;

pub use methods::*;
pub use types::*;
