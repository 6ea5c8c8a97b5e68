//! The doctor's checks of a cluster's denylist.
//!
//! Every finding is a warning, because a cluster that is only masked needs no denylist.

use cassmask_cassandra::cql::{Cluster, CqlError, denylist::TABLE};
use cassmask_model::text::count;
use cassmask_schemas::{Finding, Severity, denylist::Settings, service::Checkup};

use crate::denylist::{needs_superuser_or_jmx, settings::NodeSettings};

pub async fn check(cluster: &Cluster, how_to_switch_on: &str, checkup: &mut Checkup) {
    let Ok(poll) = NodeSettings::take(cluster).await else {
        return;
    };

    if let Some(warning) = poll.warning(cluster) {
        checkup.findings.push(warning);
    } else {
        let passed = "the role may read the nodes' settings";
        checkup.passed.push(passed.into());
    }
    check_settings(&poll, how_to_switch_on, checkup);

    let consistency = poll.combined().consistency;
    check_reading(cluster, &consistency, checkup).await;
    check_writing(cluster, checkup).await;
}

fn check_settings(poll: &NodeSettings, how_to_switch_on: &str, checkup: &mut Checkup) {
    let known: Vec<&Settings> = poll.by_node.values().flatten().collect();
    let Some(first) = known.first() else {
        return;
    };

    let switched_off = known
        .iter()
        .filter(|settings| settings.blocks_nothing())
        .count();
    if switched_off > 0 {
        let nodes = count(switched_off, "node");
        let message = format!("the denylist is switched off on {nodes}");
        checkup
            .findings
            .push(Finding::warning(message).hint(how_to_switch_on));
    } else if known.iter().any(|settings| settings != first) {
        let message = "the nodes' denylist settings differ";
        let hint = "`cassmaskctl denylist status` shows them";
        checkup.findings.push(Finding::warning(message).hint(hint));
    } else {
        let passed = "the denylist is on, with the same settings on every node";
        checkup.passed.push(passed.into());
    }
}

async fn check_reading(cluster: &Cluster, consistency: &str, checkup: &mut Checkup) {
    match cluster.denylist(consistency).tables().await {
        Ok(_) => {
            let passed = format!("SELECT on the denylist works at {consistency}");
            checkup.passed.push(passed);
        }
        Err(CqlError::Unauthorized(_)) => {
            let message = "the role lacks SELECT on the denylist";
            let hint = cluster.grant("SELECT", TABLE);
            checkup.findings.push(Finding::warning(message).hint(hint));
        }
        Err(error) => {
            let message = format!("the denylist cannot be used at {consistency}: {error}");
            let replicas = cluster.nodes().len().min(3);
            let hint = format!(
                "bring every node up, or ALTER KEYSPACE system_distributed WITH replication = \
                 {{'class': 'SimpleStrategy', 'replication_factor': {replicas}}};"
            );
            checkup.findings.push(Finding::warning(message).hint(hint));
        }
    }
}

async fn check_writing(cluster: &Cluster, checkup: &mut Checkup) {
    match cluster.may_write_denylist().await {
        Ok(true) => {
            let passed = "the role may write the denylist";
            checkup.passed.push(passed.into());
        }
        Ok(false) if cluster.config.jmx.is_some() => {
            let passed = "denylist changes go through JMX, since the role is no superuser";
            checkup.passed.push(passed.into());
        }
        Ok(false) => {
            let mut finding = needs_superuser_or_jmx(cluster).into_finding();
            finding.severity = Severity::Warning;
            checkup.findings.push(finding);
        }
        Err(error) => {
            let message =
                format!("cannot find out whether the role may write the denylist: {error}");
            checkup.findings.push(Finding::warning(message));
        }
    }
}
