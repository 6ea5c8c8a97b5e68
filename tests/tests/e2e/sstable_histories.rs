//! What is merged from one node's SSTables and written anew reads on other nodes as the history did on the first.

use std::{iter, sync::Arc};

use cassmask_model::{cql::TableSchema, row::Row};
use cassmask_sstable::WriteOptions;
use cassmask_tests::{
    Cluster, Scene, Value, Version,
    history::{History, now},
    json,
    sstables::{self, Snapshot, direct},
};

use crate::{shared, sstable_damage};

#[test]
fn nb_from_4_1_loads_into_4_1_and_5_0() {
    let source = shared(Version::V4);
    let targets = [shared(Version::V4), shared(Version::V5)];
    check(&History::new(1, Version::V4), &source, "nb-", &targets);
}

#[test]
fn oa_loads_into_4_1_where_expiries_end_in_2038() {
    let node = sstables::start_oa_node();
    let source = Scene::on(&node);
    let target = shared(Version::V4);
    check(
        &History::new(2, Version::V4),
        &source,
        "oa-",
        std::slice::from_ref(&target),
    );

    let create = "CREATE TABLE $ks.late (id int PRIMARY KEY, v int)";
    target.cql(create);
    source.cql(create);
    source.cql("INSERT INTO $ks.late (id, v) VALUES (1, 1) USING TTL 630720000");
    let (schema, rows) = merged(&source, &Snapshot::take(&source), "late");

    let (folder, written) = direct::write(&schema, &rows, WriteOptions::at(0));
    sstables::import(&target, "late", &folder);
    sstables::compact(&target);

    assert_eq!(written.capped_expiries, 2, "the marker and the cell");
    let left = target.select("TTL(v) AS left FROM $ks.late")[0]["left"]
        .as_i64()
        .unwrap();
    assert!(
        (left + i64::from(now())).abs_diff(i32::MAX.into()) < 60,
        "{left}"
    );
}

#[test]
fn da_loads_into_5_0_with_either_format() {
    let bti = sstables::shared_bti_node();
    let targets = [shared(Version::V5), Scene::on(bti)];
    check(
        &History::new(3, Version::V5),
        &Scene::on(bti),
        "da-",
        &targets,
    );
}

#[test]
fn replicas_that_differ_are_merged_and_counters_count_once() {
    let trio = Cluster::trio(Version::V4);
    let source = Scene::on(&trio);
    let history = History::new(4, Version::V4).only(&["random2", "counters"]);

    // Nothing repairs the replicas, so each misses the rounds in which it was none.
    history.write_with(&source, |round| {
        let replicas = [1, 3, 1, 3][round];
        source.cql(&format!(
            "ALTER KEYSPACE $ks WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}"
        ));
    });
    let snapshot = Snapshot::take(&source);

    let target = shared(Version::V5);
    history.create(&target);
    for table in &history.tables {
        let (schema, rows) = merged(&source, &snapshot, &table.name);
        let (folder, _) = direct::write(&schema, &rows, WriteOptions::at(0));
        sstables::import(&target, &table.name, &folder);

        let mut of_one_node = snapshot.files(&table.name);
        of_one_node.retain(|path| path.starts_with(&snapshot.data_directories[0]));
        let alone = direct::read(&schema, &direct::load(&of_one_node), now(), 1).unwrap();
        assert!(
            alone != rows,
            "the replicas of {} do not differ",
            table.name
        );
    }
    history.assert_same(&source, &target, &[]);
}

