use cassmask_model::vint;

use super::prelude::*;
use crate::{
    masks::{
        matcher::{self, LABEL, MATCHERS, Matcher},
        slice,
    },
    yaml::Fields,
};

pub const DEFINITION: Definition = Definition {
    name: "unstructured_text",
    summary: "Finds things in free text, and masks each by its label. Matches that overlap are masked as one, and a text without a match stays as it is. [Rulesets](rulesets.md#free-text) lists the spellings that are found.",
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
            "`[{self: entity}]` gives equal matches equal results; `[{label: X}]` lets the first match of X decide.",
        ),
    ],
    example: Example {
        column: "text",
        params: "matchers: {context_sources: [{label: NAME, column: name}], checksum: [{label: CARD, type: credit_card}]}, masks: [{label: NAME, masks: [{type: imitate}]}, {label: CARD, masks: [{type: from_fixed, value: '[card]'}]}]",
        input: "ADA BYRON paid with 4111 1111 1111 1111.",
        output: "PKK WMZGR paid with [card].",
    },
    bind,
};

const LABELLED: &[Param] = &[LABEL, MASKS];

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let labelled: Vec<_> = args
        .items("masks")
        .iter()
        .map(|node| bind_label(args, node))
        .collect();
    let labels: Vec<&str> = args
        .items("masks")
        .iter()
        .filter_map(|node| node.get("label")?.text())
        .collect();
    let matchers = Matcher::bind_all(args, &labels);
    let source = |node: &Node| match (node.get("self"), node.get("label").and_then(Node::text)) {
        (Some(_), None) => Some(None),
        (None, Some(label)) => labels
            .iter()
            .position(|known| known.eq_ignore_ascii_case(label))
            .map(Some),
        _ => None,
    };
    let Some(sources) = args
        .items("hash_sources")
        .iter()
        .map(source)
        .collect::<Option<Vec<Option<usize>>>>()
    else {
        return args.refuse(
            "hash_sources",
            "a hash source cannot be read",
            "write {self: entity}, or {label: X} with a label from `masks`",
        );
    };
    let (masks, matchers) = (
        labelled.into_iter().collect::<Option<Vec<Mask>>>()?,
        matchers?,
    );
    let nesting = args.nesting(matchers.iter().map(|matcher| &masks[matcher.label]))?;
    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        let found = matcher::find_all(&matchers, &text, context)?;
        let first_match = |label: usize| {
            let first = found.iter().find(|(_, own)| *own == label);
            first.map_or("", |(range, _)| &text[range.clone()])
        };
        let deciding: Vec<Option<&str>> = sources
            .iter()
            .map(|source| source.map(first_match))
            .collect();

        slice::replace(
            &text,
            found.iter().map(|(range, _)| range.clone()),
            |index, old| {
                let mut material = Vec::new();
                for source in &deciding {
                    vint::put_bytes(&mut material, source.unwrap_or(old).as_bytes());
                }
                let context = if sources.is_empty() {
                    context.at(index)
                } else {
                    context.hashing(&material)
                };
                slice::masked(&masks[found[index].1], old, &context, false)
            },
        )
    });
    Some(nesting.around(mask))
}

fn bind_label(args: &mut Args<'_, '_>, node: &Node) -> Option<Mask> {
    let fields = Fields::check(node, "a label's entry", LABELLED, &mut args.binder.findings)?;
    args.binder
        .pipeline(fields.place("masks"), Some(CqlType::Text), None)
}
