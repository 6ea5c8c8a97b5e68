//! Tests of discovery: each proposal is bound, and run on rows with the leak search.

mod names;
mod proposals;
mod updates;

use std::{collections::BTreeMap, io::ErrorKind, sync::Arc};

use cassmask_model::{
    cql::{KeyspaceSchema, TableName, Value},
    row::Scanned,
    secret::Secret,
    testing::{row, table},
};

use super::{Sample, Verdict, propose, review};
use crate::{
    leaks::{OriginalSet, SearchKey},
    masks::lists,
    plan::{
        Masker, Plan, TableAction, TablePlan,
        fields::{Found, GatherSettings, RowGatherer, RowSearcher, SearchSettings, Uses},
    },
    ruleset::Ruleset,
};

/// The value of row `n`: one of the template's choices, with its slots filled.
fn fill(template: &str, n: usize) -> String {
    let choices: Vec<&str> = template.split('|').collect();
    choices[n % choices.len()]
        .replace("{n}", &n.to_string())
        .replace("{d}", &(n % 10).to_string())
        .replace("{nnn}", &format!("{n:03}"))
        .replace("{nnnnn}", &format!("{n:05}"))
        .replace("{first}", lists::first_names().nth(n * 7).unwrap())
        .replace("{last}", lists::last_names().nth(n * 11).unwrap())
}

/// The samples, and for each column whether it is personal.
fn labelled() -> (Vec<Sample>, Vec<bool>) {
    let lines: Vec<&str> = include_str!("labelled.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect();

    let mut samples = Vec::new();
    let mut labels = Vec::new();
    for lines in lines.chunk_by(|_, next| next.contains('=')) {
        let (columns, templates): (Vec<&str>, Vec<&str>) = lines[1..]
            .iter()
            .map(|line| line[2..].split_once(" = ").unwrap())
            .unzip();
        let mut schema = table(&columns.join(";"));
        schema.name = TableName::new("shop", lines[0]);

        let mut rows = Vec::new();
        for n in 1..=40 {
            let cells: Vec<_> = templates
                .iter()
                .map(|template| fill(template, n) + "@1")
                .collect();
            rows.push(row(&schema, &cells.join("|")));
        }

        labels.extend(lines[1..].iter().map(|line| line.starts_with('P')));
        samples.push(Sample {
            schema: Arc::new(schema),
            rows,
        });
    }
    (samples, labels)
}

/// A table of `shop`. `testing::table` and `testing::row` say how columns and rows are written.
fn sample(name: &str, columns: &str, rows: &[impl AsRef<str>]) -> Sample {
    let mut schema = table(columns);
    schema.name = TableName::new("shop", name);
    Sample {
        rows: rows
            .iter()
            .map(|text| row(&schema, text.as_ref()))
            .collect(),
        schema: Arc::new(schema),
    }
}

fn bind(samples: &[Sample], text: &str) -> (Ruleset, Plan) {
    let mut keyspace = KeyspaceSchema::default();
    for Sample { schema, .. } in samples {
        keyspace
            .tables
            .insert(schema.name.table.clone(), schema.clone());
    }
    let keyspaces = BTreeMap::from([("shop".into(), keyspace)]);

    let mut files = |_: &str| Err(ErrorKind::NotFound.into());
    let ruleset = Ruleset::parse("found.yaml", text.as_bytes(), "shop", &mut files);
    let plan = Plan::new(&ruleset, &keyspaces, &Secret::placeholder(), 0, &mut files);
    (ruleset, plan)
}

fn plans_of(samples: &[Sample], plan: &Plan) -> Vec<Arc<TablePlan>> {
    let plan_of = |sample: &Sample| {
        let mut tables = plan.tables.iter();
        tables
            .find(|table| table.schema.name == sample.schema.name)
            .unwrap()
            .clone()
    };
    samples.iter().map(plan_of).collect()
}

fn warnings(samples: &[Sample], text: &str) -> Vec<String> {
    let plans = plans_of(samples, &bind(samples, text).1);
    let plans: Vec<&TablePlan> = plans.iter().map(Arc::as_ref).collect();
    let findings = review(&plans, samples).into_iter();
    findings.map(|finding| finding.message).collect()
}

fn uses(masker: &Masker) -> Uses<'_> {
    Uses {
        rules: masker.uses(),
        exempt: &[],
    }
}

