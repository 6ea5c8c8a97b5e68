//! `identities`, `subset` and `exempt`.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_tests::{Scene, Version, json, scene::entry};
use serde_json::Value;

use crate::shared;

const USERS: i64 = 300;
/// The test account. It was referred by user 4, and its orders are 6 and 7.
const TESTER: i64 = 3;

const MASKS: &str = "version: '1.0'
identities:
  user:
    columns: [users.id, users.referred_by, users.friends, orders.user_id, follows.who, follows.whom]
    masks: [{type: imitate_unique}]
  address:
    columns: [users.email, logins.email]
    masks: [{type: email, fold_case: true}]
  order: {columns: [orders.id, items.order_id, views.order_id]}
exempt: {identity: user, values: [3]}
tasks:
- {type: mask_table, table: users, rules: [{column: name, masks: [{type: from_fixed, value: x}]}]}
keep:
  users: [number]
  orders: [total]
  items: [line, label]
  logins: [number]
  views: [n]
  products: '*'
";

/// `number` is a user's original id, and is kept. User n has the orders 2n and 2n + 1.
fn create_shop(scene: &Scene<'_>) {
    scene.cql(
        "CREATE TABLE $ks.users (id int PRIMARY KEY, number int, email text, name text, \
         referred_by int, friends set<int>);
        CREATE TABLE $ks.logins (email text PRIMARY KEY, number int);
        CREATE TABLE $ks.orders (id int PRIMARY KEY, user_id bigint, total int);
        CREATE TABLE $ks.items (order_id int, line int, label text STATIC, \
         PRIMARY KEY (order_id, line));
        CREATE TABLE $ks.views (order_id int PRIMARY KEY, n counter);
        CREATE TABLE $ks.follows (who int, whom int, PRIMARY KEY (who, whom));
        CREATE TABLE $ks.products (id int PRIMARY KEY)",
    );
    load_shop(scene);
}

fn load_shop(scene: &Scene<'_>) {
    let rows_of = |n: i64| {
        let next = (n + 1) % USERS;
        let first = 2 * n;
        let second = first + 1;
        [
            format!(
                "INSERT INTO $ks.users (id, number, email, name, referred_by, friends) VALUES \
                 ({n}, {n}, 'Plain-{n}@mail.test', 'Name {n}', {next}, {{{TESTER}, {next}}}) \
                 USING TTL 86400 AND TIMESTAMP 5"
            ),
            format!("INSERT INTO $ks.logins (email, number) VALUES ('plain-{n}@mail.test', {n})"),
            format!("INSERT INTO $ks.orders (id, user_id, total) VALUES ({first}, {n}, 1)"),
            format!("INSERT INTO $ks.orders (id, user_id, total) VALUES ({second}, {n}, 0)"),
            format!("INSERT INTO $ks.items (order_id, line, label) VALUES ({first}, 1, 'a')"),
            format!("INSERT INTO $ks.items (order_id, label) VALUES ({second}, 'no lines')"),
            format!("UPDATE $ks.views SET n = n + 2 WHERE order_id = {first}"),
            format!("INSERT INTO $ks.follows (who, whom) VALUES ({n}, {TESTER})"),
            format!("INSERT INTO $ks.products (id) VALUES ({n})"),
        ]
    };
    scene.cql_all((0..USERS).flat_map(rows_of));
    scene.cql("INSERT INTO $ks.items (order_id, line) VALUES (-1, 1)");
}

fn numbers(scene: &Scene<'_>, column: &str, table: &str) -> BTreeSet<i64> {
    let rows = scene.select(&format!("{column} FROM {table}"));
    rows.iter().filter_map(|row| row[column].as_i64()).collect()
}

fn table<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut tables = report["tables"].as_array().unwrap().iter();
    let ending = format!(".{name}");
    let is_wanted = |table: &&Value| table["name"].as_str().unwrap().ends_with(&ending);
    tables.find(is_wanted).unwrap()
}

/// Asserts that every reference leads where it did, and that only the test account is unmasked.
/// Returns each user's masked id, by the original one.
fn assert_joins(scene: &Scene<'_>) -> BTreeMap<i64, i64> {
    let users = scene.select("* FROM $ks.users");
    let number = |row: &Value, column: &str| row[column].as_i64().unwrap();
    let ids: BTreeMap<i64, i64> = users
        .iter()
        .map(|user| (number(user, "number"), number(user, "id")))
        .collect();
    let logins = scene.select("* FROM $ks.logins");
    assert_eq!(logins.len(), users.len());

    for user in &users {
        let n = number(user, "number");
        let next = ids.get(&((n + 1) % USERS)).copied();
        let friends: BTreeSet<i64> = next.into_iter().chain([TESTER]).collect();
        assert_eq!(user["referred_by"], json!(next));
        assert_eq!(user["friends"], json!(friends));

        let email = user["email"].as_str().unwrap();
        let login = json!({"email": email.to_lowercase(), "number": n});
        assert!(logins.contains(&login), "{user}");

        let is_unmasked = [
            user["id"] == n,
            email.starts_with("Plain-"),
            user["name"] != "x",
        ];
        assert_eq!(is_unmasked, [n == TESTER; 3], "{user}");
    }

    for order in scene.select("* FROM $ks.orders") {
        assert_eq!(order["user_id"], ids[&(number(&order, "id") / 2)]);
    }
    let masked_ids: BTreeSet<i64> = ids.values().copied().collect();
    assert_eq!(numbers(scene, "who", "$ks.follows"), masked_ids);
    assert_eq!(numbers(scene, "whom", "$ks.follows"), [TESTER].into());
    ids
}

