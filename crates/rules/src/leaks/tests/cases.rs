//! What is an original, what is a hit and what is neither, case by case.

use cassmask_model::{cql::Value, testing::seeded};
use proptest::prelude::*;

use super::{key, records, search, text};
use crate::leaks::{Gatherer, Hint, Kind, Original, OriginalSet, looks_like_data};

fn originals(column: &str, value: &str) -> OriginalSet {
    OriginalSet::new(records(&[(column, value, "")]))
}

/// The text with each hit as `[kind:hit]`, or as `[kind?hit]` if a pattern found it.
fn marked(column: &str, source: &str, originals: &OriginalSet) -> String {
    let mut marked = source.to_owned();
    for hit in search(column, &text(source), originals).iter().rev() {
        let sign = if hit.origin.is_some() { ':' } else { '?' };
        marked.insert(hit.span.end, ']');
        marked.insert_str(hit.span.start, &format!("[{}{sign}", hit.kind));
    }
    marked
}

/// Each case is a text with its expected hits marked, or with none.
fn check(column: &str, originals: &OriginalSet, cases: &[&str]) {
    let marks = regex::Regex::new(r"\[[a-z]+[:?]([^\]]*)\]").unwrap();
    for expected in cases {
        let source = marks.replace_all(expected, "$1");
        assert_eq!(marked(column, &source, originals), *expected);
    }
}

#[test]
fn names_of_columns_give_hints() {
    use Hint::*;
    for (hint, names) in [
        (Email, "email emails contact_email eMailAddress"),
        (
            Phone,
            "phone phone2 home_phone mobileNumber Teléfono phone_e164 tel_no",
        ),
        (Card, "card card_number creditCard"),
        (Account, "iban ssn bank_account passport_no"),
        (Secret, "password_hash api_key reset_token"),
        (UserName, "username user_name login handle"),
        (FirstName, "first_name firstName first Vorname prénom"),
        (LastName, "last_name surname last apellidos"),
        (
            Person,
            "name full_name customer_name ship_name created_by owner 姓名",
        ),
        (Street, "street address_line1 shipping_address"),
        (Id, "id user_id customer_no device_id"),
        (Serial, "order_id created_at ean invoice_number birth_date"),
        (
            Shared,
            "city home_town job_title product_name company status phone_type categories",
        ),
        (Unknown, "note body customer_note c1 ip_address"),
    ] {
        for name in names.split(' ') {
            assert_eq!(Hint::of(name), hint, "{name}");
        }
    }
}

#[test]
fn a_replaced_value_is_an_original_only_if_it_picks_someone_out() {
    for (column, value, kinds) in [
        ("c1", "ada@mail.test", "email"),
        ("email", "ada@localhost", "email"),
        ("email", "noreply@shop.com", ""),
        ("c1", "logo@2x.png", ""),
        ("phone", "020 7946 0958", "phone"),
        ("c1", "(415) 555-0123", "phone"),
        ("phone", "000-000-0000", ""),
        ("phone", "123-456-7890", ""),
        ("phone", "555-0123", ""),
        ("c1", "4111 1111 1111 1111", "card"),
        ("card", "XXXX XXXX XXXX 1234", ""),
        ("c1", "GB82 WEST 1234 5698 7654 32", "account"),
        ("c1", "078-05-1120", "account"),
        ("nino", "QQ 12 34 56 C", "account"),
        ("username", "ada_99", "token"),
        ("username", "admin", ""),
        ("id", "CUST-001815", "token"),
        ("id", "1815", ""),
        ("c1", "1700000000123", ""),
        ("c1", "2024-03-01T10:00:00Z", ""),
        ("c1", "6f1c2a9e-3b7d-4c58-9a10-d2e4f6a8b0c3", "token"),
        ("c1", "00000000-0000-0000-0000-000000000007", ""),
        ("ip", "203.0.113.57", "token"),
        ("ip", "192.168.10.12", ""),
        ("address", "221B Baker Street, London NW1 6XE", "token"),
        ("street", "12 High Street", ""),
        ("name", "Ada Lovelace", "name"),
        ("c1", "Ada Lovelace", "name"),
        ("name", "王小明", "name"),
        ("name", "Lovelace", ""),
        ("name", "Anne-Marie", ""),
        ("name", "Deleted User", ""),
        ("first_name", "Mary Ann", ""),
        ("city", "Alice Springs", ""),
        ("c1", "New York", ""),
        ("job_title", "Software Engineer", ""),
        ("note", "Mark as read", ""),
        (
            "note",
            "Ring +44 20 7946 0958 or ada@x.org, order 4155550123",
            "email phone",
        ),
    ] {
        let counts = originals(column, value).census().counts();
        let found: Vec<&str> = counts.keys().map(|(_, kind)| kind.name()).collect();
        assert_eq!(found.join(" "), kinds, "{column}: {value}");
    }
}

