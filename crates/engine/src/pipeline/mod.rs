//! The one pipeline that every route is made of.

pub mod block;
pub mod pass;
mod sorter;
mod worker;
