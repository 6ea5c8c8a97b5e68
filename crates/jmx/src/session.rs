//! One login to a server, and the connections that carry its calls.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    Endpoint, Error, Identity, Step, Value,
    rmi::{Call, Connection, Stub},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A server may have to hash the password, and to ask other servers for the role.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// Each open connection takes a thread of the server, and perhaps a tunnel.
const MAX_IDLE_CONNECTIONS: usize = 4;

pub struct Session {
    stub: Stub,
    state: Mutex<State>,
}

struct State {
    idle: Vec<Connection>,
    last_used: Instant,
}

impl Session {
    /// Logs in, and confirms that the server is the intended one.
    pub async fn open(endpoint: &Endpoint) -> Result<Self, Error> {
        let (server, mut connection) = find_server(endpoint).await?;

        let logging_in = log_in(endpoint, &server, &mut connection);
        let stub = Step::LoggingIn.within(LOGIN_TIMEOUT, logging_in).await?;
        if stub.port != server.port {
            connection = Connection::open(endpoint, stub.port).await?;
        }

        let confirmed = confirm(&endpoint.identity, &stub, &mut connection).await;
        let session = Self {
            stub,
            state: Mutex::new(State {
                idle: vec![connection],
                last_used: Instant::now(),
            }),
        };

        if let Err(error) = confirmed {
            session.close().await;
            return Err(error);
        }
        Ok(session)
    }

    pub fn last_used(&self) -> Instant {
        self.state().last_used
    }

    /// A connection that no other call is using. After an error, nothing has been sent.
    pub async fn connection(&self, endpoint: &Endpoint) -> Result<Connection, Error> {
        let Some(mut connection) = self.take_idle() else {
            return Connection::open(endpoint, self.stub.port).await;
        };

        // A server that has hung up has most likely restarted, with other ids and another port.
        if !connection.is_usable() {
            return Err(Error::SessionGone);
        }
        Ok(connection)
    }

    /// A call that is given up on drops its connection, so no later call can get its reply.
    pub async fn call(&self, mut connection: Connection, call: &Call) -> Result<Value, Error> {
        let reply = connection.call(&self.stub.id, call).await;

        let mut state = self.state();
        state.last_used = Instant::now();
        if connection.is_usable() && state.idle.len() < MAX_IDLE_CONNECTIONS {
            state.idle.push(connection);
        }
        drop(state);

        reply?.value()
    }

    /// Frees what the server holds for the session, which otherwise takes it two minutes.
    pub async fn close(&self) {
        if let Some(mut connection) = self.take_idle()
            && connection.is_usable()
        {
            let call = Call::close();
            let closing = self.call(connection, &call);
            _ = Step::Calling.within(CLOSE_TIMEOUT, closing).await;
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut state = self.state();
        state.last_used = Instant::now();
        state.idle.pop()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Asks the registry for the JMX server, and connects to that.
async fn find_server(endpoint: &Endpoint) -> Result<(Stub, Connection), Error> {
    let port = endpoint.port;
    let wants_tls = endpoint.tls.is_some();

    // The JDK's own agent keeps its registry plain by default, even if the server uses TLS. The
    // registry is told no secret, and all that is taken from it is a port and an id.
    let (mut registry, is_plain_fallback) = match Connection::open(endpoint, port).await {
        Err(Error::TlsNotOffered(_)) => (Connection::open_plain(endpoint, port).await?, true),
        opened => (opened?, false),
    };

    let lookup = Call::lookup();
    let asking = registry.call(&Stub::REGISTRY_ID, &lookup);
    let reply = Step::LookingUp.within(LOOKUP_TIMEOUT, asking).await?;
    let server = reply.stub()?;

    if server.uses_tls && !wants_tls {
        return Err(Error::TlsRequired(server.port));
    }
    if is_plain_fallback && !server.uses_tls {
        return Err(Error::TlsNotOffered(port));
    }

    if server.port == port && !is_plain_fallback {
        return Ok((server, registry));
    }
    let connection = Connection::open(endpoint, server.port).await?;
    Ok((server, connection))
}

async fn log_in(
    endpoint: &Endpoint,
    server: &Stub,
    connection: &mut Connection,
) -> Result<Stub, Error> {
    let call = Call::new_client(endpoint.login.as_ref());

    match connection.call(&server.id, &call).await {
        Ok(reply) => reply.stub(),
        Err(Error::Denied(_)) if endpoint.login.is_none() => Err(Error::LoginRequired),
        Err(Error::Denied(reason)) => Err(Error::LoginRefused(reason)),
        Err(error) => Err(error),
    }
}

async fn confirm(
    identity: &Identity,
    session: &Stub,
    connection: &mut Connection,
) -> Result<(), Error> {
    let question = Call::get_attribute(&identity.bean, &identity.attribute);
    let asking = connection.call(&session.id, &question);
    let reply = Step::Calling.within(LOGIN_TIMEOUT, asking).await;

    match reply.and_then(|reply| reply.value()) {
        Ok(Value::Text(answer)) if answer == identity.value => Ok(()),
        Ok(Value::Null) | Err(Error::Exception { .. }) => Err(Error::IdentityUnknown),
        Ok(_) => Err(Error::WrongServer),
        Err(Error::Denied(_)) => Err(Error::IdentityDenied),
        Err(error) => Err(error),
    }
}
