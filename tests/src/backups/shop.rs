//! A keyspace whose ruleset has masked keys, identities, a subset, `where` and `scrub`.

use crate::{dice::Dice, scene::Scene};

pub const SHOP_TABLES: [&str; 6] = ["users", "logins", "orders", "items", "tickets", "products"];

/// Every part of the ruleset language that needs more than one row or table.
pub const SHOP_RULES: &str = "version: '1.0'
identities:
  user: {columns: [users.id, users.referred_by, orders.user_id, logins.user_id], masks: [{type: imitate_unique}]}
  address: {columns: [users.email, logins.email], masks: [{type: email, fold_case: true}]}
  order: {columns: [orders.id, items.order_id]}
subset: {identity: user, percent: 60}
exempt: {identity: user, values: [3]}
tasks:
- type: mask_table
  table: users
  rules:
  - {column: name, masks: [{type: name}]}
  - {column: phones, masks: [{type: json, transforms: [{path: ['*'], masks: [{type: imitate}]}]}]}
- type: mask_table
  table: orders
  where: total > 0
  others: drop
  rules: [{column: note, masks: [{type: scrub}]}]
- type: mask_table
  table: items
  rules:
  - {column: line, masks: [{type: imitate_unique}]}
  - {column: label, masks: [{type: from_random_text, max: 8}]}
- {type: truncate_table, table: tickets}
keep:
  orders: [total, trace]
  products: '*'
";

/// User n has the orders 2n and 2n + 1, and was referred by the next user.
pub fn load_shop(scene: &Scene<'_>, users: usize) {
    scene.cql(
        "CREATE TABLE $ks.users (id int PRIMARY KEY, email text, name text, phones list<text>, referred_by int);
        CREATE TABLE $ks.logins (email text PRIMARY KEY, user_id int);
        CREATE TABLE $ks.orders (user_id int, id int, total int, note text, trace blob, PRIMARY KEY (user_id, id));
        CREATE TABLE $ks.items (order_id int, line int, label text STATIC, PRIMARY KEY (order_id, line));
        CREATE TABLE $ks.tickets (id int PRIMARY KEY, body text);
        CREATE TABLE $ks.products (id int PRIMARY KEY, tags set<text>)",
    );

    let rows_of = |n: usize| {
        let address = format!("plain-{n}@mail.test");
        let [first, second] = [2 * n, 2 * n + 1];
        // Bytes that do not compress give the table several splits.
        let mut dice = Dice(n as u64);
        let trace: Vec<u8> = (0..600).map(|_| 0x80 | dice.below(128) as u8).collect();
        format!(
            "BEGIN UNLOGGED BATCH USING TIMESTAMP 5 \
             INSERT INTO $ks.users (id, email, name, phones, referred_by) VALUES \
             ({n}, '{address}', 'Ada Plainwell', ['+44 20 7946 {n:04}'], {}) USING TTL 86400; \
             INSERT INTO $ks.logins (email, user_id) VALUES ('{address}', {n}); \
             INSERT INTO $ks.orders (user_id, id, total, note, trace) VALUES \
             ({n}, {first}, 1, 'Write to {address} first', 0x{}); \
             INSERT INTO $ks.orders (user_id, id, total) VALUES ({n}, {second}, {}); \
             INSERT INTO $ks.items (order_id, line, label) VALUES ({first}, 11, 'plain-a'); \
             INSERT INTO $ks.items (order_id, line) VALUES ({first}, 12); \
             INSERT INTO $ks.items (order_id, label) VALUES ({second}, 'plain-b'); \
             INSERT INTO $ks.tickets (id, body) VALUES ({n}, 'From {address}'); \
             INSERT INTO $ks.products (id, tags) VALUES ({n}, {{'new', 'red'}}); \
             APPLY BATCH",
            (n + 1) % users,
            hex::encode(trace),
            n % 2
        )
    };
    scene.cql_all((0..users).map(rows_of));
    scene.write("rules.yaml", SHOP_RULES);
}

pub fn dump(scene: &Scene<'_>, tables: &[&str]) -> Vec<String> {
    let rows_of = |table: &&str| scene.lines(&format!("* FROM $ks.{table}"));
    tables.iter().flat_map(rows_of).collect()
}

/// All that the tables hold, with the write times that the run keeps, and whether a cell expires.
pub fn cells(scene: &Scene<'_>) -> Vec<String> {
    let mut lines = dump(scene, &SHOP_TABLES);
    lines.extend(scene.lines("id, WRITETIME(total), WRITETIME(trace), TTL(total) FROM $ks.orders"));

    let users = scene.select("TTL(email) AS ttl FROM $ks.users");
    let expiring = users.iter().filter(|user| user["ttl"].is_u64()).count();
    lines.push(format!("{expiring} users expire"));
    lines
}
