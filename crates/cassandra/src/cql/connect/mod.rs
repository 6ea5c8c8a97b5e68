//! Connects to a cluster, and checks that it is the one that was meant.

mod errors;
mod session;

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc, time::Duration};

use cassmask_model::{Code, Error, text::list};
use futures::future::select_ok;
use scylla::{response::PagingState, statement::Statement};
use tokio::{net::lookup_host, time::timeout};
use uuid::Uuid;

use super::{Cluster, CqlError, prepared::PreparedCache, window::WriteWindow};
use crate::config::ClusterConfig;
use errors::{DRIVER_PAGE_ROWS, cannot_connect, pages_too_small};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

impl Cluster {
    pub async fn connect(config: &Arc<ClusterConfig>) -> Result<Self, Error> {
        let connecting = Box::pin(Self::try_hosts(config));

        match timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(result) => result,
            Err(_) => Err(cannot_connect(config, "it does not answer")),
        }
    }

    async fn try_hosts(config: &Arc<ClusterConfig>) -> Result<Self, Error> {
        let addresses = resolve_hosts(config).await?;

        // The driver would dial the addresses that nodes advertise, and prefer no datacenter. So
        // one node is first asked who it is.
        let attempts = addresses
            .iter()
            .map(|address| Box::pin(identify(config, *address)));
        let ((address, identified), _) = select_ok(attempts).await?;
        identified.check_identity()?;

        let datacenter = match &config.local_datacenter {
            Some(datacenter) => datacenter.clone(),
            None => identified.datacenter.clone(),
        };
        let session = session::to_cluster(config, address, identified.contact, &datacenter).await?;
        let cluster = Self {
            session: Arc::new(session),
            datacenter,
            ..identified
        };

        // Without a refresh, the driver may go on with a made-up ring.
        if let Err(error) = cluster.session.refresh_metadata().await {
            return Err(cannot_connect(config, &error.to_string()));
        }
        cluster.check_datacenter()?;
        cluster.check_connected()?;
        Ok(cluster)
    }

    /// Under this guardrail the driver cannot learn the ring, and only says that it has no
    /// connection.
    async fn check_page_size(&self) -> Result<(), Error> {
        let statement =
            Statement::new("SELECT key FROM system.local").with_page_size(DRIVER_PAGE_ROWS);
        let request = self
            .session
            .query_single_page(statement, (), PagingState::start());

        match Box::pin(request).await.map_err(CqlError::from) {
            Err(CqlError::Guardrail(name)) if name == "page_size" => {
                Err(pages_too_small(&self.config))
            }
            _ => Ok(()),
        }
    }

    fn check_identity(&self) -> Result<(), Error> {
        let refuse = |problem: String, hint: &str| {
            let message = format!("cluster {} {problem}", self.config.name);
            Err(Error::new(Code::Refused, message).hint(hint))
        };

        if let Some(expected) = &self.config.cluster_name
            && *expected != self.name
        {
            return refuse(
                format!(
                    "calls itself `{}`, but its `cluster_name` is `{expected}`",
                    self.name
                ),
                "check `hosts` and `port`: this may be the wrong cluster",
            );
        }
        if !self.partitioner.ends_with(".Murmur3Partitioner") {
            return refuse(
                format!("uses {}", self.partitioner),
                "only Murmur3Partitioner is supported",
            );
        }
        if !self.version.starts_with("4.1.") && !self.version.starts_with("5.0.") {
            return refuse(
                format!("runs version {}", self.version),
                "Apache Cassandra 4.1 and 5.0 are supported",
            );
        }
        Ok(())
    }

    fn check_datacenter(&self) -> Result<(), Error> {
        let nodes = self.reachable_nodes();
        let usable: BTreeSet<&String> = nodes.iter().map(|node| &node.datacenter).collect();
        if usable.contains(&self.datacenter) {
            return Ok(());
        }

        let message = format!(
            "cluster {} has no node to use in datacenter `{}`",
            self.config.name, self.datacenter
        );
        let hint = format!("set `local_datacenter` to one of {}", list(usable));
        Err(Error::new(Code::Refused, message).hint(hint))
    }

    fn check_connected(&self) -> Result<(), Error> {
        if self.is_connected() {
            return Ok(());
        }

        let cause = "the addresses that its nodes advertise cannot be reached";
        let hint = "if they are behind NAT or a tunnel, set `direct_connection: true`";
        Err(cannot_connect(&self.config, cause).hint(hint))
    }
}

async fn resolve_hosts(config: &ClusterConfig) -> Result<Vec<SocketAddr>, Error> {
    let mut addresses = Vec::new();
    for host in &config.hosts {
        if let Ok(resolved) = lookup_host((host.as_str(), config.port)).await {
            addresses.extend(resolved);
        }
    }

    if addresses.is_empty() {
        return Err(cannot_connect(config, "the name does not resolve"));
    }
    Ok(addresses)
}

/// The cluster as the node at this address describes it, with a session to that node alone.
async fn identify(
    config: &Arc<ClusterConfig>,
    address: SocketAddr,
) -> Result<(SocketAddr, Cluster), Error> {
    let unidentified = Cluster {
        session: Arc::new(session::to_node(config, address).await?),
        prepared: PreparedCache::default(),
        config: config.clone(),
        name: String::new(),
        version: String::new(),
        partitioner: String::new(),
        datacenter: String::new(),
        contact: Uuid::nil(),
        write_window: WriteWindow::default(),
    };
    unidentified.check_page_size().await?;

    let cql = "SELECT cluster_name, release_version, partitioner, data_center, host_id \
               FROM system.local";
    let answer = unidentified.query(cql).one().await;
    let local = answer.map_err(|error| cannot_connect(config, &error.to_string()))?;

    let cluster = Cluster {
        name: local.text("cluster_name"),
        version: local.text("release_version"),
        partitioner: local.text("partitioner"),
        datacenter: local.text("data_center"),
        contact: local.uuid("host_id").unwrap_or_default(),
        ..unidentified
    };
    Ok((address, cluster))
}
