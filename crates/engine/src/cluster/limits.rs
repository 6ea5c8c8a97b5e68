//! What the nodes take from our role, as their settings say.

use cassmask_cassandra::cql::Settings;
use cassmask_rules::plan::Limits;

/// The strictest limits of all nodes. `guarded` says whether guardrails apply to our role.
pub fn strictest(all: &[Settings], guarded: bool, now: i64) -> Limits {
    let least = |read: fn(&Settings, &str) -> Option<usize>, name| {
        all.iter()
            .filter_map(|it| read(it, name))
            .min()
            .filter(|_| guarded)
    };
    let span = |name| {
        all.iter()
            .filter_map(|it| it.duration(name))
            .min()
            .filter(|_| guarded)
            .map(|span| span.as_micros() as i64)
    };
    let mutation = all
        .iter()
        .flat_map(|it| {
            ["max_mutation_size", "native_transport_max_frame_size"].map(|name| it.bytes(name))
        })
        .flatten()
        .min();
    let defaults = Limits::default();
    Limits {
        mutation_bytes: mutation.unwrap_or(defaults.mutation_bytes),
        string_term_bytes: least(Settings::bytes, "sai_string_term_size_fail_threshold")
            .unwrap_or(defaults.string_term_bytes),
        frozen_term_bytes: least(Settings::bytes, "sai_frozen_term_size_fail_threshold")
            .unwrap_or(defaults.frozen_term_bytes),
        vector_term_bytes: least(Settings::bytes, "sai_vector_term_size_fail_threshold")
            .unwrap_or(defaults.vector_term_bytes),
        value_bytes: least(Settings::bytes, "column_value_size_fail_threshold"),
        collection_bytes: least(Settings::bytes, "collection_size_fail_threshold"),
        collection_items: least(Settings::count, "items_per_collection_fail_threshold"),
        write_times: span("minimum_timestamp_fail_threshold").map_or(i64::MIN, |span| now - span)
            ..=span("maximum_timestamp_fail_threshold").map_or(i64::MAX, |span| now + span),
        ..defaults
    }
}
