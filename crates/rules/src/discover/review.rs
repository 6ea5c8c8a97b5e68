//! Holds a plan against what the sampled rows look like.

use cassmask_model::Finding;

use super::examine::{JudgedLeaf, Sample, Verdict, column_verdict, examine};
use crate::plan::{TableAction, TablePlan};

/// `plans` and `samples` go together, table by table.
pub fn review(plans: &[&TablePlan], samples: &[Sample]) -> Vec<Finding> {
    let mut leaves = examine(samples);
    leaves.retain(|leaf| plans[leaf.table].action != TableAction::Empty);

    let mut findings = kept_personal_columns(plans, &leaves);
    findings.extend(broken_joins(plans, &leaves));
    findings
}

fn kept_personal_columns(plans: &[&TablePlan], leaves: &[JudgedLeaf]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for column in
        leaves.chunk_by(|left, right| left.table == right.table && left.column == right.column)
    {
        let first = &column[0];
        let (verdict, evidence) = column_verdict(column.iter());
        if verdict == Verdict::Personal && !is_masked(plans, first) {
            let message = format!("{} is kept, but looks personal: {evidence}", first.label);
            let hint = "give it a rule, unless it is fine as it is";
            findings.push(Finding::warning(message).hint(hint));
        }
    }
    findings
}

fn broken_joins(plans: &[&TablePlan], leaves: &[JudgedLeaf]) -> Vec<Finding> {
    let columns: Vec<_> = leaves.iter().filter(|leaf| leaf.path.is_empty()).collect();

    let mut findings = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let mut earlier = columns[..index].iter();
        if let Some(other) = earlier.find(|other| breaks_join(plans, column, other)) {
            let message = format!(
                "{} and {} share values, but are masked differently, so they will not join",
                other.label, column.label
            );
            let hint = "give both the same one-to-one mask, such as `email` or `imitate_unique`";
            findings.push(Finding::warning(message).hint(hint));
        }
    }
    findings
}

fn breaks_join(plans: &[&TablePlan], left: &JudgedLeaf, right: &JudgedLeaf) -> bool {
    let mapping = |leaf: &JudgedLeaf| plans[leaf.table].mappings[leaf.column];

    let are_personal = left.kind().is_some() && right.kind().is_some();
    let is_either_masked = is_masked(plans, left) || is_masked(plans, right);
    let map_alike = mapping(left).is_some() && mapping(left) == mapping(right);
    (are_personal || left.is_same_key_as(right))
        && is_either_masked
        && !map_alike
        && left.shares_values_with(right)
}

fn is_masked(plans: &[&TablePlan], leaf: &JudgedLeaf) -> bool {
    plans[leaf.table].columns[leaf.column].masked
}
