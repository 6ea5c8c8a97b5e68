//! A cluster as one run works on it.

mod figures;
mod handle;
mod limits;
mod passes;
pub mod room;
pub mod sample;

pub use handle::ClusterHandle;
pub use passes::Scan;
