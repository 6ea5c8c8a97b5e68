//! Adding to a ruleset that exists, by `discover` or by pasting.

use super::{bind, propose, run, sample};
use crate::discover::{Existing, Sample};

fn grown_schema() -> [Sample; 3] {
    [
        sample(
            "users",
            "*id int; email text; phone text; plan text",
            &["1|ada@mail.test|+44 20 7946 0958|pro"],
        ),
        sample("logins", "*email text; user_id int", &["ada@mail.test|1"]),
        sample("products", "*sku text; price int", &["a1|5"]),
    ]
}

fn update(samples: &[Sample], text: &str) -> String {
    let (ruleset, plan) = bind(samples, text);
    let existing = Existing {
        ruleset: &ruleset,
        plans: &plan.tables,
    };
    let discovery = propose("shop", samples, Some(&existing));
    discovery.inserted_into(text).unwrap()
}

const RULESETS: [&str; 4] = [
    "# Ours.
version: '1.0'
identities:
  person:
    columns:
      - users.id   # the home
  address: {columns: [users.email], masks: [{type: email, seed: 'a: [b'}]}

tasks: []  # none yet
keep:
  users: [ ]  # it's empty ]
# The end.",
    "version: '1.0'
identities: {person: {columns: [users.id, ]}}
keep:
tasks:
- type: mask_table
  table: users
  rules:
  # Ours.
  - {column: email, masks: [{type: email, domain: a.test}]}
",
    "{version: '1.0', tasks: [{type: mask_table, table: users, rules: [{column: email, masks: [{type: email}]}]}]}",
    "version: '1.0'\r\nkeep:\r\n    users:\r\n    - id\r\n",
];

#[test]
fn an_update_only_inserts_and_decides_everything() {
    let samples = grown_schema();
    for before in RULESETS {
        let after = update(&samples, before);

        let mut rest = after.chars();
        assert!(
            before.chars().all(|old| rest.any(|new| new == old)),
            "{after}"
        );
        let masked = run(&samples, &after);
        assert_eq!(masked[0][0][1], masked[1][0][0], "{after}");
        assert_eq!(update(&samples, &after), after);
    }

    let after = update(&samples, RULESETS[0]);
    assert!(
        after.contains("# the home\n      - logins.user_id\n"),
        "{after}"
    );
}

#[test]
fn an_update_decides_new_fields_and_paths() {
    let row = r#"1|{"plan": "pro", "theme": "dark", "mail": "ada@mail.test"}|{street: '1 Mill Lane', zip: 90210}"#;
    let samples = [sample(
        "t",
        "*id int; doc text; home frozen<address>",
        &[row],
    )];
    let before = "version: '1.0'\nkeep:\n  t: [id, doc.plan, home.zip]\nallow: {t.home.zip: too wide}\ntasks: []\n";

    let after = update(&samples, before);

    let masked = format!("{:?}", run(&samples, &after));
    assert!(
        masked.contains("dark") && !masked.contains("mail.test"),
        "{masked}"
    );
    assert!(!masked.contains("Mill"), "{masked}");
}

#[test]
fn a_printed_block_can_be_pasted_under_one_that_exists() {
    let samples = [sample("t", "*id int; a int; b text", &["1|2|x"])];
    for text in [
        "keep:\n  t: [id]\nkeep:\n  t: [a, b]\n",
        "keep:\n  t: [id]\n  t: [a, b]\n",
        "keep:\n  t: [id]\n  keep:\n    t: [a, b]\n",
        "keep:\nkeep: {t: '*'}\nallow:\n  t.b: {kinds: [name], reason: x}\nallow:\n  t.b: y\n",
    ] {
        let text = format!("version: '1.0'\n{text}");
        assert_eq!(run(&samples, &text), [[["1", "2", "x"]]]);
    }

    let (ruleset, _) = bind(&samples, "tasks: []\ntasks: []\n");
    assert!(ruleset.findings[0].message.contains("given twice"));
}
