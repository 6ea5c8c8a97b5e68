//! A masked snapshot reads on other nodes as the history did on the first, but for the masked column.

use std::{iter, sync::Arc};

use cassmask_model::{
    cql::TableSchema,
    row::{Cell, Row},
};
use cassmask_tests::{
    Cluster, Scene, Value, Version,
    backups::{self, Masked},
    history::{History, now},
    json,
    sstables::{self, Snapshot, direct},
};

use crate::{shared, sstable_damage};

const MASKED: &str = "email";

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
    let source = Scene::on(&node);
    source.cql(create);
    source.cql("INSERT INTO $ks.late (id, v) VALUES (1, 1) USING TTL 630720000");
    source.rules("tasks: []");

    let masked = backups::snapshot_and_mask(&source, "");
    masked.load_into(&target);
    sstables::compact(&target);

    // The marker and the cell.
    assert!(masked.read("report.html").contains("2 cells of"));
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
    mask(&history, &source, &snapshot).load_into(&target);
    for table in &history.tables {
        let (schema, rows) = merged(&source, &snapshot, &table.name);
        let mut of_one_node = snapshot.files(&table.name);
        of_one_node.retain(|path| path.starts_with(&snapshot.data_directories[0]));
        let alone = direct::read(&schema, &direct::load(&of_one_node), now(), 1).unwrap();
        assert!(
            alone != rows,
            "the replicas of {} do not differ",
            table.name
        );
    }
    history.assert_same(&source, &target, &[MASKED]);

    sstables::compact(&target);
    history.assert_same(&source, &target, &[MASKED]);
}

/// The masked cells keep their write times, so that later writes and deletions act alike on both sides.
fn mask(history: &History, source: &Scene<'_>, snapshot: &Snapshot) -> Masked {
    let rule = format!("{{column: {MASKED}, masks: [{{type: email}}], write_time: keep}}");
    let mut tasks = String::from("tasks:");
    for table in history.tables.iter().filter(|table| !table.is_counter()) {
        tasks += &format!(
            "\n- {{type: mask_table, table: {}, rules: [{rule}]}}",
            table.name
        );
    }
    source.rules(&tasks);

    backups::mask(source, &format!("{} --to masked", snapshot.options())).exits(0);
    Masked::at(source, "masked")
}

/// `format` is how the names of the source's files start.
fn check(history: &History, source: &Scene<'_>, format: &str, targets: &[Scene<'_>]) {
    history.write(source);
    let snapshot = Snapshot::take(source);
    assert_has_every_compressor(history, &snapshot, format);
    let masked = mask(history, source, &snapshot);

    let mut tables = Vec::new();
    for table in &history.tables {
        let (schema, originals) = merged(source, &snapshot, &table.name);
        let files = direct::load(&masked.files(&table.name));
        let rows = direct::read(&schema, &files, now(), 1).unwrap();
        assert_only_values_differ(&schema, originals, &rows);

        if ["wide", "windows"].contains(&table.name.as_str()) {
            assert!(files.len() > 8, "{} has one SSTable", table.name);
        }
        tables.push((schema, rows));
    }

    for target in targets {
        masked.load_into(target);
        history.assert_same(source, target, &[MASKED]);
        assert_has_true_statistics(target, &tables);

        sstables::compact(target);
        history.assert_same(source, target, &[MASKED]);
        assert_holds_exactly(target, &tables);
    }

    // Row markers and list paths show only in what later writes do.
    for scene in iter::once(source).chain(targets) {
        scene.cql(&history.sequel());
    }
    history.assert_same(source, &targets[0], &[MASKED]);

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

/// Markers, list paths and all times are as they were, and each value of the masked column is another.
fn assert_only_values_differ(schema: &TableSchema, mut originals: Vec<Row>, masked: &[Row]) {
    for (original, masked) in iter::zip(&mut originals, masked) {
        if let Some(position) = schema.position(MASKED)
            && let Cell::Whole(old, _) = &mut original.cells[position]
            && let Cell::Whole(new, _) = &masked.cells[position]
        {
            assert_ne!(old, new);
            old.clone_from(new);
        }
    }
    assert!(originals == masked, "{} has changed", schema.name.table);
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
