//! The plan for one table: all of its tasks as one pass over its rows.

use std::{fmt, sync::Arc};

use cassmask_model::{
    cql::{ColumnKind, TableSchema},
    text::list,
};

use super::{
    fields::{Field, TableFields},
    rule::Rule,
};
use crate::{identities::TableIdentities, yaml::Place};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableAction {
    Mask,
    Empty,
    Keep,
}

/// What a plan does to one column.
#[derive(Debug, Clone)]
pub struct ColumnPlan {
    /// Quoted as CQL needs.
    pub name: String,
    pub cql_type: String,
    pub masked: bool,
    pub treatment: Treatment,
    /// Empty unless the ruleset treats parts of the column apart.
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Treatment {
    /// Masking is conditional if every rule for the column stands under an `if` or a `where`.
    Masked {
        masks: Vec<String>,
        is_conditional: bool,
    },
    Kept,
    /// The column has neither a rule nor a line under `keep`.
    Unlisted,
    Emptied,
}

impl Treatment {
    pub fn is_conditional(&self) -> bool {
        matches!(
            self,
            Self::Masked {
                is_conditional: true,
                ..
            }
        )
    }
}

impl fmt::Display for Treatment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Masked { masks, .. } if self.is_conditional() => {
                write!(f, "{} (by condition)", list(masks))
            }
            Self::Masked { masks, .. } => f.write_str(&list(masks)),
            Self::Kept => f.write_str("keep"),
            Self::Unlisted => f.write_str("unlisted"),
            Self::Emptied => f.write_str("emptied"),
        }
    }
}

/// A task's `where`.
#[derive(Debug, Clone)]
pub struct Filter {
    pub cql: String,
    pub place: Place,
    /// None if the task does not say.
    pub others: Option<Others>,
}

/// What becomes of the rows that a `where` does not select.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Others {
    Keep,
    Drop,
}

/// The rules of one task.
pub(super) struct Pass {
    /// The index of the filter that selects the rows for these rules.
    pub filter: Option<usize>,
    pub rules: Vec<Rule>,
}

pub struct TablePlan {
    pub schema: Arc<TableSchema>,
    pub action: TableAction,
    pub filters: Vec<Filter>,
    /// Changes when a rule, or a file that one reads, does.
    pub fingerprint: String,
    pub columns: Vec<ColumnPlan>,
    /// Per masked column: equal for columns that turn equal values into equal results.
    pub mappings: Vec<Option<blake3::Hash>>,
    /// Columns and UDT fields with neither a rule nor a line under `keep`.
    pub unlisted: Vec<String>,
    pub identities: TableIdentities,
    pub fields: Arc<TableFields>,
    pub(super) passes: Vec<Pass>,
    /// Where the ruleset first gives the table a task or an identity's mask.
    pub(super) first_rule: Option<Place>,
}

impl TablePlan {
    /// Whether `hash_columns` decide the column's masked values in every row.
    pub fn has_hash_columns(&self, position: usize) -> bool {
        let mut rules = self.passes.iter().flat_map(|pass| &pass.rules);
        rules.any(|rule| {
            matches!(rule, Rule::Column(rule) if rule.position == position && !rule.hash_columns.is_empty())
        })
    }

    pub fn uses_scrub(&self) -> bool {
        let mut rules = self.passes.iter().flat_map(|pass| &pass.rules);
        rules.any(Rule::uses_scrub)
    }

    pub fn conditions(&self) -> Vec<&str> {
        self.filters
            .iter()
            .map(|filter| filter.cql.as_str())
            .collect()
    }

    /// Whether a task leaves out the row that these filters select.
    pub fn drops(&self, selected: u64) -> bool {
        let mut filters = self.filters.iter().enumerate();
        filters.any(|(bit, filter)| filter.others == Some(Others::Drop) && selected >> bit & 1 == 0)
    }

    /// Whether the table has rules, and the row that these filters select is outside the `where` of each.
    pub fn is_outside(&self, selected: u64) -> bool {
        let misses = |pass: &Pass| pass.filter.is_some_and(|bit| selected >> bit & 1 == 0);
        self.action == TableAction::Mask
            && !self.passes.is_empty()
            && self.passes.iter().all(misses)
    }

    /// Whether it takes no masking to tell which values of a row are replaced.
    pub fn is_predictable(&self) -> bool {
        let is_plain = |rule: &Rule| matches!(rule, Rule::Column(rule) if rule.fallback.is_none());
        let mut rules = self.passes.iter().flat_map(|pass| &pass.rules);
        rules.all(is_plain) && self.fields.replaces_whole_values()
    }

    /// Whether the rules can pass a value on purpose.
    pub fn may_pass_values(&self) -> bool {
        let may_pass = |rule: &Rule| match rule {
            Rule::Column(rule) => !rule.skip.is_empty(),
            Rule::If { .. } => true,
        };
        let mut rules = self.passes.iter().flat_map(|pass| &pass.rules);
        !self.filters.is_empty() || self.identities.has_exempt_values() || rules.any(may_pass)
    }

    pub fn may_drop_rows(&self) -> bool {
        self.filters
            .iter()
            .any(|filter| filter.others == Some(Others::Drop))
    }

    pub fn masks_any(&self, kind: ColumnKind) -> bool {
        self.columns[self.schema.range(kind)]
            .iter()
            .any(|column| column.masked)
    }

    pub fn masks_key(&self) -> bool {
        self.masks_any(ColumnKind::Partition) || self.masks_any(ColumnKind::Clustering)
    }
}
