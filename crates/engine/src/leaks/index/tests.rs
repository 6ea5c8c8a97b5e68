//! Tests that the index finds what was added, whatever the order and however much is on disk.

use std::{env, sync::Arc};

use bytes::Bytes;
use cassmask_model::{cql::Value, secret::Secret};
use cassmask_rules::leaks::{Gatherer, Hint, OriginalSet, SearchKey, Searcher};
use cassmask_sstable::ReadAt;

use super::{shared::SharedIndex, *};
use crate::pipeline::envelope::BlockKey;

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

fn count_hits(index: &dyn Originals, people: std::ops::Range<usize>) -> usize {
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
fn the_index_of_several_shards_answers_as_one_process_does() {
    let records = records();
    let scratch = env::temp_dir();
    let sorted_part = |part: &[Original]| -> Arc<dyn ReadAt> {
        let mut builder = IndexBuilder::new(&scratch);
        builder.add(&mut part.to_vec()).unwrap();
        let mut bytes = Vec::new();
        builder.write_sorted(&mut bytes).unwrap();
        Arc::new(Bytes::from(bytes))
    };
    let mut parts: Vec<_> = records.chunks(PEOPLE * 3 / 2).map(sorted_part).collect();
    parts.push(sorted_part(&[]));

    let key_of = |plan| BlockKey::derive(&Secret::placeholder(), plan, "notes");
    let mut file = Vec::new();
    shared::write(&parts, &key_of("plan"), &scratch, &mut file).unwrap();
    let open = |bytes: &[u8], plan| {
        SharedIndex::open(Arc::new(Bytes::copy_from_slice(bytes)), &key_of(plan))
    };

    let shared = open(&file, "plan").unwrap();
    let own = index_of(records.clone(), RUN_BYTES);
    assert_eq!(shared.counts(), own.counts());
    for record in &records[..PEOPLE] {
        assert_eq!(shared.get(record.hash()), own.get(record.hash()));
    }
    assert_eq!(count_hits(&shared, PEOPLE - 500..PEOPLE + 5000), 500);

    assert!(open(&file, "another plan").is_err());
    assert!(open(&file[1..], "plan").is_err());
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
