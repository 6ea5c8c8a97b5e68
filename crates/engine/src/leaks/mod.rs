//! The leak search of a run.

pub mod index;
