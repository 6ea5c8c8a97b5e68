//! Chooses masks, written as YAML, for the leaves that were judged personal.

use std::collections::BTreeMap;

use cassmask_model::cql::{CqlType, Value};

use super::{
    examine::JudgedLeaf,
    judge::Ruling,
    kind::Kind,
    leaves::{Step, is_above},
};

const EMAIL: &str = "*email";
const UNIQUE: &str = "*one_to_one";
const IP_ADDRESS: &str = "*ip_address";
const UUID: &str = "*uuid";
const DATE: &str = "*date";

/// Each YAML alias that a chosen mask may be, with the type of mask that it stands for.
pub const ANCHORS: [(&str, &str); 5] = [
    (EMAIL, "email"),
    (UNIQUE, "imitate_unique"),
    (IP_ADDRESS, "imitate_inet"),
    (UUID, "imitate_uuid"),
    (DATE, "imitate_date"),
];

const IMITATE: &str = "{type: imitate}";
const RETAIN_YEAR: &str = "{type: retain_year}";
const ZERO_BYTE: &str = "{type: from_fixed, value: \"0x00\"}";

pub struct Choice<'a> {
    pub judged: &'a JudgedLeaf,
    /// None if the leaf is harmless, or no mask fits it.
    mask: Option<String>,
}

pub fn choose_masks(leaves: &[JudgedLeaf]) -> Vec<Choice<'_>> {
    let group_of = join_groups(leaves);

    let mut choices = Vec::new();
    for (index, judged) in leaves.iter().enumerate() {
        let members = (0..leaves.len()).filter(|other| group_of[*other] == group_of[index]);
        let group: Vec<&JudgedLeaf> = members.map(|member| &leaves[member]).collect();
        choices.push(Choice {
            judged,
            mask: choose_mask(judged, &group),
        });
    }
    choices
}

/// A number for each leaf, which is equal for personal leaves that are likely to be joined.
fn join_groups(leaves: &[JudgedLeaf]) -> Vec<usize> {
    let personal: Vec<usize> = (0..leaves.len())
        .filter(|index| leaves[*index].kind().is_some())
        .collect();

    let mut group_of: Vec<usize> = (0..leaves.len()).collect();
    for (rank, &first) in personal.iter().enumerate() {
        for &second in &personal[rank + 1..] {
            let surviving = group_of[first];
            let merged = group_of[second];
            if surviving == merged || !are_joined(&leaves[first], &leaves[second]) {
                continue;
            }

            for group in group_of.iter_mut().filter(|group| **group == merged) {
                *group = surviving;
            }
        }
    }
    group_of
}

/// Samples of two large tables need not overlap, so kind and name count too.
fn are_joined(left: &JudgedLeaf, right: &JudgedLeaf) -> bool {
    let is_address = matches!(left.kind(), Some(Kind::Email | Kind::IpAddress));
    let are_alike = left.kind() == right.kind() && (is_address || left.is_same_key_as(right));
    are_alike || left.shares_values_with(right)
}

/// `group` has the leaf itself, and every leaf that it is likely to be joined with.
fn choose_mask(judged: &JudgedLeaf, group: &[&JudgedLeaf]) -> Option<String> {
    let kind = match judged.ruling {
        Ruling::Personal(kind) => kind,
        Ruling::Doubtful => Kind::Prose,
        Ruling::Harmless => return None,
    };
    let is_joined = group.len() > 1 || judged.leaf.is_distinct;

    let mask = match &judged.leaf.ty {
        None | Some(CqlType::Text | CqlType::Ascii) => {
            return Some(mask_for_text(judged, kind, group, is_joined));
        }
        Some(CqlType::Inet) => IP_ADDRESS,
        Some(CqlType::Uuid | CqlType::TimeUuid) => UUID,
        Some(CqlType::Date | CqlType::Timestamp) if is_joined => DATE,
        Some(CqlType::Date | CqlType::Timestamp) => RETAIN_YEAR,
        Some(CqlType::Blob) if !judged.leaf.is_distinct => ZERO_BYTE,
        Some(CqlType::Vector(..)) => "{type: from_random_vector}",
        Some(CqlType::Float | CqlType::Double | CqlType::Decimal) => IMITATE,
        Some(ty) if ty.is_integer() => UNIQUE,
        Some(_) => return None,
    };
    Some(mask.into())
}

