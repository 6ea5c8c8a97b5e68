//! Sets up the driver's sessions.

use std::{net::SocketAddr, num::NonZeroUsize, sync::Arc, time::Duration};

use async_trait::async_trait;
use cassmask_model::Error;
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
    statement::Consistency,
};
use secrecy::ExposeSecret;
use uuid::Uuid;

use super::errors::cannot_connect;
use crate::{config::ClusterConfig, cql::query::REQUEST_TIMEOUT};

/// A session that dials this address and no other.
pub async fn to_node(config: &ClusterConfig, address: SocketAddr) -> Result<Session, Error> {
    let builder = builder(config)
        .known_node_addr(address)
        .address_translator(Arc::new(OnlyAddress(address)))
        .fetch_schema_metadata(false);

    build(config, builder).await
}

/// The session for all further work. `contact` is the node at `address`.
pub async fn to_cluster(
    config: &ClusterConfig,
    address: SocketAddr,
    contact: Uuid,
    datacenter: &str,
) -> Result<Session, Error> {
    let mut builder = builder(config)
        .known_node_addr(address)
        .prefer_datacenter(datacenter.to_owned());
    if config.direct {
        builder = builder
            .address_translator(Arc::new(OnlyAddress(address)))
            .host_filter(Arc::new(OnlyNode(contact)));
    }

    build(config, builder).await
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
    let session = Box::pin(builder.build()).await;
    session.map_err(|error| cannot_connect(config, &error.to_string()))
}

/// Replaces every address that a node advertises with this one.
struct OnlyAddress(SocketAddr);

#[async_trait]
impl AddressTranslator for OnlyAddress {
    async fn translate_address(
        &self,
        _: &UntranslatedPeer,
    ) -> Result<SocketAddr, TranslationError> {
        Ok(self.0)
    }
}

/// Keeps the driver from connecting to any other node.
struct OnlyNode(Uuid);

impl HostFilter for OnlyNode {
    fn accept(&self, peer: &Peer) -> bool {
        peer.host_id == self.0
    }
}
