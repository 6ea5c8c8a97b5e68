//! The lines that a proposal consists of, and how they are printed as a ruleset.

use cassmask_model::text::printable;

use crate::yaml::quote_name;

const HEADER: &str = "\
# Proposed from a sample of rows: read it before you trust it.
version: \"1.0\"
skip_defaults: [null, \"\"]
";
const IDENTITIES_HEADING: &str = "\
# Each names one person or thing in several columns, which still join after masking.
identities:";
const KEEP_HEADING: &str = "# Nothing personal was found in these.\nkeep:";
const UNDECIDED_HEADING: &str =
    "# Undecided. A run refuses until each has a rule or a line under `keep`.";

#[derive(Debug, Clone, Default)]
pub struct Additions {
    pub identities: Vec<Identity>,
    pub tasks: Vec<Task>,
    /// Each table, with its columns and paths. All are quoted as YAML needs.
    pub keep: Vec<(String, Vec<String>)>,
    /// Columns that no mask fits, each with its evidence.
    pub undecided: Vec<String>,
    /// The identity that a subset would name.
    pub person: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Identity {
    pub name: String,
    pub evidence: String,
    pub columns: Vec<String>,
    pub masks: Option<String>,
    /// The ruleset has the identity already, and `columns` are its new ones.
    pub is_declared: bool,
}

impl Identity {
    pub fn lines(&self) -> String {
        let mut lines = comment(&self.evidence);
        lines += &format!("{}:\n  columns:\n", quote_name(&self.name));
        for column in &self.columns {
            lines += &format!("    - {column}\n");
        }
        if let Some(masks) = &self.masks {
            lines += &format!("  masks: [{masks}]\n");
        }
        lines
    }
}

#[derive(Debug, Clone)]
pub enum Task {
    Empty { table: String, evidence: String },
    Mask { table: String, rules: Vec<Rule> },
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub evidence: String,
    /// Each `key: value` of the rule. A value may go on over more lines.
    pub entries: Vec<String>,
}

impl Task {
    /// The task as an item of a block list.
    pub fn lines(&self) -> String {
        match self {
            Self::Empty { table, evidence } => {
                format!(
                    "{}- type: truncate_table\n  table: {table}\n",
                    comment(evidence)
                )
            }
            Self::Mask { table, rules } => {
                let mut lines = format!("- type: mask_table\n  table: {table}\n  rules:\n");
                for rule in rules {
                    let entries = rule.entries.iter().map(|entry| entry.replace('\n', "\n  "));
                    let body = entries.collect::<Vec<_>>().join("\n").replace('\n', "\n  ");
                    lines += &indent(&format!("{}- {body}\n", comment(&rule.evidence)), 4);
                }
                lines
            }
        }
    }

    /// The task as an item of a list in brackets.
    pub fn flow(&self) -> String {
        match self {
            Self::Empty { table, .. } => format!("{{type: truncate_table, table: {table}}}"),
            Self::Mask { table, rules } => {
                let flow =
                    |rule: &Rule| format!("{{{}}}", rule.entries.join(", ").replace('\n', " "));
                let rules: Vec<String> = rules.iter().map(flow).collect();
                format!(
                    "{{type: mask_table, table: {table}, rules: [{}]}}",
                    rules.join(", ")
                )
            }
        }
    }
}

impl Additions {
    pub fn to_ruleset(&self) -> String {
        let mut ruleset = HEADER.to_owned();

        let identities: String = self.identities.iter().map(Identity::lines).collect();
        ruleset += &section(IDENTITIES_HEADING, &indent(&identities, 2));
        if let Some(person) = &self.person {
            ruleset += "\n# A copy can take only some people, with all that belongs to them:\n";
            ruleset += &format!(
                "# subset: {{identity: {}, percent: 5}}\n",
                quote_name(person)
            );
        }

        let tasks: String = self.tasks.iter().map(Task::lines).collect();
        if tasks.is_empty() {
            ruleset += "\ntasks: []\n";
        }
        ruleset += &section("tasks:", &indent(&tasks, 2));

        let keep: String = self
            .keep
            .iter()
            .map(|(table, names)| keep_entry(table, names) + "\n")
            .collect();
        ruleset += &section(KEEP_HEADING, &indent(&keep, 2));

        let undecided: String = self
            .undecided
            .iter()
            .map(|column| comment(column))
            .collect();
        ruleset + &section(UNDECIDED_HEADING, &undecided)
    }
}

pub fn keep_entry(table: &str, names: &[String]) -> String {
    format!("{table}: [{}]", names.join(", "))
}

pub fn indent(lines: &str, width: usize) -> String {
    let indented = |line| format!("{:width$}{line}\n", "");
    lines.lines().map(indented).collect()
}

/// Each reason gets a line. A name in it may hold a line break, which must not end the comment.
fn comment(evidence: &str) -> String {
    let line = |reason| format!("# {}\n", printable(reason));
    evidence.split("; ").map(line).collect()
}

/// A section without lines is left out.
fn section(heading: &str, lines: &str) -> String {
    if lines.is_empty() {
        return String::new();
    }
    format!("\n{heading}\n{lines}")
}
