//! Weighs a leaf's name, type and values.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use cassmask_model::cql::{CqlType, Value};

use super::{
    kind::Kind,
    leaves::{Leaf, Step},
    names::Words,
    values,
};

/// A leaf with no more distinct values than this may hold a fixed set of labels.
const MAX_LABELS: usize = 30;

const ADDRESS_OF_THING: &str = "the address of a thing, not of a person";
const FREE_TEXT: &str = "free text, in which nothing personal was found";
const NOTHING_PERSONAL: &str = "nothing in its name or values is personal";
const SENSITIVE_NAME: &str = "its name suggests something sensitive";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Personal(Kind),
    Doubtful,
    Harmless,
}

/// A ruling and its evidence, which never quotes a value.
type Judgement = (Ruling, String);

/// The names of a leaf and of what is around it.
pub struct LeafNames {
    leaf: Words,
    /// The name of the enclosing field or column if that says what it is about, or else the
    /// table's.
    parent: Words,
    table: Words,
}

impl LeafNames {
    pub fn new(table: &str, column: &str, path: &[Step], leaf: &Leaf) -> Self {
        let mut parent_name = table;
        let mut leaf_name = column;
        for name in path.iter().filter_map(|step| step_name(step, leaf)) {
            parent_name = leaf_name;
            leaf_name = name;
        }

        let mut parent = Words::of(parent_name).subject();
        if !parent.is_about_people() && !parent.is_about_things() {
            parent = Words::of(table).subject();
        }
        Self {
            leaf: Words::of(leaf_name),
            parent,
            table: Words::of(table).subject(),
        }
    }

    fn is_of_things(&self) -> bool {
        self.leaf.is_about_things()
            || (self.parent.is_about_things() && !self.leaf.is_about_people())
    }

    fn is_of_people(&self) -> bool {
        !self.is_of_things() && (self.leaf.is_about_people() || self.parent.is_about_people())
    }
}

fn step_name<'a>(step: &'a Step, leaf: &Leaf) -> Option<&'a str> {
    match step {
        Step::Field(name) | Step::Entry(name) if name.parse::<usize>().is_err() => Some(name),
        // Keys get a name of their own, because the keys of `phones` are not phones.
        Step::Keys if leaf.ty.is_none() => Some("keyed_by"),
        Step::Keys if holds_labels(leaf) => Some("label"),
        Step::Keys => Some("key"),
        _ => None,
    }
}

fn holds_labels(leaf: &Leaf) -> bool {
    let distinct: HashSet<_> = leaf.values.iter().map(Value::text).collect();
    distinct.len() <= MAX_LABELS && distinct.iter().all(|text| values::is_label(text))
}

/// What a leaf's values look like.
struct Tally<'a> {
    texts: Vec<Cow<'a, str>>,
    is_text: bool,
    /// How many values look like each kind.
    hits: BTreeMap<Kind, usize>,
}

impl<'a> Tally<'a> {
    fn of(leaf: &'a Leaf) -> Self {
        let texts: Vec<_> = leaf.values.iter().map(Value::text).collect();
        let is_text = match &leaf.ty {
            Some(ty) => ty.is_text(),
            None => leaf
                .values
                .iter()
                .any(|value| matches!(value, Value::Text(_))),
        };

        let mut hits = BTreeMap::new();
        if is_text
            || leaf
                .values
                .iter()
                .all(|value| matches!(value, Value::Int(_)))
        {
            for kind in texts.iter().filter_map(|text| values::kind_of(text)) {
                *hits.entry(kind).or_default() += 1;
            }
        }
        Self {
            texts,
            is_text,
            hits,
        }
    }

    fn total(&self) -> usize {
        self.texts.len()
    }

    fn distinct(&self) -> usize {
        self.texts.iter().collect::<HashSet<_>>().len()
    }

