//! Regular expressions in a ruleset.

use cassmask_model::Finding;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use super::Binder;
use crate::yaml::Node;

const MAX_COMPILED_BYTES: usize = 8 << 20;

pub fn regex(node: &Node, pattern: &str) -> Result<Regex, Finding> {
    let compiled = RegexBuilder::new(pattern)
        .size_limit(MAX_COMPILED_BYTES)
        .build();
    compiled.map_err(|error| invalid_pattern(node, &error))
}

fn invalid_pattern(node: &Node, error: &regex::Error) -> Finding {
    // The lines before the last one only repeat the pattern.
    let report = error.to_string();
    let last_line = report.lines().last().unwrap_or_default();
    let cause = last_line.trim_start_matches("error: ");

    let hint = "the syntax is that of Rust's regex crate: like Python's, without look-around and \
                backreferences";
    node.error(format!("invalid regular expression: {cause}"))
        .hint(hint)
}

/// A pattern whose matches are masked. An alias can repeat one many times, so each is compiled
/// once.
pub fn search(binder: &mut Binder<'_>, node: &Node, pattern: &str) -> Option<Regex> {
    if let Some(known) = binder.patterns.get(pattern) {
        return Some(known.clone());
    }

    let compiled = binder.accept(regex(node, pattern))?;
    if regex_syntax::parse(pattern).is_ok_and(|parsed| finds_no_text(&parsed)) {
        let message = "this pattern never matches a character, so nothing would be masked";
        let hint = "make it match one character or more; `(?s).+` is the whole value";
        return binder.refuse(node.error(message).hint(hint));
    }

    binder.patterns.insert(pattern.to_owned(), compiled.clone());
    Some(compiled)
}

fn finds_no_text(pattern: &Hir) -> bool {
    let properties = pattern.properties();
    properties.minimum_len().is_none()
        || properties.maximum_len() == Some(0)
        || prefers_nothing(pattern)
}

/// Whether the empty match always wins, as in `.*?` or `|x`.
fn prefers_nothing(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Empty => true,
        HirKind::Repetition(repetition) => repetition.min == 0 && !repetition.greedy,
        HirKind::Capture(capture) => prefers_nothing(&capture.sub),
        HirKind::Concat(parts) => parts.iter().all(prefers_nothing),
        HirKind::Alternation(choices) => choices.first().is_some_and(prefers_nothing),
        HirKind::Literal(_) | HirKind::Class(_) | HirKind::Look(_) => false,
    }
}
