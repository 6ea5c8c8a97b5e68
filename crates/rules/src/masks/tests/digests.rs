//! What `digest` gives, by the published hashes of `abc`.

use super::masked;

const SHA_256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const SHA_1: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";

#[test]
fn the_hash_is_that_of_what_the_mask_before_gave() {
    let after_abc =
        |params| format!("[{{type: from_fixed, value: abc}}, {{type: digest, {params}}}]");
    let as_blob = format!("0x{SHA_256}");

    for (column, masks, input, output) in [
        ("text", after_abc("algorithm: sha256"), "x", SHA_256),
        ("ascii", after_abc("algorithm: sha1"), "x", SHA_1),
        ("blob", after_abc("algorithm: sha256"), "0x00", &as_blob),
        ("blob", "{type: digest}".into(), "0x616263", &as_blob),
        ("text", "{type: digest}".into(), "null", "null"),
    ] {
        assert_eq!(masked(column, &masks, input), output, "{column} {masks}");
    }
}
