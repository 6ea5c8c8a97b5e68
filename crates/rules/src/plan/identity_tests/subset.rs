//! Which rows a subset keeps.

use super::{Job, Table};

const USERS: Table<'_> = ("users", "*id int", &["1", "2", "3"]);
const USERS_1_AND_2: &str = "subset: {identity: user, values: [1, 2]}";

#[test]
fn a_chain_keeps_the_users_orders_and_those_orders_items() {
    let job = Job::new(
        &[
            USERS,
            (
                "orders",
                "*id int; buyer bigint; seller text",
                &["10|1|2", "11|1|3", "12|3|1", "13|2", "14"],
            ),
            (
                "crm.items",
                "*order_id int; +product int",
                &["10|7", "11|7", "12|8", "13|7", "14|7", "99|7"],
            ),
            ("products", "*id int", &["7", "8", "9"]),
        ],
        &format!(
            "identities:
  order: {{columns: [orders.id, crm.items.order_id]}}
  user: {{columns: [users.id, orders.buyer, orders.seller]}}
  product: {{columns: [products.id, crm.items.product]}}
{USERS_1_AND_2}"
        ),
    );

    assert_eq!(job.column(0, 0), ["1", "2"]);
    assert_eq!(job.column(1, 0), ["10", "13", "14"]);
    assert_eq!(job.column(2, 0), ["10", "13", "14"]);
    assert_eq!(job.column(3, 0), ["7", "8", "9"]);
}

#[test]
fn a_circle_stays_unless_a_part_of_it_is_cut() {
    let job = Job::new(
        &[
            USERS,
            (
                "orders",
                "*id int; user int; next int",
                &["10|1|11", "11|2|10", "20|1|21", "21|1|22", "22|3|20"],
            ),
        ],
        &format!(
            "identities:
  user: {{columns: [users.id, orders.user]}}
  order: {{columns: [orders.id, orders.next]}}
{USERS_1_AND_2}"
        ),
    );

    assert_eq!(job.column(1, 0), ["10", "11"]);
}

#[test]
fn the_home_table_loses_references_and_other_tables_lose_rows() {
    for (ty, path, input, left) in [
        ("int", "", "3@1", ""),
        ("int", "", "2@1~50", "2@1~50"),
        ("set<int>", "", "[2,3]@1~50", "[2]@1~50"),
        ("list<int>", "", "[3,3]@1", ""),
        ("frozen<list<int>>", "", "[3,2,1]@1", "[2,1]@1"),
        ("map<int, text>", "", "{2:'a',3:'b'}@1", r#"{"2":"a"}@1"#),
        ("map<text, int>", "", "{'a':3,'b':2}@1", r#"{"b":2}@1"#),
        (
            "address",
            ".zip",
            "{street:'s',zip:3}@1",
            r#"{"street":"s","zip":null}@1"#,
        ),
        (
            "set<frozen<address>>",
            ".zip",
            "[{street:'s',zip:3},{street:'t',zip:1}]@1",
            r#"[{"street":"t","zip":1}]@1"#,
        ),
    ] {
        let columns = format!("*id int; c {ty}");
        let rows = [&*format!("1|{input}"), "3"];
        let job = Job::new(
            &[("users", &columns, &rows), ("t", &columns, &rows[..1])],
            &format!(
                "keep: {{t: [id]}}
identities: {{user: {{columns: [users.id, users.c{path}, t.c{path}]}}}}
{USERS_1_AND_2}"
            ),
        );

        assert_eq!(job.column(0, 0), ["1"]);
        assert_eq!(job.column(0, 1)[0].replace(' ', ""), left, "{ty}");
        assert_eq!(job.shown(1).len(), usize::from(input == left), "{ty}");
    }
}

#[test]
fn a_reference_in_the_homes_key_takes_the_row_and_what_hangs_on_it() {
    let job = Job::new(
        &[
            ("users", "*org int; +id int", &["7|1", "8|2", "8|3"]),
            ("orgs", "*id int; owner int", &["7|1", "8|3"]),
            ("orders", "*user int", &["1", "2", "3"]),
        ],
        &format!(
            "identities:
  user: {{columns: [users.id, orgs.owner, orders.user]}}
  org: {{columns: [orgs.id, users.org]}}
{USERS_1_AND_2}"
        ),
    );

    assert_eq!(job.shown(0), ["7|1"]);
    assert_eq!(job.shown(2), ["1"]);
    assert!(job.warnings[0].message.contains("cannot become null"));
}

#[test]
fn values_are_compared_as_the_masks_see_them() {
    const ID: &str = "3f2b1c9e-7d4a-4e8b-9c6f-1a2b3c4d5e6f";
    let user = format!("{ID}|Ada@X");
    let logins = [
        "1||ada@x",
        "2||ada+news@x",
        "3||bo@x",
        &format!("4|{}", ID.to_uppercase()),
    ];

    for (options, expected) in [
        ("", &["4"][..]),
        ("fold_case: true", &["1", "4"]),
        ("fold_case: true, fold_tag: true", &["1", "2", "4"]),
    ] {
        let job = Job::new(
            &[
                ("users", "*id uuid; email text", &[&user]),
                ("logins", "*k int; user text; email text", &logins),
            ],
            &format!(
                "identities:
  user: {{columns: [users.id, logins.user]}}
  address: {{columns: [users.email, logins.email], masks: [{{type: email, {options}}}]}}
subset: {{identity: user, values: [{ID}]}}"
            ),
        );

        assert_eq!(job.column(1, 0), expected, "{options}");
    }
}

#[test]
fn a_percentage_is_the_same_everywhere_and_part_of_every_larger_one() {
    let ids: Vec<String> = (0..2000).map(|id| id.to_string()).collect();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    let chosen = |percent: &str| {
        let job = Job::new(
            &[("users", "*id int", &ids), ("t", "*user text", &ids)],
            &format!(
                "identities: {{user: {{columns: [users.id, t.user]}}}}
subset: {{identity: user, percent: {percent}}}"
            ),
        );
        assert_eq!(job.shown(0), job.shown(1));
        job.shown(0)
    };

    let five = chosen("5");
    let twenty = chosen("20");
    assert!((70..130).contains(&five.len()) && (340..460).contains(&twenty.len()));
    assert!(five.iter().all(|id| twenty.contains(id)));
    assert_eq!(chosen("100").len(), 2000);
    // Users rely on getting the same people from every release.
    assert_eq!(five[..4].join(" "), "0 3 6 17");
}
