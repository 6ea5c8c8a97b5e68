//! Finds things in free text, for `unstructured_text`.

mod folded;
mod numbers;
mod spellings;
#[cfg(test)]
mod tests;
mod words;

use std::{cmp::Reverse, ops::Range};

use cassmask_model::cql::{CqlType, Value};
use numbers::NumberKind;
use spellings::Pattern;
use words::{Phrase, PhraseList};

use super::{Args, Binder, Context, MaskError, checksum, seed_file};
use crate::yaml::{Fields, Node, Param, Shape};

pub const LABEL: Param = Param::required("label", Shape::Text, "Ties a matcher to its masks.");
const REGEX: &[Param] = &[
    LABEL,
    Param::required("pattern", Shape::Text, "A regular expression."),
];
const CHECKSUM: &[Param] = &[
    LABEL,
    Param::required(
        "type",
        Shape::OneOf(checksum::NAMES),
        "The algorithm. `credit_card` is `luhn` with the prefix and length of a real issuer.",
    ),
];
const CASE_SENSITIVE: Param = Param::or(
    "case_sensitive",
    Shape::Flag,
    "false",
    "Letter case must match.",
);
const CONTEXT: &[Param] = &[
    LABEL,
    Param::required(
        "column",
        Shape::Text,
        "The column whose original value is looked for, as whole words.",
    ),
    CASE_SENSITIVE,
];
const SEED_FILES: &[Param] = &[
    LABEL,
    seed_file::SEED_FILE,
    seed_file::SEED_COLUMN,
    CASE_SENSITIVE,
];
pub const MATCHERS: &[Param] = &[
    Param::optional(
        "regex",
        Shape::Objects(REGEX),
        "Finds matches of a pattern.",
    ),
    Param::optional(
        "checksum",
        Shape::Objects(CHECKSUM),
        "Finds numbers whose check digits are right.",
    ),
    Param::optional(
        "context_sources",
        Shape::Objects(CONTEXT),
        "Finds the value of another column of the row.",
    ),
    Param::optional(
        "seed_files",
        Shape::Objects(SEED_FILES),
        "Finds every value of a seed file, as whole words.",
    ),
];

enum Search {
    Pattern(Pattern),
    Number(NumberKind),
    Column {
        position: usize,
        ty: CqlType,
        case_sensitive: bool,
    },
    List(PhraseList),
}

pub struct Matcher {
    search: Search,
    /// An index into the labels that it was bound with.
    pub label: usize,
}

/// A part of a text that a matcher found.
pub struct Match {
    pub range: Range<usize>,
    pub label: usize,
}

impl Matcher {
    pub fn bind_all(args: &mut Args<'_, '_>, labels: &[&str]) -> Option<Vec<Self>> {
        let node = args.place("matchers");
        let kinds = Fields::check(node, "`matchers`", MATCHERS, &mut args.binder.findings)?;

        // Every matcher is bound before any fails, so that all mistakes are reported.
        let mut matchers = Vec::new();
        for (kind, params) in [
            ("regex", REGEX),
            ("checksum", CHECKSUM),
            ("context_sources", CONTEXT),
            ("seed_files", SEED_FILES),
        ] {
            for node in kinds.items(kind) {
                matchers.push(Self::bind(args, node, kind, params, labels));
            }
        }

        if matchers.is_empty() {
            let hint = "give one under regex, checksum, context_sources or seed_files";
            return args.refuse("matchers", "there is no matcher", hint);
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
        if args.binder.is_too_large {
            return None;
        }

        let subject = format!("a `{kind}` matcher");
        let fields = Fields::check(node, &subject, params, &mut args.binder.findings)?;
        let search = match kind {
            "regex" => Search::Pattern(Pattern::bind(args.binder, fields.place("pattern"))?),
            "checksum" => Search::Number(NumberKind::named(fields.word("type")?)),
            "seed_files" => Search::List(bind_list(args.binder, node, fields)?),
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
        let Some(label) = find_label(labels, typed) else {
            let finding = fields
                .place("label")
                .error(format!("label `{typed}` has no masks"));
            return args.binder.refuse(finding.hint("add it under `masks`"));
        };
        Some(Self { search, label })
    }

    fn find(&self, text: &str, context: &Context<'_>) -> Result<Vec<Range<usize>>, MaskError> {
        context.count_work(text.len())?;
        Ok(match &self.search {
            Search::Pattern(pattern) => pattern.find(text),
            Search::Number(kind) => kind.find(text),
            Search::Column {
                position,
                ty,
                case_sensitive,
            } => {
                let wanted = Value::decode(ty, context.originals[*position].bytes(ty)?.as_deref())?;
                Phrase::new(&wanted.text(), *case_sensitive).find(text)
            }
            Search::List(list) => list.find(text),
        })
    }
}

fn bind_list(binder: &mut Binder<'_>, node: &Node, fields: Fields<'_>) -> Option<PhraseList> {
    let source = seed_file::load(binder, fields)?;
    let phrases = &source.seeds.values;
    binder.count_memory(node, PhraseList::size_for(phrases))?;

    let Ok(list) = PhraseList::new(phrases, fields.flag("case_sensitive")) else {
        let finding = node.error("the seed file is too large to search for");
        return binder.refuse(finding.hint("use a shorter list"));
    };
    Some(list)
}

/// The index of a label, in any letter case.
pub fn find_label(labels: &[&str], label: &str) -> Option<usize> {
    labels
        .iter()
        .position(|known| known.eq_ignore_ascii_case(label))
}

/// Every match, in order. Overlapping ones become one, under the label of the first.
pub fn find_all(
    matchers: &[Matcher],
    text: &str,
    context: &Context<'_>,
) -> Result<Vec<Match>, MaskError> {
    let mut matches = Vec::new();
    for matcher in matchers {
        for range in matcher.find(text, context)? {
            if !range.is_empty() {
                matches.push(Match {
                    range,
                    label: matcher.label,
                });
            }
        }
    }
    matches.sort_by_key(|found| (found.range.start, Reverse(found.range.end)));

    let mut merged: Vec<Match> = Vec::with_capacity(matches.len());
    for next in matches {
        if let Some(last) = merged.last_mut()
            && next.range.start < last.range.end
        {
            last.range.end = last.range.end.max(next.range.end);
        } else {
            merged.push(next);
        }
    }
    Ok(merged)
}
