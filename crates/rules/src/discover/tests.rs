//! Tests of discovery on the labelled columns in `labelled.txt`.

use std::{collections::BTreeMap, io::ErrorKind, sync::Arc};

use cassmask_model::{
    cql::{KeyspaceSchema, TableName},
    row::Scanned,
    secret::Secret,
    testing::{row, show, table},
};

use super::{Sample, Verdict, propose, review};
use crate::{
    masks::lists,
    plan::{Masker, Plan},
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

fn plan(samples: &[Sample], text: &str) -> Plan {
    let tables = samples
        .iter()
        .map(|sample| (sample.schema.name.table.clone(), sample.schema.clone()))
        .collect();
    let keyspaces = BTreeMap::from([(
        "shop".into(),
        KeyspaceSchema {
            tables,
            ..KeyspaceSchema::default()
        },
    )]);
    let mut files = |_: &str| Err(ErrorKind::NotFound.into());
    let ruleset = Ruleset::parse("found.yaml", text.as_bytes(), "shop", &mut files);
    Plan::new(&ruleset, &keyspaces, &Secret::placeholder(), 0, &mut files)
}

/// The figures in docs/discover.md.
#[test]
fn precision_and_recall_are_as_documented() {
    let (samples, labels) = labelled();
    let found = propose(&samples, |_, _| true).columns;
    let columns_with = |personal: bool, verdict: Verdict| {
        let matching = found
            .iter()
            .zip(&labels)
            .filter(|(column, label)| **label == personal && column.verdict == verdict);
        matching
            .map(|(column, _)| format!("{}.{}", column.table, column.column))
            .collect::<Vec<_>>()
    };
    assert_eq!(columns_with(false, Verdict::Personal), [""; 0]);
    assert_eq!(columns_with(false, Verdict::Doubtful), [""; 0]);
    assert_eq!(
        columns_with(true, Verdict::Doubtful),
        ["messages.body", "patients.diagnosis", "patients.latitude"]
    );
    assert_eq!(columns_with(true, Verdict::Harmless), ["patients.mrn"]);
    assert_eq!(columns_with(true, Verdict::Personal).len(), 31);
    assert_eq!(columns_with(false, Verdict::Harmless).len(), 46);
}

#[test]
fn the_proposal_masks_every_sampled_row_and_quotes_no_value() {
    let (samples, _) = labelled();
    let text = propose(&samples, |_, _| true).ruleset;
    assert!(
        !text.contains("mail.test") && !text.contains("zed1"),
        "{text}"
    );
    let plan = plan(&samples, &text);
    assert_eq!(plan.findings, [], "{text}");
    let plan_of = |sample: &Sample| {
        plan.tables
            .iter()
            .find(|table| table.schema.name == sample.schema.name)
            .unwrap()
    };
    for sample in &samples {
        let mut masker = Masker::new(plan_of(sample).clone(), 9);
        for original in &sample.rows {
            let masked = masker
                .mask(&Scanned {
                    row: original.clone(),
                    selected: 0,
                })
                .unwrap()
                .unwrap();
            let shown = show(&sample.schema, &masked.row);
            assert!(
                !shown.contains("mail.test") && !shown.contains(&hex::encode("mail.test")),
                "{shown}"
            );
        }
    }
    assert_eq!(
        review(
            &samples
                .iter()
                .map(|sample| &**plan_of(sample))
                .collect::<Vec<_>>(),
            &samples
        ),
        []
    );
}

#[test]
fn keys_that_are_data_are_neither_printed_nor_taken_for_fields() {
    let schema = Arc::new(table("*id int; doc text"));
    let rows = (0..20)
        .map(|n| {
            row(
                &schema,
                &format!(r#"{n}|{{"zed{n}": {{"mail": "x{n}@mail.test"}}}}@1"#),
            )
        })
        .collect();
    let text = propose(&[Sample { schema, rows }], |_, _| true).ruleset;
    assert!(
        !text.contains("zed")
            && text.contains(r#"path: ["*", "mail"]"#)
            && text.contains("map_keys"),
        "{text}"
    );
}

#[test]
fn a_review_names_kept_personal_columns_and_broken_joins() {
    let samples = &labelled().0[..2];
    let text =
        "{version: '1.0', tasks: [{type: mask_table, table: users, rules: [{column: email, masks: [{type: email}]}]},
        {type: mask_table, table: lookup, rules: [{column: key, masks: [{type: imitate_unique}]}]}]}";
    let plan = plan(samples, text);
    let messages: Vec<_> = review(&[&plan.tables[0], &plan.tables[1]], samples)
        .into_iter()
        .map(|finding| finding.message)
        .collect();
    assert!(
        messages
            .iter()
            .any(|message| message.starts_with("shop.users.mobile is kept, but looks personal")),
        "{messages:?}"
    );
    assert!(
        messages
            .iter()
            .any(|message| message.starts_with("users.email and lookup.key share values")),
        "{messages:?}"
    );
}
