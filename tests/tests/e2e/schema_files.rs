//! What the schema reader makes of CQL text, held against what a node makes of the same text.

use std::{collections::BTreeSet, fs};

use cassmask_model::cql::{
    ColumnKind,
    script::{Keyspace, Script, Table, definitions},
};
use cassmask_tests::{RUNTIME, Scene, Value, Version, json};

use crate::shared;

on_both!(migrations_describe_and_snapshots_read_as_the_node_has_them);

const MIGRATIONS: &str = include_str!("migrations.cql");
const MIGRATIONS_OF_5: &str = "
CREATE TABLE cards (id int PRIMARY KEY, pan text MASKED WITH mask_inner(0, 4), cvv text MASKED WITH DEFAULT,
    holder text, taste vector<float, 3>, parts list<frozen<vector<int, 2>>>);
ALTER TABLE cards ALTER holder MASKED WITH mask_replace('a) b');
ALTER TABLE cards ALTER cvv DROP MASKED;
CREATE INDEX ON cards (holder) USING 'sai';
CREATE CUSTOM INDEX by_taste ON cards (taste) USING 'StorageAttachedIndex'
    WITH OPTIONS = {'similarity_function': 'euclidean'};
";

/// One line for each thing that a schema says.
type Facts = BTreeSet<String>;

/// What cqlsh prints for a DESCRIBE statement.
pub fn describe(scene: &Scene<'_>, what: &str) -> String {
    let statement = scene.fill(&format!("DESCRIBE {what}"));
    let request = scene.cql.session.query_unpaged(statement, ());
    let result = RUNTIME.block_on(request).unwrap();
    let result = result.into_rows_result().unwrap();

    let rows = result.rows::<(String, String, String, String)>().unwrap();
    rows.map(|row| format!("\n{}\n", row.unwrap().3)).collect()
}

fn read(scene: &Scene<'_>, text: &str) -> Keyspace {
    let mut script = Script::default();
    if let Err(finding) = script.read("schema.cql", &scene.fill(text)) {
        panic!("{finding}\n{text}");
    }
    script.keyspaces.remove(&scene.keyspace).unwrap()
}

fn rows(scene: &Scene<'_>, table: &str) -> Vec<Value> {
    scene.select(&format!(
        "* FROM system_schema.{table} WHERE keyspace_name = '$ks'"
    ))
}

fn fact(kind: &str, row: &Value, fields: &str) -> String {
    let values: Value = fields
        .split(' ')
        .map(|field| row.pointer(field).cloned())
        .collect();
    format!("{kind} {values}")
}

fn class_name(class: Option<&str>) -> Option<&str> {
    class?.rsplit('.').next()
}

fn facts_of_node(scene: &Scene<'_>) -> Facts {
    let mut facts = Facts::new();
    let views = rows(scene, "views");

    for row in rows(scene, "types") {
        facts.insert(fact("type", &row, "/type_name /field_names /field_types"));
    }
    for row in rows(scene, "tables") {
        let values = json!([
            row["table_name"],
            row["default_time_to_live"],
            row["comment"],
            class_name(row["compaction"]["class"].as_str()),
            class_name(row["compression"]["class"].as_str()),
        ]);
        facts.insert(format!("table {values}"));
    }
    for row in rows(scene, "columns") {
        if views
            .iter()
            .all(|view| view["view_name"] != row["table_name"])
        {
            let fields = "/table_name /column_name /kind /position /type /clustering_order";
            facts.insert(fact("column", &row, fields));
        } else if row["position"] != -1 {
            facts.insert(fact("key of view", &row, "/table_name /column_name"));
        }
    }
    for row in rows(scene, "indexes") {
        let fields = "/table_name /index_name /options/target /options/class_name \
                      /options/similarity_function";
        facts.insert(fact("index", &row, fields));
    }
    for row in &views {
        facts.insert(fact("view", row, "/base_table_name /view_name"));
    }
    if scene.cluster.version == Version::V5 {
        for row in rows(scene, "column_masks") {
            facts.insert(fact("mask", &row, "/table_name /column_name"));
        }
    }
    facts
}

fn facts_of_text(keyspace: &Keyspace) -> Facts {
    let mut facts = Facts::new();

    for (name, fields) in &keyspace.types {
        let (names, types): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
        facts.insert(format!("type {}", json!([name, names, types])));
    }
    for table in keyspace.tables.values() {
        facts.extend(facts_of_table(keyspace, table));
    }
    facts
}

