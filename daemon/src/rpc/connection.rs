//! One HTTP connection: who may ask what on it, and where each request goes.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::system::lock;
use cassmask_schemas::Access;
use hyper::{
    Method, Request, StatusCode, body::Incoming, header, server::conn::http1, upgrade::OnUpgrade,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use jsonrpsee::{
    Methods,
    server::{HttpBody, HttpResponse},
};
use secrecy::ExposeSecret;
use soketto::handshake::http::{Server, is_upgrade_request};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{access::Caller, budget::Budget, dispatch::Dispatcher, post, websocket};
use crate::app::App;

/// The size of a connection's read buffer, which must hold a request's headers.
const MAX_HEADER_BYTES: usize = 16 << 10;
/// A connection is closed when the headers of its next request take longer than this.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The way by which a client came in.
pub enum Entry {
    Socket(Caller),
    Token(IpAddr),
    MetricsOnly,
}

pub struct Connection {
    app: Arc<App>,
    methods: Methods,
    entry: Entry,
    budget: Budget,
    /// Set when the client has asked for a WebSocket.
    upgrade: Mutex<Option<(OnUpgrade, Dispatcher)>>,
}

impl Connection {
    pub fn new(app: Arc<App>, methods: Methods, entry: Entry, budget: Budget) -> Self {
        Self {
            app,
            methods,
            entry,
            budget,
            upgrade: Mutex::default(),
        }
    }

    /// Returns when the connection ends, also if it has become a WebSocket.
    pub async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> hyper::Result<()> {
        let service = hyper::service::service_fn(|request| async {
            Ok::<_, Infallible>(self.respond(request).await)
        });
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await?;

        let upgrade = lock(&self.upgrade).take();
        if let Some((upgrade, dispatcher)) = upgrade {
            websocket::serve(upgrade.await?, dispatcher, self.budget).await;
        }
        Ok(())
    }

    async fn respond(&self, request: Request<Incoming>) -> HttpResponse {
        let caller = match &self.entry {
            Entry::Socket(caller) => Some(caller.clone()),
            Entry::Token(peer) if has_token(&self.app, &request) => Some(Caller {
                name: format!("token from {peer}"),
                access: Access::Write,
            }),
            Entry::Token(_) => {
                return plain(
                    StatusCode::UNAUTHORIZED,
                    "send the token as `Authorization: Bearer TOKEN`\n".into(),
                );
            }
            Entry::MetricsOnly => None,
        };
        if request.method() == Method::GET && request.uri().path() == "/metrics" {
            return match crate::metrics::render(&self.app) {
                Ok(text) => plain(StatusCode::OK, text),
                Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.message),
            };
        }
        let Some(caller) = caller else {
            return plain(
                StatusCode::NOT_FOUND,
                "only /metrics is served here\n".into(),
            );
        };

        let dispatcher = Dispatcher {
            methods: self.methods.clone(),
            caller,
        };
        if is_upgrade_request(&request) {
            return self.accept_websocket(request, dispatcher);
        }
        post::answer(request, &dispatcher, &self.budget).await
    }

    fn accept_websocket(&self, request: Request<Incoming>, dispatcher: Dispatcher) -> HttpResponse {
        match Server::new().receive_request(&request) {
            Ok(response) => {
                *lock(&self.upgrade) = Some((hyper::upgrade::on(request), dispatcher));
                response.map(|()| HttpBody::empty())
            }
            Err(error) => plain(
                StatusCode::BAD_REQUEST,
                format!("cannot open a WebSocket: {error}\n"),
            ),
        }
    }
}

fn has_token(app: &App, request: &Request<Incoming>) -> bool {
    let sent = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let (Some((scheme, sent)), Some(tcp)) = (sent, &app.config.get().tcp) else {
        return false;
    };
    scheme.eq_ignore_ascii_case("bearer")
        && sent
            .trim()
            .as_bytes()
            .ct_eq(tcp.token.expose_secret().trim().as_bytes())
            .into()
}

fn plain(status: StatusCode, text: String) -> HttpResponse {
    let mut response = HttpResponse::new(HttpBody::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"),
    );
    response
}
