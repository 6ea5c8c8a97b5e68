//! Binds all tasks and `keep` lines of one table into its plan.

use std::sync::Arc;

use cassmask_model::cql::{TableSchema, name};

use super::{
    bind_identities,
    bind_rules::bind_rules,
    checks,
    fields::FieldLines,
    rule::{KeptColumn, RuleSummary},
    table::{ColumnPlan, Filter, Others, Pass, TableAction, TablePlan, Treatment},
};
use crate::{
    identities::TableIdentities,
    masks::Binder,
    ruleset::{Ruleset, Task},
    yaml::{Node, Place},
};

/// The table's plan. `tables` are all those of the job. Mistakes go to the binder's findings.
pub fn bind_table(
    binder: &mut Binder<'_>,
    ruleset: &Ruleset,
    schema: &Arc<TableSchema>,
    identities: TableIdentities,
    tables: &[&Arc<TableSchema>],
) -> TablePlan {
    binder.schema = Some(schema.clone());
    binder.fingerprint = blake3::Hasher::new();
    binder.rule_count = 0;
    binder.kept_paths.clear();

    let mut table = TableBinder {
        binder,
        ruleset,
        schema,
        identities,
        identity_summaries: Vec::new(),
        kept: Vec::new(),
        keeps_all: false,
        field_lines: FieldLines::default(),
        passes: Vec::new(),
        filters: Vec::new(),
        summaries: Vec::new(),
        named: Vec::new(),
        first_rule: None,
    };
    table.bind_keep_lines();
    table.bind_identities();
    table
        .field_lines
        .allow(table.binder, ruleset, schema, tables);
    for task in table.tasks().filter(|task| !task.empties) {
        table.bind_task(task);
    }
    table.check_against_identities();

    // From here on, a rule that leaves its column as it is does not count as masking it.
    table.summaries.retain(|rule| !rule.keeps);
    table.identity_summaries.retain(|rule| !rule.keeps);
    let action = table.action();
    table.check(action);
    table.into_plan(action)
}

struct TableBinder<'a, 'b> {
    binder: &'a mut Binder<'b>,
    ruleset: &'a Ruleset,
    schema: &'a Arc<TableSchema>,
    identities: TableIdentities,
    /// What the identities' masks do. `summaries` has the rules of tasks.
    identity_summaries: Vec<RuleSummary>,
    kept: Vec<KeptColumn<'a>>,
    /// A line under `keep` says `"*"`.
    keeps_all: bool,
    field_lines: FieldLines<'a>,
    passes: Vec<Pass>,
    filters: Vec<Filter>,
    summaries: Vec<RuleSummary>,
    /// The position of every column that a rule names.
    named: Vec<usize>,
    first_rule: Option<Place>,
}

