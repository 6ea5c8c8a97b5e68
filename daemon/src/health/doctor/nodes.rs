//! The doctor's checks of a cluster's nodes: their versions, JMX and their clocks.

use std::time::Duration;

use cassmask_cassandra::{
    admin::{Jmx, Right},
    cql::Cluster,
};
use cassmask_model::{Error, text::count};
use cassmask_schemas::{Duration as WireDuration, Finding, service::Checkup};
use futures::future::join_all;

/// More than the time that a busy node takes to answer.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);

pub async fn check(cluster: &Cluster, checkup: &mut Checkup) {
    let nodes = count(cluster.nodes().len(), "node");
    let summary = format!("`{}`, {nodes}, Murmur3Partitioner", cluster.name);
    checkup.passed.push(summary);

    check_versions(cluster, checkup).await;
    check_jmx(cluster, checkup).await;
    check_clocks(cluster, checkup).await;
}

async fn check_versions(cluster: &Cluster, checkup: &mut Checkup) {
    for (node, answer) in cluster.node_versions().await {
        let address = node.address;
        match answer {
            Ok(version) if release_series(&version) == release_series(&cluster.version) => {
                let passed = format!("node {address} runs Cassandra {version}");
                checkup.passed.push(passed);
            }
            Ok(version) => {
                let other = &cluster.version;
                let message = format!("node {address} runs {version}, and another {other}");
                let hint = "finish the upgrade first";
                checkup.findings.push(Finding::error(message).hint(hint));
            }
            Err(error) => {
                let message = format!("node {address} does not answer: {error}");
                let hint = "start it; if it is behind NAT, set `direct_connection`";
                checkup.findings.push(Finding::error(message).hint(hint));
            }
        }
    }
}

/// The `5.0` of `5.0.4`.
fn release_series(version: &str) -> Option<&str> {
    version.get(..3)
}

async fn check_jmx(cluster: &Cluster, checkup: &mut Checkup) {
    let Some(config) = &cluster.config.jmx else {
        let message = "no JMX is configured, so snapshots cannot be erased, \
                       and a denylist change takes minutes";
        let hint = "add `jmx: {}` to the cluster, with a `tunnel` if the nodes' JMX \
                    listens on loopback alone; see the manual's page on JMX";
        checkup.findings.push(Finding::warning(message).hint(hint));
        return;
    };

    // Whoever runs `doctor` may just have mended what failed.
    config.end_backoff();

    let nodes = cluster.nodes();
    let checks = nodes.iter().map(|node| {
        check_jmx_of_node(Jmx {
            config,
            address: node.address,
            host_id: node.id,
        })
    });
    for (passed, findings) in join_all(checks).await {
        checkup.passed.extend(passed);
        checkup.findings.extend(findings);
    }
}

/// What passed on one node, and what did not.
async fn check_jmx_of_node(jmx: Jmx<'_>) -> (Vec<String>, Vec<Finding>) {
    if let Err(error) = jmx.confirm_host_id(jmx.host_id).await {
        return (Vec::new(), vec![Error::from(error).into_finding().into()]);
    }

    let mut held = Vec::new();
    let mut findings = Vec::new();
    // One at a time, since each may start a JVM.
    for right in Right::provable_by(jmx) {
        match right.prove(jmx).await {
            Ok(()) => held.push(right.purpose()),
            Err(error) => {
                let mut finding = Finding::from(Error::from(error).into_finding());
                finding.message = format!("cannot {}: {}", right.purpose(), finding.message);
                findings.push(finding);
            }
        }
    }

    let address = jmx.address;
    let mut passed = vec![format!("JMX answers on {address}")];
    if !held.is_empty() {
        passed.push(format!("JMX on {address} lets us {}", held.join("; ")));
    }
    (passed, findings)
}

async fn check_clocks(cluster: &Cluster, checkup: &mut Checkup) {
    let Ok(clocks) = cluster.node_clocks().await else {
        return;
    };
    let skews = clocks.iter().map(|(node, clock)| (node, clock.skew()));
    let Some((node, largest_skew)) = skews.max_by_key(|(_, skew)| *skew) else {
        return;
    };

    if largest_skew <= MAX_CLOCK_SKEW {
        let passed = "the daemon's clock agrees with every node's";
        checkup.passed.push(passed.into());
        return;
    }

    let address = node.address;
    let seconds = WireDuration::seconds(largest_skew.as_secs_f64().round() as u64);
    let message = format!("the daemon's clock and that of node {address} differ by {seconds}");
    let hint = "synchronise them. Write times and TTLs go by the nodes' clocks, \
                and schedules by the daemon's";
    checkup.findings.push(Finding::warning(message).hint(hint));
}