#[test]
fn a_column_without_a_hint_holds_names_if_enough_of_its_values_are_known_as_names() {
    let people = ["Ada Byron", "Oyelaran Fashola", "Tuva Kvernmo"];
    let towns = [
        "Alice Springs",
        "Milton Keynes",
        "Palo Alto",
        "Cape Town",
        "Santa Cruz",
        "Bad Ems",
        "Tel Aviv",
        "Buenos Aires",
        "Hong Kong",
    ];

    let mut gatherer = Gatherer::new(&key());
    let mut records = Vec::new();
    for (origin, values) in [(0, &people[..]), (1, &towns[..])] {
        // However many rows repeat a name, it stays an original.
        for value in values.iter().cycle().take(900) {
            gatherer.gather(Hint::Unknown, &text(*value), None, origin, &mut records);
        }
    }
    let originals = OriginalSet::new(records);

    assert_eq!(originals.census().counts(), [((0, Kind::Name), 3)].into());
    check(
        "note",
        &originals,
        &["[name:Tuva Kvernmo] flew to Alice Springs"],
    );
}

#[test]
fn addresses_are_found_as_originals_and_at_real_domains() {
    check(
        "note",
        &originals("email", "Ada.B@mail.test"),
        &[
            "<[email:ADA.B@MAIL.TEST]>.",
            "/u?to=[email:ada.b%2540mail.test]&x=1",
            r#""hi\n[email:ada.b\u0040mail.test]""#,
            "cv_[email:ada.b@mail.test].pdf",
            "联系[email:ada.b＠mail.test]谢谢",
            "nada.b@mail.test ada.b@mail.testing",
            "to [email?bob@gmail.com].Thanks, [email?иван@почта.рф] [email?li@163.com]",
            "bob@example.com bob@a.example.org bob@gmail.com.invalid root@db1.internal",
            "logo@2x.png icon@3x.ai react@18.2.0 tool@1.2.sh getty@tty1.service @bob.smith",
            "git@github.com:org/repo postgres://app:pw@db.shop.com/x",
        ],
    );
}

#[test]
fn numbers_are_found_through_separators_and_country_codes() {
    check(
        "note",
        &originals("phone", "+44 20 7946 0958"),
        &[
            "[phone:+442079460958] [phone:0044 20 7946 0958], [phone:+44 (0)20 7946 0958]",
            "ring [phone:(020) 7946-0958] 3 times",
            "7,[phone:2079460958],9 tel[phone:02079460958]",
            "[phone:٠٢٠٧٩٤٦٠٩٥٨] [phone:%2B44%2020%207946%200958]",
            "order 2079460958, INV-2079460958, 20.79460958, a2079460958f, 120794609581",
        ],
    );
    check(
        "order_no",
        &originals("phone", "020 7946 0958"),
        &["2079460958", "[phone:+44 20 7946 0958]"],
    );
    check(
        "note",
        &originals("phone", "20 24 03 15"),
        &["[phone:2024 0315]", "2024-03-15", "20240315"],
    );
    check(
        "note",
        &originals("phone", "0170 1234567"),
        &["sent 1701234567"],
    );
}

#[test]
fn cards_and_ibans_are_found_as_whole_words() {
    check(
        "note",
        &OriginalSet::default(),
        &[
            "paid [card?4111 1111 1111 1111] 12/27, [card?3782-822463-10005]; [card?5555555555554444].",
            "4111 1111 1111 1112, 0.4111111111111111, x4111111111111111, order 4111111111111111",
            "4006381333932 1700000000000004 490154203237518",
            "[account?GB82 WEST 1234 5698 7654 32] BIC, [account?de89370400440532013000]",
            "GB83 WEST 1234 5698 7654 32, be68539007547034",
        ],
    );
}

#[test]
fn names_are_found_as_whole_words_in_either_order() {
    check(
        "note",
        &originals("name", "Dr. Zoë Anne Müßig"),
        &[
            "[name:ZOE ANNE MÜSSIG]'s, [name:Zoe\u{308}\nMüßig]; [name:Müßig, Zoë Anne]",
            "/[name:zoe-anne-mussig]?q=[name:Zo%C3%AB+M%C3%BC%C3%9Fig] [name:ZoeAnneMussig].pdf",
            "Zoë, Anne and Müßig",
        ],
    );
    check(
        "note",
        &originals("name", "Rose Gold"),
        &["a gold rose", "It rose. Gold fell", "Primrose Golden"],
    );
    check(
        "note",
        &originals("name", "山田 太郎"),
        &["昨日[name:山田太郎]さんが来た"],
    );
    check("note", &originals("name", "김민준"), &["[name:김민준]님께"]);
    check(
        "note",
        &originals("name", "高兴"),
        &[
            "我很高兴见到你",
            "客户：[name:高兴]，请问[name:高兴]先生在吗",
        ],
    );
}

