//! Chooses a mask, written as YAML, for each leaf.

use std::collections::HashSet;

use cassmask_model::cql::{ColumnKind, CqlType, Value, name};

use super::{
    digests::Algorithm,
    judged::{JudgedLeaf, Sample},
    kind::{Doubt, Kind, Ruling},
    values,
};
use crate::yaml::quote_name;

pub const SCRUB: &str = "{type: scrub}";
pub const IMITATE: &str = "{type: imitate}";
pub const UNIQUE: &str = "{type: imitate_unique}";
pub const ZERO_BYTE: &str = "{type: from_fixed, value: \"0x00\"}";
const RETAIN_YEAR: &str = "{type: retain_year}";
const COORDINATE: &str = "{type: from_random_number, min: -80, max: 80, decimal_places: 4}";
const HEX: &str = "{type: imitate_unique, groups: [\"[0-9a-f]\", \"[A-F]\"]}";
/// Masks the long parts and the last part between dollar signs, so a hash's scheme and cost stay.
const SALT_AND_HASH: &str =
    r"{type: replace_regex, regex: '[^$]{20,}|[^$]+\$*$', masks: [{type: imitate}]}";
const FILE_NAME: &str = "{type: replace_regex, regex: '[^/]+$', masks: [{type: imitate}]}";
/// `scrub` does not find a lone first name, as in `Ada's phone`.
const OWNER: &str = concat!(
    r"{type: replace_regex, regex: '^\p{L}+[''’]s ', ",
    r"masks: [{type: replace_regex, regex: '^\p{L}+', masks: [{type: name}]}]}"
);

/// A series of masks, as the items of a YAML list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Masks {
    pub series: String,
    /// The masks make a value up, so they must be told to give equal values equal results.
    pub draws: bool,
    /// The masks cannot take every text.
    pub can_fail: bool,
}

impl Masks {
    pub fn of(series: impl Into<String>) -> Self {
        Self {
            series: series.into(),
            ..Self::default()
        }
    }

    fn drawing(series: impl Into<String>) -> Self {
        Self {
            draws: true,
            ..Self::of(series)
        }
    }

