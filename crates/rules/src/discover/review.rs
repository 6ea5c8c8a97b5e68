//! Holds a plan against what the sampled rows look like.

use cassmask_model::Finding;

use super::{
    examine::{JudgedLeaf, Sample, examine},
    leaves::Step,
};
use crate::{
    leaks::looks_like_data,
    plan::{
        TableAction, TablePlan,
        fields::{Segment, Site},
    },
};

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
        let (site, members) = site_of(leaf);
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

/// The leaf's place as a message may show it, and the names by which the ruleset can select it.
fn site_of(leaf: &JudgedLeaf) -> (Site, Vec<Option<&str>>) {
    let mut site = Site {
        column: leaf.column,
        path: Vec::new(),
        is_key: false,
    };
    let mut members = Vec::new();

    for step in &leaf.path {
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
