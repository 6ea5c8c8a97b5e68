//! Before and after a run: discover, plan and report.

use cassmask_tests::{Version, json, tour};

use crate::{EMAIL, census, mask_t, shared, users};

on_both!(
    the_demo_goes_as_it_is_told,
    what_is_doubtful_waits_for_a_person
);

fn the_demo_goes_as_it_is_told(version: Version) {
    let mut scene = shared(version);
    tour::load_shop(&mut scene);
    // It would fire if the tests ran at half past two.
    scene.ok("job pause nightly");

    tour::tell(&scene);

    assert_eq!(
        scene.lines("name FROM $ks.products"),
        [r#"["Reading lamp"]"#, r#"["Standing desk"]"#]
    );
}

fn what_is_doubtful_waits_for_a_person(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.events \
         (key int PRIMARY KEY, payload blob, seen map<text, text>, \"Comment\" text);
        CREATE TABLE $ks.hits (email text PRIMARY KEY, n counter);
        INSERT INTO $ks.events (key, payload, seen, \"Comment\") \
         VALUES (1, textAsBlob('{\"to\": [\"zed@mail.test\"], \"n\": 1.10}'), \
         {'zed@mail.test': 'today'}, 'see you at eight, and bring the blue umbrella');
        UPDATE $ks.hits SET n = n + 1 WHERE email = 'zed@mail.test'",
    );
    scene.start();

    let found = scene
        .ok("discover $ks")
        .says("1 column undecided")
        .omits("zed")
        .omits("umbrella")
        .out;
    scene.write("rules.yaml", &found);
    scene.ctl("job run j").exits(4).says("events.\"Comment\"");
    for option in ["--ruleset rules.yaml", "--job j"] {
        let unreviewed = scene.json(&format!("discover $ks {option}"));
        assert_eq!(unreviewed["columns"].as_array().unwrap().len(), 1);
    }

    scene.write(
        "rules.yaml",
        &found.replace("events: [key]", "events: [key, '\"Comment\"']"),
    );
    scene.run("succeeded");

    let row = &scene.select("blobAsText(payload) AS payload, seen FROM $ks.events")[0];
    let address = row["seen"].as_object().unwrap().keys().next().unwrap();
    assert!(address.ends_with("@example.com"));
    assert_eq!(
        row["payload"],
        json!(format!("{{\"to\": [\"{address}\"], \"n\": 1.10}}"))
    );
    assert_eq!(scene.lines("* FROM $ks.hits"), [""; 0]);
}

#[test]
fn a_plan_writes_nothing_and_shows_originals_only_on_request() {
    let mut scene = shared(Version::V5);
    users(&scene, 3000);
    scene.cql("CREATE TABLE $ks.logins (email text PRIMARY KEY)");
    scene.cql_all(
        (0..3000)
            .map(|n| format!("INSERT INTO $ks.logins (email) VALUES ('plain-$ks-{n}@mail.test')")),
    );
    scene.rules(&mask_t(EMAIL));

    scene
        .start()
        .ok("job plan j")
        .says("@example.com")
        .says("logins.email is kept, but looks personal")
        .says("will not join")
        .omits("plain-");

    scene
        .ok("job plan j --show-originals")
        .says("@mail.test -> ");

    let table = &scene.json("job plan j")["tables"][0];
    assert!(
        (2400..3600).contains(&table["estimated_rows"].as_u64().unwrap()),
        "{table:#}"
    );
    assert!(
        table["estimated_staging_bytes"].as_u64() > Some(100_000),
        "{table:#}"
    );
    assert!(
        table["estimated_peak_bytes"].as_u64() > Some(300_000),
        "{table:#}"
    );

    scene.rules(&mask_t("{column: emial, $X}"));
    scene
        .ctl("job plan j")
        .exits(4)
        .says("did you mean `email`?");
    assert_eq!(census(&scene), (3000, 3000));
    assert_eq!(scene.tables(), ["logins", "t"]);
    assert_eq!(scene.json("run list"), json!([]));
}

#[test]
fn a_report_has_the_evidence_and_no_value() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.cql("ALTER TABLE $ks.t ADD \"<script>&\" text");
    scene.rules(&(mask_t("{column: email, masks: [{type: email}]}") + "\n  where: id IN (1, 2)"));
    let run = scene.start().run("succeeded");
    let hash = run["ruleset_hash"].as_str().unwrap();

    let page = scene
        .ok("run report 1 --format html")
        .says("Masked and verified")
        .says("rows masked: 2 · exempt: 3")
        .says("&lt;script&gt;&amp;")
        .says(hash);
    page.says("the snapshot truncated-")
        .says("freed disk blocks")
        .says("copy back")
        .omits("<script")
        .omits("src=")
        .omits("href=")
        .omits("plain-")
        .omits("@example.com");

    scene
        .ok("run report 1")
        .says("email (by condition)")
        .says("keep")
        .says(hash);
    assert_eq!(scene.json("run report 1"), run);
}