#[test]
fn a_user_name_that_is_a_common_word_is_found_only_where_it_names_a_user() {
    let sunshine = originals("username", "sunshine");
    check(
        "note",
        &sunshine,
        &[
            "sunshine",
            "lots of sunshine by the sea",
            r#"hi @[token:sunshine] /users/[token:sunshine] {"owner":"[token:Sunshine]"}"#,
        ],
    );
    check("created_by", &sunshine, &["[token:sunshine]"]);
    check(
        "note",
        &originals("username", "jsmith"),
        &["ask [token:jsmith] first"],
    );
    check(
        "note",
        &originals("username", "tom_99"),
        &[r"CORP\[token:tom_99]", "tom 99, tom_991"],
    );
}

#[test]
fn values_that_are_not_text_are_searched_too() {
    let id = uuid::Uuid::from_u128(0x6f1c2a9e_3b7d_4c58_9a10_d2e4f6a8b0c3);
    let originals = OriginalSet::new(records(&[
        ("phone", "+44 20 7946 0958", ""),
        ("id", &id.to_string(), ""),
        ("ip", "203.0.113.57", ""),
        ("name", "Ada Lovelace", ""),
    ]));

    for (value, expected) in [
        (Value::int(442_079_460_958_i64), Some((0, 0..12))),
        (Value::int(2_079_460_958_i64), None),
        (Value::int(4_111_111_111_111_111_i64), None),
        (Value::Uuid(id), Some((1, 0..36))),
        (Value::Blob(id.as_bytes().into()), Some((1, 0..16))),
        (Value::Inet([203, 0, 113, 57].into()), Some((2, 0..12))),
        (
            Value::Blob(b"\xff\x0cAda LovelaceB\x02\xfe".into()),
            Some((3, 2..14)),
        ),
    ] {
        let hits = search("c1", &value, &originals);
        let found: Vec<_> = hits
            .into_iter()
            .map(|hit| (hit.origin.unwrap(), hit.span))
            .collect();
        assert_eq!(found, Vec::from_iter(expected), "{}", value.text());
    }
}

#[test]
fn a_hit_is_found_once_wherever_it_stands_in_a_long_text() {
    let originals = originals("name", "Ada Lovelace");
    let sentence = "é, Ada Lovelace ";
    let long = sentence.repeat(20_000);

    let hits = search("note", &text(&long), &originals);

    assert_eq!(hits.len(), 20_000);
    assert!(
        hits.into_iter()
            .all(|hit| &long[hit.span] == "Ada Lovelace")
    );
}

#[test]
fn keys_that_may_be_data_are_told_from_labels() {
    for key in [
        "email",
        "home_phone",
        "line2",
        "@type",
        "sha256",
        "größe",
        "価格",
        "price",
    ] {
        assert!(!looks_like_data(key), "{key}");
    }
    for key in [
        "ada@x.org",
        "Ada Byron",
        "4155550123",
        "u10442",
        "ada_baker",
        "ada99",
        "王小明",
        "",
    ] {
        assert!(looks_like_data(key), "{key}");
    }
}

#[test]
fn records_survive_their_byte_form_and_hold_no_original() {
    let records = records(&[
        ("email", "Ada@x.org", "b@example.com"),
        ("c1", "Ada Byron", ""),
    ]);
    let mut bytes = Vec::new();
    for record in &records {
        record.write(&mut bytes);
    }

    let mut rest = bytes.as_slice();
    let read: Vec<Original> = std::iter::from_fn(|| Original::read(&mut rest)).collect();
    assert_eq!(read, records);
    assert!(
        !String::from_utf8_lossy(&bytes)
            .to_lowercase()
            .contains("ada")
    );
    assert_eq!(Original::read(&mut &bytes[..20]), None);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn hits_are_in_order_and_inside_any_text(
        source in r"(\PC|[-0-9 .()+@%\\]|[0-9]{4} ?|Ada|ada@x\.org|%C3|%40|\\u00e9|\u{301}|田|각|ﬁ|½){0,24}",
        column in "name|phone|username|email|address|iban|id|c1",
    ) {
        let originals = originals(&column, &source);
        let around = format!("{source} {source}");

        let mut end = 0;
        for hit in search("c1", &text(&around), &originals) {
            prop_assert!(hit.span.start >= end && !around[hit.span.clone()].is_empty());
            end = hit.span.end;
        }
        let blob = [b"\xff", around.as_bytes()].concat();
        for hit in search("c1", &Value::Blob(blob.clone()), &originals) {
            prop_assert!(str::from_utf8(&blob[hit.span]).is_ok());
        }
    }
}
