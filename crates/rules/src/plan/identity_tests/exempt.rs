//! What `exempt` leaves unmasked, and what it does not.

use std::collections::BTreeSet;

use super::{Job, Table};

const TABLES: [Table<'_>; 2] = [
    (
        "users",
        "*id int; email text; name text; referred_by int",
        &["3|qa@x|Test|42", "42|ada@x|Ada|3", "77|bo@x|Bo"],
    ),
    (
        "chats",
        "*k int; email text; members list<int>; note text",
        &["1|QA@x|[3,42]|hello"],
    ),
];

const RULES: &str = "identities:
  user: {columns: [users.id, users.referred_by, chats.members], masks: [{type: imitate_unique}]}
  address: {columns: [users.email, chats.email], masks: [{type: email, fold_case: true}]}
tasks:
- {type: mask_table, table: users, rules: [{column: name, masks: [{type: from_fixed, value: x}]}]}
- {type: mask_table, table: chats, rules: [{column: note, masks: [{type: from_fixed, value: x}]}]}";

#[test]
fn an_accounts_own_values_stay_everywhere_and_nobody_elses_do() {
    for exempt in ["user, values: [3]", "address, values: [QA@X]"] {
        let job = Job::new(&TABLES, &format!("{RULES}\nexempt: {{identity: {exempt}}}"));

        let ada = job.column(0, 0).remove(1);
        assert_ne!(ada, "42");
        assert_eq!(job.shown(0)[0], format!("3|qa@x|Test|{ada}@9"));
        assert!(job.shown(0)[1].ends_with("@example.com@9|x@9|3"));
        assert_eq!(
            job.shown(1)[0].replace(' ', ""),
            format!("1|QA@x|[3,{ada}]@9|x@9")
        );

        let users = job.try_mask(0).unwrap();
        assert!(users[0].is_exempt && !users[1].is_exempt);
        let chat = job.try_mask(1).unwrap().remove(0);
        let values = chat.exempt_values.iter();
        let shown = values.map(|(position, value)| format!("{position}: {}", value.text()));
        assert_eq!(shown.collect::<Vec<_>>(), ["2: 3", "1: QA@x"]);
    }
}

#[test]
fn an_exempt_account_stays_in_a_subset_without_whom_it_names() {
    for exempt in ["user, values: [3]", "address, values: [qa@x]"] {
        let subset = "subset: {identity: user, values: [77]}";
        let text = format!("{RULES}\n{subset}\nexempt: {{identity: {exempt}}}");
        let job = Job::new(&TABLES, &text);

        assert_eq!(job.shown(0).len(), 2);
        assert_eq!(job.shown(0)[0], "3|qa@x|Test");
        assert_eq!(job.shown(1), [""; 0]);
    }
}

#[test]
fn a_one_to_one_mask_steps_past_exempt_values_and_stays_one_to_one() {
    let digits = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
    let masks = "masks: [{type: imitate_unique}]";

    for rules in [
        format!("identities: {{user: {{columns: [t.id], {masks}}}}}"),
        format!(
            "identities: {{user: {{columns: [t.id]}}}}
tasks: [{{type: mask_table, table: t, rules: [{{column: id, {masks}}}]}}]"
        ),
    ] {
        for count in 1..=8 {
            let exempt = digits[..count].join(", ");
            let text = format!("{rules}\nexempt: {{identity: user, values: [{exempt}]}}");

            let masked = Job::new(&[("t", "*id int", &digits)], &text).shown(0);

            assert_eq!(BTreeSet::from_iter(&masked).len(), digits.len());
            for (index, digit) in digits.iter().enumerate() {
                assert_eq!(masked[index] == *digit, index < count, "{text}");
            }
        }
    }
}

#[test]
fn a_partition_that_an_exempt_row_shares_gets_one_key() {
    let job = Job::new(
        &[("t", "*org int; +id int; a text", &["70|3|a", "70|4|a"])],
        "identities: {user: {columns: [t.id]}}
exempt: {identity: user, values: [3, 5]}
tasks:
- type: mask_table
  table: t
  rules:
  - {column: org, masks: [{type: imitate_unique}]}
  - {column: a, masks: [{type: from_fixed, value: x}]}",
    );

    let orgs = job.column(0, 0);
    assert!(orgs[0] == orgs[1] && orgs[0] != "70");
    assert_eq!(job.column(0, 2), ["a", "x"]);

    assert_eq!(job.warnings.len(), 1);
    assert!(job.warnings[0].message.contains("no row in the home table"));
    assert_eq!(job.warnings[0].place.as_deref(), Some("r.yaml:3:38"));
}

#[test]
fn an_exempt_phone_number_does_not_spread_to_another_country() {
    let numbers = ["+44 20 7946 0958", "020 7946 0958", "+1 207 946 0958"];
    let job = Job::new(
        &[("t", "*phone text", &numbers)],
        "identities: {phone: {columns: [t.phone], masks: [{type: phone, region: GB}]}}
exempt: {identity: phone, values: ['+442079460958']}",
    );

    let masked = job.shown(0);
    assert_eq!(masked[..2], numbers[..2]);
    assert_ne!(masked[2], numbers[2]);
}
