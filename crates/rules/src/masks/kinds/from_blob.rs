use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "from_blob",
    summary: "Gives a file's contents to every row.",
    takes: Takes::NOTHING,
    params: &[
        Param::required("file", Shape::Text, "A path from the ruleset."),
        Param::optional(
            "encoding",
            Shape::OneOf(&["utf-8", "utf8"]),
            "Read the file as text, for a text column.",
        ),
    ],
    example: Example {
        column: "blob",
        params: "file: placeholder.png",
        input: "0xffd8ffe0",
        output: "0x89504e47",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let file = args.text("file")?;
    let value = match args.read(file) {
        Ok(bytes)
            if args.word("encoding").is_some()
                || args.input.as_ref().is_some_and(CqlType::is_text) =>
        {
            Value::Text(
                args.binder
                    .accept(cassmask_model::text::decode(file, &bytes))?,
            )
        }
        Ok(bytes) => Value::Blob(bytes.to_vec()),
        Err(error) => {
            return args.refuse(
                "file",
                format!("cannot read {file}: {error}"),
                "put it beside the ruleset",
            );
        }
    };
    Some(Mask {
        generates: false,
        ..Mask::generator(vec![value.clone()], move |_| value.clone())
    })
}
