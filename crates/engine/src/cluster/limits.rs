//! Works out from the nodes' settings how large and how old a write of ours may be.

use cassmask_cassandra::cql::Settings;
use cassmask_rules::plan::Limits;

/// The strictest limits of all nodes. `is_guarded` says whether guardrails apply to our role.
pub fn strictest(nodes: &[Settings], is_guarded: bool, now_micros: i64) -> Limits {
    let mut limits = Limits::default();

    let mutation_limits = ["max_mutation_size", "native_transport_max_frame_size"]
        .into_iter()
        .filter_map(|name| least(nodes, Settings::bytes, name));
    if let Some(bytes) = mutation_limits.min() {
        limits.mutation_bytes = bytes;
    }

    let guarding_nodes = if is_guarded { nodes } else { &[] };
    with_guardrails(limits, guarding_nodes, now_micros)
}

fn with_guardrails(limits: Limits, nodes: &[Settings], now_micros: i64) -> Limits {
    let bytes = |name: &str| least(nodes, Settings::bytes, name);
    let micros =
        |name: &str| least(nodes, Settings::duration, name).map(|span| span.as_micros() as i64);

    let oldest_write_time = match micros("minimum_timestamp_fail_threshold") {
        Some(span) => now_micros - span,
        None => i64::MIN,
    };
    let newest_write_time = match micros("maximum_timestamp_fail_threshold") {
        Some(span) => now_micros + span,
        None => i64::MAX,
    };

    Limits {
        string_term_bytes: bytes("sai_string_term_size_fail_threshold")
            .unwrap_or(limits.string_term_bytes),
        frozen_term_bytes: bytes("sai_frozen_term_size_fail_threshold")
            .unwrap_or(limits.frozen_term_bytes),
        vector_term_bytes: bytes("sai_vector_term_size_fail_threshold")
            .unwrap_or(limits.vector_term_bytes),
        value_bytes: bytes("column_value_size_fail_threshold"),
        collection_bytes: bytes("collection_size_fail_threshold"),
        collection_items: least(
            nodes,
            Settings::count,
            "items_per_collection_fail_threshold",
        ),
        write_times: oldest_write_time..=newest_write_time,
        ..limits
    }
}

/// The smallest value of a setting, among the nodes that have it.
fn least<T: Ord>(
    nodes: &[Settings],
    read: fn(&Settings, &str) -> Option<T>,
    name: &str,
) -> Option<T> {
    nodes.iter().filter_map(|node| read(node, name)).min()
}