fn facts_of_table(keyspace: &Keyspace, table: &Table) -> Facts {
    let mut facts = Facts::new();
    let mut add = |kind: &str, values: Value| facts.insert(format!("{kind} {values}"));
    let schema = keyspace.table_schema(table);
    let name = &table.name.table;

    let class = |option, default: &str| {
        let class = table.options.map(option).remove("class");
        class_name(class.as_deref()).unwrap_or(default).to_owned()
    };
    let compaction = class("compaction", "SizeTieredCompactionStrategy");
    let compression = class("compression", "LZ4Compressor");
    let comment = table.options.text("comment").unwrap_or_default();
    add(
        "table",
        json!([name, schema.default_ttl, comment, compaction, compression]),
    );

    for (index, column) in schema.columns.iter().enumerate() {
        let in_key = (index - schema.range(column.kind).start) as i64;
        let (kind, position, order) = match column.kind {
            ColumnKind::Partition => ("partition_key", in_key, "none"),
            ColumnKind::Clustering if column.descending => ("clustering", in_key, "desc"),
            ColumnKind::Clustering => ("clustering", in_key, "asc"),
            ColumnKind::Static => ("static", -1, "none"),
            ColumnKind::Regular => ("regular", -1, "none"),
        };
        assert!(!column.ty.is_unsupported(), "{}", column.declared);
        add(
            "column",
            json!([name, column.name, kind, position, column.declared, order]),
        );
        if column.server_masked {
            add("mask", json!([name, column.name]));
        }
    }
    for index in &table.indexes {
        let similarity = index.options.map("options").remove("similarity_function");
        add(
            "index",
            json!([name, index.name, index.target, index.class, similarity]),
        );
    }
    for view in &schema.views {
        add("view", json!([name, view.name]));
        for column in &view.key_columns {
            add("key of view", json!([view.name, column]));
        }
    }
    facts
}

#[track_caller]
fn assert_same(read: &Facts, of_node: &Facts) {
    let only_read: Vec<_> = read.difference(of_node).collect();
    let only_on_node: Vec<_> = of_node.difference(read).collect();
    assert!(
        read == of_node,
        "read: {only_read:#?}\nnode: {only_on_node:#?}"
    );
}

/// The `schema.cql` of a new snapshot of each table and view, one after another.
fn snapshot_schemas(scene: &Scene<'_>) -> String {
    let node = &scene.cluster.nodes[0];
    let operation = "takeSnapshot(java.lang.String,java.util.Map,[Ljava.lang.String;)";
    let keyspace = &scene.keyspace;
    node.call(
        "StorageService",
        operation,
        json!([keyspace, {}, [keyspace]]),
    );

    let tables = fs::read_dir(node.folder.join("data").join(keyspace)).unwrap();
    let files = tables.map(|table| {
        table
            .unwrap()
            .path()
            .join(scene.fill("snapshots/$ks/schema.cql"))
    });
    files
        .filter_map(|file| fs::read_to_string(file).ok())
        .collect()
}

fn assert_ids_and_drops(scene: &Scene<'_>, keyspace: &Keyspace) {
    for row in rows(scene, "tables") {
        let table = &keyspace.tables[row["table_name"].as_str().unwrap()];
        assert_eq!(table.id.unwrap().to_string(), row["id"]);
    }

    let dropped = keyspace.tables["events"].dropped.iter().map(|dropped| {
        let column = &dropped.column;
        json!([
            column.name,
            column.declared,
            dropped.dropped_at.unwrap() / 1000
        ])
        .to_string()
    });
    let on_node = scene.lines(
        "column_name, type, toUnixTimestamp(dropped_time) FROM system_schema.dropped_columns \
         WHERE keyspace_name = '$ks' AND table_name = 'events'",
    );
    assert_eq!(on_node.len(), 2);
    assert_eq!(dropped.collect::<Vec<_>>(), on_node);
}

fn migrations_describe_and_snapshots_read_as_the_node_has_them(version: Version) {
    let scene = shared(version);
    let migrations = match version {
        Version::V4 => MIGRATIONS.to_owned(),
        Version::V5 => format!("{MIGRATIONS}{MIGRATIONS_OF_5}"),
    };
    scene.cql(&migrations);
    let of_node = facts_of_node(&scene);
    assert!(of_node.len() > 25, "{of_node:#?}");

    let migrated = read(&scene, &migrations);
    assert_same(&facts_of_text(&migrated), &of_node);

    let described = describe(&scene, "KEYSPACE $ks");
    assert!(described.contains("CREATE AGGREGATE"), "{described}");
    assert_same(&facts_of_text(&read(&scene, &described)), &of_node);

    for text in [
        describe(&scene, "FULL SCHEMA WITH INTERNALS"),
        snapshot_schemas(&scene),
    ] {
        let keyspace = read(&scene, &text);
        assert_same(&facts_of_text(&keyspace), &of_node);
        assert_ids_and_drops(&scene, &keyspace);
    }

    for keyspace in [migrated, read(&scene, &described)] {
        scene.cql("DROP KEYSPACE $ks");
        scene.create_keyspace("$ks");
        for definition in definitions(&keyspace, keyspace.tables.values()) {
            scene.cql(&definition.cql);
        }
        assert_same(&facts_of_node(&scene), &of_node);
    }
}
