//! Judges every leaf of every column of some sampled tables.

use std::{collections::HashSet, sync::Arc};

use cassmask_model::{
    cql::{TableSchema, Value, name},
    row::Row,
};

use super::{
    judge::{self, LeafNames, Ruling},
    kind::Kind,
    leaves::{Leaf, Leaves, Step},
};

pub struct Sample {
    pub schema: Arc<TableSchema>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Personal,
    Doubtful,
    Harmless,
}

pub struct JudgedLeaf {
    /// The index of the table among the samples.
    pub table: usize,
    pub column: usize,
    /// `table.column`
    pub label: String,
    pub path: Vec<Step>,
    pub leaf: Leaf,
    pub ruling: Ruling,
    pub evidence: String,
    distinct: HashSet<String>,
}

impl JudgedLeaf {
    pub fn kind(&self) -> Option<Kind> {
        match self.ruling {
            Ruling::Personal(kind) => Some(kind),
            Ruling::Doubtful | Ruling::Harmless => None,
        }
    }

    /// Whether the two leaves have so many values in common that they are likely to be joined.
    pub fn shares_values_with(&self, other: &Self) -> bool {
        let shared = self.count_shared(other);
        let are_emails = self.kind() == Some(Kind::Email) && other.kind() == Some(Kind::Email);
        let smaller = self.distinct.len().min(other.distinct.len());
        shared > 0 && (are_emails || shared * 4 >= smaller)
    }

    /// Whether the two columns have the same name, and one of them is a key.
    pub fn is_same_key_as(&self, other: &Self) -> bool {
        let is_same_name = self.label.rsplit('.').next() == other.label.rsplit('.').next();
        is_same_name && (self.leaf.is_distinct || other.leaf.is_distinct)
    }

    fn count_shared(&self, other: &Self) -> usize {
        self.distinct.intersection(&other.distinct).count()
    }

    fn identifies_people(&self) -> bool {
        self.kind()
            .is_some_and(|kind| !matches!(kind, Kind::City | Kind::Postcode | Kind::Prose))
    }
}

pub fn examine(samples: &[Sample]) -> Vec<JudgedLeaf> {
    let mut judged = Vec::new();
    for (table, sample) in samples.iter().enumerate() {
        for position in 0..sample.schema.columns.len() {
            judged.extend(examine_column(sample, table, position));
        }
    }

    judge_by_shared_values(&mut judged);
    judged
}

fn examine_column(sample: &Sample, table: usize, position: usize) -> Vec<JudgedLeaf> {
    let table_name = &sample.schema.name.table;
    let column = &sample.schema.columns[position];
    let label = format!("{}.{}", name::show(table_name), name::show(&column.name));

    let decode = |row: &Row| {
        Value::decode(
            &column.ty,
            row.cells[position].bytes(&column.ty).ok()?.as_deref(),
        )
        .ok()
    };
    let values: Vec<Value> = sample.rows.iter().filter_map(decode).collect();

    let mut judged = Vec::new();
    for (path, leaf) in Leaves::of(&column.ty, column.is_key(), &values).found {
        let names = LeafNames::new(table_name, &column.name, &path, &leaf);
        let (ruling, evidence) = judge::judge(&leaf, &names);
        let distinct = leaf
            .values
            .iter()
            .map(|value| value.text().into_owned())
            .collect();
        judged.push(JudgedLeaf {
            table,
            column: position,
            label: label.clone(),
            path,
            leaf,
            ruling,
            evidence,
            distinct,
        });
    }
    judged
}

/// A column whose name says nothing may still hold another column's user names.
fn judge_by_shared_values(judged: &mut [JudgedLeaf]) {
    for index in 0..judged.len() {
        let current = &judged[index];
        let is_candidate = current.kind().is_none()
            && current.distinct.len() > 1
            && matches!(current.leaf.values[0], Value::Text(_));
        if !is_candidate {
            continue;
        }

        let source = judged.iter().find(|other| {
            other.identifies_people() && current.count_shared(other) * 2 > current.distinct.len()
        });
        if let Some(source) = source {
            let evidence = format!("it shares its values with {}", source.label);
            judged[index].ruling = source.ruling;
            judged[index].evidence = evidence;
        }
    }
}

/// The verdict and its evidence. A column is as personal as its most personal leaf.
pub fn column_verdict<'a>(leaves: impl Iterator<Item = &'a JudgedLeaf>) -> (Verdict, String) {
    let mut personal = Vec::new();
    let mut doubtful = Vec::new();
    let mut harmless = Vec::new();
    for leaf in leaves {
        match leaf.ruling {
            Ruling::Personal(_) => personal.push(leaf.evidence.as_str()),
            Ruling::Doubtful => doubtful.push(leaf.evidence.as_str()),
            Ruling::Harmless => harmless.push(leaf.evidence.as_str()),
        }
    }

    let (verdict, mut reasons) = if !personal.is_empty() {
        (Verdict::Personal, personal)
    } else if !doubtful.is_empty() {
        (Verdict::Doubtful, doubtful)
    } else {
        (Verdict::Harmless, harmless)
    };
    reasons.sort_unstable();
    reasons.dedup();
    (verdict, reasons.join("; "))
}
