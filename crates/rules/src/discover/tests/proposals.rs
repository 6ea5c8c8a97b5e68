//! What the proposed ruleset does to rows.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{propose, run, sample};
use crate::discover::Sample;

fn proposed(samples: &[Sample]) -> String {
    propose("shop", samples, None).ruleset
}

fn rows(count: usize, row: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(row).collect()
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[test]
fn logins_and_hashes_lead_to_the_same_user() {
    let address = |n: usize| format!("ada{n}@mail.test");
    let login = |n: usize| match n % 3 {
        0 => address(n),
        1 => format!("zed_{n}"),
        _ => format!("+4420794600{n:02}"),
    };
    let user = |n| {
        format!(
            "{n}|{}|Ada{n}@Mail.test|+4420794600{n:02}|Zed_{n}",
            sha256(&address(n))
        )
    };
    let samples = [
        sample(
            "users",
            "*id int; avatar text; email text; phone text; username text",
            &rows(12, user),
        ),
        sample(
            "by_mail",
            "*k text; user_id int",
            &rows(12, |n| format!("{}|{n}", address(n))),
        ),
        sample(
            "by_name",
            "*k text; user_id int",
            &rows(12, |n| format!("zed_{n}|{n}")),
        ),
        sample(
            "by_hash",
            "*k text; user_id int",
            &rows(12, |n| format!("{}|{n}", sha256(&address(n)))),
        ),
        sample(
            "by_any",
            "*k text; user_id int",
            &rows(12, |n| format!("{}|{n}", login(n))),
        ),
    ];

    let text = proposed(&samples);
    let masked = run(&samples, &text);

    assert!(
        text.contains("# subset: {identity: user, percent: 5}"),
        "{text}"
    );
    for (n, user) in masked[0].iter().enumerate() {
        let [_, hash, email, phone, name] = &user[..] else {
            panic!("{user:?}");
        };
        assert!(email.ends_with("@example.com") && !name.starts_with("zed"));
        assert_eq!(*hash, sha256(email), "{text}");

        let keys: Vec<&String> = masked[1..].iter().map(|table| &table[n][0]).collect();
        assert_eq!(
            keys,
            [email, name, hash, [email, name, phone][n % 3]],
            "{text}"
        );
    }
}

#[test]
fn case_is_not_folded_where_keys_would_collide() {
    let samples = [sample(
        "users",
        "*email text",
        &["Ada@mail.test", "ada@mail.test"],
    )];
    let discovery = propose("shop", &samples, None);

    let masked = run(&samples, &discovery.ruleset);

    assert_ne!(masked[0][0], masked[0][1]);
    assert!(discovery.findings[0].message.contains("letter case"));
}

#[test]
fn structure_stays_and_what_is_personal_goes() {
    const HASH: &str =
        "$argon2id$v=19$m=65536,t=3,p=4$c29tZXNhbHRzb21lc2FsdA$RdescudvJCsgt3ubbdWRWJTmaaJObG";
    // A column, its sampled value, a value that the sample did not see, what stays, and what goes.
    let cases = [
        (
            "password text",
            HASH,
            HASH,
            "$argon2id$v=19$m=65536,t=3,p=4$",
            "RdescudvJ",
        ),
        ("password text", HASH, "hunter2$", "", "hunter2"),
        ("reset_code text", "481516", "234223", "", "234223"),
        (
            "page text",
            "https://x.test/a",
            "https://x.test/u/zed_99",
            "https://x.test/u/",
            "zed_99",
        ),
        (
            "comment text",
            "nice",
            "write to ada@lovelace.org soon",
            "write to ",
            "lovelace",
        ),
        (
            "device text",
            "Maria Smith's iPhone",
            "Maria Smith's iPad",
            "'s iPad",
            "Smith",
        ),
        (
            "device text",
            "Maria's iPhone",
            "Maria's iPad",
            "'s iPad",
            "Maria",
        ),
        (
            "iban text",
            "GB82WEST12345698765432",
            "GB82WEST12345698765432",
            "WEST",
            "98765432",
        ),
        (
            "last_ip text",
            "203.0.113.7",
            "203.0.113.7:80",
            "",
            "203.0.113",
        ),
        (
            "photo_url text",
            "https://x.test/p/81723.png",
            "https://x.test/p/99172.png",
            "https://x.test/p/",
            "99172",
        ),
        ("latitude double", "53.81", "53.8123", "", "53.8123"),
        (
            "card text",
            "4111 1111 1111 1111",
            "4111 1111 1111 1111",
            " ",
            "1111 1111",
        ),
        (
            "doc text",
            r#"{"theme": "dark", "to": "ada@lovelace.org"}"#,
            r#"{"theme": "light", "new": "Okafor"}"#,
            r#""theme": "light""#,
            "Okafor",
        ),
        (
            "doc text",
            r#"{"theme": "dark"}"#,
            r#"{"theme": "dark", "to": "ada@lovelace.org"}"#,
            r#""theme": "dark""#,
            "lovelace",
        ),
        (
            "doc text",
            r#"{"phone": "5550100123"}"#,
            r#"{"phone": {"home": "5550100999"}}"#,
            "phone",
            "5550100999",
        ),
        (
            "home frozen<address>",
            "{street: '1 Mill Lane', zip: 90210}",
            "{street: '2 Mill Lane', zip: 90210}",
            "street",
            "Mill Lane",
        ),
    ];

    for (column, seen, unseen, stays, goes) in cases {
        let columns = format!("*id int; name text; username text; {column}");
        let rows = [seen, unseen].map(|value| format!("1|Maria Smith|zed_99|{value}@1"));
        let text = proposed(&[sample("users", &columns, &rows[..1])]);

        let masked = run(&[sample("users", &columns, &rows)], &text);

        let value = &masked[0][1][3];
        assert!(
            value.contains(stays) && !value.contains(goes),
            "{value}\n{text}"
        );
    }
}

#[test]
fn a_field_is_masked_in_each_of_its_forms() {
    let row = |n: usize| match n {
        0 => r#"0|{"phone": ["555010000"]}"#.into(),
        1 => r#"1|{"phone": {"home": "555010001", "type": "fixed"}}"#.into(),
        _ => format!(r#"{n}|{{"phone": "555-0100{n:02}"}}"#),
    };
    let samples = [sample("t", "*id int; doc text", &rows(20, row))];
    let text = proposed(&samples);

    let masked = format!("{:?}", run(&samples, &text));

    assert!(
        !masked.contains("0100") && masked.contains("fixed"),
        "{masked}\n{text}"
    );
    assert!(text.contains("# doc.phone.home: "), "{text}");
}

#[test]
fn keys_that_are_data_are_masked_and_never_printed() {
    let row = |n| format!(r#"{n}|{{"zed{n}": {{"mail": "x{n}@mail.test"}}}}@1"#);
    let samples = [sample("t", "*id int; doc text", &rows(20, row))];
    let text = proposed(&samples);

    let masked = format!("{:?}", run(&samples, &text));

    assert!(!text.contains("zed") && !masked.contains("zed"), "{text}");
}

#[test]
fn only_tables_of_credentials_are_emptied() {
    for (table, columns, is_emptied) in [
        ("login_codes", "*user uuid; code text", true),
        ("password_reset", "*key text; user uuid", true),
        ("team_invitations", "*id uuid; code text; email text", true),
        ("sessions", "*id uuid; expires_at timestamp", true),
        ("users_by_reset_key", "*reset_key text; id uuid", true),
        ("country_codes", "*code text; name text", false),
        ("sessions", "*id uuid; speaker text", false),
        ("user_credentials", "*email text; password text", false),
    ] {
        let text = proposed(&[sample(table, columns, &[""; 0])]);
        assert_eq!(text.contains("truncate_table"), is_emptied, "{text}");
    }
}

#[test]
fn a_column_that_the_server_masks_is_personal() {
    let mut masked = sample("t", "*id int; c1 text", &["1|****"]);
    Arc::make_mut(&mut masked.schema).columns[1].server_masked = true;

    let text = proposed(&[masked]);

    assert!(
        text.contains("MASKED WITH") && text.contains("column: c1"),
        "{text}"
    );
}

#[test]
fn phones_get_the_region_that_the_sample_shows() {
    for (rows, mask) in [
        (
            ["1|+44 20 7946 0958", "2|020 7946 0958"],
            "{type: phone, region: GB}",
        ),
        (["1|+44 20 7946 0958", "2|+49 30 901820"], "{type: phone}"),
    ] {
        let samples = [sample("users", "*id int; phone text", &rows)];
        let text = proposed(&samples);
        assert!(text.contains(mask), "{text}");
        run(&samples, &text);
    }
}
