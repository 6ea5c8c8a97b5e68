//! Makes a session, and checks that it leads to the cluster that was meant.

use std::{net::SocketAddr, num::NonZeroUsize, sync::Arc, time::Duration};

use cassmask_model::{Code, Error, text::list};
use scylla::{
    client::{
        PoolSize, execution_profile::ExecutionProfile, session::Session,
        session_builder::SessionBuilder,
    },
    cluster::metadata::Peer,
    errors::TranslationError,
    policies::{
        address_translator::{AddressTranslator, UntranslatedPeer},
        host_filter::HostFilter,
        retry::FallthroughRetryPolicy,
    },
    response::PagingState,
    statement::{Consistency, Statement},
};
use secrecy::ExposeSecret;
use uuid::Uuid;

use super::{Cluster, CqlError, Node, query::REQUEST_TIMEOUT};
use crate::{config::ClusterConfig, verifier::WRONG_NAME_HINT};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The driver reads the ring and the keyspaces in pages of this many rows, and cannot be told otherwise.
const DRIVER_PAGE_ROWS: i32 = 1024;

/// Sends everything to one address, which must be one node.
struct Only(SocketAddr, Option<Uuid>);

#[async_trait::async_trait]
impl AddressTranslator for Only {
    async fn translate_address(
        &self,
        _: &UntranslatedPeer,
    ) -> Result<SocketAddr, TranslationError> {
        Ok(self.0)
    }
}

impl HostFilter for Only {
    fn accept(&self, peer: &Peer) -> bool {
        self.1.is_none_or(|id| id == peer.host_id)
    }
}

impl Cluster {
    pub async fn connect(config: &Arc<ClusterConfig>) -> Result<Self, Error> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, Box::pin(Self::try_hosts(config)));
        connecting
            .await
            .unwrap_or_else(|_| Err(refusal(config, "it does not answer")))
    }

    async fn try_hosts(config: &Arc<ClusterConfig>) -> Result<Self, Error> {
        let mut addresses = Vec::new();
        for host in &config.hosts {
            addresses.extend(
                tokio::net::lookup_host((host.as_str(), config.port))
                    .await
                    .into_iter()
                    .flatten(),
            );
        }
        if addresses.is_empty() {
            return Err(refusal(config, "the name does not resolve"));
        }
        // The driver would dial the addresses that nodes advertise, and prefer no datacenter. So first ask one node who it is.
        let greetings = addresses
            .iter()
            .map(|address| Box::pin(greet(config, *address)));
        let ((address, contact), _) = futures::future::select_ok(greetings).await?;
        contact.check()?;
        let datacenter = config
            .local_datacenter
            .clone()
            .unwrap_or(contact.datacenter.clone());
        let mut builder = builder(config)
            .known_node_addr(address)
            .prefer_datacenter(datacenter.clone());
        if config.direct {
            let only = Arc::new(Only(address, Some(contact.contact)));
            builder = builder.address_translator(only.clone()).host_filter(only);
        }
        let cluster = Self {
            session: build(config, builder).await?,
            datacenter,
            ..contact
        };
        // Without this the driver may go on with a made-up ring.
        cluster
            .session
            .refresh_metadata()
            .await
            .map_err(|error| refusal(config, &error.to_string()))?;
        let nodes = cluster.nodes();
        if !nodes
            .iter()
            .any(|node| node.datacenter == cluster.datacenter && node.is_reachable)
        {
            let known: std::collections::BTreeSet<_> = nodes
                .iter()
                .filter(|it| it.is_reachable)
                .map(|it| &it.datacenter)
                .collect();
            let message = format!(
                "cluster {} has no node to use in datacenter `{}`",
                config.name, cluster.datacenter
            );
            return Err(Error::new(Code::Refused, message)
                .hint(format!("set `local_datacenter` to one of {}", list(known))));
        }
        if !cluster.is_connected() {
            let hint = "if they are behind NAT or a tunnel, set `direct_connection: true`";
            return Err(refusal(
                config,
                "the addresses that its nodes advertise cannot be reached",
            )
            .hint(hint));
        }
        Ok(cluster)
    }

    /// The driver does not say why it has no connection to a node. This does, if the node's certificate is the cause.
    pub fn explain(&self, node: &Node, error: CqlError) -> CqlError {
        match self
            .config
            .tls
            .as_ref()
            .and_then(|tls| tls.verifier.wrong_name(node.address))
        {
            Some(refusal) if error == CqlError::NoConnection => {
                CqlError::WrongName(refusal.to_string())
            }
            _ => error,
        }
    }

    fn check(&self) -> Result<(), Error> {
        let refuse = |message: String, hint: &str| {
            Err(Error::new(
                Code::Refused,
                format!("cluster {} {message}", self.config.name),
            )
            .hint(hint))
        };
        match &self.config.cluster_name {
            Some(expected) if *expected != self.name => refuse(
                format!(
                    "calls itself `{}`, but its `cluster_name` is `{expected}`",
                    self.name
                ),
                "check `hosts` and `port`: this may be the wrong cluster",
            ),
            _ if !self.partitioner.ends_with(".Murmur3Partitioner") => refuse(
                format!("uses {}", self.partitioner),
                "only Murmur3Partitioner is supported",
            ),
            _ if !self.version.starts_with("4.1.") && !self.version.starts_with("5.0.") => refuse(
                format!("runs version {}", self.version),
                "Apache Cassandra 4.1 and 5.0 are supported",
            ),
            _ => Ok(()),
        }
    }
}

