//! Reads a ruleset as far as its tasks. `plan` binds their rules to tables.

mod grammar;
mod library;
pub mod reference;

use std::collections::BTreeSet;

use cassmask_model::{
    Finding,
    cql::{TableName, name},
    suggest,
};
use library::Libraries;

use crate::{
    masks::Files,
    yaml::{self, Fields, Node},
};

pub(crate) use grammar::{COLUMN_RULE, CONDITION, HASH_COLUMN, IF_RULE};

const TASK_TYPES: [&str; 4] = ["mask_table", "truncate_table", "serial", "parallel"];

#[derive(Debug, Clone)]
pub struct Task {
    pub table: TableName,
    /// `truncate_table`, rather than `mask_table`.
    pub empties: bool,
    pub node: Node,
}

#[derive(Debug, Clone)]
pub struct Keep {
    pub table: TableName,
    pub node: Node,
    /// None for `"*"`.
    pub columns: Option<Vec<Node>>,
}

#[derive(Debug, Clone, Default)]
pub struct Ruleset {
    pub keyspace: String,
    /// With groups flattened.
    pub tasks: Vec<Task>,
    pub keep: Vec<Keep>,
    pub skip_defaults: Option<Node>,
    pub allows_duplicates: bool,
    pub findings: Vec<Finding>,
    /// Some task could not be read, so nothing can be said about columns that seem to lack a rule.
    pub is_partial: bool,
}

impl Ruleset {
    /// Reads as much as it can; the mistakes are in `findings`. `keyspace` is the job's own.
    pub fn parse(file: &str, bytes: &[u8], keyspace: &str, files: &mut Files<'_>) -> Self {
        let mut ruleset = Self {
            keyspace: keyspace.into(),
            ..Self::default()
        };
        match expanded(file, bytes, files) {
            Ok(root) => ruleset.read(&root),
            Err(findings) => (ruleset.findings, ruleset.is_partial) = (findings, true),
        }
        ruleset
    }

    /// The job's keyspace, and every other that a table names.
    pub fn keyspaces(&self) -> BTreeSet<String> {
        let tables = self
            .tasks
            .iter()
            .map(|task| &task.table)
            .chain(self.keep.iter().map(|keep| &keep.table));
        tables
            .map(|table| table.keyspace.clone())
            .chain([self.keyspace.clone()])
            .collect()
    }

    /// The same rules for another keyspace, such as a copy job's source.
    pub fn moved_to(&self, keyspace: &str) -> Self {
        let mut moved = Self {
            keyspace: keyspace.into(),
            ..self.clone()
        };
        let tables = moved
            .tasks
            .iter_mut()
            .map(|task| &mut task.table)
            .chain(moved.keep.iter_mut().map(|keep| &mut keep.table));
        tables
            .filter(|table| table.keyspace == self.keyspace)
            .for_each(|table| table.keyspace = keyspace.into());
        moved
    }

    fn read(&mut self, root: &Node) {
        let fields = Fields::check(root, "a ruleset", grammar::TOP, &mut self.findings);
        if let Some(version) = root
            .get("version")
            .filter(|node| node.text().is_some_and(|text| text != "1.0"))
        {
            self.findings.push(
                version
                    .error("unknown ruleset version")
                    .hint("write version: \"1.0\""),
            );
        }
        self.allows_duplicates =
            fields.is_some_and(|fields| fields.flag("disable_warning_on_duplicate_rules"));
        self.skip_defaults = root.get("skip_defaults").cloned();
        if let Some(seed) = root.get("random_seed") {
            self.findings.push(
                Finding::warning("`random_seed` is ignored: the daemon's secret keys every mask")
                    .at(&seed.place),
            );
        }
        let keep = root.get("keep").filter(|node| !node.is_null());
        keep.into_iter().for_each(|keep| self.read_keep(keep));
        match root.get("tasks") {
            Some(tasks) => self.read_tasks(tasks),
            None if keep.is_none() && root.entries().is_some() => {
                self.findings.push(
                    root.error("a ruleset needs `tasks`")
                        .hint("`cassmaskctl discover KEYSPACE` prints a first one"),
                );
                self.is_partial = true;
            }
            None => self.is_partial = keep.is_none(),
        }
    }

