use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "concat",
    summary: "Gives its input to each of its masks, and joins their results as text.",
    takes: Takes::ANYTHING,
    params: &[MASKS, Param::or("glue", Shape::Text, "", "What to put between them.")],
    example: Example {
        column: "text",
        params: r#"glue: " ", masks: [{type: from_file, seed_file: first_names.csv}, {type: from_file, seed_file: last_names.csv}]"#,
        input: "Ada Byron",
        output: "Kelvin Cobb",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let nodes = args.place("masks").series(&["type"]);
    let parts: Vec<Option<Mask>> = nodes.iter().map(|node| args.binder.mask(node, args.input.clone())).collect();
    let parts: Vec<Mask> = parts.into_iter().collect::<Option<_>>()?;
    if parts.is_empty() {
        return args.refuse("masks", "`masks` is empty", "give the masks to join");
    }
    let glue = args.text("glue")?.to_owned();
    let longest = parts.iter().map(|part| part.extremes.iter().map(Value::text).max_by_key(|text| text.len()));
    let extremes =
        longest.collect::<Option<Vec<_>>>().map(|texts| Value::Text(texts.join(&glue))).into_iter().collect();
    let generates = parts.iter().any(|part| part.generates);
    let mask = Mask::new(move |value, context| {
        let results = parts.iter().map(|part| part.apply(value.clone(), context)).collect::<Result<Vec<_>, _>>()?;
        if results.iter().all(Value::is_null) {
            return Ok(Value::Null);
        }
        Ok(Value::Text(results.iter().map(Value::text).collect::<Vec<_>>().join(&glue)))
    });
    Some(Mask { extremes, generates, ..mask.yielding(Some(CqlType::Text)) })
}
