//! Measures discovery against `labels.txt`, on a folder of schema files. See docs/discover.md.

mod rows;

use std::{collections::BTreeMap, env, error::Error, fs, io::ErrorKind, path::Path};

use cassmask_model::{
    cql::{TableSchema, name, script::Script},
    secret::Secret,
};
use cassmask_rules::{
    discover::{Sample, Verdict, propose},
    plan::{Plan, TableAction, Treatment},
    ruleset::Ruleset,
};

const KEYSPACE: &str = "app";

/// Each is a table or `*`, a column and its label.
struct Labels<'a>(Vec<(&'a str, &'a str, &'a str)>);

impl<'a> Labels<'a> {
    fn parse(lines: &'a str) -> Self {
        let mut labels = Vec::new();
        for (label, places) in lines.lines().filter_map(|line| line.split_once(' ')) {
            let places = places.split(' ').filter_map(|place| place.split_once('.'));
            labels.extend(places.map(|(table, column)| (table, column, label)));
        }
        Self(labels)
    }

    fn of(&self, schema: &TableSchema, position: usize) -> Option<&'a str> {
        let found = self.0.iter().find(|(table, column, _)| {
            let is_table = *table == "*" || *table == schema.name.table;
            is_table && *column == schema.columns[position].name
        });
        found.map(|(.., label)| *label)
    }
}

#[derive(Default)]
struct Score {
    columns: usize,
    found: usize,
    missed: Vec<String>,
    false_alarms: Vec<String>,
    kept_credentials: Vec<String>,
    /// Of binding the proposal, which should give none.
    findings: Vec<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args()
        .nth(1)
        .ok_or("give the folder of schema files")?;

    let mut unreadable = Vec::new();
    for section in include_str!("labels.txt").split("\n[").skip(1) {
        let (application, lines) = section.split_once(']').ok_or("a `[` has no `]`")?;
        let path = Path::new(&folder).join(format!("{application}.cql"));
        let text =
            fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;

        let mut script = Script::in_keyspace(KEYSPACE);
        if let Err(finding) = script.read(application, &text) {
            unreadable.push(finding.to_string());
            continue;
        }
        let labels = Labels::parse(lines);
        for (method, row_count) in [("names", 0), ("values", 40)] {
            print_score(application, method, &score(&script, &labels, row_count));
        }
    }

    if !unreadable.is_empty() {
        return Err(unreadable.join("; ").into());
    }
    Ok(())
}

fn score(script: &Script, labels: &Labels<'_>, row_count: usize) -> Score {
    let keyspaces = script.keyspaces.iter();
    let keyspaces = keyspaces.map(|(name, keyspace)| (name.clone(), keyspace.schema()));
    let keyspaces: BTreeMap<_, _> = keyspaces.collect();

    let mut samples = Vec::new();
    for schema in keyspaces
        .values()
        .flat_map(|keyspace| keyspace.user_tables())
    {
        let row = |number| rows::row(schema, number, |position| labels.of(schema, position));
        samples.push(Sample {
            schema: schema.clone(),
            rows: (0..row_count).map(row).collect(),
        });
    }

    let own = samples
        .first()
        .map_or(KEYSPACE, |sample| &sample.schema.name.keyspace);
    let discovery = propose(own, &samples, None);
    let mut files = |_: &str| Err(ErrorKind::NotFound.into());
    let ruleset = Ruleset::parse("proposal", discovery.ruleset.as_bytes(), own, &mut files);
    let plan = Plan::new(&ruleset, &keyspaces, &Secret::placeholder(), 0, &mut files);

    let mut score = Score::default();
    let findings = plan.findings.iter().cloned().chain(plan.unlisted(&ruleset));
    score.findings = findings.map(|finding| finding.message).collect();

    let places = samples.iter().flat_map(|sample| {
        (0..sample.schema.columns.len()).map(move |position| (&sample.schema, position))
    });
    for ((schema, position), found) in places.zip(&discovery.columns) {
        let shown = format!("{}.{}", name::show(&schema.name.table), found.column);
        let label = labels.of(schema, position);
        let table = plan
            .tables
            .iter()
            .find(|table| table.schema.name == schema.name);
        let is_emptied = table.is_some_and(|table| table.action == TableAction::Empty);
        let is_replaced = is_emptied
            || table.is_some_and(|table| {
                matches!(&table.columns[position].treatment, Treatment::Masked { masks, .. } if masks != &["scrub"])
            });

        // Only for what people write is `scrub` enough.
        let is_flagged = found.verdict != Verdict::Harmless;
        let is_protected = is_replaced || (is_flagged && label == Some("text"));
        score.columns += 1;
        match label {
            None if is_flagged => score.false_alarms.push(shown),
            None => {}
            Some(_) if is_protected => score.found += 1,
            Some("password" | "token") => score.kept_credentials.push(shown),
            Some(_) => score.missed.push(shown),
        }
    }
    score
}

fn print_score(application: &str, method: &str, score: &Score) {
    println!(
        "{application}, by {method}: {} columns, {} found, {} missed, {} false alarms, {} credentials kept",
        score.columns,
        score.found,
        score.missed.len() + score.kept_credentials.len(),
        score.false_alarms.len(),
        score.kept_credentials.len(),
    );

    for (what, names) in [
        ("missed", &score.missed),
        ("false alarms", &score.false_alarms),
        ("credentials kept", &score.kept_credentials),
        ("findings", &score.findings),
    ] {
        if !names.is_empty() {
            println!("  {what}: {}", names.join(", "));
        }
    }
}