    fn fallible(series: &str) -> Self {
        Self {
            can_fail: true,
            ..Self::of(series)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    Keep,
    Mask(Masks),
    /// The leaf needs a mask, and none fits it.
    NoneFits,
}

/// The masks of what people log in by. Each is the same in every table.
pub struct LoginMasks {
    pub email: String,
    pub phone: String,
    pub handle: String,
}

impl LoginMasks {
    pub fn new(folds_email: bool, folds_handle: bool, region: Option<String>) -> Self {
        let phone = match region {
            Some(region) => format!("{{type: phone, region: {region}}}"),
            None => "{type: phone}".into(),
        };
        let email = if folds_email {
            "{type: email, style: name, fold_case: true}"
        } else {
            "{type: email, style: name}"
        };
        let mut handle = UNIQUE.to_owned();
        if folds_handle {
            handle.insert_str(0, "{type: transform_case, transform: lowercase}, ");
        }

        Self {
            email: email.into(),
            phone,
            handle,
        }
    }
}

/// Whether two of the sample's keys would become one if the leaf's letter case were folded.
pub fn collides_when_folded(sample: &Sample, leaf: &JudgedLeaf) -> bool {
    let schema = &sample.schema;
    let widths = [schema.partition_key().len(), schema.primary_key().len()];

    let count_keys = |width: usize, folds: bool| {
        let mut keys = vec![Vec::new(); sample.rows.len()];
        for position in 0..width {
            for (key, value) in keys.iter_mut().zip(sample.values(position)) {
                if folds && position == leaf.column {
                    key.push(value.text().to_lowercase());
                } else {
                    key.push(value.text().into_owned());
                }
            }
        }
        keys.iter().collect::<HashSet<_>>().len()
    };
    let collides =
        |width| leaf.column < width && count_keys(width, true) < count_keys(width, false);
    widths.into_iter().any(collides)
}

/// Whether a column holds, or may hold, addresses in some rows and other logins in others.
pub fn has_mixed_logins(leaf: &JudgedLeaf) -> bool {
    if !leaf.path.is_empty() || !leaf.leaf.ty.as_ref().is_some_and(CqlType::is_text) {
        return false;
    }

    let addresses = leaf.folded.iter().filter(|text| text.contains('@')).count();
    let others = leaf.folded.len() - addresses;
    match leaf.ruling {
        Ruling::Doubtful(Doubt::Login) => leaf.folded.is_empty(),
        // A few malformed values do not make a column of addresses anything else.
        Ruling::Personal(Kind::Email) => addresses > 0 && others * 10 > addresses,
        Ruling::Personal(Kind::Phone | Kind::Handle) => addresses > 0,
        _ => false,
    }
}

pub struct Chooser<'a> {
    pub samples: &'a [Sample],
    pub leaves: &'a [JudgedLeaf],
    pub logins: &'a LoginMasks,
}

impl Chooser<'_> {
    pub fn choose(&self, leaf: &JudgedLeaf) -> Choice {
        let is_text = leaf.leaf.ty.as_ref().is_none_or(CqlType::is_text);
        let is_integer = leaf.leaf.ty.as_ref().is_some_and(CqlType::is_integer);
        let masks = match leaf.ruling {
            Ruling::Harmless => return Choice::Keep,
            Ruling::OpenText | Ruling::Doubtful(Doubt::FreeText) => Some(Masks::of(SCRUB)),
            Ruling::Doubtful(Doubt::Picture) => Some(Masks::of(format!("{SCRUB}, {FILE_NAME}"))),
            Ruling::Doubtful(Doubt::Login) => Some(Masks::of(&self.logins.handle)),
            Ruling::Personal(Kind::Digest) => self.for_digest(leaf),
            Ruling::Personal(kind) if is_text => Some(self.for_text(leaf, kind)),
            Ruling::Doubtful(Doubt::Coordinate) if !leaf.leaf.is_distinct && !is_integer => {
                Some(Masks::drawing(COORDINATE))
            }
            Ruling::Doubtful(_) if is_text => Some(Masks::of(UNIQUE)),
            Ruling::Personal(_) | Ruling::Doubtful(_) => self.for_type(leaf),
        };
        masks.map_or(Choice::NoneFits, Choice::Mask)
    }

    /// Whether the leaf is a key, or is likely to be joined with one, through any number of others.
    fn must_stay_distinct(&self, leaf: &JudgedLeaf) -> bool {
        let Some(kind) = leaf.kind() else {
            return leaf.leaf.is_distinct;
        };
        let is_alike = |other: &&JudgedLeaf| other.kind().is_some_and(|other| other.is_like(kind));
        let mut others: Vec<&JudgedLeaf> = self.leaves.iter().filter(is_alike).collect();

        // Samples of two large tables need not overlap, so names count too.
        let mut joined = vec![leaf];
        while let Some(next) = joined.pop() {
            if next.leaf.is_distinct {
                return true;
            }
            let is_joined = |other: &mut &JudgedLeaf| {
                let is_lookup = other.leaf.is_distinct && other.kind() == next.kind();
                is_lookup || next.shares_values_with(other)
            };
            joined.extend(others.extract_if(.., is_joined));
        }
        false
    }

