//! Says which of the sampled tables and columns are left to get rules: those that the existing
//! ruleset has not decided, in tables that keep their rows.

use cassmask_model::cql::{TableSchema, name};

use super::{
    existing::Existing,
    judged::{JudgedLeaf, Sample},
    kind::Kind,
    nested::Chosen,
    token_tables,
};

pub struct Scope<'a> {
    /// The keyspace that the ruleset's job names.
    pub keyspace: &'a str,
    pub samples: &'a [Sample],
    pub existing: Option<&'a Existing<'a>>,
}

impl<'a> Scope<'a> {
    pub fn schema(&self, table: usize) -> &'a TableSchema {
        &self.samples[table].schema
    }

    pub fn table_name(&self, table: usize) -> String {
        let table = &self.schema(table).name;
        if table.keyspace == self.keyspace {
            return name::show(&table.table);
        }
        format!(
            "{}.{}",
            name::show(&table.keyspace),
            name::show(&table.table)
        )
    }

    pub fn is_open(&self, table: usize, position: usize) -> bool {
        self.existing
            .is_none_or(|existing| existing.is_open(self.schema(table), position))
    }

    pub fn is_emptied_already(&self, table: usize) -> bool {
        self.existing
            .is_some_and(|existing| existing.empties(self.schema(table)))
    }

    pub fn existing_masks(&self, leaf: &JudgedLeaf) -> Option<String> {
        self.existing?
            .masks_of(self.schema(leaf.table), leaf.column)
    }

    /// A table that the ruleset has decided in part is never emptied.
    pub fn reason_to_empty(&self, table: usize, leaves: &[&JudgedLeaf]) -> Option<String> {
        let schema = self.schema(table);
        if !(0..schema.columns.len()).all(|position| self.is_open(table, position)) {
            return None;
        }

        let secrets = leaves
            .iter()
            .filter(|leaf| leaf.kind() == Some(Kind::Secret));
        let secrets: Vec<usize> = secrets.map(|leaf| leaf.column).collect();
        let reason = if token_tables::should_be_emptied(schema, &secrets) {
            "Its rows are codes or tokens that let their holder in"
        } else if schema.is_counter() && leaves.iter().any(|leaf| leaf.needs_replacing()) {
            "A counter table cannot be masked, and its key is personal"
        } else {
            return None;
        };

        let personal = leaves.iter().filter(|leaf| leaf.needs_replacing());
        let mut lines = vec![reason.to_owned()];
        lines.extend(personal.map(|leaf| format!("{}: {}", leaf.label, leaf.evidence)));
        lines.dedup();
        Some(lines.join("; "))
    }

    /// All of a column's leaves, or with `is_partial` those that the ruleset leaves out.
    pub fn open_leaves<'c, 'l>(
        &self,
        chosen: &[&'c Chosen<'l>],
        position: usize,
        is_partial: bool,
    ) -> Vec<&'c Chosen<'l>> {
        let mut leaves = chosen.to_vec();
        leaves.retain(|leaf| leaf.judged.column == position);
        if let (true, Some(existing)) = (is_partial, self.existing) {
            leaves
                .retain(|leaf| existing.is_open_field(self.schema(leaf.judged.table), leaf.judged));
        }
        leaves
    }
}
