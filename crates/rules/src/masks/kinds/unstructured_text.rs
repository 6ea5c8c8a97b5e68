//! The mask `unstructured_text`: applies masks to what matchers find in free text.

use cassmask_model::vint;

use super::prelude::*;
use crate::{
    masks::{
        matcher::{self, LABEL, MATCHERS, Match, Matcher},
        slice,
    },
    yaml::Fields,
};

pub const DEFINITION: Definition = Definition {
    name: "unstructured_text",
    summary: "Finds things in free text, and masks each by its label. Matches that overlap are \
              masked as one, and a text without a match stays as it is. \
              [Rulesets](rulesets.md#free-text) lists the spellings that are found.",
    takes: Takes::TEXT,
    params: &[
        Param::required("matchers", Shape::Object(MATCHERS), "What to find."),
        Param::required(
            "masks",
            Shape::Objects(LABELLED),
            "The masks for each label.",
        ),
        Param::optional(
            "hash_sources",
            Shape::Any,
            "`[{self: entity}]` gives equal matches equal results; `[{label: X}]` lets the first \
             match of X decide.",
        ),
    ],
    example: Example {
        column: "text",
        params: "matchers: {context_sources: [{label: NAME, column: name}], checksum: [{label: \
                 CARD, type: credit_card}]}, masks: [{label: NAME, masks: [{type: imitate}]}, \
                 {label: CARD, masks: [{type: from_fixed, value: '[card]'}]}]",
        input: "ADA BYRON paid with 4111 1111 1111 1111.",
        output: "PKK WMZGR paid with [card].",
    },
    bind,
};

const LABELLED: &[Param] = &[LABEL, MASKS];

/// What decides the draws for a match.
#[derive(Clone, Copy)]
enum HashSource {
    /// The text of the match itself.
    Entity,
    /// The text of the first match with this label.
    FirstWithLabel(usize),
}

struct Redaction {
    matchers: Vec<Matcher>,
    /// The masks of each label.
    masks: Vec<Mask>,
    hash_sources: Vec<HashSource>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    // Everything is bound before anything fails, so that all mistakes are reported.
    let entries = args.items("masks");
    let masks: Vec<Option<Mask>> = entries
        .iter()
        .map(|entry| bind_label(args, entry))
        .collect();
    let labels: Vec<&str> = entries
        .iter()
        .filter_map(|entry| entry.get("label")?.text())
        .collect();
    let matchers = Matcher::bind_all(args, &labels);
    let hash_sources = bind_hash_sources(args, &labels)?;

    let redaction = Redaction {
        matchers: matchers?,
        masks: masks.into_iter().collect::<Option<_>>()?,
        hash_sources,
    };
    let used_masks = redaction
        .matchers
        .iter()
        .map(|matcher| &redaction.masks[matcher.label]);
    let nesting = args.nesting(used_masks)?;

    let mask = Mask::transformer(move |value, context| redaction.apply(&value.text(), context));
    Some(nesting.around(mask))
}

fn bind_label(args: &mut Args<'_, '_>, node: &Node) -> Option<Mask> {
    let fields = Fields::check(node, "a label's entry", LABELLED, &mut args.binder.findings)?;
    args.nested_series(fields.place("masks"), Some(CqlType::Text), None)
}

fn bind_hash_sources(args: &mut Args<'_, '_>, labels: &[&str]) -> Option<Vec<HashSource>> {
    let mut sources = Vec::new();
    for node in args.items("hash_sources") {
        let Some(source) = parse_hash_source(node, labels) else {
            return args.refuse(
                "hash_sources",
                "a hash source cannot be read",
                "write {self: entity}, or {label: X} with a label from `masks`",
            );
        };
        sources.push(source);
    }
    Some(sources)
}

fn parse_hash_source(node: &Node, labels: &[&str]) -> Option<HashSource> {
    let label = node.get("label").and_then(Node::text);
    match (node.get("self"), label) {
        (Some(_), None) => Some(HashSource::Entity),
        (None, Some(label)) => matcher::find_label(labels, label).map(HashSource::FirstWithLabel),
        _ => None,
    }
}

impl Redaction {
    fn apply(&self, text: &str, context: &Context<'_>) -> Result<Value, MaskError> {
        let matches = matcher::find_all(&self.matchers, text, context)?;

        // The text that each source stands for. None stands for the match that is being masked.
        let deciding_texts: Vec<Option<&str>> = self
            .hash_sources
            .iter()
            .map(|source| match *source {
                HashSource::Entity => None,
                HashSource::FirstWithLabel(label) => Some(first_with_label(text, &matches, label)),
            })
            .collect();

        let ranges = matches.iter().map(|found| found.range.clone());
        slice::replace(text, ranges, |index, old| {
            let mut material = Vec::new();
            for deciding in &deciding_texts {
                vint::put_bytes(&mut material, deciding.unwrap_or(old).as_bytes());
            }
            let context = if self.hash_sources.is_empty() {
                context.for_match(index)
            } else {
                context.hashing(&material)
            };

            let mask = &self.masks[matches[index].label];
            slice::masked(mask, old, &context, false)
        })
    }
}

/// The text of the first match with this label, which is empty if there is none.
fn first_with_label<'a>(text: &'a str, matches: &[Match], label: usize) -> &'a str {
    let first = matches.iter().find(|found| found.label == label);
    first.map_or("", |found| &text[found.range.clone()])
}
