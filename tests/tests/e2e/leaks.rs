//! Every run searches what it leaves unchanged for the originals of all its tables.

use cassmask_tests::{Point, Scene, Version, json};

use crate::{hold_run, shared};

const PEOPLE: usize = 300;

const PEOPLE_TASK: &str = "
- type: mask_table
  table: people
  rules:
  - {column: id, masks: [{type: imitate_uuid}]}
  - {column: email, masks: [{type: email}]}
  - {column: first_name, masks: [{type: imitate}]}
  - {column: last_name, masks: [{type: imitate}]}";

on_both!(a_hit_stops_the_run_and_the_printed_lines_fix_it);

/// People, and tickets of which one quotes a person and another has a stranger's card.
fn people_and_tickets(scene: &Scene<'_>) {
    scene.cql(
        "CREATE TABLE $ks.people (id uuid PRIMARY KEY, email text, first_name text, last_name text);
        CREATE TABLE $ks.tickets (queue text, n int, body text, tags set<text>, PRIMARY KEY (queue, n))",
    );
    scene.cql_all((0..PEOPLE).map(|n| {
        format!(
            "INSERT INTO $ks.people (id, email, first_name, last_name) \
             VALUES (uuid(), 'quill{n}@mail.test', 'Ottoline', 'Quillfeather')"
        )
    }));
    scene.cql_all((0..1000).map(|n| {
        format!(
            "INSERT INTO $ks.tickets (queue, n, body) VALUES ('q{}', {n}, 'It is late.')",
            n % 7
        )
    }));
    scene.cql(
        "INSERT INTO $ks.tickets (queue, n, body) VALUES ('a', 1, 'Ask QUILL7@mail.test soon');
        INSERT INTO $ks.tickets (queue, n, tags) VALUES ('b', 2, {'card 4539 1488 0343 6467'})",
    );
}

/// The line of a reply that holds these words.
fn line_with<'a>(reply: &'a str, words: &str) -> &'a str {
    let found = reply.lines().find(|line| line.contains(words));
    found
        .unwrap_or_else(|| panic!("no `{words}` in {reply}"))
        .trim()
}

fn a_hit_stops_the_run_and_the_printed_lines_fix_it(version: Version) {
    let mut scene = shared(version);
    people_and_tickets(&scene);
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    scene.rules(&format!("tasks:{PEOPLE_TASK}\nkeep: {{tickets: '*'}}"));
    let before = scene.lines("* FROM $ks.people");

    let refusal = scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says(&scene.fill("$ks.tickets.body: 1 value of kind email from $ks.people.email"))
        .says(&scene.fill("$ks.tickets.tags.*: 1 value of kind card that no rule saw"))
        .omits("uill7")
        .omits("4539");
    assert_eq!(scene.lines("* FROM $ks.people"), before);
    assert!(!scene.has_staging());
    assert!(!scene.log().to_lowercase().contains("quill"));
    scene
        .ok("run report 1 --format html")
        .says("Personal data was found unmasked");

    let condition = line_with(&refusal.err, "WHERE token(").split('`').nth(1);
    let row = scene.select(&format!("n FROM $ks.tickets {}", condition.unwrap()));
    assert_eq!(row, [json!({"n": 1})]);

    let scrub = line_with(&refusal.err, "column: body");
    let allow = line_with(&refusal.err, "kinds: [card]").replace("WHY", "a test card");
    scene.rules(&format!(
        "tasks:{PEOPLE_TASK}\n{scrub}\nkeep: {{tickets: '*'}}\nallow:\n  {allow}"
    ));
    let run = scene.start().run("succeeded");
    assert_eq!(run["tables"][1]["cells_equal"], 0);

    let body = scene.select("body FROM $ks.tickets WHERE queue = 'a'");
    let stand_in = body[0]["body"].as_str().unwrap().split(' ').nth(1).unwrap();
    let emails = scene.lines("email FROM $ks.people").concat();
    assert!(emails.contains(&stand_in.to_lowercase()) && !emails.contains("quill"));

    let emails = json!({"path": scene.fill("$ks.people.email"), "kind": "email", "count": PEOPLE});
    assert!(
        run["search"]["originals"]
            .as_array()
            .unwrap()
            .contains(&emails)
    );
    scene
        .ok("run report 2 --format html")
        .says("Masked, with exceptions")
        .says("a test card (1 hit")
        .says(&scene.fill("$ks.tickets.queue"))
        .omits("verdict good");
}

#[test]
fn a_hit_in_a_later_group_or_keyspace_stops_the_run_before_the_first_truncate() {
    let mut scene = shared(Version::V5);
    people_and_tickets(&scene);
    scene.cql("TRUNCATE $ks.tickets");
    scene.create_keyspace("$ks_crm");
    scene.cql(
        "CREATE TABLE $ks_crm.calls (id int PRIMARY KEY, pin text, note text);
        INSERT INTO $ks_crm.calls (id, pin, note) VALUES (1, 'p', 'for QUILLFEATHER, Ottoline')",
    );
    scene.rules(&format!(
        "tasks:{PEOPLE_TASK}\n\
         - {{type: mask_table, table: $ks_crm.calls, rules: [{{column: pin, masks: [{{type: imitate}}]}}]}}\n\
         keep: {{tickets: '*', $ks_crm.calls: [id, note]}}"
    ));
    let before = scene.lines("* FROM $ks.people");

    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says(&scene.fill("$ks_crm.calls.note: 1 value of kind name"));
    assert_eq!(scene.lines("* FROM $ks.people"), before);
    assert!(!scene.has_staging());

    scene.set("jobs.j.on_leak", "warn");
    scene
        .start()
        .ok("job run j")
        .says("warning: personal data is left in")
        .says("found 1 hit");
    scene
        .ok("run report 2 --format html")
        .says("Personal data was found unmasked");
}