fn mask_for_text(
    judged: &JudgedLeaf,
    kind: Kind,
    group: &[&JudgedLeaf],
    is_joined: bool,
) -> String {
    let is_one_kind = group.iter().all(|member| member.kind() == judged.kind());
    let all_parse_as = |ty: CqlType| {
        let mut values = group.iter().flat_map(|member| &member.leaf.values);
        values.all(|value| Value::parse(&ty, &value.text()).is_ok())
    };
    let from_file = |file: &str| format!("{{type: from_file, seed_file: {file}}}");

    match kind {
        Kind::Email if is_one_kind => EMAIL.into(),
        Kind::IpAddress if is_one_kind && all_parse_as(CqlType::Inet) => IP_ADDRESS.into(),
        _ if is_joined => UNIQUE.into(),
        Kind::FirstName => from_file("first_names.csv"),
        Kind::LastName => from_file("last_names.csv"),
        Kind::FullName => {
            let first = from_file("first_names.csv");
            let last = from_file("last_names.csv");
            format!("{{type: concat, glue: \" \", masks: [{first}, {last}]}}")
        }
        Kind::Street => from_file("addresses.csv, seed_column: street_address"),
        Kind::City => from_file("addresses.csv, seed_column: city"),
        Kind::BirthDate if !judged.leaf.values.is_empty() && all_parse_as(CqlType::Date) => {
            RETAIN_YEAR.into()
        }
        Kind::Card => "{type: credit_card, on_invalid: mask}".into(),
        Kind::Prose => IMITATE.into(),
        _ => UNIQUE.into(),
    }
}

/// The masks of one column, from the choices for its leaves. None if a leaf that needs one has
/// none.
pub fn column_masks(choices: &[&Choice<'_>]) -> Option<Vec<String>> {
    let mut by_path = BTreeMap::<Vec<Step>, &str>::new();
    for choice in choices {
        if choice.judged.ruling == Ruling::Harmless {
            continue;
        }

        let path = masked_path(choice.judged);
        let mask = choice.mask.as_deref()?;
        let is_mixed = choices
            .iter()
            .any(|other| masked_path(other.judged) == path && other.mask != choice.mask);
        let is_text = choice.judged.leaf.ty.as_ref().is_none_or(CqlType::is_text);
        by_path.insert(path, if is_mixed && is_text { UNIQUE } else { mask });
    }

    // Where only some values are documents, the fallback of the inner mask takes the others whole.
    let mut masks = Vec::new();
    for (path, mask) in &by_path {
        if !by_path.keys().any(|other| is_above(path, other)) {
            masks.push(mask_at_path(path, mask));
        }
    }
    Some(masks)
}

/// A map may have other keys in other rows, so all of its values are masked.
fn masked_path(judged: &JudgedLeaf) -> Vec<Step> {
    let generalise = |step: &Step| match step {
        Step::Entry(_) => Step::Each,
        other => other.clone(),
    };
    judged.path.iter().map(generalise).collect()
}

/// Wraps a mask in the masks that lead down to `path`.
fn mask_at_path(path: &[Step], mask: &str) -> String {
    match path {
        [] => mask.into(),
        [Step::Keys, rest @ ..] => {
            let inner = mask_at_path(rest, mask);
            format!("{{type: map_keys, masks: [{inner}]}}")
        }
        [Step::Text, rest @ ..] => {
            let inner = mask_at_path(rest, mask);
            format!("{{type: in_blob, masks: [{inner}], fallback_masks: [{ZERO_BYTE}]}}")
        }
        [Step::Json, rest @ ..] => {
            json_mask(rest, mask, ", fallback_masks: [{type: imitate_unique}]")
        }
        _ => json_mask(path, mask, ""),
    }
}

fn json_mask(path: &[Step], mask: &str, fallback: &str) -> String {
    let quote_step = |step: &Step| match step {
        Step::Field(name) => Some(serde_json::Value::from(name.as_str()).to_string()),
        Step::Each => Some("\"*\"".into()),
        _ => None,
    };
    let steps: Vec<String> = path.iter().map_while(quote_step).collect();
    let inner = mask_at_path(&path[steps.len()..], mask);

    let steps = steps.join(", ");
    let transform = format!("{{path: [{steps}], on_missing: skip, masks: [{inner}]}}");
    format!("{{type: json, transforms: [{transform}]{fallback}}}")
}
