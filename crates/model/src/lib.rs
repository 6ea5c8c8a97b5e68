//! What all parts of cassmask share: CQL's types, values, names and schemas; tokens and rows;
//! findings and errors.

pub mod cql;
mod error;
pub mod expiry;
mod finding;
pub mod hash;
pub mod row;
pub mod secret;
pub mod suggest;
pub mod system;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
pub mod token;
pub mod vint;

pub use error::{Code, Error};
pub use finding::{Finding, Severity};
