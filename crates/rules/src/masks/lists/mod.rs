//! The built-in seed files. They are frozen: adding a line would change what users' masks give.
//!
//! Addresses and companies are put together from common words, and describe no real place or firm on purpose.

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
const COMPOSED_ROWS: usize = 1000;

pub fn first_names() -> impl Iterator<Item = &'static str> {
    FEMALE.split_whitespace().chain(MALE.split_whitespace())
}

pub fn last_names() -> impl Iterator<Item = &'static str> {
    LAST.split_whitespace()
}

/// The CSV text of a built-in file. The names that DataMasque rulesets use are answered too, with their headers.
pub fn built_in(file: &str) -> Option<String> {
    let file = file.to_lowercase();
    let stem = file.strip_suffix(".csv")?;
    let (stem, is_ours) = stem
        .strip_prefix("datamasque_")
        .map_or((stem, true), |stem| (stem, false));
    let (region, stem) = match stem.split_once('_') {
        Some((region @ ("us" | "au" | "nz" | "br" | "in"), stem)) => (region, stem),
        _ => ("us", stem),
    };
    let words = |theirs: &str, words: &mut dyn Iterator<Item = &str>| {
        csv(
            if is_ours { "name" } else { theirs },
            words.map(str::to_owned),
        )
    };
    Some(match stem {
        "first_names" | "firstnames_mixed" => words("firstname-mixed", &mut first_names()),
        "female_names" | "firstnames_female" => {
            words("firstname-female", &mut FEMALE.split_whitespace())
        }
        "male_names" | "firstnames_male" => words("firstname-male", &mut MALE.split_whitespace()),
        "last_names" | "lastnames" | "lastnames_v2" => words("lastnames", &mut last_names()),
        "addresses" | "addresses_real" => addresses(region),
        "companies" => companies(),
        "email_suffixes" | "fake_email_suffixes" => {
            csv("email-suff", (0..COMPOSED_ROWS / 2).map(email_suffix))
        }
        "emails" => csv(
            "email",
            first_names()
                .enumerate()
                .map(|(n, name)| name.to_lowercase() + &email_suffix(n)),
        ),
        "occupations" => include_str!("occupations.csv").into(),
        "countries" | "country_codes" => include_str!("countries.csv").into(),
        "credit_card_prefixes" => csv(
            "prefix",
            ["411111", "424242", "555555", "510510"].map(str::to_owned),
        ),
        "credit_card_numbers" => csv(
            "number",
            (0..COMPOSED_ROWS).filter_map(|n| Checksum::Luhn.set(&format!("411111111111{n:03}0"))),
        ),
        _ => return None,
    })
}

fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    rows.into_iter()
        .fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

/// The `n`th word, going round.
fn nth(words: &str, n: usize) -> &str {
    words
        .split_whitespace()
        .nth(n % words.split_whitespace().count())
        .unwrap_or_default()
}

fn email_suffix(n: usize) -> String {
    let place = nth(PLACES, n).to_lowercase();
    format!(
        "@{place}{}.example.{}",
        nth("mail post net box line hub link web", n / 64),
        nth("com org net", n)
    )
}

fn companies() -> String {
    let trades = "Analytics Builders Consulting Energy Foods Freight Furniture Health Insurance Instruments Media Motors \
                  Optics Software Textiles Trading";
    let name = |n| {
        format!(
            "{} {} {}",
            nth(PLACES, n),
            nth(trades, n / 64),
            nth("Ltd Inc Group Partners Co", n)
        )
    };
    csv("company", (0..COMPOSED_ROWS).map(name))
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
        format!(
            "{street},{suburb},{city},{},{}",
            nth(states, town),
            postcodes.start + town * 7919 % postcodes.len()
        )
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
