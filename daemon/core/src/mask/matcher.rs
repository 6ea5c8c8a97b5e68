//! Finds things in free text, for `unstructured_text`.

use std::ops::Range;

use regex::Regex;

use super::{
    Args, Context, MaskError,
    checksum::{self, Checksum},
};
use crate::{
    cql::{CqlType, Value},
    yaml::{Fields, Node, Param, Shape},
};

pub const LABEL: Param = Param::required("label", Shape::Text, "Ties a matcher to its masks.");
const REGEX: &[Param] = &[LABEL, Param::required("pattern", Shape::Text, "A regular expression.")];
const CHECKSUM: &[Param] = &[LABEL, Param::required("type", Shape::OneOf(checksum::NAMES), "The algorithm.")];
const CONTEXT: &[Param] = &[
    LABEL,
    Param::required("column", Shape::Text, "The column whose original value is looked for, as whole words."),
    Param::or("case_sensitive", Shape::Flag, "false", "Letter case must match."),
];
pub const MATCHERS: &[Param] = &[
    Param::optional("regex", Shape::Objects(REGEX), "Finds matches of a pattern."),
    Param::optional("checksum", Shape::Objects(CHECKSUM), "Finds numbers whose check digits are right."),
    Param::optional("context_sources", Shape::Objects(CONTEXT), "Finds the value of another column of the row."),
];

enum Search {
    Pattern(Regex),
    Checksum(Checksum, Range<usize>),
    Column { position: usize, ty: CqlType, case_sensitive: bool },
}

pub struct Matcher {
    search: Search,
    label: usize,
}

impl Matcher {
    pub fn bind_all(args: &mut Args<'_, '_>, labels: &[&str]) -> Option<Vec<Self>> {
        let kinds = Fields::check(args.place("matchers"), "`matchers`", MATCHERS, &mut args.binder.findings)?;
        let mut matchers = Vec::new();
        for (kind, params) in [("regex", REGEX), ("checksum", CHECKSUM), ("context_sources", CONTEXT)] {
            matchers.extend(kinds.items(kind).iter().map(|node| Self::bind(args, node, kind, params, labels)));
        }
        if matchers.is_empty() {
            return args.refuse("matchers", "there is no matcher", "give one under regex, checksum or context_sources");
        }
        matchers.into_iter().collect()
    }

    fn bind(
        args: &mut Args<'_, '_>,
        node: &Node,
        kind: &str,
        params: &'static [Param],
        labels: &[&str],
    ) -> Option<Self> {
        let fields = Fields::check(node, &format!("a `{kind}` matcher"), params, &mut args.binder.findings)?;
        let search = match kind {
            "regex" => {
                Search::Pattern(args.binder.accept(super::regex(fields.place("pattern"), fields.text("pattern")?))?)
            }
            "checksum" => {
                let name = fields.word("type")?;
                let lengths = match name {
                    "iban" => 15..35,
                    "ean" => 8..15,
                    "credit_card" => 12..20,
                    _ => 8..20,
                };
                Search::Checksum(Checksum::named(name), lengths)
            }
            _ => {
                let (position, ty) = args.column(fields.place("column"))?;
                Search::Column {
                    position,
                    ty: ty.unwrap_or(CqlType::Text),
                    case_sensitive: fields.flag("case_sensitive"),
                }
            }
        };
        let typed = fields.text("label")?;
        let label = labels.iter().position(|known| known.eq_ignore_ascii_case(typed));
        let unmasked =
            || fields.place("label").error(format!("label `{typed}` has no masks")).hint("add it under `masks`");
        Some(Self { search, label: args.binder.accept(label.ok_or_else(unmasked))? })
    }

    fn find(&self, text: &str, context: &Context<'_>) -> Result<Vec<Range<usize>>, MaskError> {
        Ok(match &self.search {
            Search::Pattern(pattern) => pattern.find_iter(text).map(|found| found.range()).collect(),
            Search::Checksum(checksum, lengths) => checked_numbers(text, *checksum, lengths),
            Search::Column { position, ty, case_sensitive } => {
                let wanted = Value::decode(ty, context.originals[*position].bytes(ty)?.as_deref())?;
                occurrences(text, wanted.text().trim(), *case_sensitive)
            }
        })
    }
}

/// Every match with its label, in order. Overlapping ones become one, under the label of the first.
pub fn find_all(
    matchers: &[Matcher],
    text: &str,
    context: &Context<'_>,
) -> Result<Vec<(Range<usize>, usize)>, MaskError> {
    let mut found = Vec::new();
    for matcher in matchers {
        found
            .extend(matcher.find(text, context)?.into_iter().filter(|it| !it.is_empty()).map(|it| (it, matcher.label)));
    }
    found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    found.dedup_by(|(next, _), (first, _)| {
        let overlaps = next.start < first.end;
        first.end = if overlaps { first.end.max(next.end) } else { first.end };
        overlaps
    });
    Ok(found)
}

/// Runs of words, one space or dash apart, that make a valid number. A neighbouring number must not hide one.
fn checked_numbers(text: &str, checksum: Checksum, lengths: &Range<usize>) -> Vec<Range<usize>> {
    let fits =
        |byte: &u8| if checksum == Checksum::Iban { byte.is_ascii_alphanumeric() } else { byte.is_ascii_digit() };
    let range_of = |word: &[u8]| {
        word.as_ptr().addr() - text.as_ptr().addr()..word.as_ptr_range().end.addr() - text.as_ptr().addr()
    };
    let words: Vec<_> =
        text.as_bytes().split(|byte| !fits(byte)).filter(|word| !word.is_empty()).map(range_of).collect();
    let mut found = Vec::new();
    for (index, first) in words.iter().enumerate() {
        let starts_iban =
            matches!(text[first.clone()].as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..]);
        let (mut length, mut end) = (0, first.start);
        for word in words[index..].iter().filter(|_| checksum != Checksum::Iban || starts_iban).take(lengths.end) {
            if !matches!(&text[end..word.start], "" | " " | "-") {
                break;
            }
            (length, end) = (length + word.len(), word.end);
            if lengths.contains(&length) && checksum.holds(&text[first.start..end]) {
                found.push(first.start..end);
            }
        }
    }
    found
}

fn occurrences(text: &str, wanted: &str, case_sensitive: bool) -> Vec<Range<usize>> {
    let is_same = |a: char, b: char| a == b || (!case_sensitive && a.to_lowercase().eq(b.to_lowercase()));
    // Only ASCII has word edges here: Chinese puts no space around a name.
    let joins = |inside: Option<char>, outside: Option<char>| {
        [inside, outside].iter().all(|c| c.is_some_and(|c| c.is_ascii_alphanumeric()))
    };
    let match_at = |start: usize| {
        let mut rest = text[start..].chars();
        wanted.chars().all(|c| rest.next().is_some_and(|it| is_same(it, c))).then_some(())?;
        let is_whole = !joins(wanted.chars().next(), text[..start].chars().next_back())
            && !joins(wanted.chars().next_back(), rest.clone().next());
        is_whole.then(|| start..text.len() - rest.as_str().len())
    };
    text.char_indices().filter_map(|(start, _)| match_at(start)).collect()
}
