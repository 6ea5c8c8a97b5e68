//! The lists of words in `vocabulary.txt`, and how a name is split into such words.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use super::kind::Kind;

/// A longer word is not taken apart.
const MAX_COMPOUND: usize = 48;

/// A list of `vocabulary.txt`, which says what each is for.
#[derive(Clone, Copy)]
pub struct List(&'static str);

pub const ACTIVITIES: List = List("activity");
pub const AUTHORED: List = List("authored");
pub const CAPTIONS: List = List("caption");
pub const CATALOGUES: List = List("catalogue");
pub const COORDINATES: List = List("coordinate");
pub const GRANTS: List = List("grant");
pub const HARMLESS: List = List("harmless");
pub const LEADING_QUALIFIERS: List = List("leading qualifier");
pub const LINKS: List = List("link");
pub const LOCATIONS: List = List("location");
pub const NAMES: List = List("name");
pub const ORDINARY: List = List("ordinary");
pub const PEOPLE: List = List("people");
pub const PICTURES: List = List("picture");
pub const PORTRAITS: List = List("portrait");
pub const PROSE: List = List("prose");
pub const QUALIFIERS: List = List("qualifier");
pub const RECORDS: List = List("record");
pub const ROLES: List = List("role");
pub const SENSITIVE: List = List("sensitive");
pub const SENSITIVE_IN_RECORD: List = List("sensitive in a record of a person");
pub const SHARED_SPACES: List = List("shared space");
pub const SIGNED: List = List("signed");
pub const SITES: List = List("site");
pub const THINGS: List = List("thing");
const ENDINGS: List = List("ending");
const SHORT_PARTS: List = List("short part");

/// Where a name has words of two kinds, and ends in neither, the earlier kind wins.
pub const KINDS: [(Kind, List); 16] = [
    (Kind::Secret, List("secret")),
    (Kind::Email, List("email")),
    (Kind::IpAddress, List("ip address")),
    (Kind::Phone, List("phone")),
    (Kind::BirthDate, List("birth date")),
    (Kind::FirstName, List("first name")),
    (Kind::LastName, List("last name")),
    (Kind::Handle, List("user name")),
    (Kind::ForeignId, List("foreign id")),
    (Kind::FullName, List("full name")),
    (Kind::Card, List("card")),
    (Kind::Account, List("bank account")),
    (Kind::NationalId, List("national id")),
    (Kind::Postcode, List("postcode")),
    (Kind::Street, List("street")),
    (Kind::City, List("city")),
];

/// A list of the vocabulary, or a few words with spaces between them.
pub trait Phrases: Copy {
    /// `phrase` is words in the singular, without separators.
    fn include(self, phrase: &str) -> bool;
}

impl Phrases for List {
    fn include(self, phrase: &str) -> bool {
        let lists = VOCABULARY.lists_of.get(phrase);
        lists.is_some_and(|lists| lists.contains(&self.0))
    }
}

impl Phrases for &str {
    fn include(self, phrase: &str) -> bool {
        self.split(' ').any(|known| known == phrase)
    }
}

#[derive(Default)]
struct Vocabulary {
    /// The names of the lists that have each phrase.
    lists_of: HashMap<String, Vec<&'static str>>,
    /// Each word of each phrase.
    words: HashSet<String>,
}

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut vocabulary = Vocabulary::default();
    let mut list = "";
    let lines = include_str!("vocabulary.txt").lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            list = line.trim_matches(['[', ']']);
            continue;
        }

        for phrase in line.split_whitespace() {
            let words: Vec<String> = phrase.split('_').map(singular).collect();
            let lists = vocabulary.lists_of.entry(words.concat()).or_default();
            lists.push(list);
            vocabulary.words.extend(words);
        }
    }
    vocabulary
});

/// The words that were run together in a word, each in the singular: `guestfullname` has three.
pub fn split_compound(word: &str) -> Vec<String> {
    let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_known = VOCABULARY.words.contains(&singular(letters));
    if is_known || !word.is_ascii() || word.len() > MAX_COMPOUND {
        return vec![singular(word)];
    }

    // Spanish and Portuguese make some plurals with `es`.
    let stem = word.strip_suffix("es");
    if let Some(stem) = stem.filter(|stem| stem.len() > 4 && VOCABULARY.words.contains(*stem)) {
        return vec![stem.to_owned()];
    }

    let splits = splits_of_endings(letters);
    let is_convincing = |start: usize, parts: &[String]| {
        let is_long = parts.len() > 1 && letters.len() - start >= 8;
        let has_ending = parts.last().is_some_and(|last| ENDINGS.include(last));
        start == 0 || is_long || has_ending
    };
    let longest = splits.into_iter().enumerate().find_map(|(start, parts)| {
        let parts = parts?;
        is_convincing(start, &parts).then_some((start, parts))
    });
    let Some((start, mut parts)) = longest.filter(|(_, parts)| !parts.is_empty()) else {
        return vec![singular(word)];
    };

    if start > 0 {
        parts.insert(0, singular(&letters[..start]));
    }
    if let Some(last) = parts.last_mut() {
        last.push_str(&word[letters.len()..]);
    }
    parts
}

/// For each position, the fewest known words that make up the rest of the letters, if any do.
fn splits_of_endings(letters: &str) -> Vec<Option<Vec<String>>> {
    let mut splits = vec![None; letters.len()];
    splits.push(Some(Vec::new()));

    for start in (0..letters.len()).rev() {
        let split_at = |end: usize| {
            let rest: &Vec<String> = splits[end].as_ref()?;
            let part = singular(&letters[start..end]);
            let is_part = match part.len() {
                ..=3 => SHORT_PARTS.include(&part),
                _ => VOCABULARY.words.contains(&part),
            };
            is_part.then(|| [&[part], rest.as_slice()].concat())
        };
        let candidates = (start + 1..=letters.len()).filter_map(split_at);
        splits[start] = candidates.min_by_key(Vec::len);
    }
    splits
}

fn singular(word: &str) -> String {
    for ending in ["sses", "ches", "shes", "xes"] {
        if word.ends_with(ending) && !word.ends_with("caches") {
            return word[..word.len() - 2].to_owned();
        }
    }
    if let Some(stem) = word.strip_suffix("ies")
        && !matches!(word, "movies" | "cookies" | "selfies")
    {
        return format!("{stem}y");
    }

    let is_singular = word.len() < 3
        || matches!(word, "alias" | "sms")
        || ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    if is_singular {
        return word.to_owned();
    }
    word.strip_suffix('s').unwrap_or(word).to_owned()
}
