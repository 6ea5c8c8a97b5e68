//! The mask `from_blob`: gives a file's contents.

use cassmask_model::text;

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
    let bytes = match args.binder.read_file(file) {
        Ok(bytes) => bytes,
        Err(error) => {
            let message = format!("cannot read {file}: {error}");
            return args.refuse("file", message, "put it beside the ruleset");
        }
    };

    let is_text = args.word("encoding").is_some() || args.input_is(CqlType::is_text);
    let value = if is_text {
        Value::Text(args.binder.accept(text::decode(file, &bytes))?)
    } else {
        Value::Blob(bytes.to_vec())
    };
    Some(Mask::fixed(value))
}