#[test]
fn a_subset_is_the_same_users_in_every_table_and_on_every_night() {
    let mut source = shared(Version::V4);
    let mut target = shared(Version::V5);
    create_shop(&source);

    // A second keyspace has the same name on both sides.
    let crm = source.fill("$ks_crm");
    source.create_keyspace(&crm);
    target.create_keyspace(&crm);
    source.cql("CREATE TABLE $ks_crm.calls (id int PRIMARY KEY, orders map<int, text>)");
    source.cql_all((0..USERS).map(|n| {
        let order = 2 * n;
        format!("INSERT INTO $ks_crm.calls (id, orders) VALUES ({n}, {{{order}: 'late'}})")
    }));

    source.use_role(&["SELECT"]);
    source.cql("GRANT SELECT ON KEYSPACE $ks_crm TO $ks");
    let mut prod = entry(source.cluster);
    prod["username"] = json!(source.keyspace);
    prod["password_file"] = json!(source.folder.join("role.password"));
    prod["maskable"] = json!(false);
    let from = json!({"cluster": "prod", "keyspace": source.keyspace});
    target.set("clusters.prod", prod).set("jobs.j.source", from);

    let rules =
        MASKS.replace(
            "views.order_id",
            &format!("views.order_id, {crm}.calls.orders"),
        ) + &format!("  {crm}.calls: [id, orders]\nsubset: {{identity: user, percent: 20}}\n");
    target.write("rules.yaml", &rules);

    let plan = target.start().json("job plan j");
    let run = target.run("succeeded");

    let ids = assert_joins(&target);
    let users: BTreeSet<i64> = ids.keys().copied().collect();
    assert!((35..90).contains(&users.len()) && users.contains(&TESTER));

    let first_orders: BTreeSet<i64> = users.iter().map(|n| 2 * n).collect();
    let orders: BTreeSet<i64> = users.iter().flat_map(|n| [2 * n, 2 * n + 1]).collect();
    assert_eq!(numbers(&target, "id", "$ks.orders"), orders);
    assert_eq!(numbers(&target, "order_id", "$ks.items"), orders);
    assert_eq!(numbers(&target, "order_id", "$ks.views"), first_orders);
    assert_eq!(numbers(&target, "n", "$ks.views"), [2].into());
    assert_eq!(numbers(&target, "id", &format!("{crm}.calls")), users);
    assert_eq!(target.lines("id FROM $ks.products").len(), USERS as usize);

    let tester = target.select("WRITETIME(name) AS w, TTL(email) AS t FROM $ks.users WHERE id = 3");
    assert!(tester[0]["w"] == 5 && tester[0]["t"].is_number());

    let kept = users.len() as i64;
    for (name, rows, staying) in [
        ("users", USERS, kept),
        ("items", 2 * USERS + 1, 2 * kept),
        ("calls", USERS, kept),
        ("products", USERS, USERS),
    ] {
        assert_eq!(table(&plan, name)["estimated_rows_staying"], staying);
        assert_eq!(table(&run, name)["rows"], rows, "{name}");
        assert_eq!(table(&run, name)["rows_cut"], rows - staying, "{name}");
    }
    assert_eq!(table(&run, "users")["rows_exempted"], 1);
    assert_eq!(table(&run, "users")["rows_masked"], kept - 1);
    target.ok("job check j --max-age 1h");
    target
        .ok("job plan j")
        .says(&format!("about 300 rows, of which {kept} will stay"));

    // On the next night, the orders that a `where` drops take their items with them.
    let task = "- {type: mask_table, table: orders, where: total > 0, others: drop, \
        rules: [{column: total, masks: [{type: do_nothing}]}]}\nkeep:";
    target.write("rules.yaml", &rules.replace("keep:", task));
    target
        .ok("job run j")
        .says(&format!("{kept} of 300 rows of"))
        .says("Left unmasked under `exempt`:");

    assert_eq!(assert_joins(&target), ids);
    assert_eq!(numbers(&target, "order_id", "$ks.items"), first_orders);
}

#[test]
fn in_place_a_subset_is_refused_and_test_accounts_stay_as_they_are() {
    let mut scene = shared(Version::V5);
    create_shop(&scene);
    let originals = scene.lines("* FROM $ks.users");

    let subset = "subset: {identity: user, percent: 20}";
    scene.write("rules.yaml", &format!("{MASKS}{subset}"));
    scene.start();
    for command in ["job plan j", "job run j"] {
        let reply = scene.ctl(command).exits(4);
        reply.says("cannot take a subset").says("rules.yaml:20:9");
    }
    assert_eq!(scene.lines("* FROM $ks.users"), originals);

    scene.write("rules.yaml", &MASKS.replace("[3]", "[3, 9999]"));
    scene
        .ok("job run j")
        .says("this exempt value has no row in the home table of `user`");
    let ids = assert_joins(&scene);
    assert_eq!(ids.len(), USERS as usize);

    // The exempt rows are not taken for originals that have come back.
    scene.ok("job check j --max-age 1h");
    scene.run("skipped");

    // Real ones are.
    for name in ["users", "logins", "orders", "follows"] {
        scene.cql(&format!("TRUNCATE $ks.{name}"));
    }
    load_shop(&scene);
    let check = scene.ctl("job check j --max-age 1h");
    check.exits(1).says("original rows are back");
    scene.run("succeeded");
    assert_eq!(assert_joins(&scene), ids);
}
