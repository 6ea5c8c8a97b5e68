//! Reads a ruleset's file into its tasks and `keep` lines.

use std::collections::BTreeSet;

use cassmask_model::{
    Finding,
    cql::{TableName, name},
    suggest,
};

use super::{
    allow::{self, Allow},
    grammar,
    identities::IdentityRules,
    library::Libraries,
};
use crate::{
    masks::Files,
    yaml::{self, Fields, Node, Param},
};

const TASK_TYPES: [&str; 4] = ["mask_table", "truncate_table", "serial", "parallel"];

#[derive(Debug, Clone)]
pub struct Task {
    pub table: TableName,
    /// `truncate_table`, rather than `mask_table`.
    pub empties: bool,
    pub node: Node,
}

impl Task {
    /// Whether the task says `others: drop`.
    pub fn drops_others(&self) -> bool {
        let others = self.node.get("others").and_then(Node::text);
        others.is_some_and(|word| word.eq_ignore_ascii_case("drop"))
    }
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
    pub identities: IdentityRules,
    pub allow: Vec<Allow>,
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
        match parse_and_expand(file, bytes, files) {
            Ok(root) => ruleset.read(&root),
            Err(findings) => {
                ruleset.findings = findings;
                ruleset.is_partial = true;
            }
        }
        ruleset
    }

    /// The job's keyspace, and every other that a table names.
    pub fn keyspaces(&self) -> BTreeSet<String> {
        let mut keyspaces = BTreeSet::from([self.keyspace.clone()]);
        keyspaces.extend(self.tasks.iter().map(|task| task.table.keyspace.clone()));
        keyspaces.extend(self.keep.iter().map(|keep| keep.table.keyspace.clone()));
        let columns = self.identities.columns();
        keyspaces.extend(columns.map(|column| column.table.keyspace.clone()));
        keyspaces
    }

    /// The same rules for another keyspace, such as a copy job's source.
    pub fn moved_to(&self, keyspace: &str) -> Self {
        let mut moved = self.clone();
        moved.keyspace = keyspace.into();

        let in_tasks = moved.tasks.iter_mut().map(|task| &mut task.table);
        let under_keep = moved.keep.iter_mut().map(|keep| &mut keep.table);
        let of_identities = moved.identities.tables_mut();
        for table in in_tasks.chain(under_keep).chain(of_identities) {
            if table.keyspace == self.keyspace {
                table.keyspace = keyspace.into();
            }
        }
        moved
    }

    fn read(&mut self, root: &Node) {
        self.read_settings(root);
        self.allow = allow::read(root, &mut self.findings);

        let keep = root.get("keep").filter(|node| !node.is_null());
        if let Some(keep) = keep {
            self.read_keep(keep);
        }

        match root.get("tasks") {
            Some(tasks) => self.read_tasks(tasks),
            None if keep.is_some() || root.get("identities").is_some() => {}
            None => {
                self.is_partial = true;
                // A root that is no map has been reported already.
                if root.entries().is_some() {
                    let hint = "`cassmaskctl discover KEYSPACE` prints a first one";
                    self.findings
                        .push(root.error("a ruleset needs `tasks`").hint(hint));
                }
            }
        }

        self.read_identities(root);
    }

    fn read_identities(&mut self, root: &Node) {
        let in_tasks = self.tasks.iter().map(|task| task.table.clone());
        let under_keep = self.keep.iter().map(|keep| keep.table.clone());
        let named = in_tasks.chain(under_keep).collect();

        let known_findings = self.findings.len();
        self.identities = IdentityRules::read(root, &self.keyspace, named, &mut self.findings);
        self.is_partial |= self.findings.len() > known_findings;
    }

    fn read_settings(&mut self, root: &Node) {
        if let Some(fields) = Fields::check(root, "a ruleset", grammar::TOP, &mut self.findings) {
            self.allows_duplicates = fields.flag("disable_warning_on_duplicate_rules");
        }
        self.skip_defaults = root.get("skip_defaults").cloned();

        if let Some(version) = root.get("version")
            && version.text().is_some_and(|text| text != "1.0")
        {
            let finding = version.error("unknown ruleset version");
            self.findings.push(finding.hint("write version: \"1.0\""));
        }
        if let Some(seed) = root.get("random_seed") {
            let message = "`random_seed` is ignored: the daemon's secret keys every mask";
            self.findings
                .push(Finding::warning(message).at(&seed.place));
        }
    }

    fn read_tasks(&mut self, tasks: &Node) {
        for node in tasks.series(&["type"]) {
            if self.read_task(node).is_none() {
                self.is_partial = true;
            }
        }
    }

    /// None if the task cannot be read.
    fn read_task(&mut self, node: &Node) -> Option<()> {
        let (task_type, params) = self.accept(task_type(node))?;
        let what = format!("a `{task_type}` task");
        let fields = Fields::check(node, &what, params, &mut self.findings)?;

        if task_type == "serial" || task_type == "parallel" {
            self.read_tasks(fields.place("tasks"));
            return Some(());
        }

        if let Some(bounds) = fields.get("use_calculated_bounds")
            && !fields.flag("use_calculated_bounds")
        {
            let finding = bounds.error("`use_calculated_bounds: false` is not supported");
            self.findings.push(finding.hint("remove the line"));
        }

        let table = self.accept(self.table_name(fields.place("table")))?;
        self.tasks.push(Task {
            table,
            empties: task_type == "truncate_table",
            node: node.clone(),
        });
        Some(())
    }

    fn read_keep(&mut self, keep: &Node) {
        let Some(entries) = keep.entries() else {
            let hint = "a line per table, like `customers: [id, created]`";
            self.findings
                .push(keep.error("`keep` must be a map").hint(hint));
            self.is_partial = true;
            return;
        };

        for (key, value) in entries {
            let Some(table) = self.accept(self.table_name(key)) else {
                continue;
            };
            let is_all = value.items().iter().any(|item| item.text() == Some("*"));
            let columns = (!is_all).then(|| value.items().to_vec());
            self.keep.push(Keep {
                table,
                node: key.clone(),
                columns,
            });
        }
    }

    fn table_name(&self, node: &Node) -> Result<TableName, Finding> {
        let text = node.text().unwrap_or_default();
        let path = name::parse_path(text).map_err(|error| node.error(error.to_string()))?;
        let table = match path.as_slice() {
            [table] => TableName::new(&self.keyspace, table),
            [keyspace, table] => TableName::new(keyspace, table),
            _ => return Err(node.error("a table is written `table` or `keyspace.table`")),
        };

        if name::is_system_keyspace(&table.keyspace) || name::is_our_table(&table.table) {
            let finding = node.error(format!("{table} belongs to Cassandra or to cassmask"));
            return Err(finding.hint("remove it from the ruleset"));
        }
        Ok(table)
    }

    /// The value, or none once the mistake is among the findings.
    fn accept<T>(&mut self, result: Result<T, Finding>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(finding) => {
                self.findings.push(finding);
                None
            }
        }
    }
}

