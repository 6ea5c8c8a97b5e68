//! Everything that can be known before the first write.

pub(crate) mod checks;
pub(crate) mod clusters;
pub(crate) mod copy;
mod copy_target;
pub(crate) mod freshness;
pub(crate) mod in_place;
pub mod preview;
