//! libphonenumber's numbering plans: which national numbers are valid under each calling code.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
};

use phonenumber::{Metadata, metadata::DATABASE};
use regex::bytes::{RegexSet, RegexSetBuilder};

const ARGENTINA: u16 = 54;

/// By calling code. No code is the start of another.
static PLANS: LazyLock<BTreeMap<u16, Plan>> = LazyLock::new(|| {
    let mut plans: BTreeMap<u16, Plan> = BTreeMap::new();
    for region in DATABASE.iter() {
        let plan = plans.entry(region.country_code()).or_default();
        plan.regions.push(region);
    }

    for plan in plans.values_mut() {
        plan.regions
            .sort_by_key(|region| (!region.is_main_country_for_code(), region.id()));
    }
    plans
});

#[derive(Default)]
pub struct Plan {
    /// The countries that share the code, with the main one first.
    regions: Vec<&'static Metadata>,
    /// Compiled when the first number needs them.
    compiled: OnceLock<Compiled>,
}

struct Compiled {
    patterns: RegexSet,
    /// So many patterns, at the start, are of a type of line. The others only tell countries apart.
    line_types: usize,
}

/// The patterns that a valid number matches. Numbers that match the same ones are of the same
/// country and type of line.
#[derive(PartialEq, Eq)]
pub struct Kind(Vec<usize>);

impl Plan {
    /// The plan of the calling code that the digits start with, and that code's length.
    pub fn of_code(digits: &[u8]) -> Option<(&'static Self, usize)> {
        let mut code = 0;
        for (index, digit) in digits.iter().take(3).enumerate() {
            code = code * 10 + u16::from(digit - b'0');
            if code == 0 {
                return None;
            }
            if let Some(plan) = PLANS.get(&code) {
                return Some((plan, index + 1));
            }
        }
        None
    }

    pub fn of_region(region: &str) -> Option<&'static Self> {
        PLANS.get(&DATABASE.by_id(region)?.country_code())
    }

    pub fn code(&self) -> u16 {
        self.regions[0].country_code()
    }

    /// What is dialled before a national number inside the country, such as `0`.
    pub fn trunk_prefix(&self) -> &[u8] {
        let prefix = self.regions[0].national_prefix();
        prefix.unwrap_or_default().as_bytes()
    }

    /// The national digits as they follow the calling code. An Argentine mobile number has `15`
    /// after its area code at home, and `9` before it from abroad.
    pub fn as_from_abroad<'a>(&self, national: &'a [u8]) -> Cow<'a, [u8]> {
        if self.code() != ARGENTINA || national.len() != 12 {
            return national.into();
        }
        match (2..=4).find(|area| national[*area..].starts_with(b"15")) {
            Some(area) => [b"9", &national[..area], &national[area + 2..]]
                .concat()
                .into(),
            None => national.into(),
        }
    }

    /// None for a number that is not valid.
    pub fn kind_of(&self, national: &[u8]) -> Option<Kind> {
        let compiled = self.compiled.get_or_init(|| self.compile());
        let matched = compiled.patterns.matches(&self.as_from_abroad(national));
        let matched: Vec<usize> = matched.into_iter().collect();
        (*matched.first()? < compiled.line_types).then_some(Kind(matched))
    }

    fn compile(&self) -> Compiled {
        let (patterns, line_types) = self.patterns();
        let patterns = RegexSetBuilder::new(patterns)
            .unicode(false)
            .ignore_whitespace(true)
            .build()
            .expect("the patterns are pinned, and a test compiles them all");
        Compiled {
            patterns,
            line_types,
        }
    }

    fn patterns(&self) -> (Vec<String>, usize) {
        let whole = |pattern: &str| format!("^(?:{pattern})$");

        let mut patterns = Vec::new();
        for region in &self.regions {
            let types = region.descriptors();
            let lines = [
                types.fixed_line(),
                types.mobile(),
                types.toll_free(),
                types.premium_rate(),
                types.shared_cost(),
                types.personal_number(),
                types.voip(),
                types.pager(),
                types.uan(),
                types.voicemail(),
            ];
            let lines = lines.into_iter().flatten();
            patterns.extend(lines.map(|line| whole(line.national_number().as_str())));
        }
        let line_types = patterns.len();

        for region in &self.regions {
            let general = region.descriptors().general();
            patterns.push(whole(general.national_number().as_str()));
            if let Some(start) = region.leading_digits() {
                patterns.push(format!("^(?:{})", start.as_str()));
            }
        }
        (patterns, line_types)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plans_compile_and_are_as_released() {
        let mut hasher = blake3::Hasher::new();
        for (code, plan) in PLANS.iter() {
            plan.compile();
            let described = format!("{code} {:?} {:?}", plan.trunk_prefix(), plan.patterns());
            hasher.update(described.as_bytes());
        }
        assert_eq!(&hasher.finalize().to_hex()[..16], "6fce00090da91396");
    }
}
