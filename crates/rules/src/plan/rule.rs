//! Rules that are bound to a table's columns.

use super::{
    condition::{Condition, Test},
    operand::HashColumn,
};
use crate::{
    masks::{Mask, Reach},
    yaml::Node,
};

pub enum Rule {
    Column(Box<ColumnRule>),
    If {
        condition: Condition,
        then: Vec<Rule>,
        otherwise: Vec<Rule>,
        targets: Vec<usize>,
    },
}

impl Rule {
    pub fn uses_scrub(&self) -> bool {
        match self {
            Self::Column(rule) => {
                let fallback = rule.fallback.as_ref();
                rule.mask.uses_scrub() || fallback.is_some_and(|other| other.mask.uses_scrub())
            }
            Self::If {
                then, otherwise, ..
            } => then.iter().chain(otherwise).any(Self::uses_scrub),
        }
    }
}

pub struct ColumnRule {
    /// Counts the table's rules, in the order in which they are applied.
    pub number: usize,
    pub position: usize,
    pub mask: Mask,
    pub hash_columns: Vec<HashColumn>,
    pub fallback: Option<Fallback>,
    pub skip: Vec<Test>,
    pub keeps_write_time: bool,
    pub is_wildcard: bool,
    /// The masks are an identity's, and not a task's.
    pub is_of_identity: bool,
}

/// Masks the values that a rule's own masks cannot take.
pub struct Fallback {
    pub mask: Mask,
    /// The rule's list, which its own masks may be ignoring.
    pub hash_columns: Vec<HashColumn>,
}

/// What a rule does to one column, for the checks across rules.
#[derive(Clone)]
pub struct RuleSummary {
    pub number: usize,
    pub position: usize,
    pub node: Node,
    /// The top-level rule that this is, or is a part of.
    pub outermost: Node,
    /// Other columns that decide the result.
    pub reads: Vec<usize>,
    /// The columns that the rule gives to `digest` as it finds them.
    pub digested: Vec<usize>,
    pub masks: Vec<&'static str>,
    pub reaches: Vec<Reach>,
    pub has_hash_columns: bool,
    /// The masks leave every value as it is.
    pub keeps: bool,
    pub is_wildcard: bool,
    pub is_conditional: bool,
    /// Equal for two rules that turn equal values into equal results; none if that depends on the
    /// row.
    pub mapping: Option<blake3::Hash>,
}

/// A column that is listed under `keep`.
pub struct KeptColumn<'a> {
    pub position: usize,
    pub node: &'a Node,
}
