//! Turns the identities' masks into rules for one table, and holds them against its other rules.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{TableSchema, name},
};

use super::{
    rule::{ColumnRule, KeptColumn, Rule, RuleSummary},
    table::{TableAction, TablePlan},
};
use crate::{
    identities::{IdentityColumn, TableIdentities, bind_leaf_mask},
    masks::Binder,
    ruleset::{DeclaredIdentity, Ruleset},
    yaml::Node,
};

/// The rules that apply the identities' masks. Mistakes go to the binder's findings.
pub fn bind_rules(
    binder: &mut Binder<'_>,
    ruleset: &Ruleset,
    identities: &TableIdentities,
) -> (Vec<Rule>, Vec<RuleSummary>) {
    let mut rules = Vec::new();
    let mut summaries = Vec::new();
    for column in &identities.columns {
        let declared = &ruleset.identities.list[column.identity];
        let Some(mask) = bind_leaf_mask(binder, identities, column, declared) else {
            continue;
        };
        let mapping = mapping(declared);
        add_column_to_fingerprint(&mut binder.fingerprint, column, declared);

        let number = binder.number_rule();
        summaries.push(RuleSummary {
            number,
            position: column.position,
            node: column.node.clone(),
            outermost: column.node.clone(),
            reads: Vec::new(),
            digested: Vec::new(),
            masks: binder.names.clone(),
            reaches: mask.reaches.clone(),
            has_hash_columns: false,
            keeps: mask.keeps(),
            is_wildcard: false,
            is_conditional: false,
            mapping: Some(mapping),
        });

        let write_time = declared.node.get("write_time").and_then(Node::text);
        rules.push(Rule::Column(Box::new(ColumnRule {
            number,
            position: column.position,
            mask,
            hash_columns: Vec::new(),
            fallback: None,
            skip: Vec::new(),
            keeps_write_time: write_time.is_some_and(|word| word.eq_ignore_ascii_case("keep")),
            is_wildcard: false,
            is_of_identity: true,
        })));
    }

    if identities.is_cut() || identities.has_exempt_values() {
        add_reach_to_fingerprint(&mut binder.fingerprint, ruleset, identities);
    }
    (rules, summaries)
}

/// The same as for a rule that has these masks and no `hash_columns`.
fn mapping(declared: &DeclaredIdentity) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[0]);
    if let Some(masks) = declared.masks() {
        masks.fingerprint(&mut hasher);
    }
    hasher.finalize()
}

/// Stored receipts hold the fingerprint, so what these two functions hash must not change.
fn add_column_to_fingerprint(
    hasher: &mut blake3::Hasher,
    column: &IdentityColumn,
    declared: &DeclaredIdentity,
) {
    column.node.fingerprint(hasher);
    for key in ["masks", "fallback_masks", "write_time"] {
        if let Some(node) = declared.node.get(key) {
            hasher.update(key.as_bytes());
            node.fingerprint(hasher);
        }
    }
}

/// Which values stay, or are exempt, can depend on every identity.
fn add_reach_to_fingerprint(
    hasher: &mut blake3::Hasher,
    ruleset: &Ruleset,
    identities: &TableIdentities,
) {
    let rules = &ruleset.identities;
    for identity in &rules.list {
        identity.node.fingerprint(hasher);
    }

    if let Some(subset) = &rules.subset
        && identities.is_cut()
    {
        hasher.update(b"subset");
        subset.node.fingerprint(hasher);
    }
    if let Some(exempt) = &rules.exempt {
        hasher.update(b"exempt");
        exempt.node.fingerprint(hasher);
    }
}

/// Refuses what the tasks' `rules` and `keep` say against the identities.
pub fn conflicts(
    schema: &TableSchema,
    identities: &TableIdentities,
    rules: &[RuleSummary],
    kept: &[KeptColumn<'_>],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for column in &identities.columns {
        if !column.site.is_whole_column() {
            continue;
        }
        let shown = name::show(&schema.columns[column.position].name);
        let identity = identities.name_of(column);
        let mut rules = rules.iter().filter(|rule| rule.position == column.position);

        if identities.is_masked(column) {
            let kept = kept.iter().filter(|kept| kept.position == column.position);
            let nodes = rules
                .map(|rule| &rule.node)
                .chain(kept.map(|kept| kept.node));
            for node in nodes {
                let message = format!("column `{shown}` is masked by identity `{identity}`");
                let hint = "remove this: an identity's `masks` decide all of its columns";
                findings.push(node.error(message).hint(hint));
            }
        } else if identities.may_be_exempt(column)
            && !column.site.steps.is_empty()
            && let Some(rule) = rules.find(|rule| rule.masks.contains(&"json"))
        {
            let message = format!(
                "this rule would mask the exempt values of identity `{identity}` in `{shown}`"
            );
            let hint = "give the identity `masks`, in place of the rules for its columns";
            findings.push(rule.node.error(message).hint(hint));
        }
    }
    findings
}

/// An identity without `masks` leaves its columns to the rules, which should treat all alike.
pub fn uneven_masking(ruleset: &Ruleset, tables: &[Arc<TablePlan>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, identity) in ruleset.identities.list.iter().enumerate() {
        if identity.masks().is_some() {
            continue;
        }

        let columns = whole_columns(index, tables);
        let is_masked =
            |(table, column): &&ColumnInTable<'_>| table.columns[column.position].masked;
        let Some(masked) = columns.iter().find(is_masked) else {
            continue;
        };
        for column in &columns {
            findings.extend(unlike(identity, *column, *masked));
        }
    }
    findings
}

type ColumnInTable<'a> = (&'a TablePlan, &'a IdentityColumn);

/// The columns that hold nothing but the identity's values, in the tables that keep their rows.
fn whole_columns(identity: usize, tables: &[Arc<TablePlan>]) -> Vec<ColumnInTable<'_>> {
    let mut columns = Vec::new();
    for table in tables {
        for column in &table.identities.columns {
            let has_rows = table.action != TableAction::Empty;
            if has_rows && column.identity == identity && column.site.is_whole_column() {
                columns.push((table.as_ref(), column));
            }
        }
    }
    columns
}

fn unlike(
    identity: &DeclaredIdentity,
    (table, column): ColumnInTable<'_>,
    (masked_table, masked): ColumnInTable<'_>,
) -> Option<Finding> {
    let label = |column: &IdentityColumn| column.node.text().unwrap_or_default().to_owned();
    let (ours, theirs) = (label(column), label(masked));
    let name = &identity.name;
    let hint = "give the identity `masks`, in place of the rules for its columns";

    if !table.columns[column.position].masked {
        let message = format!(
            "{ours} is not masked, but {theirs} is, and both hold the values of identity `{name}`"
        );
        return Some(column.node.error(message).hint(hint));
    }

    // The masks of a collection are spelled differently from those of a single value.
    let are_single = column.site.steps.is_empty() && masked.site.steps.is_empty();
    let map_alike = table.mappings[column.position] == masked_table.mappings[masked.position];
    if are_single && !map_alike {
        let message = format!("{ours} and {theirs} are masked differently, so they may not join");
        return Some(Finding::warning(message).at(&column.node.place).hint(hint));
    }
    None
}
