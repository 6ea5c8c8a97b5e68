//! Finds personal data in sampled rows, by names and by values.

mod judge;
mod leaves;
mod names;
mod proposal;
mod review;
#[cfg(test)]
mod tests;
mod values;

use std::{collections::HashSet, sync::Arc};

use cassmask_model::{
    cql::{TableSchema, Value, name},
    row::Row,
};
use judge::{Ruling, Setting};
use leaves::{Leaf, Leaves, Step};
use names::Words;

pub use proposal::propose;
pub use review::review;

pub struct Sample {
    pub schema: Arc<TableSchema>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Email,
    Phone,
    FirstName,
    LastName,
    FullName,
    Handle,
    Street,
    City,
    Postcode,
    BirthDate,
    IpAddress,
    Card,
    Account,
    NationalId,
    Secret,
    Prose,
}

impl Kind {
    fn plural(self) -> &'static str {
        match self {
            Self::Email => "e-mail addresses",
            Self::Phone => "phone numbers",
            Self::FirstName => "first names",
            Self::LastName => "last names",
            Self::FullName => "people's names",
            Self::Handle => "user names or device ids",
            Self::Street => "street addresses",
            Self::City => "the towns where people live",
            Self::Postcode => "postcodes",
            Self::BirthDate => "birth dates",
            Self::IpAddress => "IP addresses",
            Self::Card => "card numbers",
            Self::Account => "bank accounts",
            Self::NationalId => "national ids",
            Self::Secret => "passwords or tokens",
            Self::Prose => "text about people",
        }
    }

    fn is_name(self) -> bool {
        matches!(self, Self::FirstName | Self::LastName | Self::FullName)
    }
}

/// One leaf of one column, judged.
struct Find {
    table: usize,
    column: usize,
    /// `table.column`
    label: String,
    path: Vec<Step>,
    leaf: Leaf,
    distinct: HashSet<String>,
    ruling: Ruling,
    evidence: String,
}

impl Find {
    fn kind(&self) -> Option<Kind> {
        if let Ruling::Personal(kind) = self.ruling {
            Some(kind)
        } else {
            None
        }
    }

    /// Whether so many of its values are the other's too that the two are likely to be joined.
    fn shares_with(&self, other: &Self) -> bool {
        let shared = self.distinct.intersection(&other.distinct).count();
        let is_unmistakable = self.kind() == Some(Kind::Email) && other.kind() == Some(Kind::Email);
        shared > 0
            && (is_unmistakable || shared * 4 >= self.distinct.len().min(other.distinct.len()))
    }
}

fn examine(samples: &[Sample]) -> Vec<Find> {
    let mut finds = Vec::new();
    for (table, Sample { schema, rows }) in samples.iter().enumerate() {
        for (position, column) in schema.columns.iter().enumerate() {
            let decode = |row: &Row| {
                Value::decode(
                    &column.ty,
                    row.cells[position].bytes(&column.ty).ok()?.as_deref(),
                )
                .ok()
            };
            for (path, leaf) in Leaves::of(
                &column.ty,
                column.is_key(),
                &rows.iter().filter_map(decode).collect::<Vec<_>>(),
            )
            .found
            {
                let (ruling, evidence) = judge::judge(
                    &leaf,
                    &setting(&schema.name.table, &column.name, &path, &leaf),
                );
                let distinct = leaf
                    .values
                    .iter()
                    .map(|value| value.text().into_owned())
                    .collect();
                let label = format!(
                    "{}.{}",
                    name::show(&schema.name.table),
                    name::show(&column.name)
                );
                finds.push(Find {
                    table,
                    column: position,
                    label,
                    path,
                    leaf,
                    distinct,
                    ruling,
                    evidence,
                });
            }
        }
    }
    // A column with a bland name may hold another's user names.
    for at in 0..finds.len() {
        let find = &finds[at];
        let is_open = find.kind().is_none()
            && find.distinct.len() > 1
            && matches!(find.leaf.values[0], Value::Text(_));
        let identifies = |other: &&Find| {
            other
                .kind()
                .is_some_and(|kind| !matches!(kind, Kind::City | Kind::Postcode | Kind::Prose))
        };
        let mut others = finds.iter().filter(|_| is_open).filter(identifies);
        if let Some(other) = others.find(|other| {
            find.distinct.intersection(&other.distinct).count() * 2 > find.distinct.len()
        }) {
            let judged = (
                other.ruling,
                format!("it shares its values with {}", other.label),
            );
            (finds[at].ruling, finds[at].evidence) = judged;
        }
    }
    finds
}

fn setting(table: &str, column: &str, path: &[Step], leaf: &Leaf) -> Setting {
    let (mut names, distinct) = (
        vec![table, column],
        leaf.values
            .iter()
            .map(Value::text)
            .collect::<HashSet<_>>()
            .len(),
    );
    for step in path {
        match step {
            Step::Field(name) | Step::Entry(name) if name.parse::<usize>().is_err() => {
                names.push(name)
            }
            // The keys of `phones` are labels, not phones.
            Step::Keys if leaf.ty.is_none() => names.push("keyed_by"),
            Step::Keys
                if distinct <= 30
                    && leaf.values.iter().all(|key| values::is_label(&key.text())) =>
            {
                names.push("label")
            }
            Step::Keys => names.push("key"),
            _ => {}
        }
    }
    let (own, parent, table) = (
        Words::of(names[names.len() - 1]),
        Words::of(names[names.len() - 2]).subject(),
        Words::of(table).subject(),
    );
    let parent = if parent.is_about_people() || parent.is_about_things() {
        parent
    } else {
        Words::of(names[0]).subject()
    };
    Setting { own, parent, table }
}

/// A column is as personal as its most personal leaf.
fn verdict<'a>(leaves: impl Iterator<Item = &'a Find> + Clone) -> (Verdict, String) {
    let evidence = |wanted: fn(Ruling) -> bool| {
        let mut reasons: Vec<&str> = leaves
            .clone()
            .filter(|it| wanted(it.ruling))
            .map(|it| it.evidence.as_str())
            .collect();
        reasons.sort_unstable();
        reasons.dedup();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    };
    let personal =
        evidence(|it| matches!(it, Ruling::Personal(_))).map(|why| (Verdict::Personal, why));
    let doubtful = || evidence(|it| it == Ruling::Doubtful).map(|why| (Verdict::Doubtful, why));
    personal
        .or_else(doubtful)
        .unwrap_or_else(|| (Verdict::Harmless, evidence(|_| true).unwrap_or_default()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Personal,
    Doubtful,
    Harmless,
}

#[derive(Debug, Clone)]
pub struct DiscoveredColumn {
    pub table: String,
    pub column: String,
    pub verdict: Verdict,
    pub evidence: String,
}

#[derive(Debug, Clone)]
pub struct Discovery {
    /// A ruleset, as YAML.
    pub ruleset: String,
    pub columns: Vec<DiscoveredColumn>,
    pub findings: Vec<cassmask_model::Finding>,
}
