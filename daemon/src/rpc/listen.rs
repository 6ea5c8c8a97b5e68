//! The listeners: the Unix socket, TCP behind TLS and a token, and the metrics port.

use std::{
    convert::Infallible,
    fs::Permissions,
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use cassmask_schemas::{Access, Code, Error, MAX_REQUEST_BYTES};
use hyper::{Method, Request, StatusCode, body::Incoming, header};
use jsonrpsee::{
    Methods,
    server::{
        BatchRequestConfig, HttpBody, HttpResponse, Server, ServerConfig, serve_with_graceful_shutdown, stop_channel,
    },
};
use nix::unistd::Gid;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, UnixListener, UnixSocket},
    sync::Semaphore,
};
use tower::ServiceExt;

use super::access::{Caller, admit_group};
use crate::{app::App, config::Listening};

const MAX_BATCH: u32 = 100;
/// For each listener, and on the socket for readers and writers each, so that none can crowd out another.
const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listeners {
    socket: UnixListener,
    writers: Option<Gid>,
    tcp: Option<TcpListener>,
    metrics: Option<TcpListener>,
}

#[derive(Clone)]
enum Entry {
    Socket(Caller),
    Token(std::net::IpAddr),
    MetricsOnly,
}

impl Listeners {
    pub async fn bind(listening: &Listening) -> Result<Self, Error> {
        let cannot = |place: &dyn std::fmt::Display, error: io::Error| {
            Error::new(Code::Internal, format!("cannot listen on {place}: {error}"))
        };
        let path = &listening.socket;
        let hint = "`socket` needs a path of at most 107 bytes, in a folder that the daemon may write to";
        let (socket, writers) =
            bind_socket(path, listening.read_group).map_err(|error| cannot(&path.display(), error).hint(hint))?;
        let mut ports = [None, None];
        for (port, address) in ports.iter_mut().zip([listening.tcp, listening.metrics]) {
            if let Some(address) = address {
                *port = Some(TcpListener::bind(address).await.map_err(|error| cannot(&address, error))?);
            }
        }
        let [tcp, metrics] = ports;
        Ok(Self { socket, writers, tcp, metrics })
    }

    pub fn serve(self, app: &Arc<App>) {
        let methods: Methods = super::registry(Some(app.clone())).module.into();
        tokio::spawn(serve_socket(self.socket, self.writers, app.clone(), methods.clone()));
        for (listener, is_rpc) in self.tcp.map(|it| (it, true)).into_iter().chain(self.metrics.map(|it| (it, false))) {
            tokio::spawn(serve_port(listener, is_rpc, app.clone(), methods.clone()));
        }
    }
}

async fn serve_socket(listener: UnixListener, writers: Option<Gid>, app: Arc<App>, methods: Methods) {
    let rooms = Arc::new([Semaphore::new(MAX_CONNECTIONS), Semaphore::new(MAX_CONNECTIONS)]);
    loop {
        let Some((stream, _)) = accepted(listener.accept().await).await else { continue };
        let (app, methods, rooms) = (app.clone(), methods.clone(), rooms.clone());
        tokio::spawn(async move {
            let peer = stream.peer_cred().ok()?;
            let caller = tokio::task::spawn_blocking(move || Caller::of(peer, writers)).await.ok()?;
            let _place = rooms[caller.access as usize].try_acquire().ok()?;
            converse(stream, app, methods, Entry::Socket(caller)).await
        });
    }
}

async fn serve_port(listener: TcpListener, is_rpc: bool, app: Arc<App>, methods: Methods) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let Some((stream, peer)) = accepted(listener.accept().await).await else { continue };
        let (app, methods, room) = (app.clone(), methods.clone(), room.clone());
        tokio::spawn(async move {
            let _place = room.try_acquire().ok()?;
            if !is_rpc {
                return converse(stream, app, methods, Entry::MetricsOnly).await;
            }
            let acceptor = tokio_rustls::TlsAcceptor::from(app.config.get().tcp.as_ref()?.tls.clone());
            let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await.ok()?.ok()?;
            converse(stream, app, methods, Entry::Token(peer.ip())).await
        });
    }
}

