//! Holds a plan against what the sampled rows look like.

use cassmask_model::Finding;

use super::{
    examine::examine,
    judged::{JudgedLeaf, Sample},
};
use crate::plan::{TableAction, TablePlan, Treatment};

/// A column or field that looks personal, and that neither a rule nor `allow` names.
pub struct KeptPersonal {
    /// The column and the path.
    pub path: String,
    pub evidence: String,
}

/// `plans` and `samples` go together, table by table.
pub fn review(plans: &[&TablePlan], samples: &[Sample]) -> Vec<Finding> {
    let mut leaves = examine(samples);
    leaves.retain(|leaf| plans[leaf.table].action != TableAction::Empty);

    let mut findings = Vec::new();
    for leaves in leaves.chunk_by(|left, right| left.table == right.table) {
        let plan = plans[leaves[0].table];
        for kept in kept_leaves(plan, leaves) {
            let path = format!("{}.{}", plan.schema.name, kept.path);
            findings.push(looks_personal_warning(&path, &kept.evidence));
        }
    }
    findings.extend(broken_joins(plans, &leaves));
    findings
}

pub fn kept_personal(plan: &TablePlan, sample: Sample) -> Vec<KeptPersonal> {
    kept_leaves(plan, &examine(&[sample]))
}

pub fn looks_personal_warning(path: &str, evidence: &str) -> Finding {
    let message = format!("{path} is kept, but looks personal: {evidence}");
    let hint = "give it a rule; if it is fine as it is, say why under `allow`";
    Finding::warning(message).hint(hint)
}

fn kept_leaves(plan: &TablePlan, leaves: &[JudgedLeaf]) -> Vec<KeptPersonal> {
    let mut found: Vec<KeptPersonal> = Vec::new();
    for leaf in leaves.iter().filter(|leaf| leaf.kind().is_some()) {
        let (site, members) = leaf.site();
        let path = site.show(&plan.schema);

        let is_kept = plan
            .fields
            .is_plainly_kept(leaf.column, &members, site.is_key);
        if is_kept && found.iter().all(|known| known.path != path) {
            let evidence = leaf.evidence.clone();
            found.push(KeptPersonal { path, evidence });
        }
    }
    found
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
    let are_alike = match (left.kind(), right.kind()) {
        (Some(left), Some(right)) => left.is_like(right),
        _ => false,
    };
    (are_alike || left.is_same_key_as(right))
        && are_masked_differently(plans, left, right)
        && left.shares_values_with(right)
}

fn are_masked_differently(plans: &[&TablePlan], left: &JudgedLeaf, right: &JudgedLeaf) -> bool {
    let column = |leaf: &JudgedLeaf| &plans[leaf.table].columns[leaf.column];
    let mapping = |leaf: &JudgedLeaf| plans[leaf.table].mappings[leaf.column];
    let uses = |leaf: &JudgedLeaf, mask: &str| match &column(leaf).treatment {
        Treatment::Masked { masks, .. } => masks.iter().any(|name| name == mask),
        _ => false,
    };

    // `scrub` gives the other column's stand-ins, and a condition may choose the other's mask.
    let may_agree =
        |leaf: &JudgedLeaf| uses(leaf, "scrub") || column(leaf).treatment.is_conditional();
    if may_agree(left) || may_agree(right) {
        return false;
    }

    // Equal masks that draw on other columns agree wherever those columns do.
    let follows_row = |leaf: &JudgedLeaf| {
        let reads_row =
            plans[leaf.table].has_hash_columns(leaf.column) || uses(leaf, "from_column");
        reads_row && mapping(leaf).is_none()
    };
    if follows_row(left) && follows_row(right) {
        return column(left).treatment != column(right).treatment;
    }

    let map_alike = mapping(left).is_some() && mapping(left) == mapping(right);
    (column(left).masked || column(right).masked) && !map_alike
}
