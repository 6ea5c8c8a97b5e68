//! The time windows of TimeWindowCompactionStrategy.

use std::collections::BTreeMap;

/// The window of a table whose options set none.
pub const DEFAULT_WINDOW: i64 = 86_400 * 1_000_000;

/// The length of a window in the units of the table's write times, from its `compaction` options.
///
/// None if the table has another strategy, or options that Cassandra would refuse.
pub fn time_window(options: &BTreeMap<String, String>) -> Option<i64> {
    let option =
        |name: &str, default: &'static str| options.get(name).map_or(default, String::as_str);
    if !option("class", "").ends_with("TimeWindowCompactionStrategy") {
        return None;
    }

    let size: i64 = option("compaction_window_size", "1").parse().ok()?;
    let unit_seconds = match option("compaction_window_unit", "DAYS") {
        "MINUTES" => 60,
        "HOURS" => 3600,
        "DAYS" => 86_400,
        _ => return None,
    };
    let per_second: i64 = match option("timestamp_resolution", "MICROSECONDS") {
        "SECONDS" => 1,
        "MILLISECONDS" => 1000,
        "MICROSECONDS" => 1_000_000,
        "NANOSECONDS" => 1_000_000_000,
        _ => return None,
    };
    (size > 0).then_some(size.saturating_mul(unit_seconds * per_second))
}
