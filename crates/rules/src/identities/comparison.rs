//! When two values of an identity are the same one, whatever their columns' types.

use std::borrow::Cow;

use cassmask_model::{
    cql::{CqlType, Value},
    hash::hash,
};
use uuid::Uuid;

use crate::{
    masks::{compact_iban, find_tag, national_number},
    yaml::Node,
};

/// A keyed hash of one value of one identity.
pub type ValueKey = u128;

/// Whether a value of one type can be the same as a value of the other.
pub(super) fn are_comparable(left: &CqlType, right: &CqlType) -> bool {
    let spells = |text: &CqlType, other: &CqlType| {
        text.is_text() && (other.is_text() || other.is_integer() || is_uuid(other))
    };

    left == right
        || (left.is_integer() && right.is_integer())
        || (is_uuid(left) && is_uuid(right))
        || spells(left, right)
        || spells(right, left)
}

pub(super) fn is_uuid(ty: &CqlType) -> bool {
    matches!(ty, CqlType::Uuid | CqlType::TimeUuid)
}

/// The differences between two values that an identity's masks ignore.
#[derive(Debug, Clone, Default)]
pub(super) struct Folding {
    case: bool,
    /// The `+news` in `ada+news@x`.
    tag: bool,
    layout: Option<Layout>,
}

/// A kind of value that can be written in several ways.
#[derive(Debug, Clone)]
enum Layout {
    Uuid,
    Iban,
    Phone { region: Option<String> },
}

impl Folding {
    /// Only the masks that see the original count: the first, and those after a change of case.
    pub fn of(masks: Option<&Node>, has_uuid_column: bool) -> Self {
        let mut folding = Self {
            layout: has_uuid_column.then_some(Layout::Uuid),
            ..Self::default()
        };

        for mask in masks.map_or_else(Vec::new, |masks| masks.series(&["type"])) {
            let flag = |name| mask.get(name).and_then(Node::flag) == Some(true);
            let text = |name| mask.get(name).and_then(Node::text);

            match text("type").unwrap_or_default().to_lowercase().as_str() {
                "transform_case" => {
                    folding.case = true;
                    continue;
                }
                "email" => {
                    folding.case |= flag("fold_case");
                    folding.tag = flag("fold_tag");
                }
                "imitate_uuid" => folding.layout = Some(Layout::Uuid),
                "iban" => folding.layout = Some(Layout::Iban),
                "phone" => {
                    let region = text("region").map(str::to_uppercase);
                    folding.layout = Some(Layout::Phone { region });
                }
                _ => {}
            }
            break;
        }
        folding
    }

    /// Whether masks that are one-to-one on what they see are not so on the stored values.
    pub fn merges_values(&self) -> bool {
        self.case || self.tag
    }
}

impl Layout {
    /// None for a text that is no value of this kind.
    fn spelling(&self, text: &str) -> Option<String> {
        match self {
            Self::Uuid => Uuid::try_parse(text).ok().map(|id| id.to_string()),
            Self::Iban => compact_iban(text),
            Self::Phone { region } => national_number(text, region.as_deref()),
        }
    }
}

pub(super) struct Comparison {
    pub secret_key: [u8; 32],
    /// The identity's place in the ruleset.
    pub index: usize,
    pub folding: Folding,
}

impl Comparison {
    /// The one spelling that all equal values have.
    pub fn text<'a>(&self, value: &'a Value) -> Cow<'a, str> {
        let mut text = match value {
            Value::Text(_) | Value::Int(_) => value.text(),
            Value::Decimal(number) => return number.normalized().to_string().into(),
            other => return other.text(),
        };
        if let Some(layout) = &self.folding.layout
            && let Some(spelling) = layout.spelling(&text)
        {
            return spelling.into();
        }

        if self.folding.case {
            text = text.to_lowercase().into();
        }
        if self.folding.tag
            && let Some(tag) = find_tag(&text)
        {
            text.to_mut().replace_range(tag, "");
        }
        text
    }

    /// The index alters only the lowest bits. It keeps user 7 apart from order 7, and has no part
    /// in `draw`.
    pub fn key(&self, value: &Value) -> ValueKey {
        hash(&self.secret_key, self.text(value).as_bytes()) ^ self.index as u128
    }
}

/// The number by which a subset chooses a value. It depends on the secret and the value alone, and
/// users' subsets change if it does.
pub(super) fn draw(key: ValueKey) -> u64 {
    (key >> u64::BITS) as u64
}
