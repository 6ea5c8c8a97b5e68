//! Accepts connections on the Unix socket, on TCP behind TLS and a token, and on the metrics port.

use std::{
    fmt::Display,
    io,
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use cassmask_schemas::{Access, Code, Error};
use jsonrpsee::Methods;
use nix::unistd::Gid;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream, UnixStream},
    sync::Semaphore,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{
    access::Caller,
    budget::SharedBudget,
    connection::{Connection, Entry},
    methods,
    socket::ControlSocket,
};
use crate::{config::Listening, services::Services};

const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(200);

pub struct Listeners {
    socket: ControlSocket,
    tcp: Option<TcpListener>,
    metrics: Option<TcpListener>,
}

impl Listeners {
    pub async fn bind(listening: &Listening) -> Result<Self, Error> {
        Ok(Self {
            socket: bind_socket(listening)?,
            tcp: bind_port(listening.tcp).await?,
            metrics: bind_port(listening.metrics).await?,
        })
    }

    pub fn socket_path(&self) -> &Path {
        &self.socket.path
    }

    /// Starts a task for each listener.
    pub fn serve(self, services: &Arc<Services>) {
        let server = Arc::new(Server {
            services: services.clone(),
            methods: methods::bind(services.clone()),
            socket_readers: Capacity::default(),
            socket_writers: Capacity::default(),
            tcp: Capacity::default(),
            metrics: Capacity::default(),
        });

        tokio::spawn(server.clone().accept_on_socket(self.socket));
        if let Some(listener) = self.tcp {
            tokio::spawn(server.clone().accept_on_tcp(listener));
        }
        if let Some(listener) = self.metrics {
            tokio::spawn(server.accept_on_metrics_port(listener));
        }
    }
}

fn bind_socket(listening: &Listening) -> Result<ControlSocket, Error> {
    let path = &listening.socket;
    let hint =
        "`socket` needs a path of at most 107 bytes, in a folder that the daemon may write to";

    ControlSocket::bind(path, listening.read_group, MAX_CONNECTIONS as u32)
        .map_err(|error| cannot_listen(path.display(), error).hint(hint))
}

async fn bind_port(address: Option<SocketAddr>) -> Result<Option<TcpListener>, Error> {
    let Some(address) = address else {
        return Ok(None);
    };
    match TcpListener::bind(address).await {
        Ok(listener) => Ok(Some(listener)),
        Err(error) => Err(cannot_listen(address, error)),
    }
}

fn cannot_listen(place: impl Display, error: io::Error) -> Error {
    Error::new(Code::Internal, format!("cannot listen on {place}: {error}"))
}

/// The connections and the memory that one kind of client may take.
struct Capacity {
    connections: Semaphore,
    bytes: SharedBudget,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            connections: Semaphore::new(MAX_CONNECTIONS),
            bytes: SharedBudget::default(),
        }
    }
}

/// Each kind of client has a capacity of its own, so that none can crowd out another.
///
/// A connection that is over the capacity, or that cannot be set up, is closed without a word.
struct Server {
    services: Arc<Services>,
    methods: Methods,
    socket_readers: Capacity,
    socket_writers: Capacity,
    tcp: Capacity,
    metrics: Capacity,
}

impl Server {
    async fn accept_on_socket(self: Arc<Self>, socket: ControlSocket) {
        loop {
            match socket.listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(self.clone().serve_socket_client(stream, socket.writers));
                }
                Err(error) => pause_after_failed_accept(error).await,
            }
        }
    }

    async fn accept_on_tcp(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    tokio::spawn(self.clone().serve_tcp_client(stream, peer.ip()));
                }
                Err(error) => pause_after_failed_accept(error).await,
            }
        }
    }

    async fn accept_on_metrics_port(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(self.clone().serve_metrics_client(stream));
                }
                Err(error) => pause_after_failed_accept(error).await,
            }
        }
    }

    async fn serve_socket_client(self: Arc<Self>, stream: UnixStream, writers: Option<Gid>) {
        let Ok(peer) = stream.peer_cred() else {
            return;
        };
        // Looking up a user can block.
        let Ok(caller) = spawn_blocking(move || Caller::of_peer(peer, writers)).await else {
            return;
        };

        let capacity = match caller.access {
            Access::Read => &self.socket_readers,
            Access::Write => &self.socket_writers,
        };
        let Ok(_permit) = capacity.connections.try_acquire() else {
            return;
        };
        let entry = if peer.uid() == 0 {
            Entry::Root(caller)
        } else {
            Entry::Socket(caller)
        };
        self.serve(stream, entry, capacity).await;
    }

    async fn serve_tcp_client(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let Ok(_permit) = self.tcp.connections.try_acquire() else {
            return;
        };
        let Some(acceptor) = self.tls_acceptor() else {
            return;
        };
        let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else {
            return;
        };
        self.serve(stream, Entry::Token(peer), &self.tcp).await;
    }

    async fn serve_metrics_client(self: Arc<Self>, stream: TcpStream) {
        let Ok(_permit) = self.metrics.connections.try_acquire() else {
            return;
        };
        self.serve(stream, Entry::MetricsOnly, &self.metrics).await;
    }

    /// The certificate is taken anew for each connection, because a reload may replace it.
    fn tls_acceptor(&self) -> Option<TlsAcceptor> {
        let config = self.services.config.get();
        let tcp = config.tcp.as_ref()?;
        Some(TlsAcceptor::from(tcp.tls.clone()))
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        entry: Entry,
        capacity: &Capacity,
    ) {
        let budget = capacity.bytes.for_connection();
        let connection =
            Connection::new(self.services.clone(), self.methods.clone(), entry, budget);

        // A broken connection concerns only its client.
        _ = connection.serve(stream).await;
    }
}

/// When descriptors have run out, accepting fails at once, again and again.
async fn pause_after_failed_accept(error: io::Error) {
    tracing::warn!("cannot accept a connection: {error}");
    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
}
