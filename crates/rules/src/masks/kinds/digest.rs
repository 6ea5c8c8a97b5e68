//! The mask `digest`: hashes what the mask before it gave, as an application would.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "digest",
    summary: "Gives the hash of what the mask before it gave, for a column that holds the hash of \
              another. Put the rule after the other column's, and write `masks: [{type: \
              from_column, source_column: email}, {type: digest}]`: the hash is then that of the \
              masked address. A blob is hashed as its bytes, and any other value as its text in \
              UTF-8.\n\n\
              The hash has no key, so anyone can test a guess against it. A rule is therefore refused \
              if it would hash its column's own original, or a column that only a later rule masks.",
    takes: Takes {
        words: "text, an integer, a uuid, an inet or a blob",
        test: |ty| {
            use CqlType::{Blob, Inet, TimeUuid, Uuid};
            ty.is_text() || ty.is_integer() || matches!(ty, Blob | Inet | TimeUuid | Uuid)
        },
    },
    params: &[
        Param::or(
            "algorithm",
            Shape::OneOf(&["sha256", "sha1", "md5"]),
            "sha256",
            "The hash function.",
        ),
        Param::optional(
            "encoding",
            Shape::OneOf(&["hex", "bytes"]),
            "Default: `bytes` in a blob column, and `hex`, in lower case, in any other.",
        ),
    ],
    example: Example {
        column: "text",
        params: "[{type: from_column, source_column: name}, {type: digest, algorithm: md5}]",
        input: "51ce875242e653b2b6f090d1a0b6f5df",
        output: "c1375ae8411855374f46102392bc7a8b",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    if args.binder.given.own_value {
        let message = "`digest` would hash the original, and anyone can test a guess against that";
        let hint = "put `{type: from_column, source_column: ...}` before it, for the hash of a \
                    masked column, or a mask such as `email` or `imitate_unique`";
        return args.refuse("type", message, hint);
    }
    args.binder.digested.extend(&args.binder.given.columns);

    let digest: fn(&[u8]) -> Vec<u8> = match args.word("algorithm")? {
        "sha1" => |bytes| Sha1::digest(bytes).to_vec(),
        "md5" => |bytes| Md5::digest(bytes).to_vec(),
        _ => |bytes| Sha256::digest(bytes).to_vec(),
    };

    let gives_bytes = match args.word("encoding") {
        Some(encoding) => encoding == "bytes",
        None => fills_a_blob(args),
    };
    let output_type = if gives_bytes {
        CqlType::Blob
    } else {
        CqlType::Text
    };
    let encode = move |hash: Vec<u8>| {
        if gives_bytes {
            Value::Blob(hash)
        } else {
            Value::Text(hex::encode(hash))
        }
    };

    let mask = Mask::transformer(move |value, _| {
        let hash = match &value {
            Value::Blob(bytes) => digest(bytes),
            other => digest(other.text().as_bytes()),
        };
        Ok(encode(hash))
    });

    // A hash without a key does not hide its input, so it does not count as masking all of it.
    let mask = mask.with_effect(Effect::Edits).with_one_to_one(true);
    Some(mask.yielding(Some(output_type)))
}

/// Whether the result is a blob column's whole value, and not text inside it.
fn fills_a_blob(args: &Args<'_, '_>) -> bool {
    let binder = &args.binder;
    let is_inside = binder.transform_path.is_some() || binder.is_in_blob;
    binder.column_type == Some(CqlType::Blob) && !is_inside
}
