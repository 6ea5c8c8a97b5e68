//! Calls the daemon, over a WebSocket on its Unix socket.

use std::{io::ErrorKind, path::PathBuf, time::Duration};

use cassmask_schemas::{Code, Error, Method};
use jsonrpsee::{
    client_transport::ws::{Url, WsTransportClientBuilder},
    core::{
        ClientError,
        client::{self, ClientBuilder, ClientT},
        traits::ToRpcParams,
    },
};
use serde_json::value::RawValue;
use tokio::{net::UnixStream, sync::OnceCell};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The daemon ends every wait by itself.
const FOR_EVER: Duration = Duration::from_secs(3650 * 86_400);

pub struct Client {
    socket: PathBuf,
    connection: OnceCell<client::Client>,
}

struct Named<'a, M>(&'a M);

impl<M: Method> ToRpcParams for Named<'_, M> {
    fn to_rpc_params(self) -> Result<Option<Box<RawValue>>, serde_json::Error> {
        serde_json::value::to_raw_value(self.0).map(Some)
    }
}

impl Client {
    pub fn new(socket: PathBuf) -> Self {
        Self {
            socket,
            connection: OnceCell::new(),
        }
    }

    pub async fn call<M: Method + Sync>(&self, request: M) -> Result<M::Output, Error> {
        if serde_json::to_vec(&request)
            .is_ok_and(|bytes| bytes.len() + 200 > cassmask_schemas::MAX_REQUEST_BYTES as usize)
        {
            return Err(Error::new(
                Code::Usage,
                "the request is larger than the daemon's limit of 1 MiB",
            ));
        }
        let connection = self.connection.get_or_try_init(|| self.connect()).await?;
        connection
            .request(M::NAME, Named(&request))
            .await
            .map_err(|error| match error {
                ClientError::Call(error) => {
                    let ours = error
                        .data()
                        .and_then(|data| serde_json::from_str(data.get()).ok());
                    ours.unwrap_or_else(|| {
                        Error::new(Code::Internal, error.message())
                            .hint("cassmaskctl and cassmaskd may be of different versions")
                    })
                }
                ClientError::ParseError(error) => Error::new(
                    Code::Internal,
                    format!("the daemon's reply cannot be read: {error}"),
                ),
                _ => Error::new(Code::Unreachable, "the daemon went away before it answered")
                    .hint("when it is back, `cassmaskctl status` shows how things stand"),
            })
    }

    async fn connect(&self) -> Result<client::Client, Error> {
        let cannot = |code, cause: &dyn std::fmt::Display| {
            Error::new(
                code,
                format!(
                    "cannot reach cassmaskd at {}: {cause}",
                    self.socket.display()
                ),
            )
        };
        let connecting = async {
            let stream = UnixStream::connect(&self.socket).await.map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied => {
                    cannot(Code::NotAllowed, &error).hint("use sudo, or join the socket's group")
                }
                _ => cannot(Code::Unreachable, &error).hint(
                    "start it with `systemctl start cassmaskd`, or name its socket with --socket or CASSMASK_SOCKET",
                ),
            })?;
            let url =
                Url::parse("ws://localhost").map_err(|error| cannot(Code::Internal, &error))?;
            let transport = WsTransportClientBuilder::default()
                .max_response_size(u32::MAX)
                .build_with_stream(url, stream)
                .await;
            let (sender, receiver) =
                transport.map_err(|error| cannot(Code::Unreachable, &error))?;
            Ok(ClientBuilder::new()
                .request_timeout(FOR_EVER)
                .build_with_tokio(sender, receiver))
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting)
            .await
            .unwrap_or_else(|_| Err(cannot(Code::Unreachable, &"it does not answer")))
    }
}
