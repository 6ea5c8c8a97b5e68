//! Bounds the memory that requests hold, from their first byte until they are answered.

use std::{sync::Arc, time::Duration};

use cassmask_schemas::{Code, Error, MAX_REQUEST_BYTES};
use jsonrpsee::types::{ErrorObjectOwned, error::reject_too_big_request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::registry::error_object;

/// Each connection has this much to itself, so that no other client can hold up a small request.
const PRIVATE_BYTES: usize = 16 << 10;
const SHARED_BYTES: usize = 32 << 20;
/// How long a request may take to arrive, once it has begun.
pub const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a request was not read.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Refusal {
    #[error("the request is larger than {} MiB", MAX_REQUEST_BYTES >> 20)]
    TooLarge,
    #[error(
        "other large requests hold all of the {} MiB that the daemon has for them",
        SHARED_BYTES >> 20
    )]
    Busy,
    #[error("the request did not arrive within {} s", ARRIVAL_TIMEOUT.as_secs())]
    TooSlow,
}

impl From<Refusal> for ErrorObjectOwned {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::TooLarge => reject_too_big_request(MAX_REQUEST_BYTES),
            Refusal::Busy | Refusal::TooSlow => {
                let error = Error::new(Code::Refused, refusal.to_string());
                error_object(error.hint("send it again in a moment"))
            }
        }
    }
}

/// The bytes that the connections of one listener share.
pub struct SharedBudget(Arc<Semaphore>);

impl Default for SharedBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_BYTES)))
    }
}

impl SharedBudget {
    pub fn for_connection(&self) -> Budget {
        Budget {
            private: Arc::new(Semaphore::new(PRIVATE_BYTES)),
            shared: self.0.clone(),
        }
    }
}

/// The bytes that one connection can draw on.
#[derive(Clone)]
pub struct Budget {
    private: Arc<Semaphore>,
    shared: Arc<Semaphore>,
}

/// The bytes that one request holds. Dropping it gives them back.
#[derive(Default)]
pub struct Reservation {
    private: Option<OwnedSemaphorePermit>,
    shared: Option<OwnedSemaphorePermit>,
}

impl Budget {
    /// Adds to a reservation, or refuses at once.
    pub fn reserve(&self, bytes: usize, reservation: &mut Reservation) -> Result<(), Refusal> {
        let bytes = u32::try_from(bytes).map_err(|_| Refusal::TooLarge)?;

        if let Ok(permit) = self.private.clone().try_acquire_many_owned(bytes) {
            add_permit(&mut reservation.private, permit);
            return Ok(());
        }
        if let Ok(permit) = self.shared.clone().try_acquire_many_owned(bytes) {
            add_permit(&mut reservation.shared, permit);
            return Ok(());
        }
        Err(Refusal::Busy)
    }
}

fn add_permit(held: &mut Option<OwnedSemaphorePermit>, permit: OwnedSemaphorePermit) {
    match held {
        Some(held) => held.merge(permit),
        None => *held = Some(permit),
    }
}