    /// The wanted kind that most values look like, and how many do.
    fn commonest(&self, is_wanted: fn(Kind) -> bool) -> Option<(Kind, usize)> {
        let hits = self.hits.iter().map(|(kind, hits)| (*kind, *hits));
        hits.filter(|(kind, _)| is_wanted(*kind))
            .max_by_key(|(_, hits)| *hits)
    }

    fn name_hits(&self) -> usize {
        let of_names = self.hits.iter().filter(|(kind, _)| kind.is_name());
        of_names.map(|(_, hits)| hits).sum()
    }

    fn looks_like_names(&self) -> bool {
        self.total() > 0 && self.name_hits() * 2 >= self.total()
    }

    fn personal(&self, kind: Kind, hits: usize) -> Judgement {
        let total = self.total();
        let evidence = format!(
            "{hits} of {total} sampled values look like {}",
            kind.plural()
        );
        (Ruling::Personal(kind), evidence)
    }
}

pub fn judge(leaf: &Leaf, names: &LeafNames) -> Judgement {
    let tally = Tally::of(leaf);
    if let Some(judgement) = judge_by_form(&tally, names) {
        return judgement;
    }
    if !tally.is_text {
        return judge_by_type(leaf, names);
    }
    if let Some(kind) = names.leaf.kind() {
        return judge_named_text(kind, &tally, names);
    }
    judge_by_people_mentioned(&tally, names).unwrap_or_else(|| judge_other_text(&tally, names))
}

/// Rules on values whose form gives them away, such as e-mail addresses.
fn judge_by_form(tally: &Tally<'_>, names: &LeafNames) -> Option<Judgement> {
    let (kind, hits) = tally.commonest(|kind| !kind.is_name())?;
    let total = tally.total();

    let is_coincidence = match kind {
        Kind::IpAddress => names.leaf.has("version"),
        // One number in ten passes a card's check.
        Kind::Card => {
            let is_few_numbers = total < 3 && !tally.is_text && names.leaf.kind().is_none();
            hits * 10 < total * 8 || is_few_numbers
        }
        _ => false,
    };
    if is_coincidence || hits * 2 < total {
        return None;
    }
    Some(tally.personal(kind, hits))
}

/// Rules on text whose name suggests a kind.
fn judge_named_text(kind: Kind, tally: &Tally<'_>, names: &LeafNames) -> Judgement {
    match kind {
        Kind::City | Kind::Postcode | Kind::Street
            if names.is_of_things() && !names.table.is_about_people() =>
        {
            harmless(ADDRESS_OF_THING)
        }
        Kind::FullName | Kind::Handle
            if names.is_of_things()
                && !tally.looks_like_names()
                && names.leaf.has("display full handle") =>
        {
            harmless("names a thing")
        }
        _ => personal_by_name(kind),
    }
}

/// Rules on text that is people's names, or has personal data somewhere in it.
fn judge_by_people_mentioned(tally: &Tally<'_>, names: &LeafNames) -> Option<Judgement> {
    let total = tally.total();
    if !tally.looks_like_names() && !names.leaf.has("version") {
        let texts = tally.texts.iter();
        let mentions = texts.filter(|text| values::mentions_someone(text)).count();
        if mentions > 0 {
            let evidence =
                format!("{mentions} of {total} sampled values have personal data in them");
            return Some((Ruling::Personal(Kind::Prose), evidence));
        }
    }

    let kind = tally
        .commonest(Kind::is_name)
        .map_or(Kind::FullName, |(kind, _)| kind);
    if names.leaf.ends_with("name") && names.is_of_people() {
        let evidence = "its name suggests people's names".into();
        return Some((Ruling::Personal(kind), evidence));
    }
    if !tally.looks_like_names() {
        return None;
    }

    if names.is_of_things() && names.leaf.ends_with("name title") {
        if tally.name_hits() * 10 >= total * 9 && tally.distinct() >= 5 {
            return Some(doubtful(
                "it names a thing, but its values look like people's names",
            ));
        }
        return Some(harmless("names a thing"));
    }

    // A single word may be a name by chance, so it takes more evidence.
    if kind == Kind::FullName || (tally.distinct() >= 3 && !names.leaf.is_harmless()) {
        return Some(tally.personal(kind, tally.name_hits()));
    }
    None
}

