//! Finds out whether a block could be made now: whether the list has its quorum, is switched on, and JMX works.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    admin::JmxError,
    config::JmxConfig,
    cql::{Cluster, CqlError, Node},
};
use cassmask_model::system::lock;
use cassmask_schemas::Error;
use futures::future::join_all;
use tokio::time::timeout;

use super::{
    errors::unreadable_list,
    findings::{ListSurvey, Survey},
    load::Counted,
    nodes::jmx_of,
    round::Reload,
    settings::NodeSettings,
    state::Denylist,
};

/// `status` and `doctor` wait no longer than this, and then show what was last seen.
const INSPECTION_TIMEOUT: Duration = Duration::from_secs(20);
/// A scrape waits no longer than this. The survey goes on, for the next scrape.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(3);
/// However often the metrics are scraped, the nodes are asked no more often than this.
const SCRAPE_PAUSE: Duration = Duration::from_secs(2);
const SCRAPE_PAUSE_FOR_NODETOOL: Duration = Duration::from_secs(300);

impl Denylist {
    /// Probes the nodes, and changes nothing on them.
    pub async fn probe_nodes(&self) {
        let probing = async {
            if let Ok(loaded) = self.load_or_last_known(Counted::No).await {
                self.audit(&loaded, Reload::Never).await;
            }
        };
        _ = timeout(INSPECTION_TIMEOUT, probing).await;
    }

    pub async fn survey(&self) {
        let surveying = async {
            if let Some((cluster, poll)) = self.survey_list().await {
                self.survey_jmx(&cluster, &poll).await;
            }
        };
        _ = timeout(INSPECTION_TIMEOUT, surveying).await;
    }

    /// Also reads the nodes' counters.
    pub async fn survey_for_scrape(self: Arc<Self>) {
        let surveying = tokio::spawn(async move {
            let Ok(mut last) = self.last_scrape.try_lock() else {
                return;
            };
            if !is_due(&mut last.of_list, SCRAPE_PAUSE) {
                return;
            }
            let Some((cluster, poll)) = self.survey_list().await else {
                return;
            };

            let jmx = cluster.config.jmx.as_ref();
            let is_cheap = jmx.is_none_or(JmxConfig::has_cheap_calls);
            if is_cheap || is_due(&mut last.of_jmx, SCRAPE_PAUSE_FOR_NODETOOL) {
                self.survey_jmx(&cluster, &poll).await;
                self.survey_counters(&cluster, &poll).await;
            }
        });
        _ = timeout(SCRAPE_TIMEOUT, surveying).await;
    }

    /// Returns None if there is no node to ask about JMX.
    async fn survey_list(&self) -> Option<(Arc<Cluster>, NodeSettings)> {
        if !self.is_wanted() {
            *lock(&self.findings) = Survey::default();
            return None;
        }

        let asked = async {
            let cluster = self.cluster().await?;
            let poll = self.poll(&cluster).await;
            let poll = poll.map_err(|error| unreadable_list(&cluster, error))?;
            Ok::<_, Error>((cluster, poll))
        };
        match asked.await {
            Ok((cluster, poll)) => {
                let list = list_survey(&cluster, &poll).await;
                lock(&self.findings).list = list;
                Some((cluster, poll))
            }
            Err(error) => {
                lock(&self.findings).list.no_quorum = Some(error);
                None
            }
        }
    }

    async fn survey_jmx(&self, cluster: &Cluster, poll: &NodeSettings) {
        let mut failures = BTreeMap::new();

        if let Some(config) = &cluster.config.jmx {
            let check = async |node: Node| {
                let trying = try_jmx(config, &node);
                let outcome = self.jmx_failures.call(cluster, &node, trying).await;
                Some((node.address, outcome.err()?))
            };
            let answers = join_all(poll.answering(cluster).into_iter().map(check)).await;
            failures.extend(answers.into_iter().flatten());
        }
        lock(&self.findings).jmx_failures = failures;
    }

    async fn survey_counters(&self, cluster: &Cluster, poll: &NodeSettings) {
        let mut counters = BTreeMap::new();

        if let Some(config) = &cluster.config.jmx {
            // A read-only login reads the counters well enough, but a broken nodetool is not started for nothing.
            let mut nodes = poll.answering(cluster);
            if !config.has_cheap_calls() {
                let findings = lock(&self.findings);
                nodes.retain(|node| !findings.jmx_failures.contains_key(&node.address));
            }

            self.see_generations(cluster, poll).await;
            let read = async |node: Node| {
                let counters = self.node_counters(jmx_of(config, &node), &node).await;
                Some((node.address, counters.ok()?))
            };
            counters.extend(
                join_all(nodes.into_iter().map(read))
                    .await
                    .into_iter()
                    .flatten(),
            );
        }
        lock(&self.findings).counters = counters;
    }
}

/// Says whether `pause` has passed since `last`, which then becomes now.
fn is_due(last: &mut Option<Instant>, pause: Duration) -> bool {
    if last.is_some_and(|last| last.elapsed() < pause) {
        return false;
    }
    *last = Some(Instant::now());
    true
}

async fn list_survey(cluster: &Cluster, poll: &NodeSettings) -> ListSurvey {
    let list = cluster.denylist(&poll.combined().consistency);
    let no_quorum = match list.tables().await {
        // A role that only masks has no need to read the list.
        Ok(_) | Err(CqlError::Unauthorized(_)) => None,
        Err(error) => Some(unreadable_list(cluster, error)),
    };

    let mut nodes_off: Vec<IpAddr> = Vec::new();
    for node in cluster.nodes() {
        if poll
            .of(&node)
            .is_some_and(|settings| settings.blocks_nothing())
        {
            nodes_off.push(node.address);
        }
    }
    ListSurvey {
        no_quorum,
        nodes_off,
    }
}

async fn try_jmx(config: &JmxConfig, node: &Node) -> Result<(), JmxError> {
    let jmx = jmx_of(config, node);
    if jmx.has_cheap_calls() {
        jmx.confirm_host_id(node.id).await?;
    }
    jmx.try_denylist_operation().await
}
