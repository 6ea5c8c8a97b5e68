//! Before and after a run: discover, plan and report.

use cassmask_tests::{Scene, Version, json, scene::entry, tour};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{EMAIL, census, mask_t, shared, users};

on_both!(
    the_demo_goes_as_it_is_told,
    a_ruleset_is_proposed_and_then_updated_in_place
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

fn a_ruleset_is_proposed_and_then_updated_in_place(version: Version) {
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

    let found = scene.ok("discover $ks").omits("zed").omits("umbrella").out;
    let old_call = scene.result("keyspace.discover", json!({"keyspace": scene.keyspace}));
    assert_eq!(old_call["ruleset"], found);
    scene.write("rules.yaml", &format!("# Reviewed.\n{found}"));

    scene.cql("ALTER TABLE $ks.events ADD (phone text, n int)");
    scene.ctl("job run j").exits(4).says("events.phone");
    for option in ["--ruleset rules.yaml", "--job j"] {
        let unreviewed = scene.json(&format!("discover $ks {option}"));
        assert_eq!(unreviewed["columns"].as_array().unwrap().len(), 2);
    }

    scene.ok("discover --job j --update").says("events.phone");
    scene.ok("discover --job j --update").says("nothing to add");
    let updated = scene.read("rules.yaml");
    assert!(updated.starts_with("# Reviewed.\n") && updated.contains("events: [key, "));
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

const PEOPLE: usize = 120;
const PASSWORD_SCHEME: &str = "$argon2id$v=19$m=65536,t=3,p=4$";

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Accounts are in one keyspace, and what their owners write is in another.
fn load_application(scene: &Scene<'_>) {
    scene.cql(
        "CREATE TABLE $ks.users (id uuid PRIMARY KEY, email text, handle text, first_name text, \
         last_name text, password text, settings text);
        CREATE TABLE $ks.users_by_email (key text PRIMARY KEY, user uuid);
        CREATE TABLE $ks.users_by_handle (handle text PRIMARY KEY, user uuid);
        CREATE TABLE $ks.users_by_email_hash (email_hash text PRIMARY KEY, user uuid);
        CREATE TABLE $ks.reset_codes (user uuid PRIMARY KEY, code text);
        CREATE TABLE $ks_chat.posts (id int PRIMARY KEY, author uuid, reply_to text, \
         body text, link text);
        CREATE TABLE $ks_chat.post_views (post_id int PRIMARY KEY, views counter)",
    );

    let rows_of = |n: usize| {
        let id = format!("00000000-0000-4000-8000-{n:012}");
        let email = format!("Maria.Quill{n}@Plain.org");
        let key = email.to_lowercase();
        let hash = sha256(&key);
        let password = format!("{PASSWORD_SCHEME}{}${}", &hash[..22], &hash[21..]);
        let settings = json!({"theme": "dark", "backup_phone": format!("+44 20 7946 0{n:03}")});
        [
            format!(
                "INSERT INTO $ks.users (id, email, handle, first_name, last_name, password, \
                 settings) VALUES ({id}, '{email}', 'Quill_{n}', 'Maria', 'Quill', '{password}', \
                 '{settings}')"
            ),
            format!("INSERT INTO $ks.users_by_email (key, user) VALUES ('{key}', {id})"),
            format!("INSERT INTO $ks.users_by_handle (handle, user) VALUES ('quill_{n}', {id})"),
            format!(
                "INSERT INTO $ks.users_by_email_hash (email_hash, user) VALUES ('{hash}', {id})"
            ),
            format!("INSERT INTO $ks.reset_codes (user, code) VALUES ({id}, '48{n:04}')"),
            format!(
                "INSERT INTO $ks_chat.posts (id, author, reply_to, body, link) VALUES \
                 ({n}, {id}, '{key}', 'Nice video', 'https://app.test/u/quill_{n}')"
            ),
            format!("UPDATE $ks_chat.post_views SET views = views + 1 WHERE post_id = {n}"),
        ]
    };
    scene.cql_all((0..PEOPLE).flat_map(rows_of));
}

#[test]
fn every_user_of_a_subset_can_log_in_after_the_printed_ruleset() {
    let source = shared(Version::V4);
    let mut target = shared(Version::V5);
    let chat = source.fill("$ks_chat");
    source.create_keyspace(&chat);
    target.create_keyspace(&chat);
    load_application(&source);

    let mut prod = entry(source.cluster);
    prod["maskable"] = json!(false);
    let from = json!({"cluster": "prod", "keyspace": source.keyspace});
    target.set("clusters.prod", prod).set("jobs.j.source", from);
    let command = source.fill("--cluster prod discover $ks $ks_chat");
    let printed = target.start().ok(&command).omits("uill").out;
    let subset = "subset: {identity: user, percent: 30}\n";
    target.write("rules.yaml", &(printed + subset));

    // The sample saw no address in any post.
    source.cql_all((0..PEOPLE).map(|n| {
        format!("UPDATE $ks_chat.posts SET body = 'Ask maria.quill{n}@plain.org' WHERE id = {n}")
    }));
    target
        .ok("job plan j")
        .omits("looks personal")
        .omits("will not join");
    target.run("succeeded");

    let users = target.select("* FROM $ks.users");
    let posts = target.select(&format!("* FROM {chat}.posts"));
    assert!((15..60).contains(&users.len()), "{}", users.len());
    for user in &users {
        assert_user_works(&target, user, &posts);
    }

    for table in [
        "$ks.users_by_email",
        "$ks.users_by_email_hash",
        &format!("{chat}.post_views"),
    ] {
        assert_eq!(target.select(&format!("* FROM {table}")).len(), users.len());
    }
    assert_eq!(target.lines("* FROM $ks.reset_codes"), [""; 0]);
    let everything = json!([users, posts]).to_string().to_lowercase();
    for original in ["quill_", "maria.quill", "\"quill\"", "plain.org"] {
        assert!(!everything.contains(original), "{original}");
    }
}

/// Looks the user up as the application would, with what was typed in small letters.
fn assert_user_works(scene: &Scene<'_>, user: &Value, posts: &[Value]) {
    let text = |column: &str| user[column].as_str().unwrap();
    let email = text("email").to_lowercase();
    let handle = text("handle").to_lowercase();

    for lookup in [
        format!("users_by_email WHERE key = '{email}'"),
        format!("users_by_handle WHERE handle = '{handle}'"),
        format!(
            "users_by_email_hash WHERE email_hash = '{}'",
            sha256(&email)
        ),
    ] {
        let found = scene.select(&format!("user FROM $ks.{lookup}"));
        assert_eq!(found, [json!({"user": user["id"]})], "{lookup}");
    }
    assert!(email.ends_with("@example.com"));
    assert!(text("password").starts_with(PASSWORD_SCHEME));
    assert!(text("settings").contains(r#""theme":"dark""#));

    let post = posts
        .iter()
        .find(|post| post["author"] == user["id"])
        .unwrap();
    assert_eq!(post["reply_to"], email);
    assert_eq!(post["body"], format!("Ask {email}"));
    assert_eq!(post["link"], format!("https://app.test/u/{handle}"));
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
    // The peak follows from the size on disk, and another test may have flushed a part of the rows.
    scene.cluster.nodes[0].flush(&scene.keyspace);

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
    scene.write("rules.yaml", "tasks: []\ntasks: []\n");
    let unreadable = scene.ctl("job plan j").exits(4);
    unreadable.says("given twice").omits("looks personal");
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
        .says("Masked, with exceptions")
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
