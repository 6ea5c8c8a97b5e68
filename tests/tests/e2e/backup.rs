//! `cassmask backup`: what it writes, and that a copy job gives the same values.

use cassmask_tests::{
    Cluster, Dice, Reply, Scene, Value, Version,
    backups::{
        self, Masked, files_below,
        shop::{SHOP_TABLES, dump, load_shop},
        snapshot_and_mask,
    },
    history::now,
    json,
    process::files_with,
    scene::entry,
    sstables::{self, Snapshot, direct},
    wait_until,
};

use crate::{EMAIL, mask_t, shared};

/// A keyspace that a job has filled from `from`, with the source's ruleset.
fn copied(source: &Scene<'_>, version: Version, from: Value) -> Scene<'static> {
    let mut target = shared(version);
    target.set("clusters.source", entry(source.cluster));
    target.set("jobs.j.source", from);
    target.write("rules.yaml", &source.read("rules.yaml"));
    target.start().run("succeeded");
    target
}

fn copied_over_cql(source: &Scene<'_>) -> Scene<'static> {
    let from = json!({"cluster": "source", "keyspace": source.keyspace});
    copied(source, source.cluster.version, from)
}

fn copied_from_snapshot(source: &Scene<'_>, version: Version) -> Scene<'static> {
    let snapshot = Snapshot::take(source);
    let directories = snapshot.data_directories;
    let from = json!({"backup": directories, "name": snapshot.tag, "keyspace": source.keyspace});
    copied(source, version, from)
}

on_both!(files_and_a_cluster_get_the_values_that_a_copy_job_gives);
fn files_and_a_cluster_get_the_values_that_a_copy_job_gives(version: Version) {
    let source = shared(version);
    load_shop(&source, 200);
    let expected = dump(&copied_over_cql(&source), &SHOP_TABLES);
    assert!((700..1200).contains(&expected.len()), "{}", expected.len());

    let masked = snapshot_and_mask(&source, "");
    let imported = shared(Version::V4);
    masked.load_into(&imported);
    assert_eq!(dump(&imported, &SHOP_TABLES), expected);

    let manifest = masked.manifest();
    let tables = manifest["tables"].as_array().unwrap();
    let rows: u64 = tables
        .iter()
        .map(|table| table["rows"].as_u64().unwrap())
        .sum();
    assert_eq!(rows, expected.len() as u64);
    assert!(
        masked
            .read("report.html")
            .contains("Masked, with exceptions")
    );
    assert!(!masked.path.join(".cassmask").exists());

    let written = copied_from_snapshot(&source, version);
    assert_eq!(dump(&written, &SHOP_TABLES), expected);
    written.ok("job plan j").says("orders");
    written.ok("job check j --max-age 1h");
    written.run("succeeded");
}

on_both!(a_where_selects_the_rows_that_the_server_selects);
fn a_where_selects_the_rows_that_the_server_selects(version: Version) {
    let conditions = [
        "p = 1 AND q = 'b'",
        "p IN (0, 2) AND q IN ('a', 'c')",
        "c >= 2",
        "c = 1 AND d < 'y'",
        "(c, d) > (1, 'x')",
        "(c, d) <= (2, 'x') AND (c) >= (1)",
        "(c, d) IN ((0, 'x'), (2, 'y'))",
        "s = 1",
        "s > 0 AND c = 0",
        "(n < 3)",
        "n >= -1 AND N <= 1",
        "n IN ()  AND p IN ()",
        "price = 1.50",
        "price > 1E0",
        "ratio < 0",
        "word > 'Z'",
        "word = ''",
        "word = $$it's$$",
        "flag = true",
        "bytes >= 0x80",
        "address = '10.0.0.1'",
        "at > '2024-01-02 00:30:00+0100'",
        "at <= 1704153600000",
        "at < currentTimestamp() - 30d",
        "day >= '2024-01-02'",
        "hour < '12:00:00'",
        "event > maxTimeuuid('2024-01-02 00:00:00+0000')",
        "event >= minTimeuuid('2024-01-02 00:00:00+0000')",
        "id > 7fffffff-0000-4000-8000-000000000000",
        "tags CONTAINS 'a' AND tags CONTAINS 'b'",
        "steps CONTAINS 2",
        "scores CONTAINS KEY 'x'",
        "scores CONTAINS 2",
        "scores['x'] = 1",
        "frozen_tags = {'b', 'a'}",
        "frozen_tags CONTAINS 'a'",
        "pair > (1, 'a')",
        "place = {zip: 1}",
    ];
    let columns = [
        ("n int", ["-1", "3", "blobAsInt(0x)"]),
        ("price decimal", ["1.5", "1.00", "-2"]),
        ("ratio double", ["-0.0", "NaN", "-1"]),
        ("word text", ["'it''s'", "''", "'É'"]),
        ("flag boolean", ["true", "false", "true"]),
        ("bytes blob", ["0x7f", "0x8001", "0x"]),
        ("address inet", ["'10.0.0.1'", "'::1'", "'10.0.0.2'"]),
        (
            "at timestamp",
            ["1704153600000", "-1", "'2200-01-01 00:00:00+0000'"],
        ),
        ("day date", ["'2024-01-01'", "'2024-01-02'", "'1960-01-01'"]),
        ("hour time", ["'11:59:59'", "'12:00:00'", "'00:00:00'"]),
        (
            "event timeuuid",
            [
                "e04d4000-a901-11ee-8000-000000000000",
                "00000000-0000-1000-8000-000000000000",
                "00000000-0000-1fff-8000-000000000000",
            ],
        ),
        (
            "id uuid",
            [
                "80000000-0000-4000-8000-000000000000",
                "00000000-0000-4000-8000-000000000000",
                "ffffffff-0000-1000-8000-000000000000",
            ],
        ),
        ("tags set<text>", ["{'a', 'b'}", "{'a'}", "{'c'}"]),
        ("steps list<int>", ["[1, 2]", "[3]", "[2, 2]"]),
        (
            "scores map<text, int>",
            ["{'x': 1}", "{'x': 2, 'y': 1}", "{'z': 2}"],
        ),
        (
            "frozen_tags frozen<set<text>>",
            ["{'a', 'b'}", "{}", "{'c'}"],
        ),
        (
            "pair tuple<int, text>",
            ["(1, 'b')", "(1, null)", "(0, 'z')"],
        ),
        (
            "place frozen<place>",
            ["{zip: 1}", "{zip: 1, street: 'x'}", "{street: ''}"],
        ),
    ];

    // Each condition marks its rows in one column, and its partitions in another.
    let source = shared(version);
    let mut declared: Vec<String> = columns
        .iter()
        .map(|(column, _)| column.to_string())
        .collect();
    let mut tasks = String::from("tasks:");
    for (index, condition) in conditions.iter().enumerate() {
        declared.push(format!("row{index} text, partition{index} text STATIC"));
        let mark = |kind| json!({"column": format!("{kind}{index}"), "masks": [{"type": "from_fixed", "value": "x"}]});
        let task = json!({
            "type": "mask_table", "table": "t", "where": condition, "others": "keep",
            "rules": [mark("row"), mark("partition")],
        });
        tasks += &format!("\n- {task}");
    }
    source.cql(&format!(
        "CREATE TYPE $ks.place (street text, zip int);
        CREATE TABLE $ks.t (p int, q text, c int, d text, s int STATIC, {}, PRIMARY KEY ((p, q), c, d)) \
         WITH CLUSTERING ORDER BY (c DESC, d ASC);
        INSERT INTO $ks.t (p, q, s) VALUES (2, 'c', 1);
        INSERT INTO $ks.t (p, q, s) VALUES (1, 'b', 1)",
        declared.join(", ")
    ));

    let names: Vec<&str> = columns
        .iter()
        .map(|(column, _)| column.split(' ').next().unwrap())
        .collect();
    let mut dice = Dice(7);
    source.cql_all((0..36).map(|row| {
        let values =
            columns.map(|(_, values)| values.get(dice.below(4)).copied().unwrap_or("null"));
        let [q, d] = [["a", "b"][row / 3 % 2], ["x", "y"][row / 18]];
        format!(
            "INSERT INTO $ks.t (p, q, c, d, {}) VALUES ({}, '{q}', {}, '{d}', {})",
            names.join(", "),
            row % 3,
            row / 6 % 3,
            values.join(", ")
        )
    }));
    let ruleset = |tasks: &str| format!("version: '1.0'\n{tasks}\nkeep: {{t: '*'}}");
    source.write("rules.yaml", &ruleset(&tasks));

    let by_server = copied_over_cql(&source);
    let by_us = shared(version);
    snapshot_and_mask(&source, "").load_into(&by_us);

    for (index, condition) in conditions.iter().enumerate() {
        let marks = format!("p, q, c, d, row{index}, partition{index} FROM $ks.t");
        let expected = by_server.lines(&marks);
        assert_eq!(by_us.lines(&marks), expected, "{condition}");

        let selected = expected
            .iter()
            .filter(|line| line.ends_with("\"x\",\"x\"]"))
            .count();
        assert!(selected < 36, "{condition}");
        assert!(selected > 0 || condition.contains("()"), "{condition}");
    }

    // A copy job scans by tokens itself, so it takes no condition on them.
    let by_token = tasks.replace("p = 1 AND q = 'b'", "token(p, q) > 0");
    source.write("rules.yaml", &ruleset(&by_token));
    let by_us = shared(version);
    snapshot_and_mask(&source, "").load_into(&by_us);
    assert_eq!(
        by_us.lines("p, q, c, d FROM $ks.t WHERE partition0 = 'x' ALLOW FILTERING"),
        source.lines("p, q, c, d FROM $ks.t WHERE token(p, q) > 0")
    );

    source.write(
        "rules.yaml",
        &ruleset(&tasks.replace("c >= 2", "c >= abs(2)")),
    );
    backups::mask(
        &source,
        &format!("{} --to out", Snapshot::take(&source).options()),
    )
    .exits(4)
    .says("the function abs cannot be used here")
    .says("rules.yaml:5");
}

#[test]
fn no_byte_of_a_deleted_shadowed_or_masked_original_is_written() {
    let source = shared(Version::V5);
    source.cql(
        "CREATE TABLE $ks.t (user text, device text, email text, tags set<text>, old text, plan text, \
         PRIMARY KEY (user, device)) WITH compression = {'enabled': false} \
         AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false};
        CREATE INDEX ON $ks.t (email);
        CREATE MATERIALIZED VIEW $ks.by_email AS SELECT user, device, email FROM $ks.t \
         WHERE email IS NOT NULL AND user IS NOT NULL AND device IS NOT NULL PRIMARY KEY (email, user, device);
        INSERT INTO $ks.t (user, device, email, tags, old, plan) \
         VALUES ('QzKeyOfOne', 'WxDeviceKey', 'JvAddress@mail.test', {'new', 'YbMember'}, 'HnDropped', 'FgShadowed');
        INSERT INTO $ks.t (user, device) VALUES ('QzKeyOfOne', 'MkRowGone');
        INSERT INTO $ks.t (user, device) VALUES ('PdPartitionGone', 'phone')",
    );
    sstables::flush(&source);
    source.cql(
        "UPDATE $ks.t SET plan = 'free', tags = tags - {'YbMember'} WHERE user = 'QzKeyOfOne' AND device = 'WxDeviceKey';
        DELETE FROM $ks.t WHERE user = 'QzKeyOfOne' AND device >= 'MkRowGone' AND device < 'NcRangeBound';
        DELETE FROM $ks.t WHERE user = 'PdPartitionGone';
        DROP MATERIALIZED VIEW $ks.by_email;
        ALTER TABLE $ks.t DROP old;
        CREATE MATERIALIZED VIEW $ks.by_email AS SELECT user, device, email FROM $ks.t \
         WHERE email IS NOT NULL AND user IS NOT NULL AND device IS NOT NULL PRIMARY KEY (email, user, device)",
    );
    source.write(
        "rules.yaml",
        "version: '1.0'
tasks:
- type: mask_table
  table: t
  rules:
  - {column: user, masks: [{type: imitate_unique}]}
  - {column: device, masks: [{type: imitate_unique}]}
  - {column: email, masks: [{type: email}]}
keep: {t: [tags, plan]}",
    );

    // The steps leave the work folder there to be searched.
    let snapshot = Snapshot::take(&source);
    let options = format!("{} --to out --step", snapshot.options());
    let masked = Masked::at(&source, "out");
    let originals = [
        "QzKeyOfOne",
        "WxDeviceKey",
        "JvAddress",
        "YbMember",
        "HnDropped",
        "FgShadowed",
        "MkRowGone",
        "NcRangeBound",
        "PdPartitionGone",
    ];
    for step in [
        "prepare --shards 1",
        "gather --shard 0",
        "mask --shard 0",
        "finish",
    ] {
        backups::mask(&source, &format!("{options} {step}")).exits(0);
        for original in originals {
            assert_eq!(
                files_with(&masked.path, original),
                [""; 0],
                "{step}: {original}"
            );
            assert_eq!(files_with(&masked.path, &original.to_lowercase()), [""; 0]);
        }
    }
    let input = snapshot.files("t")[0].parent().unwrap().to_owned();
    assert!(
        originals
            .iter()
            .all(|original| !files_with(&input, original).is_empty())
    );
    assert!(!masked.folder("by_email").exists());

    let target = shared(Version::V4);
    masked.load_into(&target);
    masked.run_script("views.cql", &target);
    assert_eq!(
        target.lines("tags, plan FROM $ks.t"),
        [r#"[["new"],"free"]"#]
    );
    let rows = target.lines("user, email FROM $ks.t");
    wait_until("the view to be built", || {
        target.lines("user, email FROM $ks.by_email") == rows
    });
}

#[test]
fn counter_tables_get_masked_keys() {
    let source = shared(Version::V5);
    source.cql("CREATE TABLE $ks.t (email text, page int, n counter, total counter STATIC, PRIMARY KEY (email, page))");
    for round in 1..3 {
        source.cql_all((0..40).map(|n| {
            format!(
                "UPDATE $ks.t SET n = n + {}, total = total + 1 WHERE email = 'plain-{}@mail.test' AND page = {n}",
                n * round,
                n / 2
            )
        }));
        sstables::flush(&source);
    }
    source.rules(&mask_t(EMAIL));

    let imported = shared(Version::V4);
    snapshot_and_mask(&source, "").load_into(&imported);
    let counts = "page, n, total FROM $ks.t";
    assert_eq!(imported.lines(counts), source.lines(counts));
    assert!(!dump(&imported, &["t"]).concat().contains("plain-"));

    let written = copied_from_snapshot(&source, Version::V5);
    assert_eq!(dump(&written, &["t"]), dump(&imported, &["t"]));

    source.write("schema.cql", "CREATE TABLE t (email text, page int, n counter, total counter STATIC, PRIMARY KEY (email, page));");
    let check = |options| {
        Reply::of(&mut backups::cassmask(
            &source,
            &format!("check rules.yaml --schema schema.cql {options}"),
        ))
    };
    check("").exits(1).says("mask a backup");
    check("--backup").exits(0);
}

#[test]
fn masked_cells_stay_in_their_time_windows() {
    const HOUR: i64 = 3_600_000_000;
    let source = shared(Version::V5);
    source.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, email text, note text) WITH compaction = \
         {'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'HOURS', 'compaction_window_size': 2}",
    );
    source.cql_all((0..60).map(|n| {
        let written = 1_700_000_000_000_000 / (2 * HOUR) * 2 * HOUR + n % 6 * HOUR;
        format!("INSERT INTO $ks.t (id, email) VALUES ({n}, 'plain-{n}@mail.test') USING TIMESTAMP {written}")
    }));
    source.rules(&mask_t(&format!("{}, {{column: note, $X}}", EMAIL)));

    let masked = snapshot_and_mask(&source, "");
    let target = shared(Version::V5);
    masked.load_into(&target);

    let data_files = files_below(&masked.folder("t"))
        .into_iter()
        .filter(|file| file.ends_with("Data.db"));
    assert_eq!(data_files.count(), 3);
    let times = source.lines("id, WRITETIME(email) FROM $ks.t");
    assert_eq!(target.lines("id, WRITETIME(email) FROM $ks.t"), times);
    assert_eq!(target.lines("id, WRITETIME(note) FROM $ks.t"), times);
}

#[test]
fn sstableloader_streams_the_folders_to_a_ring() {
    let source = shared(Version::V5);
    load_shop(&source, 50);
    let masked = snapshot_and_mask(&source, "");
    let expected = shared(Version::V5);
    masked.load_into(&expected);

    // The loader takes the keyspace from the folder's name. With one replica, each node owns a third of the rows.
    let trio = Cluster::trio(Version::V5);
    let target = Scene::named(&trio, &source.keyspace);
    target.cql("DROP KEYSPACE $ks");
    target.cql(&masked.read("schema.cql"));
    for table in ["users", "items"] {
        sstables::stream(&trio, &masked.folder(table));
        assert_eq!(dump(&target, &[table]), dump(&expected, &[table]));
    }
}

#[test]
fn discover_reads_a_backup_and_proposes_rules_that_mask_it() {
    let mut source = shared(Version::V5);
    source.cql(include_str!("../../src/shop.cql"));
    let snapshot = Snapshot::take(&source);

    let line = format!("discover $ks {}", snapshot.options());
    let proposal = Reply::of(&mut backups::cassmask(&source, &line))
        .exits(0)
        .out;
    assert_eq!(proposal, source.start().ok("discover $ks").out);
    source.ctl(&line).exits(2).says("cassmask discover --from");

    source.write("rules.yaml", &proposal);
    let masked = snapshot_and_mask(&source, "");
    let schema = direct::schema(&source, "customers");
    let rows = direct::read(&schema, &direct::load(&masked.files("customers")), now(), 1).unwrap();
    assert_eq!(rows.len(), source.lines("id FROM $ks.customers").len());
    assert_eq!(files_with(&masked.path, "Ada Byron"), [""; 0]);
}

/// Every run holds such a sample, so this bounds its memory too.
#[test]
fn the_sample_of_a_backup_has_few_rows_if_they_are_large() {
    let source = shared(Version::V5);
    source.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email text, scan blob)");
    let scan = "00".repeat(200 << 10);
    for id in 0..100 {
        source.cql(&format!(
            "INSERT INTO $ks.t (id, email, scan) VALUES ({id}, 'user{id}@mail.test', 0x{scan})"
        ));
    }

    let line = format!("discover $ks {}", Snapshot::take(&source).options());
    Reply::of(&mut backups::cassmask(&source, &line))
        .exits(0)
        .says("16 of 16 sampled values look like e-mail addresses");
}
