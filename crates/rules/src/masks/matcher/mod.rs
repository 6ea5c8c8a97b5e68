//! Finds things in free text, for `unstructured_text`.

mod issuers;
mod numbers;
mod spellings;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

use cassmask_model::cql::{CqlType, Value};
use numbers::NumberKind;
use spellings::Pattern;
use words::{Phrase, PhraseList};

use super::{Args, Context, MaskError, checksum, seeds};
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
const SEED_FILES: &[Param] = &[LABEL, seeds::SEED_FILE, seeds::SEED_COLUMN, CASE_SENSITIVE];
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

impl Matcher {
    pub fn bind_all(args: &mut Args<'_, '_>, labels: &[&str]) -> Option<Vec<Self>> {
        let kinds = Fields::check(
            args.place("matchers"),
            "`matchers`",
            MATCHERS,
            &mut args.binder.findings,
        )?;
        let mut matchers = Vec::new();
        for (kind, params) in [
            ("regex", REGEX),
            ("checksum", CHECKSUM),
            ("context_sources", CONTEXT),
            ("seed_files", SEED_FILES),
        ] {
            matchers.extend(
                kinds
                    .items(kind)
                    .iter()
                    .map(|node| Self::bind(args, node, kind, params, labels)),
            );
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

        let fields = Fields::check(
            node,
            &format!("a `{kind}` matcher"),
            params,
            &mut args.binder.findings,
        )?;
        let case_sensitive = fields.flag("case_sensitive");
        let search = match kind {
            "regex" => Search::Pattern(Pattern::bind(args.binder, fields.place("pattern"))?),
            "checksum" => Search::Number(NumberKind::named(fields.word("type")?)),
            "seed_files" => {
                let source = seeds::load(args, fields)?;
                args.binder
                    .hold(node, PhraseList::size_for(&source.seeds.values))?;
                let list = PhraseList::new(&source.seeds.values, case_sensitive);
                let too_long = |_| {
                    node.error("the seed file is too large to search for")
                        .hint("use a shorter list")
                };
                Search::List(args.binder.accept(list.map_err(too_long))?)
            }
            _ => {
                let (position, ty) = args.column(fields.place("column"))?;
                Search::Column {
                    position,
                    ty: ty.unwrap_or(CqlType::Text),
                    case_sensitive,
                }
            }
        };
        let typed = fields.text("label")?;
        let label = labels
            .iter()
            .position(|known| known.eq_ignore_ascii_case(typed));
        let unmasked = || {
            fields
                .place("label")
                .error(format!("label `{typed}` has no masks"))
                .hint("add it under `masks`")
        };
        Some(Self {
            search,
            label: args.binder.accept(label.ok_or_else(unmasked))?,
        })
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

/// Every match with its label, in order. Overlapping ones become one, under the label of the first.
pub fn find_all(
    matchers: &[Matcher],
    text: &str,
    context: &Context<'_>,
) -> Result<Vec<(Range<usize>, usize)>, MaskError> {
    let mut found = Vec::new();
    for matcher in matchers {
        found.extend(
            matcher
                .find(text, context)?
                .into_iter()
                .filter(|it| !it.is_empty())
                .map(|it| (it, matcher.label)),
        );
    }
    found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    found.dedup_by(|(next, _), (first, _)| {
        let overlaps = next.start < first.end;
        first.end = if overlaps {
            first.end.max(next.end)
        } else {
            first.end
        };
        overlaps
    });
    Ok(found)
}