#[test]
fn a_copy_with_a_hit_leaves_the_last_copy_and_writes_no_original() {
    let source = shared(Version::V5);
    people_and_tickets(&source);
    source.cql("TRUNCATE $ks.tickets");

    let mut target = shared(Version::V5);
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target.rules(&format!("tasks:{PEOPLE_TASK}\nkeep: {{tickets: '*'}}"));
    target.start().run("succeeded");
    target
        .ok("run report 1 --format html")
        .says("verdict good")
        .says("found nothing");
    let yesterday = target.lines("* FROM $ks.people");

    source.cql(
        "INSERT INTO $ks.people (id, email) VALUES (uuid(), 'newcomer@mail.test');
        INSERT INTO $ks.tickets (queue, n, body) \
         VALUES ('a', 1, 'https://shop.test/?to=newcomer%40mail.test')",
    );
    target.ctl("job run j").exits(4).says("tickets.body");

    assert_eq!(target.lines("* FROM $ks.people"), yesterday);
    assert_eq!(target.lines("* FROM $ks.tickets"), [""; 0]);
    assert!(!target.has_staging());
}

#[test]
fn a_new_udt_field_or_json_path_stops_the_run_and_is_named() {
    let mut scene = shared(Version::V5);
    scene.cql(
        r#"CREATE TYPE $ks.address (name text, country text);
        CREATE TABLE $ks.t (id int PRIMARY KEY, ship address, doc text);
        INSERT INTO $ks.t (id, ship, doc) VALUES (1, {name: 'Ada', country: 'GB'}, '{"who": "Ada", "plan": "pro"}');
        INSERT INTO $ks.t (id, doc) VALUES (2, '{"who": "Bo", "items": [{"price": 5, "for": "Cy"}]}');
        ALTER TYPE $ks.address ADD door text"#,
    );
    let rules = |others: &str, kept: &str| {
        let imitate = "masks: [{type: imitate}]";
        format!(
            "tasks:\n- type: mask_table\n  table: t\n  rules:\n  \
             - {{column: ship, masks: [{{type: json, transforms: [{{path: [name], {imitate}}}]}}]}}\n  \
             - {{column: doc, masks: [{{type: json, transforms: [{{path: [who], {imitate}}}]{others}}}]}}\n\
             keep: {{t: [id, ship.country, doc.plan{kept}]}}"
        )
    };

    scene.rules(&rules("", ""));
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("t: [ship.door]");

    scene.rules(&rules("", ", ship.door"));
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("covers 2 JSON paths")
        .says(r#"t: ["doc.items.*.for", "doc.items.*.price"]"#);

    scene.rules(&rules(", others: mask", ", ship.door, doc.items.*.price"));
    let run = scene.start().run("succeeded");
    let doc = scene.lines("doc FROM $ks.t WHERE id = 2").concat();
    assert!(
        doc.contains(r#"price\": 5"#) && !doc.contains("Cy"),
        "{doc}"
    );
    assert_eq!(
        run["tables"][0]["columns"][2]["treatment"],
        "ship.name: imitate; ship.country: keep; ship.door: keep"
    );
    scene
        .ok("run report 3 --format html")
        .says("Masked and verified, but traceable");
}

#[test]
fn a_table_that_is_still_masked_is_named_since_its_originals_are_gone() {
    let mut scene = shared(Version::V5);
    people_and_tickets(&scene);
    scene.cql("TRUNCATE $ks.tickets");
    scene.rules(&format!("tasks:{PEOPLE_TASK}\nkeep: {{tickets: '*'}}"));
    scene.start().run("succeeded");

    let run = scene.run("skipped");
    assert_eq!(
        run["search"]["originals_gone"],
        json!([scene.fill("$ks.people")])
    );
    scene
        .ok("run report 2")
        .says("Originals that were not searched for");
}

#[test]
fn a_run_that_is_killed_between_its_tables_still_scrubs_the_first_ones_originals() {
    let mut scene = shared(Version::V5);
    people_and_tickets(&scene);
    scene.cql("TRUNCATE $ks.tickets");
    scene.create_keyspace("$ks_crm");
    scene.cql(
        "CREATE TABLE $ks_crm.calls (id int PRIMARY KEY, note text);
        INSERT INTO $ks_crm.calls (id, note) VALUES (1, 'Ottoline Quillfeather rang')",
    );
    scene.rules(&format!(
        "tasks:{PEOPLE_TASK}\n\
         - {{type: mask_table, table: $ks_crm.calls, rules: [{{column: note, masks: [{{type: scrub}}]}}]}}\n\
         keep: {{tickets: '*', $ks_crm.calls: [id]}}"
    ));

    let (_proxy, gate) = hold_run(&mut scene, Point::Verify);
    scene.kill();
    drop(gate);
    let run = scene.start().wait_for_state("1", "succeeded");

    let note = scene.lines("note FROM $ks_crm.calls").concat();
    assert!(note.contains(" rang") && !note.contains("Quill"), "{note}");
    assert_eq!(run["search"]["originals_gone"], json!([]));
    assert!(!scene.folder.join("state/originals/1").exists());

    // Once the run is over, the originals are gone, and a table that is restored alone cannot be scrubbed.
    scene.cql(
        "TRUNCATE $ks_crm.calls;
        INSERT INTO $ks_crm.calls (id, note) VALUES (1, 'Ottoline Quillfeather rang') USING TIMESTAMP 5",
    );
    scene
        .ctl("job run j")
        .exits(4)
        .says("needs the originals of");
}
