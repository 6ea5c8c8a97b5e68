//! Checks every cluster and job, and gives the fix for each finding.

use cassmask_cassandra::{
    admin::Jmx,
    cql::{Cluster, CqlError, denylist::TABLE},
};
use cassmask_model::text::count;
use cassmask_schemas::{Duration, Error, Finding, Severity, service::Checkup};
use futures::future::join_all;

use crate::{
    app::App,
    denylist::{needs_superuser_or_jmx, settings::Poll},
};

/// More than the time that a busy node takes to answer.
const MAX_SKEW: std::time::Duration = std::time::Duration::from_secs(5);

pub async fn examine(app: &App, only: Option<&str>) -> Result<Vec<Checkup>, Error> {
    let config = app.config.refresh();
    only.map(|name| config.cluster(Some(name))).transpose()?;
    let checkup = |subject: String| Checkup {
        subject,
        passed: Vec::new(),
        findings: Vec::new(),
    };
    let mut own = Checkup {
        findings: Finding::all(app.config.problems()),
        ..checkup("daemon".into())
    };
    own.passed.extend(
        own.findings
            .is_empty()
            .then(|| "the configuration is in force".into()),
    );
    note(
        &mut own,
        "the masking secret is there",
        app.store
            .secret(config.secret.as_ref())
            .map(drop)
            .map_err(|error| error.into_finding().into()),
    );
    let mut all = vec![own];
    for cluster in config
        .clusters
        .values()
        .filter(|it| only.is_none_or(|name| name == it.name))
    {
        let mut found = checkup(format!("cluster {}", cluster.name));
        match Cluster::connect(cluster).await {
            Ok(cluster) => {
                nodes(&cluster, &mut found).await;
                clocks(&cluster, &mut found).await;
                denylist(&cluster, &mut found).await;
                found.findings.extend(
                    app.denylists
                        .get(Some(&cluster.config.name))?
                        .health()
                        .problems,
                );
            }
            Err(error) => found.findings.push(error.into_finding().into()),
        }
        all.push(found);
    }
    for job in config
        .jobs
        .values()
        .filter(|job| only.is_none_or(|name| name == job.file.cluster))
    {
        let mut found = checkup(format!("job {}", job.name));
        let findings = app.runs.examine(job).await.unwrap_or_else(|error| {
            job.rules
                .findings
                .iter()
                .cloned()
                .chain([error.into_finding()])
                .collect()
        });
        found.findings = Finding::all(findings);
        if !found.findings.iter().any(Finding::is_error) {
            found.passed.push(
                "the ruleset fits the schema, and the role has every grant that a run needs".into(),
            );
        }
        found
            .findings
            .extend(crate::on_finish::check(job).map(Finding::from));
        all.push(found);
    }
    Ok(all)
}

fn note(checkup: &mut Checkup, passed: &str, result: Result<(), Finding>) {
    match result {
        Ok(()) => checkup.passed.push(passed.into()),
        Err(finding) => checkup.findings.push(finding),
    }
}

async fn clocks(cluster: &Cluster, checkup: &mut Checkup) {
    let Ok(clocks) = cluster.node_clocks().await else {
        return;
    };
    let Some((node, skew)) = clocks
        .iter()
        .map(|(node, clock)| (node, clock.skew()))
        .max_by_key(|(_, skew)| *skew)
    else {
        return;
    };

    let seconds = Duration::seconds((skew.as_secs_f64().round()) as u64);
    let warning = Finding::warning(format!("the daemon's clock and that of node {} differ by {seconds}", node.address))
        .hint("synchronise them. Write times and TTLs go by the nodes' clocks, and schedules by the daemon's");
    note(
        checkup,
        "the daemon's clock agrees with every node's",
        if skew > MAX_SKEW {
            Err(warning)
        } else {
            Ok(())
        },
    );
}

