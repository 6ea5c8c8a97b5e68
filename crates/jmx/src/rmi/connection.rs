//! One socket or tunnel that speaks RMI, with TLS if the endpoint has it.

use std::{io, sync::Arc, time::Duration};

use futures::FutureExt;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time,
};
use tokio_rustls::TlsConnector;

use super::{
    Call,
    reply::{Outcome, Reply},
    stub::ObjectId,
};
use crate::{Endpoint, Error, tunnel::Tunnel};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// A tunnel's command has first to connect and log in by itself.
const TUNNEL_GREETING_TIMEOUT: Duration = Duration::from_secs(20);

/// "JRMI", version 2, and the protocol that carries many calls on one connection.
const GREETING: &[u8] = b"JRMI\x00\x02\x4b";
const ACKNOWLEDGEMENT: u8 = 0x4e;
const TLS_ALERT: u8 = 0x15;
/// The address at which the server could call us back: an empty host, and port 0.
const NO_CALLBACK_ADDRESS: [u8; 6] = [0; 6];

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    /// Whether the next byte from the server would be the start of the next call's reply.
    is_between_calls: bool,
    /// The command that carries the stream, which must live as long.
    _tunnel: Option<Tunnel>,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint, port: u16) -> Result<Self, Error> {
        Self::open_with(endpoint, port, endpoint.tls.as_ref()).await
    }

    /// Leaves out the endpoint's TLS. No login may be sent on such a connection.
    pub async fn open_plain(endpoint: &Endpoint, port: u16) -> Result<Self, Error> {
        Self::open_with(endpoint, port, None).await
    }

    async fn open_with(
        endpoint: &Endpoint,
        port: u16,
        tls: Option<&Arc<ClientConfig>>,
    ) -> Result<Self, Error> {
        let (stream, tunnel, limit): (Box<dyn Stream>, _, _) = match &endpoint.tunnel {
            Some(command) => {
                let (tunnel, pipes) = Tunnel::open(command(port))?;
                (Box::new(pipes), Some(tunnel), TUNNEL_GREETING_TIMEOUT)
            }
            None => {
                let socket = dial(&endpoint.host, port).await?;
                (Box::new(socket), None, GREETING_TIMEOUT)
            }
        };

        let starting = async {
            let stream = match tls {
                Some(config) => encrypt(stream, config, &endpoint.host, port).await?,
                None => stream,
            };
            greet(BufReader::new(stream), port).await
        };
        let started = time::timeout(limit, starting).await;

        match (started.unwrap_or(Err(Error::Silent(port))), tunnel) {
            (Ok(stream), tunnel) => Ok(Self {
                stream,
                is_between_calls: true,
                _tunnel: tunnel,
            }),
            (Err(error @ (Error::HangsUp(_) | Error::TlsNotOffered(_))), Some(tunnel)) => {
                Err(tunnel.failure().await.unwrap_or(error))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Whether a call can be sent. A server sends nothing unasked, except the end of the stream.
    pub fn is_usable(&mut self) -> bool {
        self.is_between_calls && self.stream.fill_buf().now_or_never().is_none()
    }

    pub async fn call(&mut self, target: &ObjectId, call: &Call) -> Result<Reply, Error> {
        self.is_between_calls = false;
        self.stream.write_all(&call.message_to(target)).await?;
        self.stream.flush().await?;

        match Outcome::read(&mut self.stream, call.is_void).await? {
            Outcome::Returned(reply) => {
                self.is_between_calls = true;
                Ok(reply)
            }
            Outcome::Threw(exception) => {
                self.is_between_calls = !exception.ends_connection();
                Err(exception.into())
            }
        }
    }
}

async fn dial(host: &str, port: u16) -> Result<TcpStream, Error> {
    let failed = |cause| Error::Connect {
        host: host.into(),
        port,
        cause,
    };

    let connecting = time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port)));
    let connected = connecting.await.map_err(|late| failed(late.into()))?;
    let socket = connected.map_err(failed)?;
    socket.set_nodelay(true).map_err(failed)?;
    Ok(socket)
}

async fn encrypt(
    stream: Box<dyn Stream>,
    config: &Arc<ClientConfig>,
    host: &str,
    port: u16,
) -> Result<Box<dyn Stream>, Error> {
    let name = ServerName::try_from(host.to_owned()).map_err(|cause| Error::Connect {
        host: host.into(),
        port,
        cause: io::Error::new(io::ErrorKind::InvalidInput, cause),
    })?;

    let handshake = TlsConnector::from(config.clone()).connect(name, stream);
    match handshake.await.map_err(Error::from) {
        Ok(encrypted) => Ok(Box::new(encrypted)),
        Err(Error::Lost(_) | Error::Tls(rustls::Error::InvalidMessage(_))) => {
            Err(Error::TlsNotOffered(port))
        }
        Err(error) => Err(error),
    }
}

async fn greet<S: Stream>(mut stream: S, port: u16) -> Result<S, Error> {
    match exchange_greetings(&mut stream, port).await {
        Ok(()) => Ok(stream),
        Err(Error::Lost(_)) => Err(Error::HangsUp(port)),
        Err(error) => Err(error),
    }
}

async fn exchange_greetings(stream: &mut impl Stream, port: u16) -> Result<(), Error> {
    // A server that refuses our certificate may hang up before this write. Its alert is still
    // there to be read, and says more than the write's error.
    if stream.write_all(GREETING).await.is_ok() {
        _ = stream.flush().await;
    }

    match stream.read_u8().await? {
        ACKNOWLEDGEMENT => {}
        TLS_ALERT => return Err(Error::TlsRequired(port)),
        _ => return Err(Error::NotJmx(port)),
    }

    // The server says which host and port it sees us at.
    let host_bytes = stream.read_u16().await?;
    let mut our_address = vec![0; usize::from(host_bytes) + size_of::<i32>()];
    stream.read_exact(&mut our_address).await?;

    stream.write_all(&NO_CALLBACK_ADDRESS).await?;
    stream.flush().await?;
    Ok(())
}
