//! A connection that is made when it is needed, and anew when it is lost or its settings change.

use std::{sync::Arc, time::Instant};

use cassmask_model::Error;
use tokio::sync::Mutex;

use super::Cluster;
use crate::config::ClusterConfig;

#[derive(Default)]
pub struct Link {
    last_attempt: Mutex<Option<Attempt>>,
}

impl Link {
    pub async fn get(&self, config: &Arc<ClusterConfig>) -> Result<Arc<Cluster>, Error> {
        let asked_at = Instant::now();
        let mut last_attempt = self.last_attempt.lock().await;
        if let Some(attempt) = last_attempt.as_ref()
            && attempt.is_reusable(config, asked_at)
        {
            return attempt.result.clone();
        }

        let result = Cluster::connect(config).await.map(Arc::new);
        *last_attempt = Some(Attempt {
            fingerprint: config.fingerprint,
            ended_at: Instant::now(),
            result: result.clone(),
        });
        result
    }
}

struct Attempt {
    fingerprint: blake3::Hash,
    ended_at: Instant,
    result: Result<Arc<Cluster>, Error>,
}

impl Attempt {
    fn is_reusable(&self, config: &ClusterConfig, asked_at: Instant) -> bool {
        if self.fingerprint != config.fingerprint {
            return false;
        }

        // Callers who waited for an attempt share even its failure.
        let was_waited_for = self.ended_at > asked_at;
        was_waited_for
            || self
                .result
                .as_ref()
                .is_ok_and(|cluster| cluster.is_connected())
    }
}
