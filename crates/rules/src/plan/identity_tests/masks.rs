//! An identity's masks give one result for one value, wherever it stands.

use cassmask_model::{row::Scanned, testing::row};

use super::{Job, Table, plan, plan_of};
use crate::plan::{Masker, TableAction, Treatment};

const USERS: Table<'_> = ("users", "*id int", &["1815"]);

#[test]
fn a_value_is_masked_alike_in_every_kind_of_column() {
    for (ty, path, value) in [
        ("bigint", "", "#"),
        ("text", "", "#"),
        ("set<int>", "", "[#]"),
        ("frozen<list<bigint>>", ".*", "[#, #]"),
        ("map<int, text>", "", r##"{"#": "1815"}"##),
        ("map<int, int>", ".keys", r##"{"#": 1815}"##),
        ("map<int, int>", ".values", r##"{"1815": #}"##),
        ("address", ".zip", r##"{"street": "1815", "zip": #}"##),
        (
            "list<frozen<address>>",
            ".zip",
            r##"[{"street": "s", "zip": #}]"##,
        ),
        ("frozen<tuple<int, frozen<set<int>>>>", ".1", "[1815, [#]]"),
    ] {
        let columns = format!("*k int; c {ty}");
        let input = format!("1|{}", value.replace('#', "1815"));
        let job = Job::new(
            &[USERS, ("crm.t", &columns, &[&input])],
            &format!(
                "identities: {{user: {{columns: [users.id, 'crm.t.c{path}'], \
                 masks: [{{type: imitate_unique}}]}}}}"
            ),
        );

        let id = job.column(0, 0).remove(0);
        let found = job.column(1, 1).remove(0).replace(' ', "");
        assert_ne!(id, "1815");
        assert_eq!(found, value.replace('#', &id).replace(' ', ""), "{ty}");
    }
}

#[test]
fn masks_that_make_a_value_up_follow_the_value_and_leave_nulls() {
    let job = Job::new(
        &[
            ("users", "*id int; nick text", &["1|ada", "2|bo", "3"]),
            ("posts", "*k int; author text", &["7|ada", "8|bo", "9"]),
        ],
        "identities: {nick: {columns: [users.nick, posts.author], \
         masks: [{type: from_file, seed_file: last_names.csv}]}}",
    );

    let nicks = job.column(0, 1);
    assert_eq!(nicks, job.column(1, 1));
    assert!(nicks[0] != "ada" && nicks[0] != nicks[1] && nicks[2].is_empty());
}

#[test]
fn rules_copy_the_masked_value_and_conditions_test_the_original() {
    let job = Job::new(
        &[("users", "*id int; a text; b text; c text", &["1815|a|b|c"])],
        "identities: {user: {columns: [users.id, users.c], masks: [{type: imitate_unique}]}}
tasks:
- type: mask_table
  table: users
  rules:
  - {column: '*', masks: [{type: from_column, source_column: id}]}
  - if: [{column: id, equals: 1815}]
    rules: [{column: b, masks: [{type: from_fixed, value: x}]}]",
    );

    assert_eq!(job.column(0, 1), job.column(0, 0));
    assert_eq!(job.column(0, 2), ["x"]);
    assert_eq!(job.column(0, 3)[0].len(), 1);
}

#[test]
fn only_the_elements_that_masks_cannot_take_fall_back() {
    let job = Job::new(
        &[(
            "t",
            "*k int; a text; l list<text>",
            &[r#"1|10.0.0.1|["10.0.0.1", "none"]"#],
        )],
        "identities: {ip: {columns: [t.a, t.l], masks: [{type: imitate_inet}], \
         fallback_masks: [{type: from_fixed, value: x}]}}",
    );

    let expected = format!(r#"["{}","x"]"#, job.column(0, 1)[0]);
    assert_eq!(job.column(0, 2)[0].replace(' ', ""), expected);
}

#[test]
fn a_rule_may_mask_the_rest_of_a_column_but_not_the_identity_in_it() {
    let masked_at = |field: &str| {
        let job = Job::new(
            &[USERS, ("t", "*k int; c address", &["1|{street: 's', zip: 1815}"])],
            &format!(
                "identities: {{user: {{columns: [users.id, t.c.zip], masks: [{{type: imitate_unique}}]}}}}
tasks:
- type: mask_table
  table: t
  rules:
  - column: c
    masks: [{{type: json, transforms: [{{path: [{field}], masks: [{{type: from_fixed, value: 1}}]}}]}}]"
            ),
        );
        job.try_mask(1).err().map(|error| error.to_string())
    };

    assert_eq!(masked_at("street"), None);
    assert!(masked_at("zip").unwrap().contains("identity `user`"));
}

#[test]
fn a_column_is_decided_if_it_holds_nothing_but_an_identity() {
    let tables = [USERS, ("t", "*k int; s set<int>; m map<int, text>", &[])];

    let plan = plan(
        &tables,
        "identities: {user: {columns: [users.id, t.s, t.m]}}",
    );

    let users = plan_of(&plan, "users");
    assert_eq!(users.action, TableAction::Keep);
    assert_eq!(users.columns[0].treatment, Treatment::Kept);
    assert_eq!(plan_of(&plan, "t").unlisted, ["k", "m"]);
}

#[test]
fn each_setting_changes_the_fingerprint_of_the_tables_that_it_reaches() {
    let tables = [USERS, ("t", "*k int; a text", &[])];
    let fingerprints = |text: &str| {
        let task = "{type: mask_table, table: t, rules: [{column: a, masks: [{type: imitate}]}]}";
        let plan = plan(&tables, &format!("tasks: [{task}]\n{text}"));
        ["users", "t"].map(|table| plan_of(&plan, table).fingerprint.clone())
    };
    let user = "identities: {user: {columns: [users.id]}}";
    let [plain_users, plain_t] = fingerprints("");

    let mut seen = vec![plain_users];
    for text in [
        user.replace("]}", "], masks: [{type: imitate_unique}]}"),
        user.replace("]}", "], masks: [{type: imitate_unique, seed: a}]}"),
        format!("{user}\nsubset: {{identity: user, percent: 5}}"),
        format!("{user}\nsubset: {{identity: user, percent: 6}}"),
        format!("{user}\nexempt: {{identity: user, values: [5]}}"),
        format!("{user}\nexempt: {{identity: user, values: [6]}}"),
    ] {
        let [users, t] = fingerprints(&text);
        assert!(!seen.contains(&users), "{text}");
        assert_eq!(t, plain_t);
        seen.push(users);
    }
}

#[test]
fn no_row_is_masked_before_the_home_tables_are_read() {
    let text = "identities: {user: {columns: [users.id], masks: [{type: imitate_unique}]}}
exempt: {identity: user, values: [5]}";
    let plan = plan(&[USERS], text);
    let row = row(&plan.tables[0].schema, "5");

    let masked = Masker::new(plan.tables[0].clone(), 9).mask(&Scanned { row, selected: 0 });

    let error = masked.err().unwrap();
    assert!(error.to_string().contains("have not been read"));
}

#[test]
fn a_column_is_hashed_only_after_its_identity_or_its_rule_has_masked_it() {
    let hash = "{column: hash, masks: [{type: from_column, source_column: email}, {type: digest}]}";
    let email = "{column: email, masks: [{type: email}]}";
    let identity = "identities: {address: {columns: [t.email], masks: [{type: email}]}}";

    for (identities, rules, is_refused) in [
        ("", format!("{hash}, {email}"), true),
        ("", format!("{email}, {hash}"), false),
        (identity, hash.to_owned(), false),
    ] {
        let text =
            format!("{identities}\ntasks: [{{type: mask_table, table: t, rules: [{rules}]}}]");
        let plan = super::plan(&[("t", "*id int; email text; hash text", &[])], &text);

        let messages: Vec<_> = plan.findings.iter().map(|found| &found.message).collect();
        let expected = is_refused.then_some("`digest` would hash the original of `email`");
        assert_eq!(messages, Vec::from_iter(expected), "{text}");
    }
}
