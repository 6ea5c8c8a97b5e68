//! The text of `denylist status`.

use cassmask_model::text::{count, grouped, list};
use cassmask_schemas::denylist::{DenylistStatus, NodeStatus, Settings};

use super::layout::{DASH, or_dash, paragraphs, table};

pub fn status(status: &DenylistStatus) -> String {
    let mut summary = format!(
        "{} denied; changes processed up to {} of {}.\n\
         cassmask's own load attempts / successes: {} / {}.",
        count(status.keys, "partition"),
        status.last_processed,
        status.last_change,
        status.load_attempts,
        status.load_successes
    );
    if !status.remembered.is_empty() {
        let settings = status
            .remembered
            .iter()
            .map(|(name, value)| format!("{name} {value}"));
        summary += &format!("\nRemembered for a node that restarts: {}.", list(settings));
    }

    let header = [
        "NODE",
        "STATE",
        "BLOCKS",
        "REFUSED",
        "KEY LIMITS",
        "LOAD ATTEMPTS / SUCCESSES",
        "NOTE",
    ];
    paragraphs([summary, table(header, status.nodes.iter().map(node_row))])
}

fn node_row(status: &NodeStatus) -> [String; 7] {
    let settings = status.settings.as_ref();
    let loads = match (status.load_attempts, status.load_successes) {
        (Some(attempts), Some(successes)) => format!("{attempts} / {successes}"),
        _ => DASH.into(),
    };

    [
        status.node.address.clone(),
        status.node.standing.to_string(),
        or_dash(settings.map(blocked_requests)),
        or_dash(status.refusals.map(|refusals| grouped(refusals.total))),
        or_dash(settings.map(limits)),
        loads,
        status.node.detail.clone().unwrap_or_default(),
    ]
}

fn blocked_requests(settings: &Settings) -> String {
    let mut blocked = Vec::new();
    if settings.reads {
        blocked.push("reads");
    }
    if settings.writes {
        blocked.push("writes");
    }
    if settings.range_reads {
        blocked.push("range_reads");
    }

    if !settings.enabled || blocked.is_empty() {
        return "nothing".into();
    }
    blocked.join(", ")
}

fn limits(settings: &Settings) -> String {
    format!(
        "{} a table, {} in all",
        settings.max_keys_per_table, settings.max_keys_total
    )
}
