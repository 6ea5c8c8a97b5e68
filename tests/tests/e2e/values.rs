//! Odd values and files are masked rightly, or stop the run before anything is changed.

use std::fs;

use cassmask_tests::{Reply, Scene, Value, Version};

use crate::{mask_t, shared};

/// Rules for table `t`, whose key `id` is kept.
fn rules(scene: &Scene<'_>, rules: &str) {
    scene.rules(&(mask_t(rules) + "\nkeep: {t: [id]}"));
}

#[test]
fn a_rule_that_would_leave_an_original_changes_nothing_until_it_has_a_fallback() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, name text);
        INSERT INTO $ks.t (id, name) VALUES (1, 'Ada');
        INSERT INTO $ks.t (id, name) VALUES (2, 'Adelaide')",
    );
    let originals = scene.lines("* FROM $ks.t");

    rules(
        &scene,
        "{column: name, masks: [{type: replace_substring, start_index: 4, end_index: 4, $X}]}",
    );
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("`replace_substring` would mask nothing")
        .says("rules.yaml:5");

    let from_third = "column: name, masks: [{type: replace_substring, start_index: 3, $X}]";
    rules(&scene, &format!("{{{from_third}}}"));
    let stopped = scene
        .start()
        .ctl("job run j")
        .says("too short for the slice")
        .says("`fallback_masks`")
        .omits("Ada");
    assert_ne!(stopped.code, 0);
    assert_eq!(scene.lines("* FROM $ks.t"), originals);

    rules(
        &scene,
        &format!("{{{from_third}, fallback_masks: [{{type: from_fixed, value: short}}]}}"),
    );
    scene.start().run("succeeded");
    assert_eq!(
        scene.select("name FROM $ks.t WHERE id = 1")[0]["name"],
        "short"
    );
    assert_eq!(
        scene.select("name FROM $ks.t WHERE id = 2")[0]["name"],
        "Adex"
    );
}

#[test]
fn masked_values_keep_their_kind_and_layout() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, name text, note text, born text, \
         profile text, score double);
        INSERT INTO $ks.t (id, name, note, born, profile, score) VALUES (1, 'José Ruiz',
            'JOSE\u{301}\nRUIZ paid Zoë with 4111.1111.1111.1111 at 1748503543012',
            '1985-12-31 23:30:00-05:00', '{\"vip\": true, \"pets\": [\"Rex\"]}', 1.5e308)",
    );
    scene.write("staff.csv", "sep=,\nname\nZoe\n");
    rules(
        &scene,
        "{column: name, masks: [{type: from_unique_imitate}]},
        {column: born, masks: [{type: retain_year}]},
        {column: score, masks: [{type: substitute}]},
        {column: profile, masks: [{type: json, transforms: [{path: ['*'], \
         masks: [{type: imitate}]}]}]},
        {column: note, masks: [{type: unstructured_text, masks: [{label: P, $X}], matchers: {
            context_sources: [{label: P, column: name}],
            seed_files: [{label: P, seed_file: staff.csv}],
            checksum: [{label: P, type: credit_card}]}}]}",
    );

    scene.start().run("succeeded");

    let row = &scene.select("* FROM $ks.t")[0];
    let born = row["born"].as_str().unwrap();
    let profile: Value = row["profile"].as_str().unwrap().parse().unwrap();
    assert_eq!(row["note"], "x paid x with x at 1748503543012");
    assert!(born.starts_with("1985-"), "{born}");
    assert!(born.ends_with("-05:00"), "{born}");
    assert!(!born.contains("12-31"), "{born}");
    assert!(profile["vip"].is_boolean(), "{profile}");
    assert!(profile["pets"][0].is_string(), "{profile}");
    assert!(profile["pets"][0] != "Rex", "{profile}");
    assert!(
        row["score"].as_f64().is_some_and(|score| score != 1.5e308),
        "{row}"
    );
}

#[test]
fn a_mistake_in_a_seed_file_is_refused_with_its_line() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, born date);
        INSERT INTO $ks.t (id, born) VALUES (1, '1985-12-10')",
    );
    rules(
        &scene,
        "{column: born, masks: [{type: from_file, seed_file: seeds.csv}]}",
    );

    scene.write("seeds.csv", "born\n1990-03-04\nTotal\n");
    Reply::of(scene.daemon().arg("--check"))
        .says("looks like a total")
        .says("seeds.csv:3");

    scene.write("seeds.csv", "born\n1990-03-04\n32936\n");
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("a plain number, and not a date")
        .says("seeds.csv:3");
    assert_eq!(scene.select("born FROM $ks.t")[0]["born"], "1985-12-10");
}

fn write_utf16(scene: &Scene<'_>, file: &str, text: &str) {
    let marked = format!("\u{feff}{text}");
    let bytes: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(scene.folder.join(file), bytes).unwrap();
}

#[test]
fn files_are_read_as_an_editor_on_windows_saves_them() {
    let mut scene = shared(Version::V5);
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email text, phone text)");
    write_utf16(&scene, "password", "cassandra\r\n \r\n\r\n");
    write_utf16(
        &scene,
        "own.yaml",
        "version: '1.0'\r\nkeep: {t: [id, phone]}\r\n",
    );

    scene
        .start()
        .ok("discover $ks --ruleset own.yaml")
        .says("column: email")
        .omits("column: phone");
}
