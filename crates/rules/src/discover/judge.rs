//! Weighs a leaf's name, type and values.

use cassmask_model::cql::{CqlType, Value};

use super::{
    doubts::{doubt_by_attribute, doubt_by_pointer, is_unexplained, is_written},
    kind::{Doubt, Kind, Ruling},
    leaf_names::LeafNames,
    leaves::Leaf,
    names::Topic,
    tally::Tally,
    values,
};

const ADDRESS_OF_THING: &str = "the address of a thing, not of a person";
const NOTHING_PERSONAL: &str = "nothing in its name or values is personal";
const UNEXPLAINED: &str = "it describes a person, and nothing shows that it is harmless";

/// A ruling and its evidence, which never quotes a value.
type Judgement = (Ruling, String);

pub fn judge(leaf: &Leaf, names: &LeafNames<'_>) -> Judgement {
    let tally = Tally::of(leaf);
    if let Some(judgement) = judge_by_form(&tally, names) {
        return judgement;
    }
    if !tally.is_text {
        return judge_by_type(leaf, names);
    }
    if let Some(judgement) = judge_mixed_logins(leaf, &tally) {
        return judgement;
    }
    if let Some(kind) = names.kind {
        return judge_named_text(kind, &tally, names);
    }
    judge_by_people_mentioned(&tally, names)
        .unwrap_or_else(|| judge_other_text(leaf, &tally, names))
}

/// Rules on values whose form gives them away, such as e-mail addresses.
fn judge_by_form(tally: &Tally<'_>, names: &LeafNames<'_>) -> Option<Judgement> {
    let (kind, hits) = tally.commonest(|kind| !kind.is_name())?;
    let total = tally.total();

    let is_coincidence = match kind {
        Kind::IpAddress => names.leaf.has("version"),
        // One number in ten passes a card's check.
        Kind::Card => {
            let is_few_numbers = total < 3 && !tally.is_text && names.kind.is_none();
            hits * 10 < total * 8 || is_few_numbers
        }
        _ => false,
    };
    if is_coincidence || hits * 2 < total {
        return None;
    }
    Some(personal_by_values(tally, kind, hits))
}

/// Rules on a key that is an address in some rows, and perhaps a phone or a user name in others.
fn judge_mixed_logins(leaf: &Leaf, tally: &Tally<'_>) -> Option<Judgement> {
    let (_, addresses) = tally.commonest(|kind| kind == Kind::Email)?;
    if !leaf.is_distinct || addresses * 10 < tally.total() {
        return None;
    }
    let (_, evidence) = personal_by_values(tally, Kind::Email, addresses);
    Some((Ruling::Personal(Kind::Handle), evidence))
}

/// Rules on text whose name suggests a kind.
fn judge_named_text(kind: Kind, tally: &Tally<'_>, names: &LeafNames<'_>) -> Judgement {
    match kind {
        Kind::City | Kind::Postcode | Kind::Street if names.is_public_place() => {
            open_text(ADDRESS_OF_THING)
        }
        Kind::City if !names.is_owned() && !names.is_of_people() && !names.table.has_street => {
            open_text("a town, with no person beside it")
        }
        Kind::NationalId if names.table.topic == Some(Topic::Site) && names.is_of_things() => {
            open_text("the number of a firm, not of a person")
        }
        Kind::ForeignId if names.leaf.has("external") && names.is_of_things() => {
            open_text("the id of a thing")
        }
        Kind::FullName | Kind::Handle
            if names.is_of_things()
                && !tally.looks_like_names()
                && names.leaf.has("display handle")
                && !names.table.subject.ends_with("post video") =>
        {
            open_text("names a thing")
        }
        _ => personal_by_name(kind),
    }
}

/// Rules on text that is people's names, or has personal data somewhere in it.
fn judge_by_people_mentioned(tally: &Tally<'_>, names: &LeafNames<'_>) -> Option<Judgement> {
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
    if names.is_name_of_person() {
        let evidence = "its name suggests people's names".into();
        return Some((Ruling::Personal(kind), evidence));
    }
    if !tally.looks_like_names() {
        return None;
    }

    if names.is_of_things() && names.leaf.ends_with("name title") {
        if tally.name_hits() * 10 >= total * 9 && tally.distinct() >= 5 {
            return Some(doubtful(
                Doubt::FreeText,
                "it names a thing, but its values look like people's names",
            ));
        }
        return Some(open_text("names a thing"));
    }

    // A single word may be a name by chance, so it takes more evidence.
    if kind == Kind::FullName || (tally.distinct() >= 3 && !names.leaf.is_harmless()) {
        return Some(personal_by_values(tally, kind, tally.name_hits()));
    }
    None
}