async fn nodes(cluster: &Cluster, checkup: &mut Checkup) {
    checkup.passed.push(format!(
        "`{}`, {}, Murmur3Partitioner",
        cluster.name,
        count(cluster.nodes().len(), "node")
    ));
    for (node, answer) in cluster.roll_call().await {
        let version = answer.clone().unwrap_or_default();
        let result = match answer {
            Err(error) => Err(Finding::error(format!(
                "node {} does not answer: {error}",
                node.address
            ))
            .hint("start it; if it is behind NAT, set `direct_connection`")),
            Ok(version) if version.get(..3) != cluster.version.get(..3) => {
                Err(Finding::error(format!(
                    "node {} runs {version}, and another {}",
                    node.address, cluster.version
                ))
                .hint("finish the upgrade first"))
            }
            Ok(_) => Ok(()),
        };
        note(
            checkup,
            &format!("node {} runs Cassandra {version}", node.address),
            result,
        );
    }
    let Some(config) = &cluster.config.jmx else {
        let message = "no JMX is configured, so snapshots cannot be erased, and a denylist change takes minutes";
        return checkup.findings.push(
            Finding::warning(message).hint("set `jmx` to a Jolokia URL or a nodetool command"),
        );
    };
    let nodes = cluster.nodes();
    for (node, answer) in nodes.iter().zip(
        join_all(nodes.iter().map(|node| {
            Jmx {
                config,
                address: node.address,
            }
            .confirm(node.id)
        }))
        .await,
    ) {
        note(
            checkup,
            &format!("JMX answers on {}", node.address),
            answer.map_err(|error| cassmask_model::Error::from(error).into_finding().into()),
        );
    }
}

/// Warnings all, since a cluster that is only masked needs none of this.
async fn denylist(cluster: &Cluster, checkup: &mut Checkup) {
    let Ok(poll) = Poll::take(cluster).await else {
        return;
    };
    note(
        checkup,
        "the role may read the nodes' settings",
        poll.warning(cluster).map_or(Ok(()), Err),
    );
    let (settings, known) = (
        poll.combined(),
        poll.0.values().flatten().collect::<Vec<_>>(),
    );
    let off = known.iter().filter(|it| !it.enabled).count();
    if off > 0 {
        let hint = "to use it, set `partition_denylist_enabled: true` in cassandra.yaml; until a restart, `cassmaskctl denylist set enabled true` will do";
        checkup.findings.push(
            Finding::warning(format!(
                "the denylist is switched off on {}",
                count(off, "node")
            ))
            .hint(hint),
        );
    } else if !known.is_empty() {
        let differ = Finding::warning("the nodes' denylist settings differ")
            .hint("`cassmaskctl denylist status` shows them");
        note(
            checkup,
            "the denylist is on, with the same settings on every node",
            if known.windows(2).all(|it| it[0] == it[1]) {
                Ok(())
            } else {
                Err(differ)
            },
        );
    }
    let list = cluster.denylist(&settings.consistency);
    let readable = list.tables().await.map(drop).map_err(|error| match error {
        CqlError::Unauthorized(_) => {
            Finding::warning("the role lacks SELECT on the denylist").hint(cluster.grant("SELECT", TABLE))
        }
        error => Finding::warning(format!("the denylist cannot be used at {}: {error}", settings.consistency)).hint(format!(
            "bring every node up, or ALTER KEYSPACE system_distributed WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {}}};",
            cluster.nodes().len().min(3)
        )),
    });
    note(
        checkup,
        &format!("SELECT on the denylist works at {}", settings.consistency),
        readable,
    );

    match list.may_write().await {
        Ok(true) => checkup
            .passed
            .push("the role may write the denylist".into()),
        Ok(false) if cluster.config.jmx.is_some() => {
            checkup
                .passed
                .push("denylist changes go through JMX, since the role is no superuser".into());
        }
        Ok(false) => {
            let finding = needs_superuser_or_jmx(cluster).into_finding();
            checkup.findings.push(Finding {
                severity: Severity::Warning,
                ..finding
            });
        }
        Err(error) => {
            let message =
                format!("cannot find out whether the role may write the denylist: {error}");
            checkup.findings.push(Finding::warning(message));
        }
    }
}
