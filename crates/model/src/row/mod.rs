//! Rows as raw cells with their write times and expiries. What a source cannot show is unknown, and is said to be.
//!
//! `Debug` shows no values.

mod cell;
mod layout;
mod raw;
mod record;
mod statics;
mod times;

pub use cell::{Cell, Element, Piece};
pub use layout::Layout;
pub use raw::Raw;
pub use record::{Row, RowKind, Scanned};
pub use statics::StaticSplitter;
pub use times::{Expiry, Marker, Stamp, WriteTime};
