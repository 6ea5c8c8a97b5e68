//! What a ruleset has decided already, so that a proposal adds only the rest, and in the same way.

use std::sync::Arc;

use cassmask_model::cql::{TableSchema, name};

use super::judged::JudgedLeaf;
use crate::{
    plan::{TableAction, TablePlan, Treatment},
    ruleset::{DeclaredIdentity, Ruleset},
    yaml::{Content, Node},
};

/// A ruleset, and its plans for the sampled tables.
pub struct Existing<'a> {
    pub ruleset: &'a Ruleset,
    pub plans: &'a [Arc<TablePlan>],
}

impl Existing<'_> {
    fn plan(&self, schema: &TableSchema) -> Option<&TablePlan> {
        let mut plans = self.plans.iter().map(Arc::as_ref);
        plans.find(|plan| plan.schema.name == schema.name)
    }

    pub(super) fn empties(&self, schema: &TableSchema) -> bool {
        self.plan(schema)
            .is_some_and(|plan| plan.action == TableAction::Empty)
    }

    /// Whether nothing at all is said of the column.
    pub(super) fn is_open(&self, schema: &TableSchema, position: usize) -> bool {
        self.plan(schema)
            .is_none_or(|plan| plan.columns[position].treatment == Treatment::Unlisted)
    }

    /// Whether the leaf is a field or path that the rules for its column leave out.
    pub(super) fn is_open_field(&self, schema: &TableSchema, leaf: &JudgedLeaf) -> bool {
        let (site, members) = leaf.site();
        let is_undecided = |plan: &TablePlan| plan.fields.is_undecided(leaf.column, &members);
        !site.is_key && !members.is_empty() && self.plan(schema).is_some_and(is_undecided)
    }

    pub(super) fn has_identity(&self, name: &str) -> bool {
        let mut identities = self.ruleset.identities.list.iter();
        identities.any(|identity| identity.name == name)
    }

    pub(super) fn identity_of(
        &self,
        schema: &TableSchema,
        position: usize,
    ) -> Option<&DeclaredIdentity> {
        let column = &schema.columns[position].name;
        self.ruleset.identities.list.iter().find(|identity| {
            let mut declared = identity.columns.iter();
            declared.any(|declared| declared.table == schema.name && declared.column == *column)
        })
    }

    /// The column's masks as items of a YAML list, if another column would join it by having them.
    pub(super) fn masks_of(&self, schema: &TableSchema, position: usize) -> Option<String> {
        let plan = self.plan(schema)?;
        let is_by_value = plan.mappings[position].is_some() && !plan.has_hash_columns(position);
        if !is_by_value || schema.columns[position].ty.is_nested() {
            return None;
        }

        let of_identity = self
            .identity_of(schema, position)
            .and_then(DeclaredIdentity::masks);
        let masks = of_identity.or_else(|| self.rule_of(schema, position)?.get("masks"))?;
        let items: Vec<String> = masks.series(&["type"]).into_iter().map(flow).collect();
        Some(items.join(", "))
    }

    fn rule_of(&self, schema: &TableSchema, position: usize) -> Option<&Node> {
        let tasks = self.ruleset.tasks.iter();
        let lists = tasks
            .filter(|task| task.table == schema.name)
            .filter_map(|task| task.node.get("rules"));

        let mut rules = lists.flat_map(|list| list.series(&["column", "if"]));
        rules.find(|rule| {
            let typed = rule.get("column").and_then(Node::text).unwrap_or_default();
            name::parse(typed).is_ok_and(|name| name == schema.columns[position].name)
        })
    }
}

/// The node as YAML on one line.
fn flow(node: &Node) -> String {
    match &node.content {
        Content::Scalar { text, plain } => {
            let is_safe = |c: char| c.is_alphanumeric() || "_-.~".contains(c);
            if *plain && text.chars().all(is_safe) {
                text.to_string()
            } else {
                serde_json::Value::from(&**text).to_string()
            }
        }
        Content::List(items) => {
            let items: Vec<String> = items.iter().map(flow).collect();
            format!("[{}]", items.join(", "))
        }
        Content::Map(entries) => {
            let entry = |(key, value): &(Node, Node)| format!("{}: {}", flow(key), flow(value));
            let entries: Vec<String> = entries.iter().map(entry).collect();
            format!("{{{}}}", entries.join(", "))
        }
    }
}
