//! Calls to one server's MBeans, over a session that is opened on demand and kept while in use.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{sync::Mutex, time};

use crate::{Argument, Endpoint, Error, Step, Value, rmi::Call, session::Session};

/// A server forgets a session that has been idle for two minutes, so it is closed before that.
const MAX_IDLE: Duration = Duration::from_secs(60);
/// The limit for having a session, with any wait for another call that is opening one.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

type SessionSlot = Mutex<Option<Arc<Session>>>;

/// Calls may run side by side. They share one login, and each has a connection to itself.
///
/// A call's `timeout` starts when it is sent. The steps before that have limits of their own.
pub struct Client {
    endpoint: Endpoint,
    slot: Arc<SessionSlot>,
}

impl Client {
    /// Connects to nothing yet.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            slot: Arc::default(),
        }
    }

    pub async fn get(
        &self,
        bean: &str,
        attribute: &str,
        timeout: Duration,
    ) -> Result<Value, Error> {
        let call = Call::get_attribute(bean, attribute);
        self.call(&call, timeout).await
    }

    pub async fn set(
        &self,
        bean: &str,
        attribute: &str,
        value: Argument<'_>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let call = Call::set_attribute(bean, attribute, value);
        self.call(&call, timeout).await?;
        Ok(())
    }

    /// The types of the arguments choose among operations of one name.
    pub async fn invoke(
        &self,
        bean: &str,
        operation: &str,
        arguments: &[Argument<'_>],
        timeout: Duration,
    ) -> Result<Value, Error> {
        let call = Call::invoke(bean, operation, arguments);
        self.call(&call, timeout).await
    }

    /// Repeats a call only if it is known not to have run.
    async fn call(&self, call: &Call, timeout: Duration) -> Result<Value, Error> {
        match self.attempt(call, timeout).await {
            Err(Error::SessionGone) => self.attempt(call, timeout).await,
            result => result,
        }
    }

    async fn attempt(&self, call: &Call, timeout: Duration) -> Result<Value, Error> {
        let session = Step::Connecting
            .within(OPEN_TIMEOUT, self.session())
            .await?;

        let result = match session.connection(&self.endpoint).await {
            Ok(connection) => {
                let calling = session.call(connection, call);
                Step::Calling.within(timeout, calling).await
            }
            // The session's port may be gone with a restart. A new session shows what is wrong.
            Err(_) => Err(Error::SessionGone),
        };

        if let Err(Error::SessionGone | Error::Lost(_) | Error::TimedOut { .. }) = result {
            let mut slot = self.slot.lock().await;
            slot.take_if(|current| Arc::ptr_eq(current, &session));
        }
        result
    }

    async fn session(&self) -> Result<Arc<Session>, Error> {
        let mut slot = self.slot.lock().await;
        if let Some(session) = slot.as_ref() {
            return Ok(session.clone());
        }

        let session = Arc::new(Box::pin(Session::open(&self.endpoint)).await?);
        *slot = Some(session.clone());
        tokio::spawn(close_when_idle(
            Arc::downgrade(&self.slot),
            Arc::downgrade(&session),
        ));
        Ok(session)
    }
}

/// Ends when the session does. Between its rounds it keeps neither the client nor the session alive.
async fn close_when_idle(slot: Weak<SessionSlot>, session: Weak<Session>) {
    let mut wait = MAX_IDLE;
    loop {
        time::sleep(wait).await;
        let Some(slot) = slot.upgrade() else {
            return;
        };

        let mut current = slot.lock().await;
        let is_ours = |current: &&Arc<Session>| Arc::as_ptr(current) == session.as_ptr();
        let Some(ours) = current.as_ref().filter(is_ours) else {
            return;
        };

        // Each call holds the session while it runs, and gets it only under the slot's lock.
        if Arc::strong_count(ours) > 1 {
            wait = MAX_IDLE;
            continue;
        }
        wait = MAX_IDLE.saturating_sub(ours.last_used().elapsed());

        if wait.is_zero()
            && let Some(idle) = current.take()
        {
            drop(current);
            idle.close().await;
            return;
        }
    }
}
