//! `doctor`: checks the daemon, every cluster and every job, and gives the fix for each finding.

mod denylist;
mod nodes;

use std::sync::Arc;

use cassmask_cassandra::{config::ClusterConfig, cql::Cluster};
use cassmask_schemas::{Access, Error, Finding, service::Checkup};

use crate::{
    config::{Config, JobConfig},
    runs::{on_finish, preview},
    services::Services,
};

/// With `only_cluster`, other clusters and their jobs are left out.
pub async fn examine(
    services: &Services,
    only_cluster: Option<&str>,
    access: Access,
) -> Result<Vec<Checkup>, Error> {
    let config = services.config.refresh();
    if only_cluster.is_some() {
        // An unknown name is an error.
        config.cluster(only_cluster)?;
    }
    let is_selected = |cluster: &str| only_cluster.is_none_or(|name| name == cluster);

    let mut checkups = vec![examine_daemon(services, &config)];
    for cluster in config.clusters.values() {
        if is_selected(&cluster.name) {
            checkups.push(examine_cluster(services, cluster, access).await?);
        }
    }
    for job in config.jobs.values() {
        if is_selected(&job.cluster) {
            checkups.push(examine_job(services, job).await);
        }
    }
    Ok(checkups)
}

fn empty_checkup(subject: String) -> Checkup {
    Checkup {
        subject,
        passed: Vec::new(),
        findings: Vec::new(),
    }
}

fn examine_daemon(services: &Services, config: &Config) -> Checkup {
    let mut checkup = empty_checkup("daemon".into());

    checkup.findings = Finding::all(services.config.problems());
    if checkup.findings.is_empty() {
        checkup.passed.push("the configuration is in force".into());
    }

    match services.store.secret(config.secret.as_ref()) {
        Ok(_) => checkup.passed.push("the masking secret is there".into()),
        Err(error) => checkup.findings.push(error.into_finding().into()),
    }
    checkup
}

async fn examine_cluster(
    services: &Services,
    config: &Arc<ClusterConfig>,
    access: Access,
) -> Result<Checkup, Error> {
    let mut checkup = empty_checkup(format!("cluster {}", config.name));
    let cluster = match Cluster::connect(config).await {
        Ok(cluster) => cluster,
        Err(error) => {
            checkup.findings.push(error.into_finding().into());
            return Ok(checkup);
        }
    };

    nodes::check(&cluster, &mut checkup).await;

    let denylist = services.denylists.get(Some(&cluster.config.name))?;
    if config.uses_denylist {
        denylist::check(&cluster, &denylist.how_to_switch_on(), &mut checkup).await;
    }
    denylist.probe_nodes().await;
    checkup.findings.extend(denylist.problems(access));
    Ok(checkup)
}

async fn examine_job(services: &Services, job: &JobConfig) -> Checkup {
    let mut checkup = empty_checkup(format!("job {}", job.name));

    let findings = match preview::examine(&services.runs, job).await {
        Ok(findings) => findings,
        Err(error) => {
            let mut findings = job.rules.findings.clone();
            findings.push(error.into_finding());
            findings
        }
    };
    checkup.findings = Finding::all(findings);
    if !checkup.findings.iter().any(Finding::is_error) {
        let passed = match job.output {
            Some(_) => "the backup is whole, and the ruleset fits its schema",
            None => "the ruleset fits the schema, and the role has every grant that a run needs",
        };
        checkup.passed.push(passed.into());
    }

    if let Some(cannot_start) = on_finish::check(job) {
        checkup.findings.push(cannot_start.into());
    }
    checkup
}