/// The task's type in lower case, and the keys that such a task may have.
fn task_type(task: &Node) -> Result<(String, &'static [Param]), Finding> {
    let untyped = || {
        let hint = format!("there are {}", TASK_TYPES.join(", "));
        task.error("a task needs a `type`").hint(hint)
    };
    let node = task.get("type").ok_or_else(untyped)?;
    let typed = node.text().ok_or_else(untyped)?.to_lowercase();

    let params = match typed.as_str() {
        "mask_table" => grammar::MASK_TABLE,
        "truncate_table" => grammar::TRUNCATE_TABLE,
        "serial" | "parallel" => grammar::GROUP,
        _ => return Err(refuse_task_type(node, &typed)),
    };
    Ok((typed, params))
}

fn refuse_task_type(node: &Node, typed: &str) -> Finding {
    let hint = match typed {
        "mask_unique_key" => "use `mask_table` with the `imitate_unique` mask",
        "run_data_discovery" | "run_schema_discovery" => "use `cassmaskctl discover`",
        "subset" => "use the top-level keys `identities` and `subset`",
        "run_sql" | "build_temp_table" | "mask_file" | "mask_tabular_file" => "remove the task",
        _ => {
            let finding = node.error(format!("unknown task type `{typed}`"));
            return finding.hint(suggest::hint(typed, TASK_TYPES));
        }
    };
    node.error(format!("`{typed}` tasks are not supported"))
        .hint(hint)
}

/// The file's tree, with each `$ref` replaced.
fn parse_and_expand(file: &str, bytes: &[u8], files: &mut Files<'_>) -> Result<Node, Vec<Finding>> {
    let root = yaml::parse(file, bytes).map_err(|finding| vec![finding])?;
    let imports = root.get("imports").map_or(&[][..], Node::items);
    let mut libraries = Libraries::import(imports, files)?;
    libraries
        .expand(&root, None, 0)
        .map_err(|finding| vec![finding])
}
