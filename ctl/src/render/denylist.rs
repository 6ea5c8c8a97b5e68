//! The texts of `denylist` and `sync`.

use cassmask_model::text::{count, grouped};
use cassmask_schemas::{
    Duration,
    denylist::{
        Action, Answer, Change, DenylistStatus, Entry, HotPartition, NodeStatus, Settings, Stage,
        Standing,
    },
};

use super::layout::{DASH, or_dash, paragraphs, seconds, table, time};

/// The words for what a change does to a partition.
struct Verbs {
    planned: &'static str,
    done: &'static str,
    seen_on_nodes: &'static str,
}

const DENY: Verbs = Verbs {
    planned: "deny",
    done: "Denied",
    seen_on_nodes: "refused",
};
const ALLOW: Verbs = Verbs {
    planned: "allow",
    done: "Allowed",
    seen_on_nodes: "served",
};

pub fn change(change: &Change) -> String {
    let mut text = headline(change);
    for node in &change.nodes {
        if let Some(detail) = &node.detail {
            text += &format!("\n  {} is {}: {detail}", node.address, node.standing);
        }
    }
    text
}

fn headline(change: &Change) -> String {
    let Verbs {
        planned,
        done,
        seen_on_nodes,
    } = match change.action {
        Action::Add => DENY,
        Action::Remove | Action::Expire => ALLOW,
    };
    let id = or_dash(change.change_id);
    let token = &change.partition.token;
    let mut what = change.partition.arguments();
    if let Some(until) = change.until {
        what += &format!(" until {}", time(until));
    }

    match change.stage {
        Stage::Planned => format!("Would {planned} {what} (token {token}). Nothing was changed."),
        Stage::Enforced if change.nodes.is_empty() => {
            format!("Removed the row {what} (change {id}).")
        }
        Stage::Enforced => {
            let nodes = nodes_in_step(change);
            let took = seconds(change.milliseconds.unwrap_or(0) as f64 / 1000.0);
            format!(
                "{done} {what} (token {token}, change {id}): \
                 {seen_on_nodes} by {nodes}, in {took}."
            )
        }
        Stage::Recorded | Stage::Stored | Stage::Superseded | Stage::Failed => format!(
            "Stored change {id}, to {planned} {what} (token {token}); \
             `cassmaskctl sync {id}` waits until it is in force."
        ),
    }
}

fn nodes_in_step(change: &Change) -> String {
    let nodes = &change.nodes;
    let in_step = nodes
        .iter()
        .filter(|node| node.standing == Standing::InStep);
    format!("{} of {}", in_step.count(), count(nodes.len(), "node"))
}

pub fn answer(answer: &Answer) -> String {
    let partition = answer.partition.arguments();
    let token = &answer.partition.token;
    let state = if answer.denied {
        "denied"
    } else {
        "not denied"
    };

    match &answer.detail {
        Some(detail) => format!("{partition} (token {token}) is {state}; {detail}."),
        None => format!("{partition} (token {token}) is {state}."),
    }
}

pub fn synced(id: u64) -> String {
    format!("Every change up to {id} is processed.")
}

pub fn entries(entries: &[Entry]) -> String {
    if entries.is_empty() {
        return "No partition is denied.".into();
    }
    let header = ["PARTITION", "TOKEN", "UNTIL", "BY", "REASON"];
    table(header, entries.iter().map(entry_row))
}

fn entry_row(entry: &Entry) -> [String; 5] {
    let mut notes = Vec::new();
    if let Some(problem) = &entry.problem {
        notes.push(format!("[{problem}]"));
    }
    if let Some(reason) = &entry.reason {
        notes.push(reason.clone());
    }

    [
        entry.partition.arguments(),
        entry.partition.token.clone(),
        or_dash(entry.until.map(time)),
        or_dash(entry.author.as_ref()),
        notes.join(" "),
    ]
}

pub fn log(changes: &[Change]) -> String {
    if changes.is_empty() {
        return "There are no changes.".into();
    }
    let header = ["ID", "WHEN", "WHO", "WHAT", "PARTITION", "OUTCOME", "NOTE"];
    table(header, changes.iter().map(change_row))
}

fn change_row(change: &Change) -> [String; 7] {
    let mut notes = Vec::new();
    if let Some(reason) = &change.reason {
        notes.push(reason.as_str());
    }
    if let Some(error) = &change.error {
        notes.push(error.message.as_str());
    }

    [
        or_dash(change.change_id),
        time(change.at),
        change.author.clone(),
        change.action.to_string(),
        change.partition.arguments(),
        change.stage.to_string(),
        notes.join("; "),
    ]
}

pub fn top(partitions: &[HotPartition], sampled_for: Duration) -> String {
    if partitions.is_empty() {
        return format!("No partition was read or written in {sampled_for}.");
    }
    let row = |hot: &HotPartition| [grouped(hot.reads), grouped(hot.writes), hot.command.clone()];
    table(
        ["READS", "WRITES", "TO BLOCK IT"],
        partitions.iter().map(row),
    )
}

pub fn status(status: &DenylistStatus) -> String {
    let summary = format!(
        "{} denied; changes processed up to {} of {}.",
        count(status.keys, "partition"),
        status.last_processed,
        status.last_change
    );
    let header = [
        "NODE",
        "STATE",
        "BLOCKS",
        "KEY LIMITS",
        "LOAD ATTEMPTS / SUCCESSES",
        "NOTE",
    ];
    paragraphs([summary, table(header, status.nodes.iter().map(node_row))])
}

fn node_row(status: &NodeStatus) -> [String; 6] {
    let settings = status.settings.as_ref();
    let loads = match (status.load_attempts, status.load_successes) {
        (Some(attempts), Some(successes)) => format!("{attempts} / {successes}"),
        _ => DASH.into(),
    };

    [
        status.node.address.clone(),
        status.node.standing.to_string(),
        or_dash(settings.map(blocked_requests)),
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
