//! Weighs a leaf's name, type and values.

use std::collections::{BTreeMap, HashSet};

use cassmask_model::cql::{CqlType, Value};

use super::{Kind, leaves::Leaf, names::Words, values};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Personal(Kind),
    Doubtful,
    Harmless,
}

/// The names around a leaf.
pub struct Setting {
    pub own: Words,
    /// The table's, or for a leaf inside a column the enclosing one's.
    pub parent: Words,
    pub table: Words,
}

/// The ruling and its evidence, which never quotes a value.
pub fn judge(leaf: &Leaf, setting: &Setting) -> (Ruling, String) {
    let is_text = leaf.ty.as_ref().map_or_else(
        || leaf.values.iter().any(|it| matches!(it, Value::Text(_))),
        CqlType::is_text,
    );
    let texts: Vec<_> = leaf.values.iter().map(Value::text).collect();
    let mut seen = BTreeMap::<Kind, usize>::new();
    if is_text || leaf.values.iter().all(|it| matches!(it, Value::Int(_))) {
        texts
            .iter()
            .filter_map(|text| values::kind_of(text))
            .for_each(|kind| *seen.entry(kind).or_default() += 1);
    }
    let (total, named) = (texts.len(), setting.own.kind());
    let by_values = |kind: Kind, hits: usize| {
        (
            Ruling::Personal(kind),
            format!(
                "{hits} of {total} sampled values look like {}",
                kind.plural()
            ),
        )
    };
    let likeliest = seen
        .iter()
        .filter(|(kind, _)| !kind.is_name())
        .max_by_key(|(_, hits)| **hits);
    match likeliest.map(|(kind, hits)| (*kind, *hits)) {
        Some((Kind::IpAddress, _)) if setting.own.has("version") => {}
        // One number in ten passes a card's check.
        Some((Kind::Card, hits))
            if hits * 10 < total * 8 || (total < 3 && named.is_none() && !is_text) => {}
        Some((kind, hits)) if hits * 2 >= total => return by_values(kind, hits),
        _ => {}
    }
    if !is_text {
        return judge_by_type(leaf, setting, named);
    }
    let distinct = texts.iter().collect::<HashSet<_>>().len();
    let names: usize = seen
        .iter()
        .filter(|(kind, _)| kind.is_name())
        .map(|(_, hits)| hits)
        .sum();
    let name_kind = seen
        .iter()
        .filter(|(kind, _)| kind.is_name())
        .max_by_key(|(_, hits)| **hits)
        .map_or(Kind::FullName, |(kind, _)| *kind);
    let looks_like_names = total > 0 && names * 2 >= total;
    let is_of_things = setting.own.is_about_things()
        || (setting.parent.is_about_things() && !setting.own.is_about_people());
    let is_of_people =
        !is_of_things && (setting.own.is_about_people() || setting.parent.is_about_people());
    let mentions = texts
        .iter()
        .filter(|text| !setting.own.has("version") && values::mentions_someone(text))
        .count();
    let is_prose = texts.iter().any(|text| text.split_whitespace().count() > 6);
    let is_wordy = texts.iter().any(|text| {
        text.chars()
            .all(|c| c.is_alphabetic() || " .'-".contains(c))
    });
    let harmless = |why: &str| (Ruling::Harmless, why.to_owned());
    let doubtful = |why: &str| (Ruling::Doubtful, why.to_owned());
    match named {
        Some(kind)
            if is_of_things
                && !setting.table.is_about_people()
                && matches!(kind, Kind::City | Kind::Postcode | Kind::Street) =>
        {
            harmless("the address of a thing, not of a person")
        }
        Some(Kind::FullName | Kind::Handle)
            if is_of_things && !looks_like_names && setting.own.has("display full handle") =>
        {
            harmless("names a thing")
        }
        Some(kind) => (
            Ruling::Personal(kind),
            format!("its name suggests {}", kind.plural()),
        ),
        None if mentions > 0 && !looks_like_names => (
            Ruling::Personal(Kind::Prose),
            format!("{mentions} of {total} sampled values have personal data in them"),
        ),
        None if setting.own.ends_with("name") && is_of_people => (
            Ruling::Personal(name_kind),
            "its name suggests people's names".into(),
        ),
        None if looks_like_names && is_of_things && setting.own.ends_with("name title") => {
            match names * 10 >= total * 9 && distinct >= 5 {
                true => doubtful("it names a thing, but its values look like people's names"),
                false => harmless("names a thing"),
            }
        }
        None if looks_like_names
            && (distinct >= 3 || name_kind == Kind::FullName)
            && (name_kind == Kind::FullName || !setting.own.is_harmless()) =>
        {
            by_values(name_kind, names)
        }
        None if setting.own.is_sensitive() && !is_of_things => {
            doubtful("its name suggests something sensitive")
        }
        None if setting.own.is_prose()
            && !(is_of_things && setting.own.ends_with("text content body")) =>
        {
            doubtful("free text, in which nothing personal was found")
        }
        None if is_of_things
            && total + usize::from(setting.own.ends_with("name description")) > 0 =>
        {
            harmless("describes a thing")
        }
        None if setting.own.is_harmless() => harmless("nothing in its name or values is personal"),
        None if total == 0 => doubtful("no values to judge by"),
        None if is_prose => doubtful("free text, in which nothing personal was found"),
        None if setting.own.is_about_people() || setting.own.ends_with("by") => {
            doubtful("it may name a person")
        }
        None if distinct * 4 <= total && distinct <= 30 => harmless("a few values, repeated"),
        None if is_wordy && (is_of_people || setting.own.ends_with("name")) => {
            doubtful("words that may describe a person")
        }
        None => harmless("nothing in its name or values is personal"),
    }
}

