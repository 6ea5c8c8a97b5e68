//! Bounds on the memory and time that masks may take. `docs/rulesets.md` states them.

use cassmask_model::cql::Value;

/// Masks in one rule, nested ones included.
pub const MAX_MASKS: usize = 2000;
/// Bytes of the fixed values, choices and seed cells that the masks of one rule hold.
pub const MAX_CONSTANT_BYTES: usize = 512 << 20;
/// How many times a series of masks may repeat its input.
pub const MAX_COPIES: usize = 1000;
/// A value between two masks. This is room for the largest cell, written in hex.
pub const MAX_VALUE_BYTES: usize = 32 << 20;
/// Levels of lists and objects that a mask of single values goes into.
pub const MAX_JSON_DEPTH: usize = 128;

/// The work on one cell is counted in the bytes that its masks give. Every cell may take this much.
pub const BASE_WORK: usize = 128 << 20;
/// The further work that each byte of the row allows.
pub const WORK_PER_BYTE: usize = 4096;
/// What it costs to run a mask, besides the bytes that it gives.
pub const WORK_PER_STEP: usize = 256;

/// Values of a fixed size count as nothing.
pub fn size_of(value: &Value) -> usize {
    match value {
        Value::Text(text) | Value::Json(text) => text.len(),
        Value::Blob(bytes) | Value::Nested(_, bytes) => bytes.len(),
        _ => 0,
    }
}
