//! Writes what was found as a ruleset.

use cassmask_model::{
    Finding,
    cql::{TableSchema, name},
};

use super::{
    choose::{ANCHORS, Choice, choose_masks, column_masks},
    examine::{Sample, Verdict, column_verdict, examine},
};
use crate::{plan::readable, yaml::quote_name};

const HEADER: &str = "\
# Proposed from a sample of rows: read it before you trust it.
version: \"1.0\"
skip_defaults: [null, \"\"]
";
const ANCHORS_HEADING: &str = "\
# Equal values stay equal under these, so that lookups still join.
mask_definitions:";
const KEEP_HEADING: &str = "# Nothing personal was found in these.\nkeep:";
const UNDECIDED_HEADING: &str =
    "# Undecided. A run refuses until each has a rule or a line under `keep`.";

#[derive(Debug, Clone)]
pub struct Discovery {
    /// A ruleset, as YAML.
    pub ruleset: String,
    pub columns: Vec<DiscoveredColumn>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone)]
pub struct DiscoveredColumn {
    pub table: String,
    pub column: String,
    pub verdict: Verdict,
    pub evidence: String,
}

/// `is_open` says whether a column is still undecided.
pub fn propose(samples: &[Sample], is_open: impl Fn(&TableSchema, usize) -> bool) -> Discovery {
    let leaves = examine(samples);
    let choices = choose_masks(&leaves);

    let mut sections = Sections::default();
    let mut columns = Vec::new();
    for (table, Sample { schema, .. }) in samples.iter().enumerate() {
        let mut proposals = Vec::new();
        for position in (0..schema.columns.len()).filter(|position| is_open(schema, *position)) {
            let of_column: Vec<&Choice<'_>> = choices
                .iter()
                .filter(|choice| choice.judged.table == table && choice.judged.column == position)
                .collect();
            proposals.push(ColumnProposal::new(schema, position, &of_column));
        }

        sections.add_table(schema, &proposals);
        columns.extend(proposals.into_iter().map(|proposal| proposal.found));
    }

    Discovery {
        ruleset: sections.into_ruleset(),
        columns,
        findings: Vec::new(),
    }
}

struct ColumnProposal {
    found: DiscoveredColumn,
    /// Each mask as YAML.
    masks: Vec<String>,
}

impl ColumnProposal {
    fn new(schema: &TableSchema, position: usize, choices: &[&Choice<'_>]) -> Self {
        let (mut verdict, mut evidence) =
            column_verdict(choices.iter().map(|choice| choice.judged));
        let masks = column_masks(choices);

        // A counter table is emptied, so it needs no mask that fits.
        let can_be_masked = masks.is_some() && readable(schema).is_empty();
        if verdict == Verdict::Personal && !schema.is_counter() && !can_be_masked {
            verdict = Verdict::Doubtful;
            evidence += "; no mask fits it";
        }

        let found = DiscoveredColumn {
            table: name::show(&schema.name.table),
            column: name::show(&schema.columns[position].name),
            verdict,
            evidence,
        };
        Self {
            found,
            masks: masks.unwrap_or_default(),
        }
    }

    fn rule(&self) -> String {
        let mut rule = format!("      # {}\n", self.found.evidence);
        rule += &format!("      - column: {}\n", quote_name(&self.found.column));
        rule += "        masks:\n";
        for mask in &self.masks {
            rule += &format!("          - {mask}\n");
        }
        rule
    }
}

/// The lines of the ruleset, by the section that they go in.
#[derive(Default)]
struct Sections {
    tasks: String,
    keep: String,
    undecided: String,
}

impl Sections {
    fn add_table(&mut self, schema: &TableSchema, columns: &[ColumnProposal]) {
        let table = quote_name(&name::show(&schema.name.table));

        let mut rules = String::new();
        let mut personal = Vec::new();
        let mut doubtful = Vec::new();
        let mut kept = Vec::new();
        for column in columns {
            let name = quote_name(&column.found.column);
            let with_evidence = format!("{name}: {}", column.found.evidence);
            match column.found.verdict {
                Verdict::Personal => {
                    rules += &column.rule();
                    personal.push(with_evidence);
                }
                Verdict::Doubtful => doubtful.push(with_evidence),
                Verdict::Harmless => kept.push(name),
            }
        }

        if schema.is_counter() && !personal.is_empty() {
            self.tasks += "  # A counter table cannot be masked, and its key is personal. ";
            self.tasks += &personal.join("; ");
            self.tasks += &format!("\n  - type: truncate_table\n    table: {table}\n");
            return;
        }

        if !rules.is_empty() {
            self.tasks += &format!("  - type: mask_table\n    table: {table}\n    rules:\n{rules}");
        }
        if !kept.is_empty() {
            self.keep += &format!("  {table}: [{}]\n", kept.join(", "));
        }
        for column in doubtful {
            self.undecided += &format!("#   {table}.{column}\n");
        }
    }

    fn into_ruleset(self) -> String {
        let mut anchors = String::new();
        for (alias, mask) in ANCHORS {
            if self.tasks.contains(alias) {
                let anchor = alias.replace('*', "&");
                anchors += &format!("  - {anchor} {{type: {mask}}}\n");
            }
        }

        let mut ruleset = HEADER.to_owned();
        ruleset += &section(ANCHORS_HEADING, &anchors);
        if self.tasks.is_empty() {
            ruleset += "\ntasks: []\n";
        } else {
            ruleset += &section("tasks:", &self.tasks);
        }
        ruleset += &section(KEEP_HEADING, &self.keep);
        ruleset += &section(UNDECIDED_HEADING, &self.undecided);
        ruleset
    }
}

/// A section without lines is left out.
fn section(heading: &str, lines: &str) -> String {
    if lines.is_empty() {
        return String::new();
    }
    format!("\n{heading}\n{lines}")
}