    fn for_text(&self, leaf: &JudgedLeaf, kind: Kind) -> Masks {
        let texts = || leaf.leaf.values.iter().map(Value::text);
        let are_dates = texts().all(|text| Value::parse(&CqlType::Date, &text).is_ok());
        let schemes = texts().filter(|text| values::names_its_scheme(text));
        let from_addresses = |column: &str| {
            Masks::drawing(format!(
                "{{type: from_file, seed_file: addresses.csv, seed_column: {column}}}"
            ))
        };

        match kind {
            Kind::Email => Masks::of(&self.logins.email),
            Kind::Phone => Masks::of(&self.logins.phone),
            Kind::Handle => Masks::of(&self.logins.handle),
            Kind::Account => Masks::of("{type: iban}"),
            Kind::IpAddress => Masks::fallible("{type: imitate_inet}"),
            Kind::Prose if texts().any(|text| values::starts_with_owner(&text)) => {
                Masks::of(format!("{OWNER}, {SCRUB}"))
            }
            Kind::Prose => Masks::of(SCRUB),
            Kind::Secret if !leaf.leaf.is_distinct && schemes.count() * 2 > texts().len() => {
                Masks::of(SALT_AND_HASH)
            }
            _ if self.must_stay_distinct(leaf) => Masks::of(UNIQUE),
            Kind::FirstName | Kind::LastName | Kind::FullName => Masks::of("{type: name}"),
            Kind::Street => from_addresses("street_address"),
            Kind::City => from_addresses("city"),
            Kind::BirthDate if texts().len() > 0 && are_dates => Masks::fallible(RETAIN_YEAR),
            Kind::Card => Masks::drawing("{type: credit_card, on_invalid: mask}"),
            _ => Masks::of(UNIQUE),
        }
    }

    fn for_type(&self, leaf: &JudgedLeaf) -> Option<Masks> {
        let is_distinct = self.must_stay_distinct(leaf);
        let series = match leaf.leaf.ty.as_ref()? {
            CqlType::Inet => "{type: imitate_inet}",
            CqlType::Uuid | CqlType::TimeUuid => "{type: imitate_uuid}",
            CqlType::Date | CqlType::Timestamp if is_distinct => "{type: imitate_date}",
            CqlType::Date | CqlType::Timestamp => RETAIN_YEAR,
            CqlType::Blob if !leaf.leaf.is_distinct => ZERO_BYTE,
            CqlType::Boolean if !leaf.leaf.is_distinct => "{type: from_random_boolean}",
            CqlType::Vector(..) => "{type: from_random_vector}",
            CqlType::Float | CqlType::Double | CqlType::Decimal => IMITATE,
            ty if ty.is_integer() && leaf.kind() == Some(Kind::Phone) => &self.logins.phone,
            ty if ty.is_integer() => UNIQUE,
            _ => return None,
        };
        Some(Masks::of(series))
    }

    fn for_digest(&self, leaf: &JudgedLeaf) -> Option<Masks> {
        let columns = &self.samples[leaf.table].schema.columns;
        let first = leaf.leaf.values.first();
        let algorithm = first.and_then(Algorithm::of);
        let is_static = |position: usize| columns[position].kind == ColumnKind::Static;

        // `scrub` turns these hashes of an address into those of its stand-in, and no others.
        // A table that has only the hash needs it, and then all equal hashes must get it too.
        let is_known_to_scrub = leaf.hashed_kind == Some(Kind::Email)
            && matches!(algorithm, Some(Algorithm::Md5 | Algorithm::Sha256));
        let lacks_source =
            |other: &JudgedLeaf| other.kind() == Some(Kind::Digest) && other.hash_of.is_none();
        if is_known_to_scrub && self.leaves.iter().any(lacks_source) {
            return Some(Masks::of(SCRUB));
        }

        if let (Some(source), Some(algorithm)) = (leaf.hash_of, algorithm)
            && !is_static(source)
            && !is_static(leaf.column)
        {
            let source = quote_name(&name::show(&columns[source].name));
            let mut series = format!(
                "{{type: from_column, source_column: {source}}}, {{type: digest, algorithm: {}}}",
                algorithm.name()
            );
            if matches!(first, Some(Value::Text(hex)) if hex.contains(char::is_uppercase)) {
                series += ", {type: transform_case, transform: uppercase}";
            }
            return Some(Masks::of(series));
        }

        match leaf.leaf.ty {
            _ if is_known_to_scrub => Some(Masks::of(SCRUB)),
            Some(CqlType::Blob) => self.for_type(leaf),
            _ if algorithm.is_some() => Some(Masks::of(HEX)),
            _ => Some(Masks::of(UNIQUE)),
        }
    }
}
