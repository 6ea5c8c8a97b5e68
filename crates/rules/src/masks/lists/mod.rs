//! The built-in seed files. They are frozen: adding a line would change what users' masks give.
//!
//! Addresses and companies are put together from common words, and describe no real place or firm
//! on purpose.

pub(super) mod people;

use super::checksum::Checksum;

pub const NAMES: &[&str] = &[
    "first_names.csv",
    "female_names.csv",
    "male_names.csv",
    "last_names.csv",
    "addresses.csv",
    "companies.csv",
    "email_suffixes.csv",
    "occupations.csv",
    "countries.csv",
];

const FEMALE: &str = include_str!("female.txt");
const MALE: &str = include_str!("male.txt");
const LAST: &str = include_str!("last.txt");
const PLACES: &str = include_str!("places.txt");
const CARD_PREFIXES: [&str; 4] = ["411111", "424242", "555555", "510510"];
const COMPOSED_ROWS: usize = 1000;

pub fn first_names() -> impl Iterator<Item = &'static str> {
    FEMALE.split_whitespace().chain(MALE.split_whitespace())
}

pub fn last_names() -> impl Iterator<Item = &'static str> {
    LAST.split_whitespace()
}

/// The CSV text of a built-in file. The names that DataMasque rulesets use are answered too, with
/// their headers.
pub fn built_in(file: &str) -> Option<String> {
    let file = file.to_lowercase();
    let stem = file.strip_suffix(".csv")?;
    let is_datamasque = stem.starts_with("datamasque_");
    let stem = stem.strip_prefix("datamasque_").unwrap_or(stem);
    let (region, stem) = split_region(stem);

    let names = |datamasque_header: &str, names: &mut dyn Iterator<Item = &str>| {
        let header = if is_datamasque {
            datamasque_header
        } else {
            "name"
        };
        csv(header, names.map(str::to_owned))
    };

    Some(match stem {
        "first_names" | "firstnames_mixed" => names("firstname-mixed", &mut first_names()),
        "female_names" | "firstnames_female" => {
            names("firstname-female", &mut FEMALE.split_whitespace())
        }
        "male_names" | "firstnames_male" => names("firstname-male", &mut MALE.split_whitespace()),
        "last_names" | "lastnames" | "lastnames_v2" => names("lastnames", &mut last_names()),
        "addresses" | "addresses_real" => addresses(region),
        "companies" => companies(),
        "email_suffixes" | "fake_email_suffixes" => {
            csv("email-suff", (0..COMPOSED_ROWS / 2).map(email_suffix))
        }
        "emails" => emails(),
        "occupations" => include_str!("occupations.csv").into(),
        "countries" | "country_codes" => include_str!("countries.csv").into(),
        "credit_card_prefixes" => csv("prefix", CARD_PREFIXES.map(str::to_owned)),
        "credit_card_numbers" => csv("number", (0..COMPOSED_ROWS).filter_map(card_number)),
        _ => return None,
    })
}

/// The region that a name starts with, which is `us` by default, and the rest of the name.
fn split_region(name: &str) -> (&str, &str) {
    match name.split_once('_') {
        Some((region @ ("us" | "au" | "nz" | "br" | "in"), rest)) => (region, rest),
        _ => ("us", name),
    }
}

fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let mut text = format!("{header}\n");
    for row in rows {
        text.push_str(&row);
        text.push('\n');
    }
    text
}

/// The `n`th word, going round.
fn nth(words: &str, n: usize) -> &str {
    let count = words.split_whitespace().count();
    words.split_whitespace().nth(n % count).unwrap_or_default()
}

fn card_number(n: usize) -> Option<String> {
    Checksum::Luhn.set(&format!("411111111111{n:03}0"))
}

fn emails() -> String {
    let rows = first_names()
        .enumerate()
        .map(|(n, name)| name.to_lowercase() + &email_suffix(n));
    csv("email", rows)
}

fn email_suffix(n: usize) -> String {
    let place = nth(PLACES, n).to_lowercase();
    let service = nth("mail post net box line hub link web", n / 64);
    let ending = nth("com org net", n);
    format!("@{place}{service}.example.{ending}")
}

fn companies() -> String {
    let trades = "Analytics Builders Consulting Energy Foods Freight Furniture Health Insurance \
                  Instruments Media Motors Optics Software Textiles Trading";
    let company = |n| {
        let place = nth(PLACES, n);
        let trade = nth(trades, n / 64);
        let form = nth("Ltd Inc Group Partners Co", n);
        format!("{place} {trade} {form}")
    };
    csv("company", (0..COMPOSED_ROWS).map(company))
}

fn addresses(region: &str) -> String {
    let (states, postcodes) = match region {
        "au" => ("NSW VIC QLD WA SA TAS", 2000..8000),
        "nz" => ("Auckland Canterbury Otago Waikato Wellington", 1000..9800),
        "br" => ("SP RJ MG BA PR RS", 10_000_000..99_000_000),
        "in" => ("MH KA TN UP WB GJ", 110_000..850_000),
        _ => ("CA TX NY FL IL OH WA CO GA MN OR", 10_000..99_000),
    };

    let address = |n: usize| {
        let town = n % 211;
        let street = format!(
            "{} {} {}",
            1 + n * 37 % 389,
            nth(PLACES, n * 5),
            nth("Street Road Avenue Lane Drive Way Court", n)
        );
        let suburb = format!(
            "{} {}",
            nth(PLACES, n / 3),
            nth("Park Heights Hill Green Point", n)
        );
        let city = format!(
            "{}{}",
            nth(PLACES, town),
            nth("ton ford field haven", town / 64)
        );
        let state = nth(states, town);
        let postcode = postcodes.start + town * 7919 % postcodes.len();

        format!("{street},{suburb},{city},{state},{postcode}")
    };
    csv(
        "street_address,suburb,city,state,postcode",
        (0..COMPOSED_ROWS).map(address),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::masks::seeds::Seeds;

    #[test]
    fn the_lists_are_large_and_answer_to_both_names() {
        for (file, column) in [
            ("first_names.csv", None),
            ("DataMasque_firstNames_mixed.csv", Some("firstname-mixed")),
            ("DataMasque_firstNames_male.csv", Some("firstname-male")),
            ("DataMasque_firstNames_female.csv", Some("firstname-female")),
            ("DataMasque_lastNames_v2.csv", Some("lastnames")),
            ("DataMasque_fake_email_suffixes.csv", Some("email-suff")),
            ("DataMasque_AU_addresses_real.csv", Some("street_address")),
            ("DataMasque_NZ_companies.csv", None),
            ("DataMasque_credit_card_numbers.csv", None),
        ] {
            let seeds =
                Seeds::parse(file, built_in(file).unwrap().as_bytes(), column, None).unwrap();
            assert!(BTreeSet::from_iter(seeds.values).len() >= 500, "{file}");
        }
    }

    #[test]
    fn the_lists_are_frozen() {
        let all: String = NAMES.iter().map(|name| built_in(name).unwrap()).collect();
        assert_eq!(
            &blake3::hash(all.as_bytes()).to_hex()[..16],
            "3f72b1f774bc228b"
        );
    }
}
