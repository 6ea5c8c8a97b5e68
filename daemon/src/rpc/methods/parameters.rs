//! The defaults and bounds of parameters that several methods take.

use std::time::Duration;

use cassmask_schemas::{Code, Duration as WireDuration, Error};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn timeout_or_default(given: Option<WireDuration>) -> Duration {
    given.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
}

/// What a method allows for its `limit`.
pub struct Limit {
    pub default: usize,
    pub max: usize,
}

impl Limit {
    pub fn check(&self, given: Option<usize>) -> Result<usize, Error> {
        let limit = given.unwrap_or(self.default);
        if !(1..=self.max).contains(&limit) {
            let message = format!("`limit` must be from 1 to {}", self.max);
            return Err(Error::new(Code::Usage, message));
        }
        Ok(limit)
    }
}
