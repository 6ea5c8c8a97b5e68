//! Tests that the index finds what was added, whatever the order and however much is on disk.

use std::env;

use cassmask_model::{cql::Value, secret::Secret};
use cassmask_rules::leaks::{Gatherer, Hint, OriginalSet, SearchKey, Searcher};

use super::*;

const PEOPLE: usize = 30_000;

fn key() -> SearchKey {
    SearchKey::new(&Secret::placeholder())
}

fn phone(person: usize) -> String {
    format!("+44 20 7{person:03} 0958")
}

/// Each phone number stands in two columns, and in the second with two stand-ins and with none.
fn records() -> Vec<Original> {
    let mut gatherer = Gatherer::new(&key());
    let mut records = Vec::new();
    for (origin, stand_in) in [(7, None), (9, Some("b")), (9, None), (9, Some("a"))] {
        for person in 0..PEOPLE {
            let original = Value::Text(phone(person));
            let stand_in = stand_in.map(|prefix| Value::Text(format!("{prefix}{person:020}")));
            gatherer.gather(
                Hint::Phone,
                &original,
                stand_in.as_ref(),
                origin,
                &mut records,
            );
        }
    }
    records
}

fn index_of(mut records: Vec<Original>, run_bytes: usize) -> Index {
    let mut builder = IndexBuilder::new(&env::temp_dir());
    builder.run_bytes = run_bytes;
    builder.add(&mut records).unwrap();
    assert!(records.is_empty());
    builder.finish().unwrap()
}

fn count_hits(index: &Index, people: std::ops::Range<usize>) -> usize {
    let mut searcher = Searcher::new(&key());
    let mut hits = Vec::new();
    for person in people {
        searcher.search_text(Hint::Unknown, &phone(person), index, &mut hits);
    }
    hits.len()
}

#[test]
fn every_record_is_found_whatever_the_order_of_adding() {
    let records = records();
    let in_memory = OriginalSet::new(records.clone());
    let reversed = records.iter().rev().cloned().collect();

    for index in [
        index_of(records.clone(), RUN_BYTES),
        index_of(reversed, 100_000),
    ] {
        assert!(index.store.file.is_some());
        for record in &records[..2 * PEOPLE] {
            let found = index.get(record.hash());
            assert!(found.is_some());
            assert_eq!(found, in_memory.get(record.hash()));
        }

        let counts = [7, 9].map(|origin| ((origin, Kind::Phone), PEOPLE as u64));
        assert_eq!(index.counts(), counts.into());
        assert_eq!(count_hits(&index, PEOPLE - 500..PEOPLE + 5000), 500);
        index.check().unwrap();
    }
}

#[test]
fn a_lookup_that_cannot_read_does_not_pass_for_a_miss() {
    let index = index_of(records(), RUN_BYTES);
    index.store.file.as_ref().unwrap().set_len(0).unwrap();

    assert!(count_hits(&index, 0..100) < 100);

    assert_eq!(
        index.check().unwrap_err().kind(),
        io::ErrorKind::UnexpectedEof
    );
}

#[test]
fn a_scratch_folder_is_needed_only_for_many_originals() {
    let missing = Path::new("/no/such/folder");
    let empty = IndexBuilder::new(missing).finish().unwrap();
    assert_eq!(count_hits(&empty, 0..10), 0);
    assert!(empty.counts().is_empty());

    let mut builder = IndexBuilder::new(missing);
    let outcome = builder.add(&mut records()).and_then(|()| builder.finish());
    assert!(outcome.is_err());
}
