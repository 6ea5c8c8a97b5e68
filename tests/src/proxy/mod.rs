//! A proxy that passes CQL to real nodes, and does to each statement what a rule says.

mod frame;
mod listener;
mod relay;
mod rule;

pub use listener::Proxy;
pub use rule::{Fate, Gate, INVALID, OVERLOADED, Statement};
