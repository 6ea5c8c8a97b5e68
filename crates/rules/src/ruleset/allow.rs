//! Reads `allow`: the places where a hit of the leak search is no leak, and why.

use cassmask_model::{Finding, suggest};

use crate::{
    leaks::Kind,
    yaml::{Fields, Node, Param, Shape},
};

const EXAMPLE: &str = "a line for each column, like `tickets.body: the firm's own addresses`";

const ENTRY: &[Param] = &[
    Param::required("reason", Shape::Text, "Why a hit there is no leak."),
    Param::optional(
        "kinds",
        Shape::Any,
        "The kinds of hit that are allowed. Default: all.",
    ),
];

#[derive(Debug, Clone)]
pub struct Allow {
    /// The key, which names a table, a column and perhaps a path. Only a schema tells them apart.
    pub place: Node,
    pub kinds: Vec<Kind>,
    pub reason: String,
}

/// Mistakes go to `findings`.
pub(super) fn read(root: &Node, findings: &mut Vec<Finding>) -> Vec<Allow> {
    let Some(allow) = root.get("allow").filter(|node| !node.is_null()) else {
        return Vec::new();
    };
    let Some(entries) = allow.entries() else {
        findings.push(allow.error("`allow` must be a map").hint(EXAMPLE));
        return Vec::new();
    };

    let mut allowed = Vec::new();
    for (place, value) in entries {
        let is_map = value.entries().is_some();
        if is_map && Fields::check(value, "an entry of `allow`", ENTRY, findings).is_none() {
            continue;
        }

        match read_entry(place, value) {
            Ok(entry) => allowed.push(entry),
            Err(finding) => findings.push(finding),
        }
    }
    allowed
}

fn read_entry(place: &Node, value: &Node) -> Result<Allow, Finding> {
    let reason = value.get("reason").unwrap_or(value);
    let text = reason.text().unwrap_or_default().trim();
    if reason.is_null() || text.is_empty() {
        let message = "an exception needs its reason, which the report shows";
        return Err(place.error(message).hint(EXAMPLE));
    }

    let kinds = match value.get("kinds") {
        Some(list) => read_kinds(list)?,
        None => Kind::ALL.to_vec(),
    };
    Ok(Allow {
        place: place.clone(),
        kinds,
        reason: text.to_owned(),
    })
}

fn read_kinds(list: &Node) -> Result<Vec<Kind>, Finding> {
    if list.items().is_empty() {
        let hint = "name a kind, or remove `kinds` to allow all";
        return Err(list.error("`kinds` is empty").hint(hint));
    }

    let mut kinds = Vec::new();
    for item in list.items() {
        let typed = item.text().unwrap_or_default().to_lowercase();
        let Some(kind) = Kind::parse(&typed) else {
            let hint = suggest::hint(&typed, Kind::ALL.map(|kind| kind.name()));
            return Err(item.error(format!("unknown kind `{typed}`")).hint(hint));
        };
        kinds.push(kind);
    }
    Ok(kinds)
}
