//! The texts of `denylist` and `sync`.

use cassmask_model::text::{count, grouped, list};
use cassmask_schemas::{
    Duration, Error,
    denylist::{
        Action, Answer, Change, Entry, HotPartition, LogEntry, Partition, Refusals, SettingChange,
        Stage, Standing,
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

fn verbs(action: Action) -> Verbs {
    match action {
        Action::Add => DENY,
        Action::Remove | Action::Expire => ALLOW,
    }
}

/// A caller who may only read is given the token, and not the key.
fn named(partition: &Partition) -> String {
    if partition.hex.is_empty() {
        return format!("{} (token {})", partition.name, partition.token);
    }
    partition.arguments()
}

/// How far a change that is under way has come.
pub fn progress(change: &Change) -> String {
    let id = or_dash(change.change_id);
    let subject = format!("Change {id} ({})", named(&change.partition));
    if change.nodes.is_empty() {
        return format!("{subject} is {}.", change.stage);
    }

    let seen = verbs(change.action).seen_on_nodes;
    let mut text = format!("{subject}: {seen} by {} so far.", nodes_in_step(change));
    for node in &change.nodes {
        if matches!(node.standing, Standing::OutOfStep | Standing::Unreachable) {
            let detail = node.detail.as_deref().unwrap_or_default();
            text += &format!("\n  Waiting for {}: {detail}", node.address);
        }
    }
    text
}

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
    } = verbs(change.action);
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
    let nodes = count(answer.nodes.len(), "node");
    let refusing = answer
        .nodes
        .iter()
        .filter(|node| node.refuses == Some(true))
        .count();
    let is_any_unknown = answer.nodes.iter().any(|node| node.refuses.is_none());

    let state = if answer.denied {
        format!("denied: refused by {refusing} of {nodes}")
    } else if refusing > 0 {
        format!("refused by {refusing} of {nodes}")
    } else if is_any_unknown && answer.detail.is_some() {
        "not known to be denied".into()
    } else {
        "not denied".into()
    };

    let mut text = match &answer.detail {
        Some(detail) => format!("{partition} (token {token}) is {state}; {detail}."),
        None => format!("{partition} (token {token}) is {state}."),
    };
    for node in &answer.nodes {
        let state = match node.refuses {
            Some(true) => "refuses it",
            Some(false) => "serves it",
            None => "is not known",
        };
        if let Some(detail) = &node.detail {
            text += &format!("\n  {} {state}: {detail}", node.address);
        }
    }
    if let Some(counts) = &answer.refusals {
        text += &format!("\n{}", refusals(counts));
    }
    text
}

fn refusals(refusals: &Refusals) -> String {
    let mut kinds = Vec::new();
    for (number, kind) in [
        (refusals.reads, "read"),
        (refusals.writes, "write"),
        (refusals.range_reads, "range read"),
    ] {
        kinds.extend(number.map(|number| count(number, kind)));
    }

    let mut text = format!(
        "Clients' requests refused by {} since starting, for any key: {}",
        count(refusals.nodes, "node"),
        grouped(refusals.total)
    );
    if refusals.total > 0 && !kinds.is_empty() {
        text += &format!(" ({})", list(kinds));
    }
    text + "."
}

pub fn synced(id: u64) -> String {
    format!("Every change up to {id} is processed.")
}

pub fn entries(entries: &[Entry]) -> String {
    if entries.is_empty() {
        return "No partition is denied.".into();
    }
    let header = ["PARTITION", "TOKEN", "UNTIL", "CHANGE", "BY", "REASON"];
    let rows = table(header, entries.iter().map(entry_row));

    let counts = entries.iter().find_map(|entry| entry.refusals.as_ref());
    paragraphs([rows, counts.map(refusals).unwrap_or_default()])
}

fn entry_row(entry: &Entry) -> [String; 6] {
    let mut notes = Vec::new();
    if let Some(problem) = &entry.problem {
        notes.push(format!("[{problem}]"));
    }
    if let Some(reason) = &entry.reason {
        notes.push(reason.clone());
    }

    [
        named(&entry.partition),
        entry.partition.token.clone(),
        or_dash(entry.until.map(time)),
        or_dash(entry.change_id),
        or_dash(entry.author.as_ref()),
        notes.join(" "),
    ]
}

pub fn log(entries: &[LogEntry]) -> String {
    if entries.is_empty() {
        return "There are no changes.".into();
    }

    let header = ["ID", "WHEN", "WHO", "WHAT", "SUBJECT", "OUTCOME", "NOTE"];
    let rows = entries.iter().map(|entry| match entry {
        LogEntry::Key(change) => change_row(change),
        LogEntry::Setting(change) => setting_row(change),
    });
    table(header, rows)
}

fn change_row(change: &Change) -> [String; 7] {
    [
        or_dash(change.change_id),
        time(change.at),
        change.author.clone(),
        change.action.to_string(),
        named(&change.partition),
        change.stage.to_string(),
        note(change.reason.as_deref(), change.error.as_ref()),
    ]
}

fn setting_row(change: &SettingChange) -> [String; 7] {
    let mut subject = change.setting.clone();
    if !change.value.is_null() {
        subject += &format!(" {}", change.value);
    }

    [
        DASH.into(),
        time(change.at),
        change.author.clone(),
        change.action.to_string(),
        subject,
        change.stage.to_string(),
        note(change.reason.as_deref(), change.error.as_ref()),
    ]
}

fn note(reason: Option<&str>, error: Option<&Error>) -> String {
    let failure = error.map(|error| error.message.as_str());
    let notes: Vec<&str> = reason.into_iter().chain(failure).collect();
    notes.join("; ")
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