impl<'a> TableBinder<'a, '_> {
    fn tasks(&self) -> impl Iterator<Item = &'a Task> + use<'a> {
        let table = &self.schema.name;
        self.ruleset
            .tasks
            .iter()
            .filter(move |task| task.table == *table)
    }

    fn bind_keep_lines(&mut self) {
        let table = &self.schema.name;
        for keep in self.ruleset.keep.iter().filter(|keep| keep.table == *table) {
            let Some(columns) = &keep.columns else {
                self.keeps_all = true;
                continue;
            };
            for node in columns {
                if let Some(position) = self.field_lines.keep(self.binder, node) {
                    self.kept.push(KeptColumn { position, node });
                }
            }
        }
    }

    /// The identities' masks come before all tasks, so that no rule copies an original from them.
    fn bind_identities(&mut self) {
        let (rules, summaries) =
            bind_identities::bind_rules(self.binder, self.ruleset, &self.identities);
        self.identity_summaries = summaries;

        if !rules.is_empty() {
            let filter = None;
            self.passes.push(Pass { filter, rules });
        }
        self.named.extend(self.identities.whole_columns());
    }

    fn check_against_identities(&mut self) {
        let conflicts =
            bind_identities::conflicts(self.schema, &self.identities, &self.summaries, &self.kept);
        self.binder.findings.extend(conflicts);
    }

    fn bind_task(&mut self, task: &Task) {
        // The columns under `key` only have to exist.
        for column in task.node.get("key").map_or(&[][..], Node::items) {
            self.binder.column(column);
        }
        self.add_to_fingerprint(task);

        let skip_defaults = self.ruleset.skip_defaults.as_ref();
        let kept = self.kept.iter().map(|kept| kept.position);
        let decided = kept.chain(self.identities.whole_columns()).collect();
        let mut bound = bind_rules(self.binder, &task.node, skip_defaults, decided);
        bound.named.extend(self.identities.whole_columns());
        let filter = self.bind_filter(task);

        let findings = &mut self.binder.findings;
        findings.extend(checks::wildcard(
            self.schema,
            &bound.summaries,
            &bound.named,
            &self.kept,
        ));
        if !self.ruleset.allows_duplicates {
            findings.extend(checks::duplicates(
                self.schema,
                &self.summaries,
                &bound.summaries,
            ));
        }

        self.passes.push(Pass {
            filter,
            rules: bound.rules,
        });
        self.summaries.extend(bound.summaries);
        self.named.extend(bound.named);
    }

    /// Stored receipts hold the fingerprint, so what is hashed, and in which order, must not
    /// change.
    fn add_to_fingerprint(&mut self, task: &Task) {
        let hasher = &mut self.binder.fingerprint;
        for key in ["rules", "where", "hash_columns"] {
            if let Some(node) = task.node.get(key) {
                node.fingerprint(hasher);
            }
        }
        if let Some(skip_defaults) = &self.ruleset.skip_defaults {
            skip_defaults.fingerprint(hasher);
        }
        if task.drops_others() {
            hasher.update(b"others: drop");
        }
    }

    /// Adds the task's `where`, if it has one, to the filters, and gives its index.
    fn bind_filter(&mut self, task: &Task) -> Option<usize> {
        let Some(node) = task.node.get("where").filter(|node| !node.is_null()) else {
            if let Some(others) = task.node.get("others") {
                let finding = others
                    .error("`others` needs a `where`")
                    .hint("add one, or remove `others`");
                self.binder.findings.push(finding);
            }
            return None;
        };

        let cql = node.text().unwrap_or_default().trim().trim_end_matches(';');
        self.filters.push(Filter {
            cql: cql.to_owned(),
            place: node.place.clone(),
            others: others_of(task),
        });
        Some(self.filters.len() - 1)
    }

    fn action(&self) -> TableAction {
        let drops_rows = self
            .filters
            .iter()
            .any(|filter| filter.others == Some(Others::Drop));
        let masks_nothing = self.all_summaries().next().is_none();

        if self.tasks().any(|task| task.empties) {
            TableAction::Empty
        } else if masks_nothing && !drops_rows && !self.identities.is_cut() {
            TableAction::Keep
        } else {
            TableAction::Mask
        }
    }

    fn check(&mut self, action: TableAction) {
        let all_summaries: Vec<_> = self.all_summaries().cloned().collect();
        let mut findings = checks::statics(self.schema, &all_summaries);
        findings.extend(checks::early_digests(self.schema, &all_summaries));
        findings.extend(checks::masked_and_kept(
            self.schema,
            &self.summaries,
            &self.kept,
        ));
        findings.extend(self.field_lines.check(&all_summaries));

        let first_task = self.tasks().next().map(|task| &task.node);
        let first_identity = self.identity_summaries.first().map(|rule| &rule.node);
        match (action, first_task.or(first_identity)) {
            (TableAction::Empty, _) | (TableAction::Keep, None) => {}
            (_, Some(node)) => {
                for finding in checks::maskable(self.schema, &all_summaries, self.filters.len()) {
                    findings.push(finding.at(&node.place));
                }
                self.first_rule = Some(node.place.clone());
            }
            // The table only loses rows to the subset, as a counter table may.
            (TableAction::Mask, None) => findings.extend(checks::readable(self.schema)),
        }
        self.binder.findings.extend(findings);
    }

    fn all_summaries(&self) -> impl Iterator<Item = &RuleSummary> {
        self.identity_summaries.iter().chain(&self.summaries)
    }

    fn rules_for(&self, position: usize) -> impl Iterator<Item = &RuleSummary> {
        self.all_summaries()
            .filter(move |rule| rule.position == position)
    }

    fn treatment(&self, position: usize, action: TableAction) -> Treatment {
        if action == TableAction::Empty {
            return Treatment::Emptied;
        }

        if self.rules_for(position).next().is_some() {
            let masks = self.rules_for(position).flat_map(|rule| &rule.masks);
            return Treatment::Masked {
                masks: masks.map(ToString::to_string).collect(),
                is_conditional: self.rules_for(position).all(|rule| rule.is_conditional),
            };
        }

        if self.is_kept_whole(position) || self.field_lines.keeps_part_of(position) {
            Treatment::Kept
        } else {
            Treatment::Unlisted
        }
    }

    /// Whether all that no rule masks in the column is kept.
    fn is_kept_whole(&self, position: usize) -> bool {
        let has_only_idle_rules =
            self.named.contains(&position) && self.rules_for(position).next().is_none();
        let is_listed = self.kept.iter().any(|kept| kept.position == position);
        self.keeps_all || is_listed || has_only_idle_rules
    }

    fn into_plan(mut self, action: TableAction) -> TablePlan {
        let rules: Vec<_> = self.all_summaries().cloned().collect();

        let mut columns = Vec::new();
        let mut mappings = Vec::new();
        let mut unlisted = Vec::new();
        for (position, column) in self.schema.columns.iter().enumerate() {
            let name = name::show(&column.name);
            let treatment = self.treatment(position, action);
            let masked = matches!(treatment, Treatment::Masked { .. });

            // A wildcard reaches other columns when `keep` changes, so the names are hashed too.
            if masked {
                self.binder.fingerprint.update(name.as_bytes());
            }
            if treatment == Treatment::Unlisted {
                unlisted.push(name.clone());
            }

            let keeps_rest = self.is_kept_whole(position);
            let table = &self.schema.name;
            let mut described = self
                .field_lines
                .add_column(table, column, &rules, keeps_rest);
            if action == TableAction::Empty {
                described = Default::default();
            }
            unlisted.extend(described.unlisted);

            let last_rule = self.rules_for(position).last();
            mappings.push(last_rule.and_then(|rule| rule.mapping));
            columns.push(ColumnPlan {
                name,
                cql_type: column.declared.clone(),
                masked,
                treatment,
                fields: described.fields,
            });
        }

        TablePlan {
            schema: self.schema.clone(),
            action,
            filters: self.filters,
            fingerprint: self.binder.fingerprint.finalize().to_hex()[..32].to_owned(),
            columns,
            mappings,
            unlisted,
            identities: self.identities,
            fields: Arc::new(
                self.field_lines
                    .finish(self.schema.clone(), self.binder.rule_count),
            ),
            passes: self.passes,
            first_rule: self.first_rule,
        }
    }
}

fn others_of(task: &Task) -> Option<Others> {
    match task.node.get("others")?.text()?.to_lowercase().as_str() {
        "keep" => Some(Others::Keep),
        "drop" => Some(Others::Drop),
        _ => None,
    }
}
