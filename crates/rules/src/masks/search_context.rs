//! What the mask `scrub` is given of a run.

use std::sync::{Arc, Mutex};

use crate::leaks::{Hints, Originals, SearchKey, Searcher};

/// The originals of a run, with one worker's means to search for them.
pub struct SearchContext {
    pub(super) originals: Arc<dyn Originals>,
    /// Masks share their context, so the buffers need a lock. Nothing waits for it.
    pub(super) buffers: Mutex<Buffers>,
}

pub(super) struct Buffers {
    pub searcher: Searcher,
    pub hints: Hints,
}

impl SearchContext {
    pub fn new(key: &SearchKey, originals: Arc<dyn Originals>) -> Self {
        let buffers = Buffers {
            searcher: Searcher::new(key),
            hints: Hints::default(),
        };
        Self {
            originals,
            buffers: Mutex::new(buffers),
        }
    }
}
