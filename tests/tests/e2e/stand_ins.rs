//! An application's lookups, joins and time order work on the masks' stand-ins.

use cassmask_tests::{Value, Version};
use sha2::{Digest, Sha256};

use crate::shared;

const SCHEMA: &str = "
    CREATE TABLE $ks.users (id int PRIMARY KEY, first text, last text, email text, hash text);
    CREATE TABLE $ks.logins (email text, phone text, iban text, name text, hash blob,
        PRIMARY KEY (email, phone, iban));
    CREATE TABLE $ks.guests (id int PRIMARY KEY, first text, name text);
    CREATE TABLE $ks.events (day date, id timeuuid, at timestamp, step int,
        PRIMARY KEY (day, id)) WITH CLUSTERING ORDER BY (id DESC)";

const RULES: &str = "tasks:
- type: mask_table
  table: users
  rules:
  - {column: first, masks: [{type: name}]}
  - {column: last, masks: [{type: name}]}
  - &email {column: email, masks: [{type: email, style: name}]}
  - &hash {column: hash, masks: [{type: from_column, source_column: email}, {type: digest}]}
- type: mask_table
  table: logins
  rules:
  - *email
  - *hash
  - {column: phone, masks: [{type: phone}]}
  - {column: iban, masks: [{type: iban}]}
  - {column: name, masks: [{type: name}]}
- type: mask_table
  table: guests
  rules:
  - {column: first, hash_columns: [id], masks: [{type: name}]}
  - {column: name, hash_columns: [id], masks: [{type: name}]}
- type: mask_table
  table: events
  rules:
  - {column: day, masks: [{type: shift_time}]}
  - {column: id, masks: [{type: shift_time}]}
  - {column: at, masks: [{type: shift_time}]}";

const PEOPLE: [(&str, &str); 3] = [("Ada", "Lovelace"), ("Alan", "Turing"), ("Grace", "Hopper")];
const GUESTS: usize = 20;

/// 2024-01-31 at midnight, in milliseconds.
const FIRST_DAY: u64 = 1_706_659_200_000;
const DAYS: usize = 3;
const EVENTS_A_DAY: usize = 24;

fn text<'a>(row: &'a Value, column: &str) -> &'a str {
    row[column].as_str().unwrap()
}

fn insert_person(id: usize) -> [String; 2] {
    let (first, last) = PEOPLE[id];
    let email = format!("{first}.{last}@engines.org").to_lowercase();
    [
        format!(
            "INSERT INTO $ks.users (id, first, last, email, hash) \
             VALUES ({id}, '{first}', '{last}', '{email}', 'stale')"
        ),
        format!(
            "INSERT INTO $ks.logins (email, phone, iban, name, hash) VALUES ('{email}', \
             '+44 20 7946 095{id}', 'GB82WEST12345698765432', '{first} {last}', 0x00)"
        ),
    ]
}

/// One event each hour, from midnight on, with a timeuuid of one node.
fn insert_event(step: usize) -> String {
    let at = FIRST_DAY + step as u64 * 3_600_000;

    // A timeuuid counts steps of 100 ns from 1582.
    let ticks = at * 10_000 + 0x01b2_1dd2_1381_4000;
    let low = ticks as u32;
    let middle = (ticks >> 32) as u16;
    let high = ticks >> 48;
    let id = format!("{low:08x}-{middle:04x}-1{high:03x}-9a3b-0242ac120002");

    format!("INSERT INTO $ks.events (day, id, at, step) VALUES (toDate({id}), {id}, {at}, {step})")
}

#[test]
fn names_and_digests_agree_across_tables_and_shifted_times_keep_order_and_days() {
    let mut scene = shared(Version::V5);
    scene.cql(SCHEMA);
    scene.cql_all((0..PEOPLE.len()).flat_map(insert_person));
    scene.cql_all((0..DAYS * EVENTS_A_DAY).map(insert_event));
    scene.cql_all((0..GUESTS).map(|id| {
        format!("INSERT INTO $ks.guests (id, first, name) VALUES ({id}, 'Mary', 'Mary Smith')")
    }));
    let old_days = scene.lines("DISTINCT day FROM $ks.events");

    let keep = "keep: {users: [id], guests: [id], events: [step]}";
    scene.rules(&format!("{RULES}\n{keep}"));
    scene.start().run("succeeded");

    for (id, (old_first, old_last)) in PEOPLE.into_iter().enumerate() {
        let user = &scene.select(&format!("* FROM $ks.users WHERE id = {id}"))[0];
        let first = text(user, "first");
        let last = text(user, "last");
        let email = text(user, "email");
        assert!(first != old_first && last != old_last);
        assert!(email.starts_with(&format!("{first}.{last}.").to_lowercase()));

        let hash = format!("{:x}", Sha256::digest(email));
        let login = &scene.select(&format!("* FROM $ks.logins WHERE email = '{email}'"))[0];
        assert_eq!(text(login, "name"), format!("{first} {last}"));
        assert_eq!(text(user, "hash"), hash);
        assert_eq!(text(login, "hash"), format!("0x{hash}"));
        assert_ne!(text(login, "phone"), format!("+44 20 7946 095{id}"));
        assert_ne!(text(login, "iban"), "GB82WEST12345698765432");
    }

    // With `hash_columns`, namesakes get different names, which still agree within each row.
    let mut names = std::collections::BTreeSet::new();
    for guest in scene.select("* FROM $ks.guests") {
        let name = text(&guest, "name");
        assert!(name.starts_with(&format!("{} ", text(&guest, "first"))));
        names.insert(name.to_owned());
    }
    assert!(names.len() > GUESTS / 2);

    let new_days = scene.lines("DISTINCT day FROM $ks.events");
    assert!(new_days.len() == DAYS && new_days.iter().all(|day| !old_days.contains(day)));

    let events = scene.select(
        "day, id, at, step, toDate(at) AS day_of_time, toTimestamp(id) AS time_of_id \
         FROM $ks.events",
    );
    assert_eq!(events.len(), DAYS * EVENTS_A_DAY);
    for day in events.chunks(EVENTS_A_DAY) {
        let newest = day[0]["step"].as_u64().unwrap();
        for (event, age) in day.iter().zip(0..) {
            assert_eq!(event["step"], newest - age);
            assert_eq!(event["day"], day[0]["day"]);
            assert_eq!(event["day"], event["day_of_time"]);
            assert_eq!(event["at"], event["time_of_id"]);
            assert!(!text(event, "id").ends_with("0242ac120002"));
        }
    }
}
