//! One HTTP connection: who may ask what on it, and where each request goes.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::system::lock;
use cassmask_schemas::{Access, PERSON_HEADER};
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
    upgrade::{self, OnUpgrade},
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
use crate::{
    health::{metrics, probes},
    services::Services,
};

/// The size of a connection's read buffer, which must hold a request's headers.
const MAX_HEADER_BYTES: usize = 16 << 10;
/// A connection is closed when the headers of its next request take longer than this.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The way by which a client came in.
pub enum Entry {
    Socket(Caller),
    /// Root, on the Unix socket.
    Root(Caller),
    Token(IpAddr),
    MetricsOnly,
}

pub struct Connection {
    services: Arc<Services>,
    methods: Methods,
    entry: Entry,
    budget: Budget,
    /// Set when the client has asked for a WebSocket.
    upgrade: Mutex<Option<(OnUpgrade, Dispatcher)>>,
}

impl Connection {
    pub fn new(services: Arc<Services>, methods: Methods, entry: Entry, budget: Budget) -> Self {
        Self {
            services,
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
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.respond(request).await) });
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
            Entry::Root(caller) => {
                let header = request.headers().get(PERSON_HEADER);
                let person = header.and_then(|name| str::from_utf8(name.as_bytes()).ok());
                Some(caller.clone().on_behalf_of(person))
            }
            Entry::Token(peer) if self.has_token(&request) => Some(Caller {
                name: format!("token from {peer}"),
                access: Access::Write,
            }),
            Entry::Token(_) => {
                let text = "send the token as `Authorization: Bearer TOKEN`\n";
                return plain_text(StatusCode::UNAUTHORIZED, text.into());
            }
            Entry::MetricsOnly => None,
        };

        if request.method() == Method::GET
            && let Some(page) = self.monitoring_page(request.uri().path()).await
        {
            return page;
        }
        let Some(caller) = caller else {
            let text = "only /metrics, /healthz and /readyz are served here\n";
            return plain_text(StatusCode::NOT_FOUND, text.into());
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

    async fn monitoring_page(&self, path: &str) -> Option<HttpResponse> {
        let probe = match path {
            "/metrics" => return Some(self.metrics_page().await),
            "/healthz" => probes::is_alive,
            "/readyz" => probes::is_ready,
            _ => return None,
        };

        Some(match probe(&self.services) {
            Ok(()) => plain_text(StatusCode::OK, "ok\n".into()),
            Err(cause) => plain_text(StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
        })
    }

    async fn metrics_page(&self) -> HttpResponse {
        match metrics::render(&self.services).await {
            Ok(text) => plain_text(StatusCode::OK, text),
            Err(error) => plain_text(StatusCode::INTERNAL_SERVER_ERROR, error.message),
        }
    }

    fn has_token(&self, request: &Request<Incoming>) -> bool {
        let config = self.services.config.get();
        let Some(tcp) = &config.tcp else {
            return false;
        };
        let Some(sent) = bearer_token(request) else {
            return false;
        };

        let expected = tcp.token.expose_secret().trim();
        sent.as_bytes().ct_eq(expected.as_bytes()).into()
    }

    fn accept_websocket(&self, request: Request<Incoming>, dispatcher: Dispatcher) -> HttpResponse {
        match Server::new().receive_request(&request) {
            Ok(response) => {
                *lock(&self.upgrade) = Some((upgrade::on(request), dispatcher));
                response.map(|()| HttpBody::empty())
            }
            Err(error) => {
                let text = format!("cannot open a WebSocket: {error}\n");
                plain_text(StatusCode::BAD_REQUEST, text)
            }
        }
    }
}

fn bearer_token(request: &Request<Incoming>) -> Option<&str> {
    let authorization = request.headers().get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}

fn plain_text(status: StatusCode, text: String) -> HttpResponse {
    // Prometheus reads the version of its text format from the content type.
    let content_type = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");

    let mut response = HttpResponse::new(HttpBody::from(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}