fn judge_by_type(leaf: &Leaf, setting: &Setting, named: Option<Kind>) -> (Ruling, String) {
    let by_name = |kind: Kind| {
        (
            Ruling::Personal(kind),
            format!("its name suggests {}", kind.plural()),
        )
    };
    let ty = leaf.ty.clone().unwrap_or(
        if leaf.values.iter().any(|it| matches!(it, Value::Int(_))) {
            CqlType::VarInt
        } else {
            CqlType::Boolean
        },
    );
    let is_number = ty.is_integer() && ty != CqlType::Counter;
    let is_of_things = setting.table.is_about_things();
    match (&ty, named) {
        (CqlType::Inet, _) => (Ruling::Personal(Kind::IpAddress), "its type is inet".into()),
        (CqlType::Date | CqlType::Timestamp, Some(kind @ Kind::BirthDate)) => by_name(kind),
        (CqlType::Uuid | CqlType::TimeUuid | CqlType::Blob, Some(kind @ Kind::Secret)) => {
            by_name(kind)
        }
        (_, Some(Kind::Secret)) if is_number && !setting.own.ends_with("pin cvv otp") => {
            (Ruling::Harmless, "a number".into())
        }
        (_, Some(Kind::Postcode)) if is_of_things => (
            Ruling::Harmless,
            "the address of a thing, not of a person".into(),
        ),
        (
            _,
            Some(
                kind @ (Kind::Phone
                | Kind::Card
                | Kind::Account
                | Kind::NationalId
                | Kind::Postcode
                | Kind::Secret
                | Kind::BirthDate),
            ),
        ) if is_number => by_name(kind),
        (CqlType::Blob | CqlType::Unsupported(_), _) if !setting.own.is_harmless() => {
            (Ruling::Doubtful, "bytes that cannot be read".into())
        }
        (CqlType::Vector(..), _) if !is_of_things => (
            Ruling::Doubtful,
            "an embedding can reveal what it was made from".into(),
        ),
        _ if setting.own.is_sensitive() && !is_of_things => (
            Ruling::Doubtful,
            "its name suggests something sensitive".into(),
        ),
        _ => (
            Ruling::Harmless,
            "nothing in its name, type or values is personal".into(),
        ),
    }
}
