//! Asks two keyspaces the same questions about a table.

use std::{iter, time::Instant};

use super::{
    statements::{equalities, range},
    table::{Storage, Table, names},
};
use crate::{dice::Dice, scene::Scene, tools::Version};

const READS_BY_KEY: usize = 5;
const SLICES: usize = 4;

type Rows = Vec<Vec<Option<String>>>;

#[track_caller]
pub fn assert_same(
    table: &Table,
    expected: &Scene<'_>,
    found: &Scene<'_>,
    masked: &[&str],
    dice: &mut Dice,
) {
    let kept = table
        .columns
        .iter()
        .filter(|column| !masked.contains(&column.name.as_str()));
    let values = names(table.partition.iter().chain(&table.clustering).chain(kept));

    // Only 5.0 shows the times of elements.
    let shows_elements = [expected, found]
        .iter()
        .all(|scene| scene.cluster.version == Version::V5);
    // The masked columns keep their times. A node hides a row whose only live cell is not asked for and is older than
    // the row's expired marker, so they must be asked for.
    let timed = table.columns.iter().filter(|column| {
        !table.is_counter() && (shows_elements || column.storage == Storage::Whole)
    });
    let (write_times, ttls): (String, String) = timed
        .map(|column| {
            (
                format!(", WRITETIME({})", column.name),
                format!(", TTL({})", column.name),
            )
        })
        .unzip();

    let from = format!("FROM $ks.{}", table.name);
    let select = format!("{values}{write_times} {from}");
    let rows = assert_same_rows(&select, expected, found);
    assert!(rows > 0, "the history left nothing in {}", table.name);
    assert_same_ttls(
        &format!("{}{ttls} {from}", table.partition[0].name),
        expected,
        found,
    );

    for _ in 0..READS_BY_KEY {
        let key = equalities(&table.partition, dice);
        assert_same_rows(&format!("{select} WHERE {key}"), expected, found);
    }

    let Some(first) = table.clustering.first() else {
        return;
    };
    let reversed = format!(
        "ORDER BY {} {}",
        first.name,
        if first.descending { "ASC" } else { "DESC" }
    );
    for number in 0..SLICES {
        let slice = format!("{select} WHERE {}", range(table, 1 + number % 2, dice));
        assert_same_rows(&slice, expected, found);
        assert_same_rows(&format!("{slice} {reversed}"), expected, found);
    }
}

fn ask(scene: &Scene<'_>, query: &str) -> Rows {
    scene.cql.bytes(&scene.fill(query))
}

/// Returns the number of rows.
#[track_caller]
fn assert_same_rows(query: &str, expected: &Scene<'_>, found: &Scene<'_>) -> usize {
    let (expected, found) = (ask(expected, query), ask(found, query));
    for (number, (expected, found)) in iter::zip(&expected, &found).enumerate() {
        assert!(
            expected == found,
            "row {number} of {query}:\n{:.2000}\n{:.2000}",
            show(expected),
            show(found)
        );
    }
    assert_eq!(expected.len(), found.len(), "the number of rows of {query}");
    found.len()
}

fn show(row: &[Option<String>]) -> String {
    format!("{row:?}")
}

/// TTLs run down between the two reads. A cell holds one, or a list of them with lengths between, all in four bytes.
fn assert_same_ttls(query: &str, expected: &Scene<'_>, found: &Scene<'_>) {
    let started = Instant::now();
    let (expected, found) = (ask(expected, query), ask(found, query));
    let slack = started.elapsed().as_secs() as i64 + 1;

    let numbers = |cell: &Option<String>| -> Vec<i64> {
        let bytes = hex::decode(cell.as_deref().unwrap_or_default()).unwrap();
        let words = bytes.as_chunks().0.iter();
        words.map(|word| i32::from_be_bytes(*word).into()).collect()
    };
    for (expected, found) in iter::zip(expected.concat(), found.concat()) {
        let (expected, found) = (numbers(&expected), numbers(&found));
        let is_close = |(earlier, later): (&i64, &i64)| (0..=slack).contains(&(earlier - later));
        let is_same = expected.len() == found.len() && iter::zip(&expected, &found).all(is_close);
        assert!(is_same, "{query}: {expected:?} became {found:?}");
    }
}
