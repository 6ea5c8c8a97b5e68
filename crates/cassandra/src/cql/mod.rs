//! Everything that speaks CQL. Nothing outside this module names the driver.

pub mod batch;
mod clock;
mod connect;
mod cursor;
pub mod ddl;
pub mod denylist;
mod error;
pub mod figures;
pub mod grants;
pub mod ledger;
mod nodes;
pub mod page_size;
mod pager;
mod query;
mod quorum;
mod retry;
pub mod ring;
pub mod scan;
mod schema;
pub mod staging;
mod statements;
mod throttle;
mod window;
pub mod write;

use std::sync::Arc;

use cassmask_model::Error;
use scylla::client::session::Session;
use uuid::Uuid;

use crate::config::ClusterConfig;

pub use clock::Clock;
pub use error::CqlError;
pub use nodes::{Node, Settings};
pub use retry::Retry;
pub use throttle::Throttle;

pub struct Cluster {
    session: Session,
    pub config: Arc<ClusterConfig>,
    /// What the cluster calls itself.
    pub name: String,
    pub version: String,
    partitioner: String,
    datacenter: String,
    contact: Uuid,
    write_window: window::WriteWindow,
}

impl Cluster {
    /// Whether it shows the write times and TTLs of elements.
    pub fn has_element_times(&self) -> bool {
        !self.version.starts_with("4.")
    }

    /// The role, as a statement names it.
    pub fn role(&self) -> Option<String> {
        self.config
            .login
            .as_ref()
            .map(|login| format!("'{}'", login.username.replace('\'', "''")))
    }
}

/// A connection that is made when it is needed, and made anew when it is lost or its settings change.
#[derive(Default)]
pub struct Link(tokio::sync::Mutex<Option<Attempt>>);

struct Attempt {
    fingerprint: blake3::Hash,
    ended: std::time::Instant,
    result: Result<Arc<Cluster>, Error>,
}

impl Link {
    pub async fn get(&self, config: &Arc<ClusterConfig>) -> Result<Arc<Cluster>, Error> {
        let asked = std::time::Instant::now();
        let mut last = self.0.lock().await;
        match last
            .as_ref()
            .filter(|it| it.fingerprint == config.fingerprint)
        {
            // Those who waited for an attempt share its failure.
            Some(it)
                if it.ended > asked
                    || it
                        .result
                        .as_ref()
                        .is_ok_and(|cluster| cluster.is_connected()) =>
            {
                it.result.clone()
            }
            _ => {
                let result = Cluster::connect(config).await.map(Arc::new);
                last.insert(Attempt {
                    fingerprint: config.fingerprint,
                    ended: std::time::Instant::now(),
                    result,
                })
                .result
                .clone()
            }
        }
    }
}