fn bind_socket(path: &Path, readers: Option<Gid>) -> io::Result<(UnixListener, Option<Gid>)> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    if path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket()) {
        match std::os::unix::net::UnixStream::connect(path) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => std::fs::remove_file(path)?,
            _ => return Err(io::Error::other("another daemon is listening there")),
        }
    }
    // Nobody can connect before `listen`, so the mode is right by then.
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    std::fs::set_permissions(path, Permissions::from_mode(0o660))?;
    readers.map_or(Ok(()), |group| admit_group(path, group))?;
    Ok((socket.listen(MAX_CONNECTIONS as u32)?, readers.and(Some(Gid::from_raw(path.metadata()?.gid())))))
}

/// Out of descriptors, accepting fails at once, again and again.
async fn accepted<T>(connection: io::Result<T>) -> Option<T> {
    if let Err(error) = &connection {
        tracing::warn!("cannot accept a connection: {error}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    connection.ok()
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    app: Arc<App>,
    methods: Methods,
    entry: Entry,
) -> Option<()> {
    let settings = ServerConfig::builder()
        .max_request_body_size(MAX_REQUEST_BYTES)
        .max_response_body_size(128 << 20)
        .set_batch_request_config(BatchRequestConfig::Limit(MAX_BATCH));
    let (stop, _keeps_running) = stop_channel();
    let mut rpc = Server::builder().set_config(settings.build()).to_service_builder().build(methods, stop.clone());
    let (closed, upgraded) = (rpc.on_session_closed(), Arc::new(std::sync::atomic::AtomicBool::new(false)));
    let is_upgraded = upgraded.clone();
    let service = tower::service_fn(move |mut request: Request<Incoming>| {
        let (app, rpc, entry, upgraded) = (app.clone(), rpc.clone(), entry.clone(), upgraded.clone());
        async move {
            let caller = match entry {
                Entry::Socket(caller) => Some(caller),
                Entry::Token(peer) if has_token(&app, &request) => {
                    Some(Caller { name: format!("token from {peer}"), access: Access::Write })
                }
                Entry::Token(_) => {
                    return Ok::<_, Infallible>(plain(
                        StatusCode::UNAUTHORIZED,
                        "send the token as `Authorization: Bearer TOKEN`\n".into(),
                    ));
                }
                Entry::MetricsOnly => None,
            };
            if request.method() == Method::GET && request.uri().path() == "/metrics" {
                return Ok(crate::metrics::render(&app).map_or_else(
                    |error| plain(StatusCode::INTERNAL_SERVER_ERROR, error.message),
                    |text| plain(StatusCode::OK, text),
                ));
            }
            let Some(caller) = caller else {
                return Ok(plain(StatusCode::NOT_FOUND, "only /metrics is served here\n".into()));
            };
            request.extensions_mut().insert(caller);
            let response = rpc
                .oneshot(request)
                .await
                .unwrap_or_else(|error| plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
            upgraded.store(response.status() == StatusCode::SWITCHING_PROTOCOLS, std::sync::atomic::Ordering::Relaxed);
            Ok(response)
        }
    });
    serve_with_graceful_shutdown(stream, service, stop.shutdown()).await.ok()?;
    // A WebSocket lives on in a task of its own, for as long as the stop handle does.
    if is_upgraded.load(std::sync::atomic::Ordering::Relaxed) {
        closed.await;
    }
    Some(())
}

fn has_token(app: &App, request: &Request<Incoming>) -> bool {
    let sent = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (Some((scheme, sent)), Some(tcp)) = (sent, &app.config.get().tcp) else { return false };
    scheme.eq_ignore_ascii_case("bearer")
        && sent.trim().as_bytes().ct_eq(tcp.token.expose_secret().trim().as_bytes()).into()
}

fn plain(status: StatusCode, text: String) -> HttpResponse {
    let mut response = HttpResponse::new(HttpBody::from(text));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}