/// The text of each masked cell, by table, row and column. Asserts that the ruleset decides
/// everything, gives no finding, and passes the leak search.
fn run(samples: &[Sample], text: &str) -> Vec<Vec<Vec<String>>> {
    let (ruleset, plan) = bind(samples, text);
    assert_eq!(plan.findings, [], "{text}");
    assert_eq!(plan.unlisted(&ruleset), None, "{text}");
    assert_eq!(warnings(samples, text), [""; 0], "{text}");

    let plans = plans_of(samples, &plan);
    let key = SearchKey::new(&Secret::placeholder());
    let rows_of = |index: usize| {
        let mut rows = samples[index].rows.clone();
        if plans[index].action == TableAction::Empty {
            rows.clear();
        }
        rows.into_iter().map(|row| Scanned { row, selected: 0 })
    };
    let mask = |masker: &mut Masker, scanned: &Scanned| match masker.mask(scanned) {
        Ok(masked) => masked.unwrap().row,
        Err(error) => panic!("{error}\n{text}"),
    };

    let mut originals = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let settings = GatherSettings {
            key: key.clone(),
            first_origin: 0,
            keeps_stand_ins: true,
            is_masked_already: false,
        };
        let mut gatherer = RowGatherer::new(plan.fields.clone(), settings);
        let mut masker = Masker::new(plan.clone(), 9);
        for scanned in rows_of(index) {
            let masked = mask(&mut masker, &scanned);
            gatherer.gather(&scanned.row, Some(&masked), uses(&masker));
        }
        originals.append(gatherer.originals());
    }
    let originals = Arc::new(OriginalSet::new(originals));

    let mut tables = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let settings = SearchSettings {
            key: key.clone(),
            originals: originals.clone(),
            refuses_hits: true,
            refuses_undecided: true,
            is_masked_already: false,
        };
        let mut searcher = RowSearcher::new(plan.fields.clone(), settings);
        let mut masker = Masker::new(plan.clone(), 9).with_originals(&key, originals.clone());
        let mut found = Found::default();
        let mut rows = Vec::new();
        for scanned in rows_of(index) {
            let masked = mask(&mut masker, &scanned);
            searcher.search(&scanned.row, &masked, uses(&masker), &mut found);
            rows.push(masked);
        }

        let sites = found
            .hits
            .keys()
            .map(|hit| &hit.site)
            .chain(found.undecided.keys());
        let sites: Vec<String> = sites.map(|site| site.show(&plan.schema)).collect();
        assert_eq!(sites, [""; 0], "{}\n{text}", plan.schema.name);
        tables.push(texts(&Sample {
            schema: plan.schema.clone(),
            rows,
        }));
    }
    tables
}

fn texts(sample: &Sample) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::new(); sample.rows.len()];
    for position in 0..sample.schema.columns.len() {
        for (row, value) in rows.iter_mut().zip(sample.values(position)) {
            row.push(match value {
                Value::Blob(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
                other => other.text().into_owned(),
            });
        }
    }
    rows
}

#[test]
fn each_labelled_column_gets_its_verdict() {
    let (samples, labels) = labelled();
    let found = propose("shop", &samples, None).columns;

    let mut wrong = Vec::new();
    for (column, is_personal) in found.iter().zip(labels) {
        if is_personal == (column.verdict == Verdict::Harmless) {
            wrong.push(format!("{}.{}", column.table, column.column));
        }
    }
    // Their values are harmless here, but people write them.
    assert_eq!(wrong, ["videos.name", "videos.description"]);
}

#[test]
fn the_proposal_runs_as_printed_and_quotes_no_value() {
    let (samples, _) = labelled();
    let text = propose("shop", &samples, None).ruleset;

    let masked = format!("{:?}", run(&samples, &text));
    for original in ["mail.test", "zed1q", "Mill Lane"] {
        assert!(!text.contains(original), "{text}");
        assert!(!masked.contains(original), "{original}\n{text}");
    }
}

#[test]
fn a_review_names_kept_personal_columns_and_broken_joins() {
    let samples = &labelled().0[..2];
    let text = "tasks:
- {type: mask_table, table: users, rules: [{column: email, masks: [{type: email}]}]}
- {type: mask_table, table: lookup, rules: [{column: key, masks: [{type: imitate_unique}]}]}";

    let messages = warnings(samples, text);
    for start in [
        "shop.users.mobile is kept, but looks personal",
        "users.email and lookup.key share values",
    ] {
        let is_wanted = |message: &String| message.starts_with(start);
        assert!(messages.iter().any(is_wanted), "{messages:?}");
    }
}

#[test]
fn made_up_names_join_only_if_hash_columns_decide_them() {
    let rows = ["1|Maria Smith", "2|John Brown"];
    let samples = ["users", "members"].map(|name| sample(name, "*id int; name text", &rows));

    for (setting, expected) in [("hash_columns: [id],", 0), ("", 1)] {
        let text = format!(
            "tasks:
- type: mask_table
  table: users
  rules: &rules
  - {{column: name, {setting} masks: [{{type: concat, glue: ' ', masks: [
      {{type: from_file, seed_file: first_names.csv}}, {{type: from_file, seed_file: last_names.csv}}]}}]}}
- {{type: mask_table, table: members, rules: *rules}}"
        );
        assert_eq!(warnings(&samples, &text).len(), expected, "{setting}");
    }
}
