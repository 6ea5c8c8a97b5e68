//! What `digest` gives, by the published hashes of `abc`.

use super::{masked, refusal, trial};

const SHA_256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const SHA_1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";

#[test]
fn the_hash_is_that_of_what_the_mask_before_gave() {
    let after_abc =
        |params| format!("[{{type: from_fixed, value: abc}}, {{type: digest, {params}}}]");
    let after_blob = "[{type: in_blob, masks: [{type: from_fixed, value: abc}]}, {type: digest}]";
    let as_blob = format!("0x{SHA_256}");

    for (column, masks, input, output) in [
        ("text", after_abc("algorithm: sha256"), "x", SHA_256),
        ("ascii", after_abc("algorithm: sha1"), "x", SHA_1),
        ("blob", after_abc("algorithm: sha256"), "0x00", &as_blob),
        ("blob", after_blob.into(), "0x414243", &as_blob),
        (
            "text",
            "[{type: email}, {type: digest}]".into(),
            "null",
            "null",
        ),
    ] {
        assert_eq!(masked(column, &masks, input), output, "{column} {masks}");
    }
}

#[test]
fn an_original_is_never_hashed() {
    let spelled = |masks: &str| masks.replace("$D", "{type: digest}");

    for masks in [
        "$D",
        "[{type: do_nothing}, $D]",
        "[{type: transform_case, transform: lowercase}, $D]",
        "[{type: email}, {type: from_column, source_column: value}, $D]",
        "[{type: concat, masks: [{type: from_fixed, value: salt}, {type: do_nothing}]}, $D]",
        "{type: concat, masks: [{type: email}, $D]}",
        "{type: json, transforms: [{path: [a], masks: [{type: email}]}, {path: [b], masks: [$D]}]}",
    ] {
        let refusal = refusal("text", &spelled(masks));
        assert!(refusal.contains("would hash the original"), "{masks}");
    }

    for masks in [
        "[{type: email}, {type: transform_case, transform: lowercase}, $D, $D]",
        "[{type: from_column, source_column: name}, {type: chain, masks: [$D]}]",
        "{type: json, transforms: [{path: [a], masks: [{type: email}, $D]}]}",
    ] {
        trial("text", &spelled(masks));
    }
}
