//! Everything that speaks to a node: `cql` through the driver, and `admin` through JMX.

pub mod admin;
pub mod config;
pub mod cql;
mod figure;
mod login;
pub mod verifier;