async fn greet(
    config: &Arc<ClusterConfig>,
    address: SocketAddr,
) -> Result<(SocketAddr, Cluster), Error> {
    let builder = builder(config)
        .known_node_addr(address)
        .address_translator(Arc::new(Only(address, None)))
        .fetch_schema_metadata(false);
    let (name, version, partitioner, datacenter, contact) = Default::default();
    let mut cluster = Cluster {
        session: build(config, builder).await?,
        config: config.clone(),
        write_window: Default::default(),
        name,
        version,
        partitioner,
        datacenter,
        contact,
    };
    check_page_size(&cluster).await?;
    let local = cluster
        .query("SELECT cluster_name, release_version, partitioner, data_center, host_id FROM system.local")
        .one()
        .await;
    let local = local.map_err(|error| refusal(config, &error.to_string()))?;
    [
        cluster.name,
        cluster.version,
        cluster.partitioner,
        cluster.datacenter,
    ] = [
        "cluster_name",
        "release_version",
        "partitioner",
        "data_center",
    ]
    .map(|it| local.text(it));
    cluster.contact = local.uuid("host_id").unwrap_or_default();
    Ok((address, cluster))
}

/// Under this guardrail the driver cannot learn the ring, and would only say that it has no connection.
async fn check_page_size(cluster: &Cluster) -> Result<(), Error> {
    let statement = Statement::new("SELECT key FROM system.local").with_page_size(DRIVER_PAGE_ROWS);
    let answer = Box::pin(
        cluster
            .session
            .query_single_page(statement, (), PagingState::start()),
    )
    .await;
    match answer.map_err(CqlError::from) {
        Err(CqlError::Guardrail(name)) if name == "page_size" => Err(small_pages(&cluster.config)),
        _ => Ok(()),
    }
}

fn small_pages(config: &ClusterConfig) -> Error {
    let message = format!(
        "cluster {} has a page_size_fail_threshold under {DRIVER_PAGE_ROWS}, the page size in which the driver reads the ring",
        config.name
    );
    Error::new(Code::Refused, message).hint(format!(
        "set `page_size_fail_threshold: {DRIVER_PAGE_ROWS}` or more in cassandra.yaml on every node, \
         or log in as a superuser, whom guardrails do not bind"
    ))
}

fn builder(config: &ClusterConfig) -> SessionBuilder {
    let profile = ExecutionProfile::builder()
        .consistency(Consistency::One)
        .request_timeout(Some(REQUEST_TIMEOUT))
        .retry_policy(Arc::new(FallthroughRetryPolicy));
    let builder = SessionBuilder::new()
        .default_execution_profile_handle(profile.build().into_handle())
        .fetch_full_schema_metadata(false)
        .auto_await_schema_agreement(false)
        .disallow_shard_aware_port(true)
        .pool_size(PoolSize::PerHost(NonZeroUsize::MIN))
        .keepalive_interval(Duration::from_secs(3))
        .keepalive_timeout(Duration::from_secs(10))
        .tls_context(config.tls.as_ref().map(|tls| tls.config.clone()));
    match &config.login {
        Some(login) => builder.user(&login.username, login.password.expose_secret()),
        None => builder,
    }
}

async fn build(config: &ClusterConfig, builder: SessionBuilder) -> Result<Session, Error> {
    Box::pin(builder.build())
        .await
        .map_err(|error| refusal(config, &error.to_string()))
}

/// The driver nests its causes several deep, and gives them as text.
fn refusal(config: &ClusterConfig, cause: &str) -> Error {
    let error = |code, cause: &str, hint: &str| {
        Error::new(
            code,
            format!(
                "cannot connect to cluster {} at {}, port {}: {cause}",
                config.name,
                list(&config.hosts),
                config.port
            ),
        )
        .hint(hint)
    };
    let last = cause.rsplit(": ").next().unwrap_or(cause);
    match cause.split_once("invalid peer certificate: ") {
        Some((_, why)) if why.contains("not valid for name") => error(
            Code::Unreachable,
            &format!("its certificate is refused: {why}"),
            WRONG_NAME_HINT,
        ),
        Some((_, why)) => error(
            Code::Unreachable,
            &format!("its certificate is refused: {why}"),
            "`ca_file` must hold the certificate's issuers, or the certificate itself. It must be X.509 v3",
        ),
        _ if cause.contains("password are incorrect")
            || cause.contains("not permitted to log in") =>
        {
            error(
                Code::NotAllowed,
                "the username or password is wrong",
                "check `username` and `password_file`",
            )
        }
        _ if cause.contains("Authentication is required") => error(
            Code::NotAllowed,
            "it asks for a login",
            "set `username` and `password_file`",
        ),
        _ if cause.contains("Guardrail page_size violated") => small_pages(config),
        _ if cause.contains("Connection refused") => error(
            Code::Unreachable,
            "connection refused",
            "check `hosts` and `port`, and that the node is up",
        ),
        _ => error(
            Code::Unreachable,
            last,
            "check `hosts` and `port`, and whether the node wants `tls` or a client certificate",
        ),
    }
}
