//! Puts a run into words. `cassmaskctl` prints them, and the daemon writes the page into each masked backup.

pub mod html;
pub mod layout;
pub mod search;
pub mod verdict;
