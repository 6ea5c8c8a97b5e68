//! A table's sample, and one place in it with what discovery makes of it.

use std::{collections::HashSet, sync::Arc};

use cassmask_model::{
    cql::{TableSchema, Value},
    row::Row,
};

use super::{
    kind::{Doubt, Kind, Ruling},
    leaves::{Leaf, Step},
};
use crate::{
    leaks::looks_like_data,
    plan::fields::{Segment, Site},
};

pub struct Sample {
    pub schema: Arc<TableSchema>,
    pub rows: Vec<Row>,
}

impl Sample {
    /// One value for each row. What cannot be decoded is null.
    pub(super) fn values(&self, position: usize) -> impl Iterator<Item = Value> {
        let ty = &self.schema.columns[position].ty;
        let decode = move |row: &Row| {
            let bytes = row.cells[position].bytes(ty).ok()?;
            Value::decode(ty, bytes.as_deref()).ok()
        };
        self.rows
            .iter()
            .map(move |row| decode(row).unwrap_or(Value::Null))
    }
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
    /// The position of the column in the same row whose hash this leaf is.
    pub hash_of: Option<usize>,
    /// What this leaf holds the hashes of, if it holds hashes.
    pub hashed_kind: Option<Kind>,
    pub(super) distinct: HashSet<String>,
    /// The distinct values, in small letters.
    pub folded: HashSet<String>,
}

impl JudgedLeaf {
    pub fn kind(&self) -> Option<Kind> {
        match self.ruling {
            Ruling::Personal(kind) => Some(kind),
            Ruling::Doubtful(_) | Ruling::OpenText | Ruling::Harmless => None,
        }
    }

    /// Whether the leaf must not pass as it is.
    pub fn needs_replacing(&self) -> bool {
        match self.ruling {
            Ruling::Personal(_) => true,
            Ruling::Doubtful(doubt) => doubt != Doubt::FreeText,
            Ruling::OpenText | Ruling::Harmless => false,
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

    /// How many of the distinct values the other leaf has too, in any letter case.
    pub fn count_shared_folded(&self, other: &Self) -> usize {
        self.folded.intersection(&other.folded).count()
    }

    /// The leaf's place as a message may show it, and the names by which a ruleset can select it.
    pub fn site(&self) -> (Site, Vec<Option<&str>>) {
        let mut site = Site {
            column: self.column,
            path: Vec::new(),
            is_key: false,
        };
        let mut members = Vec::new();

        for step in &self.path {
            let (segment, member) = match step {
                Step::Json | Step::Text => continue,
                Step::Keys => {
                    site.is_key = true;
                    break;
                }
                Step::Each => (Segment::Any, None),
                Step::Field(name) if !looks_like_data(name) => {
                    (Segment::Field(name.clone()), Some(name.as_str()))
                }
                Step::Field(name) | Step::Entry(name) => (Segment::Any, Some(name.as_str())),
            };
            site.path.push(segment);
            members.push(member);
        }
        (site, members)
    }

    pub(super) fn count_shared(&self, other: &Self) -> usize {
        self.distinct.intersection(&other.distinct).count()
    }

    pub(super) fn identifies_people(&self) -> bool {
        match self.ruling {
            Ruling::Personal(Kind::City | Kind::Postcode | Kind::Prose | Kind::Declared) => false,
            Ruling::Personal(_) | Ruling::Doubtful(Doubt::Unexplained) => true,
            Ruling::Doubtful(_) | Ruling::OpenText | Ruling::Harmless => false,
        }
    }
}
