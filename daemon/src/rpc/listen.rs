//! The listeners: the Unix socket, TCP behind TLS and a token, and the metrics port.

use std::{
    fs::Permissions,
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use cassmask_schemas::{Code, Error};
use jsonrpsee::Methods;
use nix::unistd::Gid;
use tokio::{
    net::{TcpListener, UnixListener, UnixSocket},
    sync::Semaphore,
};

use super::{
    access::{Caller, admit_group},
    budget::SharedBudget,
    connection::{Connection, Entry},
};
use crate::{app::App, config::Listening};

const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listeners {
    socket: UnixListener,
    writers: Option<Gid>,
    tcp: Option<TcpListener>,
    metrics: Option<TcpListener>,
}

/// There is one for each listener, and on the socket for readers and writers each, so that none can crowd out another.
struct Limits {
    connections: Semaphore,
    bytes: SharedBudget,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: Semaphore::new(MAX_CONNECTIONS),
            bytes: SharedBudget::default(),
        }
    }
}

impl Listeners {
    pub async fn bind(listening: &Listening) -> Result<Self, Error> {
        let cannot = |place: &dyn std::fmt::Display, error: io::Error| {
            Error::new(Code::Internal, format!("cannot listen on {place}: {error}"))
        };
        let path = &listening.socket;
        let hint =
            "`socket` needs a path of at most 107 bytes, in a folder that the daemon may write to";
        let (socket, writers) = bind_socket(path, listening.read_group)
            .map_err(|error| cannot(&path.display(), error).hint(hint))?;
        let mut ports = [None, None];
        for (port, address) in ports.iter_mut().zip([listening.tcp, listening.metrics]) {
            if let Some(address) = address {
                *port = Some(
                    TcpListener::bind(address)
                        .await
                        .map_err(|error| cannot(&address, error))?,
                );
            }
        }
        let [tcp, metrics] = ports;
        Ok(Self {
            socket,
            writers,
            tcp,
            metrics,
        })
    }

    pub fn serve(self, app: &Arc<App>) {
        let methods: Methods = super::registry(Some(app.clone())).module.into();
        tokio::spawn(serve_socket(
            self.socket,
            self.writers,
            app.clone(),
            methods.clone(),
        ));
        for (listener, is_rpc) in self
            .tcp
            .map(|it| (it, true))
            .into_iter()
            .chain(self.metrics.map(|it| (it, false)))
        {
            tokio::spawn(serve_port(listener, is_rpc, app.clone(), methods.clone()));
        }
    }
}

async fn serve_socket(
    listener: UnixListener,
    writers: Option<Gid>,
    app: Arc<App>,
    methods: Methods,
) {
    let limits = Arc::new([Limits::default(), Limits::default()]);
    loop {
        let Some((stream, _)) = accepted(listener.accept().await).await else {
            continue;
        };
        let (app, methods, limits) = (app.clone(), methods.clone(), limits.clone());
        tokio::spawn(async move {
            let peer = stream.peer_cred().ok()?;
            let caller = tokio::task::spawn_blocking(move || Caller::of(peer, writers))
                .await
                .ok()?;
            let limits = &limits[caller.access as usize];
            let _place = limits.connections.try_acquire().ok()?;
            let budget = limits.bytes.for_connection();
            Connection::new(app, methods, Entry::Socket(caller), budget)
                .serve(stream)
                .await
                .ok()
        });
    }
}

async fn serve_port(listener: TcpListener, is_rpc: bool, app: Arc<App>, methods: Methods) {
    let limits = Arc::new(Limits::default());
    loop {
        let Some((stream, peer)) = accepted(listener.accept().await).await else {
            continue;
        };
        let (app, methods, limits) = (app.clone(), methods.clone(), limits.clone());
        tokio::spawn(async move {
            let _place = limits.connections.try_acquire().ok()?;
            let budget = limits.bytes.for_connection();
            if !is_rpc {
                return Connection::new(app, methods, Entry::MetricsOnly, budget)
                    .serve(stream)
                    .await
                    .ok();
            }
            let acceptor =
                tokio_rustls::TlsAcceptor::from(app.config.get().tcp.as_ref()?.tls.clone());
            let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream))
                .await
                .ok()?
                .ok()?;
            Connection::new(app, methods, Entry::Token(peer.ip()), budget)
                .serve(stream)
                .await
                .ok()
        });
    }
}

fn bind_socket(path: &Path, readers: Option<Gid>) -> io::Result<(UnixListener, Option<Gid>)> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    if path
        .symlink_metadata()
        .is_ok_and(|it| it.file_type().is_socket())
    {
        match std::os::unix::net::UnixStream::connect(path) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                std::fs::remove_file(path)?
            }
            _ => return Err(io::Error::other("another daemon is listening there")),
        }
    }
    // Nobody can connect before `listen`, so the mode is right by then.
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o660))?;
    readers.map_or(Ok(()), |group| admit_group(path, group))?;
    Ok((
        socket.listen(MAX_CONNECTIONS as u32)?,
        readers.and(Some(Gid::from_raw(path.metadata()?.gid()))),
    ))
}

/// Out of descriptors, accepting fails at once, again and again.
async fn accepted<T>(connection: io::Result<T>) -> Option<T> {
    if let Err(error) = &connection {
        tracing::warn!("cannot accept a connection: {error}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    connection.ok()
}
