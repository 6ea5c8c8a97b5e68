//! Mistakes in `identities`, `subset` and `exempt`, each with its place and its fix.

use super::{Table, plan};

const TABLES: [Table<'_>; 3] = [
    ("users", "*id int; email text; home address", &[]),
    (
        "orders",
        "*id uuid; user int; seen set<int>; scores map<int, int>",
        &[],
    ),
    ("hits", "*user int; n counter", &[]),
];

/// `$USER` declares an identity without masks, and `$MASKS` stands for a one-to-one mask.
const CASES: &[(&str, &str)] = &[
    ("identities: [users.id]", "must be a map"),
    ("identities: {user: {colums: [users.id]}}", "mean `columns`"),
    ("identities: {user: {columns: []}}", "`columns` is empty"),
    ("identities: {user: {columns: [id]}}", "needs its table"),
    ("identities: {user: {columns: [usres.id]}}", "mean `users`"),
    ("identities: {a: {columns: [users.emial]}}", "mean `email`"),
    (
        "identities: {a: {columns: [system.local.key]}}",
        "belongs to Cassandra",
    ),
    (
        "identities: {a: {columns: [users.id, users.home.zap]}}",
        "mean `zip`",
    ),
    (
        "identities: {a: {columns: [users.id, users.home]}}",
        "name the field",
    ),
    (
        "identities: {a: {columns: [users.id, users.email.to]}}",
        "not into text",
    ),
    (
        "identities: {a: {columns: [users.id, orders.id]}}",
        "holds uuid, but the identity's first holds int",
    ),
    (
        "identities: {a: {columns: [users.id, orders.scores]}}",
        "`.keys` or `.values`",
    ),
    (
        "identities: {a: {columns: [users.id]}, b: {columns: [users.id]}}",
        "listed twice",
    ),
    (
        "identities: {a: {columns: [users.id], write_time: keep}}",
        "needs `masks`",
    ),
    (
        "identities: {a: {columns: [users.email], masks: [{type: from_column, source_column: id}]}}",
        "cannot read a column",
    ),
    (
        "identities: {a: {columns: [users.id], $MASKS}}\nkeep: {users: [id]}",
        "masked by identity `a`",
    ),
    (
        "identities: {a: {columns: [users.id], $MASKS}}
tasks: [{type: mask_table, table: users, rules: [{column: id, $MASKS}]}]",
        "masked by identity `a`",
    ),
    (
        "$USER\ntasks: [{type: mask_table, table: users, rules: [{column: id, $MASKS}]}]",
        "orders.seen is not masked, but users.id is",
    ),
    (
        "$USER\nexempt: {identity: user, values: [1]}
tasks: [{type: mask_table, table: orders, rules: [{column: seen, masks: [{type: json, transforms: [{path: ['*'], $MASKS}]}]}]}]",
        "would mask the exempt values",
    ),
    ("$USER\nsubset: {identity: usr, percent: 5}", "mean `user`"),
    ("keep: {}\nsubset: {identity: a, percent: 5}", "declare it"),
    ("$USER\nsubset: 5", "must be a map"),
    ("$USER\nsubset: {identity: user}", "either `percent` or"),
    (
        "$USER\nsubset: {identity: user, percent: 5, values: [1]}",
        "either `percent` or",
    ),
    ("$USER\nsubset: {identity: user, percent: 0}", "above 0"),
    ("$USER\nsubset: {identity: user, percent: 101}", "most 100"),
    ("$USER\nsubset: {identity: user, percent: 5%}", "a number"),
    ("$USER\nsubset: {identity: user, values: []}", "is empty"),
    ("$USER\nexempt: {identity: user}", "needs `values`"),
    (
        "$USER\nexempt: {identity: user, values: [ada]}",
        "not a valid int",
    ),
    (
        "$USER\nexempt: {identity: user, values: [null]}",
        "names nothing",
    ),
    (
        "$USER\nexempt: {identity: user, values: [1]}\ntasks: [{type: truncate_table, table: users}]",
        "the home of `user`, is emptied",
    ),
];

#[test]
fn each_mistake_is_an_error_with_a_place_and_a_hint() {
    for (text, words) in CASES {
        let text = text
            .replace(
                "$USER",
                "identities: {user: {columns: [users.id, orders.seen]}}",
            )
            .replace("$MASKS", "masks: [{type: imitate_unique}]");

        let findings = plan(&TABLES, &text).findings;

        let mut errors = findings.iter().filter(|finding| finding.is_error());
        let error = errors.find(|error| error.to_string().contains(words));
        let is_whole = error.is_some_and(|error| error.place.is_some() && error.hint.is_some());
        assert!(is_whole, "{text}\n{findings:#?}");
    }
}

#[test]
fn a_counter_table_with_a_masked_identity_is_refused_only_over_cql() {
    let text = "identities: {a: {columns: [hits.user], masks: [{type: imitate_unique}]}}";

    let plan = plan(&TABLES, text);

    assert!(plan.findings.is_empty(), "{:#?}", plan.findings);
    let refusals = plan.counter_tables();
    assert_eq!(refusals.len(), 1);
    assert!(refusals[0].message.contains("shop.hits is a counter table"));
    assert!(refusals[0].place.is_some() && refusals[0].hint.is_some());
}
