//! Puts records in order. Their hashes are evenly spread, so counting is faster than comparing.

use cassmask_rules::leaks::Original;

use super::filter::slot_of;

/// The records in order, without those that repeat the one before. All of them must lie in one of
/// `parts` equal ranges of hashes.
pub fn distinct(records: &[Original], parts: usize) -> Vec<&Original> {
    let Some(first) = records.first() else {
        return Vec::new();
    };
    let buckets = records.len().next_power_of_two();
    let bucket_of = |record: &Original| slot_of(record.hash(), parts * buckets) & (buckets - 1);

    let mut places = vec![0u32; buckets];
    for record in records {
        places[bucket_of(record)] += 1;
    }
    let mut total = 0;
    for place in &mut places {
        total += *place;
        *place = total;
    }

    let mut sorted = vec![first; records.len()];
    for record in records {
        let place = &mut places[bucket_of(record)];
        *place -= 1;
        sorted[*place as usize] = record;
    }

    // Each place is now where its bucket starts.
    let mut end = sorted.len();
    for start in places.into_iter().rev().map(|place| place as usize) {
        if end - start > 1 {
            sorted[start..end].sort_unstable();
        }
        end = start;
    }

    sorted.dedup_by(|later, earlier| later.repeats(earlier));
    sorted
}
