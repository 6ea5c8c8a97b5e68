//! Calls the daemon over a WebSocket on its Unix socket, or the same services in this process.

use std::{fmt::Display, io::ErrorKind, path::PathBuf, pin::Pin, time::Duration};

use cassmask_schemas::{Code, Error, MAX_REQUEST_BYTES, Method, PERSON_HEADER};
use jsonrpsee::{
    client_transport::ws::{HeaderMap, HeaderValue, Url, WsTransportClientBuilder},
    core::{
        ClientError,
        client::{Client as Connection, ClientBuilder, ClientT},
        traits::ToRpcParams,
    },
    types::ErrorObjectOwned,
};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use tokio::{net::UnixStream, sync::OnceCell, time::timeout};

use crate::login;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The daemon ends every wait by itself, so a request needs no timeout.
const FOR_EVER: Duration = Duration::from_secs(3650 * 86_400);
/// JSON-RPC adds no more than this around a method's parameters.
const ENVELOPE_BYTES: usize = 200;

pub enum Client {
    Daemon(Daemon),
    InProcess(Box<dyn InProcess>),
}

/// Answers methods without a daemon.
pub trait InProcess: Send + Sync {
    fn call(&self, method: &'static str, params: Value) -> Answer<'_>;
}

pub type Answer<'a> = Pin<Box<dyn Future<Output = Result<Value, Error>> + Send + 'a>>;

impl Client {
    /// The client connects at its first call.
    pub fn of_socket(socket: PathBuf) -> Self {
        Self::Daemon(Daemon {
            socket,
            connection: OnceCell::new(),
        })
    }

    /// Whether work goes on after this process has ended.
    pub fn has_daemon(&self) -> bool {
        matches!(self, Self::Daemon(_))
    }

    pub async fn call<M: Method + Sync>(&self, request: M) -> Result<M::Output, Error> {
        let services = match self {
            Self::Daemon(daemon) => return daemon.call(request).await,
            Self::InProcess(services) => services,
        };

        let internal = |error: serde_json::Error| Error::new(Code::Internal, error.to_string());
        let params = serde_json::to_value(request).map_err(internal)?;
        let result = services.call(M::NAME, params).await?;
        serde_json::from_value(result).map_err(internal)
    }
}

pub struct Daemon {
    socket: PathBuf,
    connection: OnceCell<Connection>,
}

struct NamedParams<'a, M>(&'a M);

impl<M: Method> ToRpcParams for NamedParams<'_, M> {
    fn to_rpc_params(self) -> Result<Option<Box<RawValue>>, serde_json::Error> {
        to_raw_value(self.0).map(Some)
    }
}

impl Daemon {
    async fn call<M: Method + Sync>(&self, request: M) -> Result<M::Output, Error> {
        if is_too_large(&request) {
            let message = "the request is larger than the daemon's limit of 1 MiB";
            return Err(Error::new(Code::Usage, message));
        }

        let connection = self.connection.get_or_try_init(|| self.connect()).await?;
        let reply = connection.request(M::NAME, NamedParams(&request)).await;
        reply.map_err(call_failed)
    }

    async fn connect(&self) -> Result<Connection, Error> {
        match timeout(CONNECT_TIMEOUT, self.open_websocket()).await {
            Ok(connected) => connected,
            Err(_) => Err(self.cannot_reach(Code::Unreachable, "it does not answer")),
        }
    }

    async fn open_websocket(&self) -> Result<Connection, Error> {
        let stream = self.open_socket().await?;
        let url = Url::parse("ws://localhost")
            .map_err(|error| self.cannot_reach(Code::Internal, error))?;

        let (sender, receiver) = WsTransportClientBuilder::default()
            .set_headers(person_header())
            .max_response_size(u32::MAX)
            .build_with_stream(url, stream)
            .await
            .map_err(|error| self.cannot_reach(Code::Unreachable, error))?;

        let builder = ClientBuilder::new().request_timeout(FOR_EVER);
        Ok(builder.build_with_tokio(sender, receiver))
    }

    async fn open_socket(&self) -> Result<UnixStream, Error> {
        UnixStream::connect(&self.socket).await.map_err(|error| {
            if error.kind() == ErrorKind::PermissionDenied {
                self.cannot_reach(Code::NotAllowed, error)
                    .hint("use sudo, or join the socket's group")
            } else {
                self.cannot_reach(Code::Unreachable, error).hint(
                    "start it with `systemctl start cassmaskd`, \
                     or name its socket with --socket or CASSMASK_SOCKET",
                )
            }
        })
    }

    fn cannot_reach(&self, code: Code, cause: impl Display) -> Error {
        let socket = self.socket.display();
        Error::new(code, format!("cannot reach cassmaskd at {socket}: {cause}"))
    }
}

fn person_header() -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(person) = login::person()
        && let Ok(name) = HeaderValue::from_bytes(person.as_bytes())
    {
        headers.insert(PERSON_HEADER, name);
    }
    headers
}

fn is_too_large(request: &impl Method) -> bool {
    serde_json::to_vec(request)
        .is_ok_and(|params| params.len() + ENVELOPE_BYTES > MAX_REQUEST_BYTES as usize)
}

fn call_failed(error: ClientError) -> Error {
    match error {
        ClientError::Call(reply) => error_in(&reply),
        ClientError::ParseError(error) => {
            let message = format!("the daemon's reply cannot be read: {error}");
            Error::new(Code::Internal, message)
        }
        _ => Error::new(Code::Unreachable, "the daemon went away before it answered")
            .hint("when it is back, `cassmaskctl status` shows how things stand"),
    }
}

/// The daemon puts its own error into the `data` of the JSON-RPC one.
fn error_in(reply: &ErrorObjectOwned) -> Error {
    if let Some(data) = reply.data()
        && let Ok(error) = serde_json::from_str(data.get())
    {
        return error;
    }
    Error::new(Code::Internal, reply.message())
        .hint("cassmaskctl and cassmaskd may be of different versions")
}
