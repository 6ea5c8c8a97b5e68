//! Puts the daemon's answers into words. Nothing here calls the daemon or prints.

pub mod denylist;
pub mod denylist_status;
pub mod job;
pub mod man_page;
pub mod manual;
pub mod run;
pub mod service;

pub use cassmask_report::{html, verdict};
use cassmask_report::{layout, search};