/// Rules on text in which nothing personal was found.
fn judge_other_text(tally: &Tally<'_>, names: &LeafNames) -> Judgement {
    let name = &names.leaf;
    let is_of_things = names.is_of_things();
    let total = tally.total();
    let distinct = tally.distinct();
    let has_sentences = tally
        .texts
        .iter()
        .any(|text| text.split_whitespace().count() > 6);
    let is_word_character = |c: char| c.is_alphabetic() || " .'-".contains(c);
    let has_words = tally
        .texts
        .iter()
        .any(|text| text.chars().all(is_word_character));

    if name.is_sensitive() && !is_of_things {
        doubtful(SENSITIVE_NAME)
    } else if name.is_prose() && !(is_of_things && name.ends_with("text content body")) {
        doubtful(FREE_TEXT)
    } else if is_of_things && (total > 0 || name.ends_with("name description")) {
        harmless("describes a thing")
    } else if name.is_harmless() {
        harmless(NOTHING_PERSONAL)
    } else if total == 0 {
        doubtful("no values to judge by")
    } else if has_sentences {
        doubtful(FREE_TEXT)
    } else if name.is_about_people() || name.ends_with("by") {
        doubtful("it may name a person")
    } else if distinct * 4 <= total && distinct <= MAX_LABELS {
        harmless("a few values, repeated")
    } else if has_words && (names.is_of_people() || name.ends_with("name")) {
        doubtful("words that may describe a person")
    } else {
        harmless(NOTHING_PERSONAL)
    }
}

/// Rules on a leaf that is not text.
fn judge_by_type(leaf: &Leaf, names: &LeafNames) -> Judgement {
    let ty = match &leaf.ty {
        Some(ty) => ty,
        None if leaf
            .values
            .iter()
            .any(|value| matches!(value, Value::Int(_))) =>
        {
            &CqlType::VarInt
        }
        None => &CqlType::Boolean,
    };
    let is_number = ty.is_integer() && *ty != CqlType::Counter;
    let is_of_things = names.table.is_about_things();

    match (ty, names.leaf.kind()) {
        (CqlType::Inet, _) => (Ruling::Personal(Kind::IpAddress), "its type is inet".into()),
        (CqlType::Date | CqlType::Timestamp, Some(kind @ Kind::BirthDate)) => {
            personal_by_name(kind)
        }
        (CqlType::Uuid | CqlType::TimeUuid | CqlType::Blob, Some(kind @ Kind::Secret)) => {
            personal_by_name(kind)
        }
        (_, Some(Kind::Secret)) if is_number && !names.leaf.ends_with("pin cvv otp") => {
            harmless("a number")
        }
        (_, Some(Kind::Postcode)) if is_of_things => harmless(ADDRESS_OF_THING),
        (_, Some(kind)) if is_number && kind.can_be_number() => personal_by_name(kind),
        (CqlType::Blob | CqlType::Unsupported(_), _) if !names.leaf.is_harmless() => {
            doubtful("bytes that cannot be read")
        }
        (CqlType::Vector(..), _) if !is_of_things => {
            doubtful("an embedding can reveal what it was made from")
        }
        _ if names.leaf.is_sensitive() && !is_of_things => doubtful(SENSITIVE_NAME),
        _ => harmless("nothing in its name, type or values is personal"),
    }
}

fn personal_by_name(kind: Kind) -> Judgement {
    let evidence = format!("its name suggests {}", kind.plural());
    (Ruling::Personal(kind), evidence)
}

fn doubtful(evidence: &str) -> Judgement {
    (Ruling::Doubtful, evidence.to_owned())
}

fn harmless(evidence: &str) -> Judgement {
    (Ruling::Harmless, evidence.to_owned())
}
