//! What watches the rows of a pass. A new observer is a file here that implements `Observer`, and a field of `Totals`.

pub mod digest;
mod observer;
pub mod originals;
pub mod receipt;
pub mod rewritten;

pub use observer::{Notes, Observer};
