//! The prefixes and lengths of real card numbers and IBANs.

use std::ops::RangeInclusive;

/// The first four digits of a card number, and the lengths that are issued with them.
const CARDS: &[(RangeInclusive<u16>, RangeInclusive<usize>)] = &[
    (1000..=1999, 15..=15), // UATP, and older JCB
    (2131..=2131, 15..=15), // older JCB
    (2200..=2205, 16..=19), // Mir, BORICA
    (2221..=2720, 16..=16), // Mastercard
    (3000..=3199, 14..=19), // Diners Club, JCB, China T-Union
    (3337..=3349, 16..=16), // JCB
    (3400..=3499, 15..=15), // American Express
    (3500..=3599, 15..=19), // JCB, RuPay
    (3600..=3699, 14..=19), // Diners Club
    (3700..=3799, 15..=15), // American Express
    (3800..=3999, 14..=19), // Diners Club, Hipercard
    (4000..=4999, 13..=19), // Visa
    (5000..=5099, 12..=19), // Maestro, Dankort, Elo, Verve
    (5100..=5599, 16..=16), // Mastercard
    (5600..=6999, 12..=19), // Maestro, Discover, UnionPay, RuPay
    (8100..=8299, 16..=19), // UnionPay, RuPay
    (8600..=8600, 16..=16), // Uzcard
    (9704..=9704, 16..=19), // Napas
    (9792..=9792, 16..=16), // Troy
    (9860..=9860, 16..=16), // Humo
];

/// Each country with the length of its IBANs.
const IBANS: &str = "\
    AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 \
    DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 \
    IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 \
    MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 \
    SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30";

pub fn is_card(digits: &str) -> bool {
    let Some(prefix) = digits
        .get(..4)
        .and_then(|prefix| prefix.parse::<u16>().ok())
    else {
        return false;
    };
    CARDS
        .iter()
        .any(|(prefixes, lengths)| prefixes.contains(&prefix) && lengths.contains(&digits.len()))
}

pub fn has_iban_length(number: &str) -> bool {
    iban_length(number) == Some(number.len())
}

/// The length of the IBANs of the country that `number` starts with, in either letter case.
pub fn iban_length(number: &str) -> Option<usize> {
    let country = number.get(..2)?;
    let entry = IBANS
        .split(' ')
        .find(|entry| entry[..2].eq_ignore_ascii_case(country))?;
    entry[2..].parse().ok()
}