/// `format` is how the names of the source's files start.
fn check(history: &History, source: &Scene<'_>, format: &str, targets: &[Scene<'_>]) {
    history.write(source);
    let snapshot = Snapshot::take(source);
    assert_has_every_compressor(history, &snapshot, format);
    targets.iter().for_each(|target| history.create(target));

    let mut tables = Vec::new();
    for table in &history.tables {
        let (schema, rows) = merged(source, &snapshot, &table.name);

        // With this limit `many` takes several files, and with the default `wide` has whole partitions in one.
        let mut options = WriteOptions::at(0);
        if table.name == "many" {
            options.file_bytes = 5000;
        }
        let (folder, written) = direct::write(&schema, &rows, options);
        if ["many", "wide", "windows"].contains(&table.name.as_str()) {
            assert!(written.files.len() > 8, "{} has one SSTable", table.name);
        }

        for target in targets {
            sstables::import(target, &table.name, &folder);
        }
        tables.push((schema, rows));
    }

    for target in targets {
        history.assert_same(source, target, &[]);
        assert_has_true_statistics(target, &tables);

        sstables::compact(target);
        history.assert_same(source, target, &[]);
        assert_holds_exactly(target, &tables);
    }

    // Row markers and list paths show only in what later writes do.
    for scene in iter::once(source).chain(targets) {
        scene.cql(&history.sequel());
    }
    history.assert_same(source, &targets[0], &[]);

    sstable_damage::fuzz(source, &snapshot);
}

fn merged(scene: &Scene<'_>, snapshot: &Snapshot, table: &str) -> (Arc<TableSchema>, Vec<Row>) {
    let schema = direct::schema(scene, table);
    let files = direct::load(&snapshot.files(table));

    let rows = direct::read(&schema, &files, now(), 1).unwrap();
    let in_splits = direct::read(&schema, &files, now(), 23).unwrap();
    assert!(rows == in_splits, "the splits of {table} give other rows");
    (schema, rows)
}

fn assert_has_every_compressor(history: &History, snapshot: &Snapshot, format: &str) {
    let paths: Vec<_> = history
        .tables
        .iter()
        .flat_map(|table| snapshot.files(&table.name))
        .collect();
    let files = direct::load(&paths);
    let named = |ending: &'static str| files.iter().filter(move |(name, _)| name.ends_with(ending));

    assert!(named("-Data.db").all(|(name, _)| name.contains(&format!("/{format}"))));
    assert_ne!(named("-CRC.db").count(), 0);
    for compressor in ["LZ4", "Snappy", "Deflate", "Zstd", "Noop"] {
        let mut infos = named("-CompressionInfo.db");
        assert!(
            infos.any(|(_, bytes)| bytes[2..].starts_with(compressor.as_bytes())),
            "{compressor}"
        );
    }
}

/// What the node makes of the imported files' sketches and histograms.
fn assert_has_true_statistics(target: &Scene<'_>, tables: &[(Arc<TableSchema>, Vec<Row>)]) {
    let metric = |table: &str, name: &str| -> Value {
        let bean = target.fill(&format!(
            "metrics:type=Table,keyspace=$ks,scope={table},name={name}"
        ));
        target.cluster.nodes[0].jolokia(&bean, json!({"type": "read", "attribute": "Value"}))
    };

    let (_, rows) = tables
        .iter()
        .find(|(schema, _)| schema.name.table == "many")
        .unwrap();
    let estimate = metric("many", "EstimatedPartitionCount").as_u64().unwrap();
    assert!(
        estimate.abs_diff(rows.len() as u64) < 50,
        "{estimate} for {}",
        rows.len()
    );

    let largest = metric("wide", "MaxPartitionSize").as_u64().unwrap();
    assert!((1_000_000..2_500_000).contains(&largest), "{largest}");
}

/// After Cassandra has rewritten the files, they still hold the same markers, TTLs as written, and list paths.
fn assert_holds_exactly(target: &Scene<'_>, tables: &[(Arc<TableSchema>, Vec<Row>)]) {
    let snapshot = Snapshot::take(target);
    for (schema, rows) in tables {
        let table = &schema.name.table;
        let compacted = direct::read(schema, &direct::load(&snapshot.files(table)), now(), 3);
        assert!(compacted.unwrap() == *rows, "{table} has changed");
    }
}
