//! Sorts the letters and digits of every script into groups, within which they may be exchanged.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// A character belongs to the first group that has it. Only Unicode 15.0 counts, so that no upgrade
/// changes a group.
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

/// Characters that follow each other in Unicode, and belong to one group.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Run {
    /// The place of the first character in the group.
    place: u32,
    first: u32,
    last: u32,
}

/// Characters that may stand in for one another. Each has a place, from 0 up to `size`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Group {
    runs: Vec<Run>,
    pub size: u32,
}

impl Group {
    /// Reads a regular expression's character class, brackets included.
    pub fn parse(class: &str) -> Option<Self> {
        let group = Self::of(&parse_class(class)?);
        (group.size > 0).then_some(group)
    }

    fn of(class: &ClassUnicode) -> Self {
        let mut group = Self {
            runs: Vec::new(),
            size: 0,
        };
        for range in class.ranges() {
            let first = u32::from(range.start());
            let last = u32::from(range.end());
            // Surrogates are no characters, so the parts below and above them are added apart.
            group.add_run(first, last.min(0xd7ff));
            group.add_run(first.max(0xe000), last);
        }
        group
    }

    fn add_run(&mut self, first: u32, last: u32) {
        if first <= last {
            self.runs.push(Run {
                place: self.size,
                first,
                last,
            });
            self.size += last - first + 1;
        }
    }

    pub fn are_disjoint(groups: &[Self]) -> bool {
        let mut runs: Vec<&Run> = groups.iter().flat_map(|group| &group.runs).collect();
        runs.sort_unstable_by_key(|run| run.first);
        runs.windows(2).all(|pair| pair[0].last < pair[1].first)
    }

    fn place_of(&self, c: char) -> Option<u32> {
        let code = u32::from(c);
        let index = self.runs.partition_point(|run| run.last < code);
        let run = self.runs.get(index)?;
        Some(run.place + code.checked_sub(run.first)?)
    }

    #[inline]
    pub fn char_at(&self, place: u32) -> char {
        let run = match self.runs.as_slice() {
            [only] => only,
            runs => &runs[runs.partition_point(|run| run.place <= place) - 1],
        };
        char::from_u32(run.first + place - run.place).unwrap_or(char::REPLACEMENT_CHARACTER)
    }
}

fn parse_class(class: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let only: char = str::from_utf8(&literal.0).ok()?.parse().ok()?;
            Some(ClassUnicode::new([ClassUnicodeRange::new(only, only)]))
        }
        _ => None,
    }
}

static ASCII: LazyLock<[Group; 3]> = LazyLock::new(|| {
    [('A', 'Z'), ('a', 'z'), ('0', '9')].map(|(first, last)| {
        let range = ClassUnicodeRange::new(first, last);
        Group::of(&ClassUnicode::new([range]))
    })
});

static OTHERS: LazyLock<Vec<Group>> = LazyLock::new(|| {
    let patterns = GROUPS
        .iter()
        .map(|group| format!(r"[[{group}]&&\p{{Age=V15_0}}&&\P{{ASCII}}]"))
        .chain([NEWER.into()]);

    let mut groups = Vec::new();
    let mut taken = ClassUnicode::empty();
    for mut class in patterns.filter_map(|pattern| parse_class(&pattern)) {
        class.difference(&taken);
        taken.union(&class);
        groups.push(Group::of(&class));
    }
    groups
});

/// A letter's or digit's group, and its place in it.
#[inline]
pub(super) fn locate(c: char) -> Option<(&'static Group, u32)> {
    let (group, first) = match c {
        'A'..='Z' => (0, 'A'),
        'a'..='z' => (1, 'a'),
        '0'..='9' => (2, '0'),
        _ if c.is_ascii() => return None,
        _ => return locate_in(&OTHERS, c),
    };
    Some((&ASCII[group], u32::from(c) - u32::from(first)))
}

/// The first of these groups that has the character, and the character's place in it.
pub(super) fn locate_in(groups: &[Group], c: char) -> Option<(&Group, u32)> {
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
            assert_eq!(group.char_at(place), c);
        }

        assert!(" -@.…😀\u{fe0f}".chars().all(|c| locate(c).is_none()));
    }

    #[test]
    fn the_groups_are_pinned() {
        let numbers = |run: &Run| (run.place, run.first, run.last);
        let runs: Vec<Vec<_>> = OTHERS
            .iter()
            .map(|group| group.runs.iter().map(numbers).collect())
            .collect();
        assert_eq!(
            &blake3::hash(format!("{runs:?}").as_bytes()).to_hex()[..16],
            "7adc41d4070c0afe"
        );
    }
}
