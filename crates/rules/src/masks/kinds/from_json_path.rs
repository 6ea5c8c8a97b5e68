//! The mask `from_json_path`: copies from another place in a document.

use super::prelude::*;
use crate::masks::Path;

pub const DEFINITION: Definition = Definition {
    name: "from_json_path",
    summary: "Copies from another place in the document that a `json` mask is working on; outside \
              one, picks a place of its input.",
    takes: Takes::ANYTHING,
    params: &[Param::required(
        "path",
        Shape::Any,
        "From the root of the document; or, after one `..` for each level to go up, from the \
         current place.",
    )],
    example: Example {
        column: "text",
        params: "path: [user, id]",
        input: r#"{"user": {"id": "u7", "name": "Ada"}}"#,
        output: "u7",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let path = args.binder.accept(Path::parse(args.place("path")))?;

    args.binder.borrowings += 1;

    let root = Path(Vec::new());
    let effect = match &args.binder.transform_path {
        Some(place) if path.leads_back_to(place) => Effect::Restores,
        None if path.leads_back_to(&root) => Effect::Converts,
        Some(_) | None => Effect::Edits,
    };

    let mask = Mask::new(move |value, context| match context.trail {
        Some(trail) => path.follow(trail),
        None if value.is_blank() => Ok(value),
        None => path.read(&value),
    });
    let mask = mask.yielding(None).with_effect(effect);

    let picks_from_input = args.binder.transform_path.is_none();
    Some(if picks_from_input {
        mask.carrying_input()
    } else {
        mask
    })
}
