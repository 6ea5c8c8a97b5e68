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
fn a_number_is_one_value_in_every_layout() {
    for (mask, listed, rows) in [
        (
            "phone",
            "+44 20 7946 0958",
            ["00442079460958", "020 7946 0958", "020 7946 0959"],
        ),
        (
            "iban",
            "GB82 WEST 1234 5698 7654 32",
            [
                "GB82WEST12345698765432",
                "gb82 west 1234 5698 7654 32",
                "DE89370400440532013000",
            ],
        ),
    ] {
        let job = Job::new(
            &[("t", "*k text", &rows)],
            &format!(
                "identities: {{number: {{columns: [t.k], masks: [{{type: {mask}}}]}}}}
subset: {{identity: number, values: ['{listed}']}}"
            ),
        );

        assert_eq!(job.shown(0).len(), 2, "{mask}");
    }
}

#[test]
fn the_manuals_ruleset_decides_every_column() {
    let page = include_str!("../../../../../docs/identities.md");
    let (_, rest) = page.split_once("```yaml\nversion: \"1.0\"\n").unwrap();
    let (ruleset, _) = rest.split_once("```").unwrap();

    let job = Job::new(
        &[
            (
                "users",
                "*id int; email text; name text; referred_by int",
                &["3|qa@x|Test|1", "17", "1|ada@x"],
            ),
            ("logins", "*email text", &["QA@x", "ada@x"]),
            ("orders", "*id int; user_id int; total int", &["5|3", "6|1"]),
            (
                "items",
                "*order_id int; +line int; product_id int",
                &["5|1", "6|1"],
            ),
            ("crm.contacts", "*user_id int; called_at date", &[]),
            ("products", "*id int", &[]),
        ],
        ruleset,
    );

    assert!(job.tables.iter().all(|(plan, _)| plan.unlisted.is_empty()));
    assert_eq!(job.shown(0), ["3|qa@x|Test", "17"]);
    assert_eq!(job.shown(1), ["QA@x"]);
    assert_eq!(job.shown(3), ["5|1"]);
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