    fn read_tasks(&mut self, tasks: &Node) {
        for node in tasks.series(&["type"]) {
            self.is_partial |= self.read_task(node).is_none();
        }
    }

    fn read_task(&mut self, node: &Node) -> Option<()> {
        let Some((type_node, typed)) = node
            .get("type")
            .and_then(|it| Some((it, it.text()?.to_lowercase())))
        else {
            return self.refuse(
                node.error("a task needs a `type`")
                    .hint(format!("there are {}", TASK_TYPES.join(", "))),
            );
        };
        let unsupported = |hint: &str| {
            type_node
                .error(format!("`{typed}` tasks are not supported"))
                .hint(hint)
        };
        let params = match typed.as_str() {
            "mask_table" => grammar::MASK_TABLE,
            "truncate_table" => grammar::TRUNCATE_TABLE,
            "serial" | "parallel" => grammar::GROUP,
            "mask_unique_key" => {
                return self.refuse(unsupported(
                    "use `mask_table` with the `imitate_unique` mask",
                ));
            }
            "run_data_discovery" | "run_schema_discovery" => {
                return self.refuse(unsupported("use `cassmaskctl discover`"));
            }
            "run_sql" | "build_temp_table" | "subset" | "mask_file" | "mask_tabular_file" => {
                return self.refuse(unsupported("remove the task"));
            }
            _ => {
                return self.refuse(
                    type_node
                        .error(format!("unknown task type `{typed}`"))
                        .hint(suggest::hint(&typed, TASK_TYPES)),
                );
            }
        };
        let fields = Fields::check(
            node,
            &format!("a `{typed}` task"),
            params,
            &mut self.findings,
        )?;
        if typed == "serial" || typed == "parallel" {
            self.read_tasks(fields.place("tasks"));
            return Some(());
        }
        if fields.get("use_calculated_bounds").is_some() && !fields.flag("use_calculated_bounds") {
            let place = fields.place("use_calculated_bounds");
            self.findings.push(
                place
                    .error("`use_calculated_bounds: false` is not supported")
                    .hint("remove the line"),
            );
        }
        let table = self.table_name(fields.place("table"))?;
        self.tasks.push(Task {
            table,
            empties: typed == "truncate_table",
            node: node.clone(),
        });
        Some(())
    }

    fn read_keep(&mut self, keep: &Node) {
        let Some(entries) = keep.entries() else {
            self.is_partial = true;
            return self.findings.push(
                keep.error("`keep` must be a map")
                    .hint("a line per table, like `customers: [id, created]`"),
            );
        };
        for (key, value) in entries {
            let is_all = value.items().iter().any(|item| item.text() == Some("*"));
            let columns = (!is_all).then(|| value.items().to_vec());
            let table = self.table_name(key);
            self.keep.extend(table.map(|table| Keep {
                table,
                node: key.clone(),
                columns,
            }));
        }
    }

    fn table_name(&mut self, node: &Node) -> Option<TableName> {
        let table = match name::parse_path(node.text().unwrap_or_default()).as_deref() {
            Ok([table]) => TableName::new(&self.keyspace, table),
            Ok([keyspace, table]) => TableName::new(keyspace, table),
            Ok(_) => {
                return self.refuse(node.error("a table is written `table` or `keyspace.table`"));
            }
            Err(error) => return self.refuse(node.error(error.to_string())),
        };
        if name::is_system_keyspace(&table.keyspace) || name::is_our_table(&table.table) {
            return self.refuse(
                node.error(format!("{table} belongs to Cassandra or to cassmask"))
                    .hint("remove it from the ruleset"),
            );
        }
        Some(table)
    }

    fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.findings.push(finding);
        None
    }
}

fn expanded(file: &str, bytes: &[u8], files: &mut Files<'_>) -> Result<Node, Vec<Finding>> {
    let root = yaml::parse(file, bytes).map_err(|finding| vec![finding])?;
    let mut libraries = Libraries::import(root.get("imports").map_or(&[], Node::items), files)?;
    libraries
        .expand(&root, None, 0)
        .map_err(|finding| vec![finding])
}
