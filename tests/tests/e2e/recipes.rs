//! Runs the recipes of docs/recipes.md as they are printed.

use std::{
    fs::{self, Permissions},
    io::{Read, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::Command,
    thread,
};

use cassmask_tests::{Reply, Scene, Value, Version, json, manual, process, tools::program};

use crate::shared;

const PAGE: &str = include_str!("../../../docs/recipes.md");
const USERS: usize = 200;
/// The SHA-256 of `let-me-in`.
const KNOWN_HASH: &str = "a3ee786b5707c27d42570785081ec17f5c7db9262a01366af362a1aa61a420b9";

fn blocks(heading: &str) -> Vec<&'static str> {
    manual::blocks(PAGE, heading)
}

fn schema() -> &'static str {
    blocks("Recipes")[0]
}

fn base_ruleset() -> &'static str {
    blocks("A consistent person")[0]
}

fn with_user_identity(last_lines: &str) -> String {
    let identities = format!("identities:\n{}", blocks("Test accounts")[0]);
    base_ruleset().replace("identities:\n", &identities) + last_lines
}

fn source() -> Scene<'static> {
    let source = shared(Version::V5);
    source.cql(
        schema()
            .replace("shop.", "$ks.")
            .trim()
            .trim_end_matches(';'),
    );

    let first_names = ["Ada", "Grace", "Edsger", "Barbara", "Niklaus"];
    let last_names = ["Lovelace", "Hopper", "Dijkstra", "Liskov"];
    source.cql_all((1..=USERS).flat_map(|id| {
        let first = first_names[id % 5];
        let last = last_names[id % 4];
        let email = format!("{first}.{last}@mail{id}.test");
        [
            format!(
                "INSERT INTO $ks.users (id, first_name, last_name, email, password_hash) \
                 VALUES ({id}, '{first}', '{last}', '{email}', 'hash-of-{id}')"
            ),
            format!(
                "INSERT INTO $ks.logins (email, user_id) VALUES ('{}', {id})",
                email.to_lowercase()
            ),
            format!(
                "INSERT INTO $ks.orders (user_id, id, ship_to, note) \
                 VALUES ({id}, 1, '{first} {last}', 'Ring {first} {last} at the door')"
            ),
        ]
    }));
    source
}

fn target_of(source: &Scene<'_>) -> Scene<'static> {
    let mut target = shared(Version::V5);
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target
}

fn copy_with(target: &mut Scene<'_>, ruleset: &str) -> Value {
    target.write("rules.yaml", ruleset);
    target.start().run("succeeded")
}

fn text(row: &Value, column: &str) -> String {
    row[column].as_str().unwrap().to_owned()
}

fn ids(scene: &Scene<'_>, column: &str, table: &str) -> Vec<i64> {
    let rows = scene.select(&format!("{column} FROM $ks.{table}"));
    let mut ids: Vec<_> = rows
        .iter()
        .map(|row| row[column].as_i64().unwrap())
        .collect();
    ids.sort_unstable();
    ids
}

#[test]
fn a_person_is_one_in_every_table_and_logs_in_with_the_known_password() {
    let source = source();
    let mut target = target_of(&source);
    let old_rule = "      - {column: password_hash, masks: [{type: imitate}]}\n";
    let new_rule = blocks("Log in with a known password")[0];
    copy_with(&mut target, &base_ruleset().replace(old_rule, new_rule));

    let users = target.select("* FROM $ks.users");
    assert_eq!(users.len(), USERS);
    for user in users {
        let id = &user["id"];
        let email = text(&user, "email");
        let login = target.select(&format!("user_id FROM $ks.logins WHERE email = '{email}'"));
        assert_eq!(login, [json!({"user_id": id})]);
        assert_eq!(user["password_hash"], KNOWN_HASH);

        let first = text(&user, "first_name");
        let full = format!("{first} {}", text(&user, "last_name"));
        let order = &target.select(&format!("* FROM $ks.orders WHERE user_id = {id}"))[0];
        assert_eq!(text(order, "ship_to"), full);
        assert_eq!(text(order, "note"), format!("Ring {full} at the door"));
        assert!(email.starts_with(&first.to_lowercase()), "{email}: {first}");
        assert!(!full.contains("Hopper"));
    }
}

#[test]
fn a_subset_has_its_test_account_unmasked() {
    let source = source();
    let mut target = target_of(&source);
    let last_lines = [blocks("Test accounts")[1], blocks("A subset")[0]].concat();
    copy_with(&mut target, &with_user_identity(&last_lines));

    let account = "* FROM $ks.users WHERE id = 1";
    assert_eq!(target.select(account), source.select(account));
    let login = "user_id FROM $ks.logins WHERE email = 'grace.hopper@mail1.test'";
    assert_eq!(target.select(login), [json!({"user_id": 1})]);

    let users = ids(&target, "id", "users");
    assert!((20..70).contains(&users.len()), "{users:?}");
    assert_eq!(ids(&target, "user_id", "logins"), users);
    assert_eq!(ids(&target, "user_id", "orders"), users);
    target.ok("run report 1").says("Exempt rows and values");
}

#[test]
fn a_kept_note_needs_its_exception_and_a_failed_night_is_posted() {
    let source = source();
    source.cql("TRUNCATE $ks.orders");
    source.cql("INSERT INTO $ks.orders (user_id, id, note) VALUES (1, 1, 'ask support@gmail.com')");
    let keeping_notes = base_ruleset()
        .replace("      - {column: note, masks: [{type: scrub}]}\n", "")
        .replace("[user_id, id]", "[user_id, id, note]");

    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", webhook.local_addr().unwrap());
    let mut target = target_of(&source);
    target.write("notify", blocks("A failed night posted to a webhook")[0]);
    fs::set_permissions(target.folder.join("notify"), Permissions::from_mode(0o755)).unwrap();
    target.set("jobs.j.on_finish", json!(["./notify", address]));
    target.env.push(("no_proxy", "*".into()));

    // The run that succeeds comes first, so a post of it would be the one that arrives.
    copy_with(
        &mut target,
        &(keeping_notes.clone() + blocks("Free text")[0]),
    );
    target
        .ok("run report 1")
        .says("the addresses of our own staff");
    let posted = thread::spawn(move || first_post(&webhook));
    target.write("rules.yaml", &keeping_notes);
    target.stop();
    target.start().ctl("job run j").exits(4);

    let posted = posted.join().unwrap();
    assert!(posted.contains(r#"{"text":"Run 2 of j: failed. personal data is left in"#));
    assert!(!posted.contains("support@"));
}

fn first_post(webhook: &TcpListener) -> String {
    let (mut stream, _) = webhook.accept().unwrap();
    let mut request = Vec::new();
    while !request.ends_with(b"\"}") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        request.extend(byte);
    }

    stream
        .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
        .unwrap();
    String::from_utf8(request).unwrap()
}

#[test]
fn a_migration_that_adds_a_column_fails_the_check() {
    let folder = process::folder("recipe");
    fs::create_dir(folder.join("migrations")).unwrap();
    fs::write(folder.join("migrations/V1__shop.cql"), schema()).unwrap();
    fs::write(folder.join("shop.yaml"), base_ruleset()).unwrap();

    let mut words = blocks("A check in CI")[0].split_whitespace();
    let mut check = Command::new(program(words.next().unwrap()));
    check.args(words).current_dir(&folder);
    Reply::of(&mut check).exits(0);

    let migration = "ALTER TABLE shop.users ADD phone text;";
    fs::write(folder.join("migrations/V2__phone.cql"), migration).unwrap();
    Reply::of(&mut check).exits(1).says("shop.users.phone");
}
