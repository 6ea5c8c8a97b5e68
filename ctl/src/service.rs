//! `status` and `doctor`.

use cassmask_schemas::{
    Error, Finding,
    service::{Checkup, ClusterStatus, DaemonStatus, Doctor, Status},
};

use crate::{
    Context,
    output::{bullets, or_dash, paragraphs, table, time},
};

pub async fn status(context: &Context) -> Result<u8, Error> {
    let cluster = |it: &ClusterStatus| {
        let state = if it.connected {
            format!("{} of {} answer", it.nodes_answering, it.nodes)
        } else {
            "not connected".into()
        };
        [
            it.name.clone(),
            state,
            or_dash(it.version.as_ref()),
            or_dash(it.denied_keys),
        ]
    };
    context.output.show(
        &context.client.call(Status {}).await?,
        |status: &DaemonStatus| {
            paragraphs([
                format!(
                    "cassmaskd {}, running since {}",
                    status.version,
                    time(status.started_at)
                ),
                match &status.clusters[..] {
                    [] => "No cluster is configured.".into(),
                    clusters => table(
                        ["CLUSTER", "NODES", "VERSION", "DENIED KEYS"],
                        clusters.iter().map(cluster),
                    ),
                },
                if status.jobs.is_empty() {
                    String::new()
                } else {
                    crate::job::overview(&status.jobs)
                },
                if status.problems.is_empty() {
                    "Nothing needs attention.".into()
                } else {
                    bullets("Needs attention:", &status.problems)
                },
            ])
        },
    )
}

pub async fn doctor(context: &Context) -> Result<u8, Error> {
    let checkups = context
        .client
        .call(Doctor {
            cluster: context.cluster.clone(),
        })
        .await?;
    let describe = |it: &Checkup| {
        let lines: Vec<String> = it
            .passed
            .iter()
            .map(|passed| format!("ok: {passed}"))
            .chain(it.findings.iter().map(Finding::to_string))
            .collect();
        bullets(&it.subject, &lines)
    };
    context.output.show(&checkups, |checkups| {
        paragraphs(checkups.iter().map(describe))
    })?;
    Ok(checkups
        .iter()
        .flat_map(|it| &it.findings)
        .any(Finding::is_error)
        .into())
}
