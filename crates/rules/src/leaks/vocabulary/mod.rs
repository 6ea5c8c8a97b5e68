//! The words that the search knows. Each function takes plain text.

use std::{collections::HashSet, sync::LazyLock};

use super::{
    hint::Hint,
    plain::{Plain, Word, plain_text},
};

type Words = LazyLock<HashSet<String>>;

static DOMAINS: Words = LazyLock::new(|| words(&[include_str!("domains.txt")]));
/// The words of what stands in a column when nobody does, such as `Deleted User`.
static PLACEHOLDERS: Words = LazyLock::new(|| words(&[include_str!("placeholders.txt")]));
/// Common words that `is_invented` would otherwise take for invented ones.
static COMMON_WORDS: Words = LazyLock::new(|| words(&[include_str!("common_words.txt")]));
static FIRST_NAMES: Words = LazyLock::new(|| {
    words(&[
        include_str!("../../masks/lists/female.txt"),
        include_str!("../../masks/lists/male.txt"),
        include_str!("names.txt"),
    ])
});
static LAST_NAMES: Words = LazyLock::new(|| words(&[include_str!("../../masks/lists/last.txt")]));
/// Chinese, Japanese and Korean surnames of one or two characters.
static UNSPACED_SURNAMES: Words = LazyLock::new(|| words(&[include_str!("surnames.txt")]));

const SURNAME_ENDINGS: &[&str] = &[
    "sson",
    "ssen",
    "mann",
    "ski",
    "ska",
    "wicz",
    "enko",
    "escu",
    "oglu",
    "ova",
    "ov",
    "ez",
    "ов",
    "ова",
    "ев",
    "ева",
    "ина",
    "енко",
    "вич",
    "вна",
    "ουλοσ",
    "ακησ",
];
const DICTIONARY_ENDINGS: &[&str] = &[
    "tion", "sion", "ing", "ment", "ness", "ity", "able", "ible", "ous", "ive", "ful", "less",
    "ally", "ely", "tly", "ence", "ance", "ical", "onal", "ial", "ist", "ism", "ated", "ized",
    "pher", "ator", "ture", "ogy", "phy", "ics", "tic", "ary", "ory", "ent", "ant", "ung", "keit",
    "heit", "cion", "dad", "mente", "zione",
];
const INVENTED_LENGTH: usize = 10;

fn words(lists: &[&str]) -> HashSet<String> {
    let entries = lists.iter().flat_map(|list| list.split_whitespace());
    entries.map(plain_text).collect()
}

pub fn is_top_level_domain(label: &str) -> bool {
    DOMAINS.contains(label) || label.starts_with("xn--")
}

pub fn is_placeholder(word: &str) -> bool {
    PLACEHOLDERS.contains(word)
}

pub fn is_first_name(word: &str) -> bool {
    FIRST_NAMES.contains(word)
}

pub fn is_last_name(word: &str) -> bool {
    LAST_NAMES.contains(word)
}

pub fn has_surname_ending(word: &str) -> bool {
    let has_ending = |ending: &&str| word.len() > ending.len() + 2 && word.ends_with(ending);
    SURNAME_ENDINGS.iter().any(has_ending)
}

/// Whether the text is short, and starts with a common Chinese, Japanese or Korean surname.
pub fn is_unspaced_name(text: &str) -> bool {
    const MAX_CHARACTERS: usize = 5;
    if text.is_ascii() {
        return false;
    }

    let mut plain = Plain::default();
    plain.read(text);
    let is_surname = |word: &Word| UNSPACED_SURNAMES.contains(&plain.text[..word.end]);
    (2..=MAX_CHARACTERS).contains(&plain.words.len()) && plain.words[..2].iter().any(is_surname)
}

/// Whether the word is a first name or an initial, followed by a last name.
pub fn is_made_of_names(word: &str) -> bool {
    let mut halves = word
        .char_indices()
        .skip(1)
        .map(|(index, _)| word.split_at(index));
    halves.any(|(first, last)| {
        let fits =
            (first.len() == 1 && last.len() >= 5) || (last.len() >= 3 && is_first_name(first));
        fits && is_last_name(last)
    })
}

