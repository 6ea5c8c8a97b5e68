//! Sorts the letters and digits of every script into groups, within which they may be exchanged.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

/// A character belongs to the first group that has it. Only Unicode 15.0 counts, so that no upgrade changes a group.
const GROUPS: &[&str] = &[
    r"\p{Lu}&&[À-Þ]",
    r"\p{Ll}&&[ß-ÿ]",
    "А-Я",
    "а-я",
    r"\p{Lu}&&[Α-Ω]",
    "α-ω",
    r"\p{Lu}&&\p{Latin}&&[Ā-ɏ]",
    r"\p{Ll}&&\p{Latin}&&[Ā-ɏ]",
    r"\p{Lu}&&\p{Latin}",
    r"\p{Ll}&&\p{Latin}",
    r"\p{Lu}&&\p{Cyrillic}",
    r"\p{Ll}&&\p{Cyrillic}",
    r"\p{Lu}&&\p{Greek}",
    r"\p{Ll}&&\p{Greek}",
    r"\p{Lu}&&\p{Armenian}",
    r"\p{Ll}&&\p{Armenian}",
    r"\x{10d0}-\x{10f0}",
    r"\x{5d0}-\x{5ea}",
    r"\x{621}-\x{63a}\x{641}-\x{64a}",
    r"\x{660}-\x{669}",
    r"\x{6f0}-\x{6f9}",
    r"\x{966}-\x{96f}",
    r"\x{ff10}-\x{ff19}",
    r"\p{L}&&\p{Arabic}",
    r"\p{L}&&\p{Devanagari}",
    r"\p{M}&&\p{Devanagari}",
    r"\p{L}&&\p{Bengali}",
    r"\p{M}&&\p{Bengali}",
    r"\p{L}&&\p{Tamil}",
    r"\p{M}&&\p{Tamil}",
    r"\p{L}&&\p{Thai}",
    r"\p{M}&&\p{Thai}",
    r"\p{L}&&\p{Ethiopic}",
    r"\x{3041}-\x{3096}",
    r"\x{30a1}-\x{30fa}",
    r"\x{4e00}-\x{9fa5}",
    r"\x{ac00}-\x{d7a3}",
    r"\p{L}&&\p{Han}",
    r"\x{300}-\x{36f}",
    r"\p{M}--\p{Inherited}",
    r"\p{Lu}\p{Lt}",
    r"\p{Ll}",
    r"\p{L}",
    r"\p{Nd}",
    r"\p{N}",
];
/// Whatever later versions add may be letters too.
const NEWER: &str = r"\P{Age=V15_0}";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Group {
    /// Each run of characters as (its place in the group, first, last).
    runs: Vec<(u32, u32, u32)>,
    pub size: u32,
}

impl Group {
    /// From a regular expression's character class, brackets included.
    pub fn parse(class: &str) -> Option<Self> {
        parse_class(class)
            .map(|class| Self::of(&class))
            .filter(|group| group.size > 0)
    }

    fn of(class: &ClassUnicode) -> Self {
        let mut group = Self {
            runs: Vec::new(),
            size: 0,
        };
        for range in class.ranges() {
            let (first, last) = (u32::from(range.start()), u32::from(range.end()));
            // Surrogates are no characters.
            for (first, last) in [(first, last.min(0xd7ff)), (first.max(0xe000), last)] {
                if first <= last {
                    group.runs.push((group.size, first, last));
                    group.size += last - first + 1;
                }
            }
        }
        group
    }

    pub fn are_disjoint(groups: &[Self]) -> bool {
        let mut runs: Vec<_> = groups
            .iter()
            .flat_map(|group| &group.runs)
            .map(|(_, first, last)| (first, last))
            .collect();
        runs.sort_unstable();
        runs.windows(2).all(|pair| pair[0].1 < pair[1].0)
    }

    pub fn place_of(&self, c: char) -> Option<u32> {
        let c = u32::from(c);
        let (place, first, _) = self
            .runs
            .get(self.runs.partition_point(|(_, _, last)| *last < c))?;
        Some(place + c.checked_sub(*first)?)
    }

    pub fn at(&self, place: u32) -> char {
        let (start, first, _) =
            self.runs[self.runs.partition_point(|(start, ..)| *start <= place) - 1];
        char::from_u32(first + place - start).unwrap_or(char::REPLACEMENT_CHARACTER)
    }
}

fn parse_class(class: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let only: char = str::from_utf8(&literal.0).ok()?.parse().ok()?;
            Some(ClassUnicode::new([
                regex_syntax::hir::ClassUnicodeRange::new(only, only),
            ]))
        }
        _ => None,
    }
}

static ASCII: LazyLock<[Group; 3]> = LazyLock::new(|| {
    [('A', 26), ('a', 26), ('0', 10)].map(|(first, size)| Group {
        runs: vec![(0, first.into(), u32::from(first) + size - 1)],
        size,
    })
});

static OTHERS: LazyLock<Vec<Group>> = LazyLock::new(|| {
    let classes = GROUPS
        .iter()
        .map(|group| format!(r"[[{group}]&&\p{{Age=V15_0}}&&\P{{ASCII}}]"));
    let mut taken = ClassUnicode::empty();
    let disjoint = classes
        .chain([NEWER.into()])
        .filter_map(|class| parse_class(&class))
        .map(|mut class| {
            class.difference(&taken);
            taken.union(&class);
            Group::of(&class)
        });
    disjoint.collect()
});

/// A letter's or digit's group, and its place in it.
pub(super) fn locate(c: char) -> Option<(&'static Group, u32)> {
    let groups: &[Group] = if c.is_ascii() { &*ASCII } else { &OTHERS };
    groups
        .iter()
        .find_map(|group| Some((group, group.place_of(c)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_and_digit_can_become_another() {
        assert_eq!(OTHERS.len(), GROUPS.len() + 1);
        assert!(OTHERS.iter().all(|group| group.size >= 10));
        let letter_or_digit = regex::Regex::new(r"[\p{L}\p{N}]").unwrap();
        for c in
            ('\0'..'\u{32400}').filter(|c| letter_or_digit.is_match(c.encode_utf8(&mut [0; 4])))
        {
            let (group, place) = locate(c).unwrap_or_else(|| panic!("{c:?} has no group"));
            assert_eq!(group.at(place), c);
        }
        assert!(" -@.…😀\u{fe0f}".chars().all(|c| locate(c).is_none()));
    }

    #[test]
    fn the_groups_are_pinned() {
        let runs: Vec<_> = OTHERS.iter().map(|group| &group.runs).collect();
        assert_eq!(
            &blake3::hash(format!("{runs:?}").as_bytes()).to_hex()[..16],
            "7adc41d4070c0afe"
        );
    }
}
