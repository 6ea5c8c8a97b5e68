//! Puts the daemon's answers into words. Nothing here calls the daemon or prints.

pub mod denylist;
pub mod denylist_status;
pub mod html;
pub mod job;
mod layout;
pub mod manual;
pub mod run;
mod search;
pub mod service;
pub mod verdict;
