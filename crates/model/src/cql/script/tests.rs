//! What texts give, and what is said about those that are wrong. Real nodes judge the grammar in the end-to-end tests.

use proptest::prelude::*;

use super::*;
use crate::{Finding, testing::seeded};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, a text);\n";

const SNAPSHOT: &str = "CREATE TYPE IF NOT EXISTS k.zip (code text);
CREATE TYPE IF NOT EXISTS k.home (zip frozen<zip>);
CREATE TYPE IF NOT EXISTS k.unused (x int);
CREATE TABLE IF NOT EXISTS k.t (
    id int, \"order\" int, back text, home home, gone set<int> static,
    PRIMARY KEY (id, \"order\")
) WITH ID = 5a1c395e-b41f-11e5-9f22-ba0be0483c18
    AND CLUSTERING ORDER BY (\"order\" DESC)
    AND compression = {'chunk_length_in_kb': 16, 'class': 'LZ4Compressor'}
    AND default_time_to_live = 60;
ALTER TABLE k.t DROP gone USING TIMESTAMP 1700000000000001;
ALTER TABLE k.t DROP back USING TIMESTAMP 1700000000000002;
ALTER TABLE k.t ADD back text;
CREATE INDEX IF NOT EXISTS by_back ON k.t (back);";

fn read(text: &str) -> Result<Keyspace, Finding> {
    let mut script = Script::in_keyspace("k");
    script.read("f", text)?;
    Ok(script.keyspaces.remove("k").unwrap_or_default())
}

fn columns(text: &str) -> String {
    let keyspace = read(text).unwrap();
    let columns = keyspace.tables["t"].columns.iter();
    let names: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
    names.join(" ")
}

#[test]
fn a_snapshot_gives_the_id_the_options_and_what_was_dropped() {
    let keyspace = read(SNAPSHOT).unwrap();
    let table = &keyspace.tables["t"];
    let schema = keyspace.table_schema(table);

    assert_eq!(
        schema.id.to_string(),
        "5a1c395e-b41f-11e5-9f22-ba0be0483c18"
    );
    assert_eq!(schema.default_ttl, 60);
    assert_eq!(table.options.map("compression")["chunk_length_in_kb"], "16");
    assert_eq!(columns(SNAPSHOT), "id order back home");

    let gone = &table.dropped[1];
    assert_eq!(gone.dropped_at, Some(1_700_000_000_000_001));
    assert_eq!(
        gone.column.resolve(&keyspace.types).shape(),
        "gone set<int> (static)"
    );
    assert_eq!(schema.dropped[0], ("back".into(), 1_700_000_000_000_002));
}

fn create_statements(keyspace: &Keyspace) -> String {
    let all = definitions(keyspace, keyspace.tables.values());
    let statements: Vec<String> = all.into_iter().map(|definition| definition.cql).collect();
    statements.join("\n")
}

#[test]
fn a_table_is_created_again_after_the_types_that_it_uses() {
    let keyspace = read(SNAPSHOT).unwrap();

    assert_eq!(
        create_statements(&keyspace),
        "CREATE TYPE k.zip (
    code text
);
CREATE TYPE k.home (
    zip frozen<zip>
);
CREATE TABLE k.t (
    id int,
    \"order\" int,
    back text,
    home home,
    PRIMARY KEY ((id), \"order\")
) WITH CLUSTERING ORDER BY (\"order\" DESC)
    AND compression = {'chunk_length_in_kb': 16, 'class': 'LZ4Compressor'}
    AND default_time_to_live = 60;
CREATE INDEX by_back ON k.t (back);"
    );
}

#[test]
fn only_statements_that_apply_change_the_columns() {
    for (text, expected) in [
        ("alter table T add B int", "id a b"),
        (
            "-- ALTER TABLE t ADD b int;\rALTER TABLE t ADD c int",
            "id a c",
        ),
        ("/* ; ' */ // '\n\u{feff}ALTER TABLE t DROP a;;", "id"),
        (
            "INSERT INTO t (id, a) VALUES (1, '; DROP TABLE t; --')",
            "id a",
        ),
        ("CREATE FUNCTION f() AS $$ '; DROP TABLE t; $$;", "id a"),
        (
            "BEGIN BATCH DELETE FROM t WHERE id = 1; APPLY BATCH;",
            "id a",
        ),
        ("GRANT CREATE, DROP ON KEYSPACE k TO r; DROP ROLE r", "id a"),
        ("CONSISTENCY ALL\nALTER TABLE t ADD b int", "id a b"),
        ("USE other; CREATE TABLE t (x int PRIMARY KEY)", "id a"),
        ("CREATE TABLE IF NOT EXISTS t (x int PRIMARY KEY)", "id a"),
        ("DROP TABLE t; CREATE TABLE t (x int PRIMARY KEY,)", "x"),
        ("ALTER TABLE IF EXISTS u ADD b int", "id a"),
        (
            "ALTER TABLE t ADD b int;\n-- +goose Down\nALTER TABLE t DROP b;\n\
             -- +goose Up\nALTER TABLE t ADD c int;\n-- migrate:down\nDROP TABLE t;",
            "id a b c",
        ),
    ] {
        assert_eq!(columns(&format!("{TABLE}{text}")), expected, "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let deep = format!("ALTER TABLE t ADD b {}int", "list<".repeat(100_000));
    #[rustfmt::skip]
    let cases = [
        ("ALTER TABLE u ADD b int", "f:2:13", "table k.u does not exist"),
        ("ALTER TABLE t ADD a int", "f:2:19", "column `a` is in k.t already"),
        ("ALTER TABLE t ADD b txet", "f:2:21", "type txet does not exist"),
        ("ALTER TABLE t DROP b", "f:2:20", "column `b` is not in k.t"),
        ("ALTER TABLE t DROP id", "f:2:20", "cannot be dropped"),
        ("ALTER TABLE t RENAME a TO b", "f:2:22", "only a key column"),
        ("CREATE TABLE t (x int PRIMARY KEY)", "f:2:14", "table t exists already"),
        ("CREATE TABLE u (x int)", "f:2:16", "has no PRIMARY KEY"),
        ("CREATE TABLE ${ks}.u (x int)", "f:2:14", "expected a name, but found `$`"),
        ("CREATE TABEL u (x int)", "f:2:8", "found `TABEL`"),
        ("TRUNCATE t\nALTER TABLE t ADD b int", "f:3:1", "expected `;`"),
        ("ALTER TABLE t WITH cdc = true\nDROP TABLE t", "f:3:1", "expected `;`"),
        ("INSERT INTO t JSON 'x;\nDROP TABLE t;", "f:2:20", "never closed"),
        ("/* DROP TABLE t;", "f:2:1", "never closed"),
        ("SOURCE 'more.cql'", "f:2:1", "SOURCE is not followed"),
        (&deep, "f:2:186", "nested more than 32 deep"),
    ];

    for (text, place, message) in cases {
        let finding = read(&format!("{TABLE}{text}")).unwrap_err();
        assert!(finding.message.contains(message), "{finding}");
        assert_eq!(finding.place.unwrap(), place, "{message}");
    }
}

#[test]
fn a_condition_names_its_columns() {
    let condition =
        "A = 'b = 1' and \"C\"['x'] > now() AND token(id) > 0 AND d IN (1) AND e = true";
    assert_eq!(columns_in_condition(condition), ["a", "C", "d", "e"]);
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_damaged_text_is_refused_or_can_be_created_again(
        start in 0..SNAPSHOT.len(),
        length in 0..12_usize,
        insert in "[;,()<>'\"$*/é -]{0,2}",
    ) {
        let mut text = SNAPSHOT.to_owned();
        text.replace_range(start..(start + length).min(SNAPSHOT.len()), &insert);

        if let Ok(keyspace) = read(&text) {
            let again = read(&create_statements(&keyspace)).unwrap();
            for (name, table) in &keyspace.tables {
                prop_assert_eq!(&again.tables[name].columns, &table.columns);
            }
        }
    }
}