/// Rules on text in which nothing personal was found.
fn judge_other_text(leaf: &Leaf, tally: &Tally<'_>, names: &LeafNames<'_>) -> Judgement {
    let name = &names.leaf;
    if let Some((doubt, evidence)) = doubt_by_attribute(names) {
        return doubtful(doubt, evidence);
    }
    let is_unexplained = is_unexplained(tally, names);
    if is_unexplained && tally.all(values::is_long_number) {
        return doubtful(Doubt::Unexplained, UNEXPLAINED);
    }
    if tally.all(values::is_surrogate) {
        return harmless("ids, numbers or times");
    }
    if let Some((doubt, evidence)) = doubt_by_pointer(leaf, tally, names) {
        return doubtful(doubt, evidence);
    }
    if name.is_link() || tally.any(|text| text.contains("://")) {
        return open_text("URLs, which may hold an address or a user name");
    }

    if is_written(names) {
        return doubtful(Doubt::FreeText, "free text, which people may write");
    }
    let has_sentences = tally.any(|text| text.split_whitespace().count() > 6);
    if has_sentences && !names.is_of_things() {
        return doubtful(
            Doubt::FreeText,
            "free text, in which nothing personal was found",
        );
    }
    if is_unexplained {
        return doubtful(Doubt::Unexplained, UNEXPLAINED);
    }
    if tally.is_enumeration() {
        return harmless("a few values, repeated");
    }

    let has_spaces = tally.any(|text| text.contains(' '));
    let is_code = name.is_harmless() && !name.ends_with("title label path source");
    if (is_code || leaf.is_distinct) && !has_spaces {
        harmless(NOTHING_PERSONAL)
    } else if tally.total() == 0 {
        open_text("no values to judge by")
    } else {
        open_text("nothing personal was found, but other rows may hold any text")
    }
}

/// Rules on a leaf that is not text.
fn judge_by_type(leaf: &Leaf, names: &LeafNames<'_>) -> Judgement {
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
    let is_of_things = names
        .table
        .topic
        .is_some_and(|topic| topic != Topic::People);

    match (ty, names.kind) {
        (CqlType::Inet, _) => (Ruling::Personal(Kind::IpAddress), "its type is inet".into()),
        (CqlType::Date | CqlType::Timestamp, Some(kind @ Kind::BirthDate)) => {
            personal_by_name(kind)
        }
        (CqlType::Uuid | CqlType::TimeUuid, Some(kind @ Kind::Secret))
        | (CqlType::Blob, Some(kind)) => personal_by_name(kind),
        (_, Some(Kind::Secret))
            if is_number
                && !names
                    .leaf
                    .ends_with("pin mpin cvv cvc otp code id no number password passcode") =>
        {
            harmless("a number")
        }
        (_, Some(Kind::ForeignId)) if names.is_of_unowned_things() => harmless("the id of a thing"),
        (_, Some(Kind::Postcode)) if names.is_public_place() => harmless(ADDRESS_OF_THING),
        (_, Some(kind)) if is_number && kind.can_be_number() => personal_by_name(kind),
        (CqlType::Blob, _) if names.leaf.is_link() => open_text("URLs, as bytes"),
        (CqlType::Blob | CqlType::Unsupported(_), _) if !is_technical(leaf, names) => {
            doubtful(Doubt::Unreadable, "bytes that cannot be read")
        }
        (CqlType::Vector(..), _) if !is_of_things => doubtful(
            Doubt::Unreadable,
            "an embedding can reveal what it was made from",
        ),
        (CqlType::Boolean | CqlType::Counter, _) => harmless("a flag or a count"),
        _ => match doubt_by_attribute(names) {
            Some((doubt, evidence)) => doubtful(doubt, evidence),
            None => harmless("nothing in its name, type or values is personal"),
        },
    }
}

/// Whether bytes are an id, a public key or the like, rather than content.
fn is_technical(leaf: &Leaf, names: &LeafNames<'_>) -> bool {
    let name = &names.leaf;
    let is_public_key =
        name.ends_with("key") && (name.has("public") || names.table.subject.has("public"));
    let is_certificate = name.ends_with("pem pubkey certificate fingerprint");
    let is_artwork = name.ends_with("image icon logo") && names.is_of_unowned_things();
    leaf.is_distinct || name.is_harmless() || is_artwork || is_public_key || is_certificate
}

fn personal_by_values(tally: &Tally<'_>, kind: Kind, hits: usize) -> Judgement {
    let total = tally.total();
    let evidence = format!(
        "{hits} of {total} sampled values look like {}",
        kind.plural()
    );
    (Ruling::Personal(kind), evidence)
}

fn personal_by_name(kind: Kind) -> Judgement {
    let evidence = format!("its name suggests {}", kind.plural());
    (Ruling::Personal(kind), evidence)
}

fn doubtful(doubt: Doubt, evidence: &str) -> Judgement {
    (Ruling::Doubtful(doubt), evidence.to_owned())
}

fn open_text(evidence: &str) -> Judgement {
    (Ruling::OpenText, evidence.to_owned())
}

fn harmless(evidence: &str) -> Judgement {
    (Ruling::Harmless, evidence.to_owned())
}