/// Whether a word of letters is unlikely to be in a dictionary, as `jsmith` and `quillfeather` are.
pub fn is_invented(word: &str) -> bool {
    if !word.is_ascii() || COMMON_WORDS.contains(word) {
        return false;
    }

    let singular = word.strip_suffix('s').unwrap_or(word);
    let has_ending = |ending: &&str| word.ends_with(ending) || singular.ends_with(ending);
    let is_long = word.len() >= INVENTED_LENGTH && !DICTIONARY_ENDINGS.iter().any(has_ending);
    is_long || is_hard_to_say(word) || is_made_of_names(word)
}

/// Whether the word starts with consonants that no common word does, as after an initial.
fn is_hard_to_say(word: &str) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(byte);
    let is_usual_start = match word.as_bytes() {
        [first, second, ..] if is_vowel(first) || is_vowel(second) => true,
        [
            b's',
            b'c' | b'h' | b'k' | b'l' | b'm' | b'n' | b'p' | b'q' | b't' | b'w',
            ..,
        ]
        | [b'b' | b'c' | b'f' | b'g' | b'k' | b'p', b'l' | b'r', ..]
        | [b'd' | b't' | b'w', b'r', ..]
        | [b'c' | b'g' | b'p' | b'r' | b't' | b'w', b'h', ..]
        | [b'd' | b't' | b'z', b'w', ..]
        | [b'k' | b'g', b'n', ..]
        | [b'p', b'f' | b's', ..] => true,
        _ => false,
    };
    word.len() >= 6 && !is_usual_start
}

/// Whether the word stands before or after a name, and is no part of it.
pub fn is_honorific(word: &str) -> bool {
    matches!(
        word,
        "mr" | "mrs"
            | "ms"
            | "miss"
            | "mx"
            | "dr"
            | "prof"
            | "sir"
            | "herr"
            | "frau"
            | "mme"
            | "sra"
            | "jr"
            | "sr"
            | "ii"
            | "iii"
            | "phd"
            | "md"
            | "dds"
            | "esq"
    )
}

/// Whether the names of places often start with the word.
pub fn starts_place(word: &str) -> bool {
    matches!(
        word,
        "san"
            | "santa"
            | "santo"
            | "sao"
            | "saint"
            | "st"
            | "new"
            | "fort"
            | "port"
            | "lake"
            | "mount"
            | "north"
            | "south"
            | "east"
            | "west"
            | "los"
            | "las"
            | "la"
            | "le"
            | "el"
            | "bad"
            | "puerto"
            | "villa"
    )
}

/// Whether the word ends the names of streets, towns or firms, and seldom those of people.
pub fn ends_place_or_firm(word: &str) -> bool {
    const ENDS: &str = "street st road rd avenue ave boulevard blvd drive lane way close court \
        place square terrace crescent gardens city town beach springs heights falls valley creek \
        bay island ltd inc llc plc gmbh corp group";
    ENDS.split(' ').any(|end| end == word)
}

/// Whether a user name is expected after the word.
pub fn introduces_user(word: &str) -> bool {
    matches!(
        word,
        "u" | "user"
            | "users"
            | "username"
            | "login"
            | "handle"
            | "nick"
            | "nickname"
            | "author"
            | "owner"
            | "assignee"
            | "sender"
            | "recipient"
            | "member"
            | "customer"
            | "profile"
            | "profiles"
            | "by"
            | "createdby"
            | "updatedby"
    )
}

/// What a word says of the number after it.
pub fn number_label(word: &str) -> Hint {
    match word {
        "tel" | "phone" | "telephone" | "mobile" | "cell" | "fax" | "call" | "sms" | "msisdn"
        | "whatsapp" | "telefon" | "telefono" | "tlf" | "mobil" | "тел" | "телефон" | "话"
        | "話" => Hint::Phone,
        "card" | "cc" | "pan" | "visa" | "mastercard" | "amex" | "maestro" | "diners" | "karte"
        | "carte" | "tarjeta" | "cardnumber" => Hint::Card,
        "account" | "acct" | "ssn" | "konto" | "passport" => Hint::Account,
        "order" | "orders" | "orderid" | "ord" | "invoice" | "invoices" | "inv" | "sku" | "ean"
        | "upc" | "gtin" | "isbn" | "imei" | "tracking" | "shipment" | "parcel" | "txn"
        | "transaction" | "ticket" | "serial" | "build" | "trace" | "seq" | "ts" | "time"
        | "timestamp" | "created" | "updated" | "total" | "amount" | "bytes" | "bestellung"
        | "rechnung" | "commande" | "facture" | "pedido" | "factura" | "заказ" | "单" => {
            Hint::Serial
        }
        _ => Hint::Unknown,
    }
}
