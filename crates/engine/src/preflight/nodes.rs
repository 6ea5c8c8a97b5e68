//! Checks that the cluster as a whole may be written to, and that its nodes are ready.

use cassmask_cassandra::cql::{CqlError, Settings};
use cassmask_model::Error;
use futures::future::join_all;

use super::checks::Checks;

/// Returns whether every node is up. If one is not, further checks would only repeat that.
pub async fn check_target(checks: &mut Checks<'_>) -> bool {
    check_maskable(checks);

    let are_up = check_all_up(checks, "TRUNCATE needs every node").await;
    if are_up {
        check_settings(checks);
        check_jmx(checks).await;
    }

    check_consistency_levels(checks);
    are_up
}

/// Returns whether every node is up. `why` tells the user what needs them all.
pub async fn check_all_up(checks: &mut Checks<'_>, why: &str) -> bool {
    let mut are_up = true;
    for (node, answer) in checks.handle.cluster.node_versions().await {
        if let Err(error) = answer {
            checks.refuse_for_now(
                format!("node {} is down or does not answer ({error})", node.address),
                format!("{why}; `nodetool status` shows which are up"),
            );
            are_up = false;
        }
    }
    are_up
}

fn check_maskable(checks: &mut Checks<'_>) {
    let config = &checks.handle.cluster.config;
    if config.maskable {
        return;
    }

    let name = &config.name;
    checks.refuse(
        format!("cluster {name} is not marked `maskable`, so no job may write to it"),
        "if it is a copy that may be overwritten, set `maskable: true` and `cluster_name`",
    );
}

/// A limit that we do not know of could reject a row after TRUNCATE.
fn check_settings(checks: &mut Checks<'_>) {
    let handle = checks.handle;
    let name = &handle.cluster.config.name;

    match &handle.settings_error {
        None => {}
        Some(CqlError::Unauthorized(_)) => checks.warn(
            format!(
                "the role may not read the settings of cluster {name}, \
                 so a guardrail could stop a table halfway"
            ),
            handle.cluster.grant("SELECT", "system_views.settings"),
        ),
        Some(error) => checks.refuse_for_now(
            format!(
                "cannot read the settings of cluster {name}, \
                 so its guardrails are not known: {error}"
            ),
            "run the job again when the nodes are less busy",
        ),
    }
}

/// Each node's JMX address must lead to that very node.
async fn check_jmx(checks: &mut Checks<'_>) {
    let nodes = checks.handle.jmx();
    let answers = join_all(
        nodes
            .into_iter()
            .map(|(node, jmx)| jmx.confirm_host_id(node.id)),
    )
    .await;

    for error in answers.into_iter().filter_map(Result::err) {
        let is_transient = error.is_transient();
        let finding = Error::from(error).into_finding();
        if is_transient {
            checks.add_transient(finding);
        } else {
            checks.add(finding);
        }
    }
}

/// The ledger needs QUORUM and SERIAL. The probes of each table try the other levels.
fn check_consistency_levels(checks: &mut Checks<'_>) {
    let handle = checks.handle;
    if handle.is_guarded && handle.settings.iter().any(forbids_ledger_levels) {
        let name = &handle.cluster.config.name;
        checks.refuse(
            format!("a guardrail of cluster {name} forbids a consistency level that a run needs"),
            "allow QUORUM, LOCAL_QUORUM, ALL and SERIAL",
        );
    }
}

fn forbids_ledger_levels(settings: &Settings) -> bool {
    let guardrails = [
        "read_consistency_levels_disallowed",
        "write_consistency_levels_disallowed",
    ];
    let is_separator = |character: char| !character.is_alphabetic() && character != '_';

    guardrails
        .into_iter()
        .filter_map(|guardrail| settings.text(guardrail))
        .flat_map(|levels| levels.split(is_separator))
        .any(|level| level == "QUORUM" || level == "SERIAL")
}
