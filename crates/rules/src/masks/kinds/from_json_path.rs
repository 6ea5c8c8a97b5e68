use super::prelude::*;
use crate::masks::document::{Opened, Path, Trail};

pub const DEFINITION: Definition = Definition {
    name: "from_json_path",
    summary: "Copies from another place in the document that a `json` mask is working on; outside one, picks a place of its input.",
    takes: Takes::ANYTHING,
    params: &[Param::required(
        "path",
        Shape::Any,
        "From the root of the document; or, after one `..` for each level to go up, from the current place.",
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
    let is_own_place =
        path.leads_back_to(args.binder.own_path.as_ref().unwrap_or(&Path(Vec::new())));
    let effect = match (is_own_place, &args.binder.own_path) {
        (true, Some(_)) => Effect::Restores,
        (true, None) => Effect::Converts,
        (false, _) => Effect::Edits,
    };

    let follow = move |value: Value, context: &Context<'_>| match context.trail {
        Some(trail) => path.follow(trail),
        None if value.is_blank() => Ok(value),
        None => path.follow(&Trail {
            value: &Opened::document(&value)?,
            parent: None,
        }),
    };
    Some(Mask::new(follow).yielding(None).with_effect(effect))
}
