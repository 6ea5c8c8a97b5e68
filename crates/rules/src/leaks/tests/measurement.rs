//! Measures misses on planted values, and false alarms on clean data. `docs/leaks.md` quotes both.

use std::{collections::BTreeMap, fmt::Write};

use cassmask_model::cql::Value;
use md5::Md5;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::{
    clean, key,
    people::{self, Dice, Person},
    text,
};
use crate::leaks::{Hint, Kind, Searcher};

const PEOPLE: usize = 5000;
const PLANTED_PEOPLE: usize = 150;
const CLEAN_ROWS: usize = 5000;

fn compact(value: &str) -> String {
    value.replace([' ', '-', '(', ')'], "")
}

/// The ways in which a person's values are written.
fn spellings(person: &Person) -> Vec<(Kind, String)> {
    let small_email = person.email.to_lowercase();
    let reversed_name = format!("{}, {}", person.last_name, person.first_name);
    let has_spaces = person.name.contains(' ');

    let mut spellings = unseen_spellings(person);
    spellings.extend([
        (Kind::Email, hex::encode(Md5::digest(&small_email))),
        (Kind::Email, hex::encode(Sha256::digest(&small_email))),
        (Kind::Email, hex::encode(Sha256::digest(&person.email))),
        (Kind::Phone, person.phone.clone()),
        (Kind::Phone, compact(&person.phone)),
        (Kind::Phone, person.international_phone.clone()),
        (
            Kind::Phone,
            person.international_phone.replace([' ', '-'], "."),
        ),
        (Kind::Phone, compact(&person.international_phone)),
        (Kind::Account, person.national_id.clone()),
        (Kind::Account, compact(&person.national_id)),
        (Kind::Token, person.user_name.clone()),
        (Kind::Token, person.api_key.clone()),
        (Kind::Token, person.id.to_string()),
        (Kind::Token, person.id.simple().to_string()),
        (Kind::Token, person.ip.clone()),
        (Kind::Name, person.name.clone()),
        (Kind::Name, person.name.replace(' ', "_")),
    ]);
    if has_spaces {
        spellings.push((Kind::Name, reversed_name));
    }
    spellings
}

/// The spellings that are found even if no rule saw the value.
fn unseen_spellings(person: &Person) -> Vec<(Kind, String)> {
    vec![
        (Kind::Email, person.email.clone()),
        (Kind::Card, person.card.clone()),
        (Kind::Card, person.card.replace(' ', "-")),
        (Kind::Card, compact(&person.card)),
        (Kind::Account, person.iban.clone()),
        (Kind::Account, compact(&person.iban)),
    ]
}

/// The value in each encoding and surrounding.
fn plantings(value: &str, person: &Person, dice: &mut Dice) -> Vec<(&'static str, Value)> {
    let sentence = |value: &str| text(person.language.mention.replace("{}", value));
    let percent = |value: &str| utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
    let widen = |c: char| match c {
        '!'..='~' => char::from_u32(u32::from(c) + 0xfee0).unwrap(),
        _ => c,
    };
    let mut escaped = String::new();
    for unit in value.encode_utf16() {
        write!(escaped, "\\u{unit:04x}").unwrap();
    }
    let document = serde_json::json!({"a": [1, format!("line\n{value}")]}).to_string();

    let length = [value.len() as u8];
    let framed = [
        &dice.bytes(20)[..],
        b"\x00\x12",
        &length,
        value.as_bytes(),
        b"B\x02",
        &dice.bytes(20),
    ];
    vec![
        ("alone", text(value)),
        ("in a sentence", sentence(value)),
        ("in capitals", sentence(&value.to_uppercase())),
        ("decomposed", sentence(&value.nfd().collect::<String>())),
        (
            "in full width",
            sentence(&value.chars().map(widen).collect::<String>()),
        ),
        (
            "in a URL",
            text(format!("https://shop.com/a?q={}&page=2", percent(value))),
        ),
        (
            "in a URL in a URL",
            text(format!("/go?to=%2Fa%3Fq%3D{}", percent(&percent(value)))),
        ),
        ("in JSON escapes", text(format!(r#"{{"a":"{escaped}"}}"#))),
        (
            "in JSON in JSON",
            text(serde_json::json!({"body": document}).to_string()),
        ),
        ("in a blob of text", Value::Blob(document.into_bytes())),
        ("in binary", Value::Blob(framed.concat())),
    ]
}

#[test]
fn no_planted_value_is_missed() {
    let mut dice = Dice::new("planted");
    let people: Vec<Person> = (0..PEOPLE).map(|_| Person::new(&mut dice)).collect();
    let originals = people::gather(&people, &mut dice);

    let mut searcher = Searcher::new(&key());
    let mut planted: BTreeMap<(Kind, bool), usize> = BTreeMap::new();
    let mut misses = Vec::new();
    for person in &people[..PLANTED_PEOPLE] {
        let mut stranger = Person::new(&mut dice);
        stranger.email = stranger
            .email
            .replace(".K", ".Z")
            .replace("mail.test", "gmx.at")
            .replace("example", "posteo");
        let known = spellings(person)
            .into_iter()
            .map(|spelling| (spelling, true));
        let unseen = unseen_spellings(&stranger)
            .into_iter()
            .map(|spelling| (spelling, false));

        for ((kind, value), is_original) in known.chain(unseen) {
            for (place, cell) in plantings(&value, person, &mut dice) {
                let mut hits = Vec::new();
                searcher.search(Hint::Unknown, &cell, &originals, &mut hits);

                *planted.entry((kind, is_original)).or_default() += 1;
                if !hits
                    .iter()
                    .any(|hit| hit.kind == kind && hit.origin.is_some() == is_original)
                {
                    misses.push(format!("{kind} {place} (original: {is_original}): {value}"));
                }
            }
        }
    }

    let total: usize = planted.values().sum();
    println!("{} of {total} planted values were missed", misses.len());
    println!("by kind, and whether a rule saw them: {planted:?}");
    assert_eq!(misses[..misses.len().min(40)], [""; 0]);
}

#[test]
fn clean_data_raises_no_alarm_but_for_one_id_that_is_a_valid_card_number() {
    let mut dice = Dice::new("clean");
    let people: Vec<Person> = (0..PEOPLE).map(|_| Person::new(&mut dice)).collect();
    let originals = people::gather(&people, &mut dice);

    let mut searcher = Searcher::new(&key());
    let mut hints = BTreeMap::new();
    let mut cells = 0;
    let mut alarms = Vec::new();
    for _ in 0..CLEAN_ROWS {
        for (column, cell) in clean::row(&mut dice) {
            let hint = *hints.entry(column).or_insert_with(|| Hint::of(column));
            let mut hits = Vec::new();
            searcher.search(hint, &cell, &originals, &mut hits);

            cells += 1;
            for hit in hits {
                println!("{column}: {hit:?} in {:.200}", cell.text());
                alarms.push((column, hit.kind, hit.origin, hit.span.len()));
            }
        }
    }

    let gathered: u64 = originals.census().counts().values().sum();
    println!(
        "{} false alarms in {cells} clean cells, with {gathered} originals",
        alarms.len()
    );
    assert!(gathered > 8 * PEOPLE as u64);
    // One request id of 16 hex digits has no letter, a card's prefix and a card's check digit.
    assert_eq!(alarms, [("log", Kind::Card, None, 16)]);
}
