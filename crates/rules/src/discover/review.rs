//! Holds a plan against what the sampled rows look like.

use cassmask_model::Finding;

use super::{Find, Sample, Verdict, examine, verdict};
use crate::plan::{TableAction, TablePlan};

/// `plans` and `samples` go together, table by table.
pub fn review(plans: &[&TablePlan], samples: &[Sample]) -> Vec<Finding> {
    let mut finds = examine(samples);
    finds.retain(|find| plans[find.table].action != TableAction::Empty);
    let is_masked = |find: &Find| plans[find.table].columns[find.column].masked;
    let mut findings = Vec::new();
    for column in finds
        .chunk_by(|a, b| (a.table, a.column) == (b.table, b.column))
        .filter(|column| !is_masked(&column[0]))
    {
        if let (Verdict::Personal, evidence) = verdict(column.iter()) {
            let message = format!(
                "{} is kept, but looks personal: {evidence}",
                column[0].label
            );
            findings
                .push(Finding::warning(message).hint("give it a rule, unless it is fine as it is"));
        }
    }
    let whole: Vec<&Find> = finds.iter().filter(|find| find.path.is_empty()).collect();
    for (at, find) in whole.iter().enumerate() {
        let mapping = |find: &Find| plans[find.table].mappings[find.column];
        let breaks_join = |other: &&&Find| {
            let is_personal = find.kind().is_some() && other.kind().is_some();
            let is_key = (find.leaf.is_distinct || other.leaf.is_distinct)
                && find.label.rsplit('.').next() == other.label.rsplit('.').next();
            let differs = (is_masked(find) || is_masked(other))
                && (mapping(find).is_none() || mapping(find) != mapping(other));
            (is_personal || is_key) && differs && find.shares_with(other)
        };
        findings.extend(whole[..at].iter().find(breaks_join).map(|other| {
            Finding::warning(format!(
                "{} and {} share values, but are masked differently, so they will not join",
                other.label, find.label
            ))
            .hint("give both the same one-to-one mask, such as `email` or `imitate_unique`")
        }));
    }
    findings
}
