//! Decides, from receipts and a scan, which tables a run in place has to mask.

mod choice;
mod scan;
mod survey;

pub use choice::choose_tables;
pub use scan::lost_all_rows;
