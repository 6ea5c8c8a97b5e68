//! The texts of `status` and `doctor`.

use cassmask_schemas::service::{Checkup, ClusterStatus, DaemonStatus};

use super::{
    job,
    layout::{bullets, or_dash, paragraphs, table, time},
};

pub fn status(status: &DaemonStatus, has_daemon: bool) -> String {
    let since = time(status.started_at);
    let heading = if has_daemon {
        format!("cassmaskd {}, running since {since}", status.version)
    } else {
        format!(
            "cassmask {}, with no daemon: no schedule fires",
            status.version
        )
    };
    let mut parts = vec![heading, clusters(&status.clusters)];

    if !status.jobs.is_empty() {
        parts.push(job::list(&status.jobs));
    }
    if status.problems.is_empty() {
        parts.push("Nothing needs attention.".into());
    } else {
        parts.push(bullets("Needs attention:", &status.problems));
    }
    paragraphs(parts)
}

fn clusters(clusters: &[ClusterStatus]) -> String {
    if clusters.is_empty() {
        return "No cluster is configured.".into();
    }
    let header = ["CLUSTER", "NODES", "VERSION", "DENIED KEYS"];
    table(header, clusters.iter().map(cluster_row))
}

fn cluster_row(cluster: &ClusterStatus) -> [String; 4] {
    let nodes = if cluster.connected {
        format!("{} of {} answer", cluster.nodes_answering, cluster.nodes)
    } else {
        "not connected".into()
    };
    [
        cluster.name.clone(),
        nodes,
        or_dash(cluster.version.as_ref()),
        or_dash(cluster.denied_keys),
    ]
}

pub fn checkups(checkups: &[Checkup]) -> String {
    paragraphs(checkups.iter().map(checkup))
}

fn checkup(checkup: &Checkup) -> String {
    let mut lines = Vec::new();
    for passed in &checkup.passed {
        lines.push(format!("ok: {passed}"));
    }
    for finding in &checkup.findings {
        lines.push(finding.to_string());
    }
    bullets(&checkup.subject, &lines)
}
