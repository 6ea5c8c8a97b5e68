//! All of one table's tasks as one pass over its rows.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{ColumnKind, TableSchema, name},
    text::list,
};

use super::{
    checks,
    rule::{Rule, RuleBinder, Use},
};
use crate::{
    masks::Binder,
    ruleset::{Keep, Ruleset, Task},
    yaml::Place,
};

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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Treatment {
    /// By these masks. It is conditional if every rule for it stands under an `if` or a `where`.
    Masked {
        masks: Vec<String>,
        is_conditional: bool,
    },
    Kept,
    /// It has neither a rule nor a line under `keep`.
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

impl std::fmt::Display for Treatment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Masked {
                masks,
                is_conditional: false,
            } => f.write_str(&list(masks)),
            Self::Masked {
                masks,
                is_conditional: true,
            } => write!(f, "{} (by condition)", list(masks)),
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

impl Others {
    fn of(task: &Task) -> Option<Self> {
        match task.node.get("others")?.text()?.to_lowercase().as_str() {
            "keep" => Some(Self::Keep),
            "drop" => Some(Self::Drop),
            _ => None,
        }
    }
}

pub(super) struct Pass {
    /// The number of its filter.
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
    /// Columns with neither a rule nor a line under `keep`.
    pub unlisted: Vec<String>,
    pub(super) passes: Vec<Pass>,
}

impl TablePlan {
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

    /// Its mistakes go to the binder's findings.
    pub(super) fn bind(
        binder: &mut Binder<'_>,
        ruleset: &Ruleset,
        schema: &Arc<TableSchema>,
    ) -> Self {
        binder.schema = Some(schema.clone());
        binder.fingerprint = blake3::Hasher::new();
        let tasks: Vec<&Task> = ruleset
            .tasks
            .iter()
            .filter(|task| task.table == schema.name)
            .collect();
        let keeps: Vec<&Keep> = ruleset
            .keep
            .iter()
            .filter(|keep| keep.table == schema.name)
            .collect();
        let kept_nodes = keeps.iter().flat_map(|keep| keep.columns.iter().flatten());
        let kept: Vec<_> = kept_nodes
            .filter_map(|node| Some((binder.column(node)?.0, node)))
            .collect();
        let (mut passes, mut filters, mut uses, mut named) =
            (Vec::new(), Vec::new(), Vec::<Use>::new(), Vec::new());
        for task in tasks.iter().filter(|task| !task.empties) {
            task.node
                .get("key")
                .into_iter()
                .flat_map(|key| key.items())
                .for_each(|column| _ = binder.column(column));
            let parts = ["rules", "where", "hash_columns"].map(|key| task.node.get(key));
            parts
                .into_iter()
                .chain([ruleset.skip_defaults.as_ref()])
                .flatten()
                .for_each(|it| it.fingerprint(&mut binder.fingerprint));
            let others = Others::of(task);
            if others == Some(Others::Drop) {
                binder.fingerprint.update(b"others: drop");
            }
            let exempt = kept.iter().map(|(position, _)| *position).collect();
            let skip_defaults = ruleset.skip_defaults.as_ref();
            let mut rules = RuleBinder {
                binder,
                task: &task.node,
                skip_defaults,
                exempt,
                uses: Vec::new(),
                named: Vec::new(),
            };
            let filter = task
                .node
                .get("where")
                .filter(|node| !node.is_null())
                .map(|node| {
                    let cql = node
                        .text()
                        .unwrap_or_default()
                        .trim()
                        .trim_end_matches(';')
                        .to_owned();
                    filters.push(Filter {
                        cql,
                        place: node.place.clone(),
                        others,
                    });
                    filters.len() - 1
                });
            passes.push(Pass {
                filter,
                rules: rules.bind(),
            });
            let RuleBinder {
                uses: of_task,
                named: named_by_task,
                ..
            } = rules;
            if let Some(node) = task.node.get("others").filter(|_| filter.is_none()) {
                binder.findings.push(
                    node.error("`others` needs a `where`")
                        .hint("add one, or remove `others`"),
                );
            }
            binder
                .findings
                .extend(checks::wildcard(schema, &of_task, &named_by_task, &kept));
            binder.findings.extend(
                checks::duplicates(schema, &uses, &of_task)
                    .into_iter()
                    .filter(|_| !ruleset.allows_duplicates),
            );
            uses.extend(of_task);
            named.extend(named_by_task);
        }
        uses.retain(|it| !it.keeps);
        binder.findings.extend(checks::statics(schema, &uses));
        for (position, node) in kept
            .iter()
            .filter(|(position, _)| uses.iter().any(|it| it.position == *position))
        {
            let message = format!(
                "column `{}` is both masked and under `keep`",
                name::show(&schema.columns[*position].name)
            );
            binder
                .findings
                .push(node.error(message).hint("remove one of the two"));
        }
        let action = match tasks.iter().any(|task| task.empties) {
            true => TableAction::Empty,
            false
                if uses.is_empty() && filters.iter().all(|it| it.others != Some(Others::Drop)) =>
            {
                TableAction::Keep
            }
            false => TableAction::Mask,
        };
        if let Some(task) = tasks
            .iter()
            .find(|task| !task.empties)
            .filter(|_| action != TableAction::Empty)
        {
            binder.findings.extend(
                checks::maskable(schema, filters.len())
                    .into_iter()
                    .map(|it: Finding| it.at(&task.node.place)),
            );
        }
        let keeps_all = keeps.iter().any(|keep| keep.columns.is_none());
        let is_listed = |position: usize| {
            keeps_all || named.contains(&position) || kept.iter().any(|(it, _)| *it == position)
        };
        let of = |position: usize| uses.iter().filter(move |it| it.position == position);
        let column = |(position, column): (usize, &cassmask_model::cql::Column)| ColumnPlan {
            name: name::show(&column.name),
            cql_type: column.declared.clone(),
            masked: action == TableAction::Mask && of(position).next().is_some(),
            treatment: match action {
                TableAction::Empty => Treatment::Emptied,
                _ if of(position).next().is_some() => Treatment::Masked {
                    masks: of(position)
                        .flat_map(|it| &it.masks)
                        .map(ToString::to_string)
                        .collect(),
                    is_conditional: of(position).all(|it| it.is_conditional),
                },
                _ if is_listed(position) => Treatment::Kept,
                _ => Treatment::Unlisted,
            },
        };
        let columns: Vec<ColumnPlan> = schema.columns.iter().enumerate().map(column).collect();
        // A wildcard reaches other columns when `keep` changes.
        columns
            .iter()
            .filter(|it| it.masked)
            .for_each(|it| _ = binder.fingerprint.update(it.name.as_bytes()));
        Self {
            schema: schema.clone(),
            action,
            filters,
            fingerprint: binder.fingerprint.finalize().to_hex()[..32].to_owned(),
            mappings: (0..columns.len())
                .map(|position| of(position).next_back()?.mapping)
                .collect(),
            unlisted: columns
                .iter()
                .filter(|it| it.treatment == Treatment::Unlisted)
                .map(|it| it.name.clone())
                .collect(),
            columns,
            passes,
        }
    }
}
