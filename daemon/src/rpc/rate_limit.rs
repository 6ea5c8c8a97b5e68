//! Limits how often each caller may call.

use std::num::NonZeroU32;

use cassmask_schemas::{Access, Code, Error};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::access::Caller;

const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(1000).unwrap();
const BURST: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

/// A caller's reads and writes are counted apart, so that a flood of reads holds up no change.
pub struct RateLimit(DefaultKeyedRateLimiter<(String, Access)>);

impl Default for RateLimit {
    fn default() -> Self {
        let quota = Quota::per_second(CALLS_PER_SECOND).allow_burst(BURST);
        Self(RateLimiter::keyed(quota))
    }
}

impl RateLimit {
    /// Counts a call, or refuses it.
    pub fn admit(&self, caller: &Caller, kind: Access) -> Result<(), Error> {
        let key = (caller.name.clone(), kind);
        if self.0.check_key(&key).is_ok() {
            return Ok(());
        }

        let message = format!(
            "too many calls: the limit is {CALLS_PER_SECOND} a second, after a burst of {BURST}"
        );
        Err(Error::new(Code::Refused, message).hint("slow down"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(name: &str) -> Caller {
        Caller {
            name: name.into(),
            access: Access::Write,
        }
    }

    #[test]
    fn a_flood_of_reads_holds_up_only_that_callers_reads() {
        let limit = RateLimit::default();
        let flooder = caller("flooder");
        for _ in 0..BURST.get() {
            limit.admit(&flooder, Access::Read).unwrap();
        }

        let refusal = (0..1_000_000).find_map(|_| limit.admit(&flooder, Access::Read).err());

        assert_eq!(
            refusal.unwrap().message,
            "too many calls: the limit is 1000 a second, after a burst of 10000"
        );
        assert!(limit.admit(&flooder, Access::Write).is_ok());
        assert!(limit.admit(&caller("other"), Access::Read).is_ok());
    }
}
