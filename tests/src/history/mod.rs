//! Seeded random tables, and seeded random histories of writes and deletions of every kind.
//!
//! The node that is given a history is the oracle for whatever is made of its files.

mod compare;
mod sample;
mod statements;
mod table;

use std::time::SystemTime;

pub use sample::Sample;
pub use table::{Column, Storage, Table};

use crate::{dice::Dice, scene::Scene, sstables, tools::Version, wait::wait_until};

/// Each round ends with a flush.
const ROUNDS: usize = 4;
const STATEMENTS_PER_ROUND: usize = 60;

/// The tables of one keyspace. Each but the counters has a column `email text`, for a test to mask.
pub struct History {
    pub tables: Vec<Table>,
    seed: u64,
}

impl History {
    /// The tables have only types that this version has.
    pub fn new(seed: u64, version: Version) -> Self {
        Self {
            tables: table::all(&mut Dice(seed), version),
            seed,
        }
    }

    /// Keeps only the tables with these names.
    pub fn only(mut self, names: &[&str]) -> Self {
        self.tables
            .retain(|table| names.contains(&table.name.as_str()));
        self
    }

    /// Creates the types and the empty tables. Nothing compacts them unasked.
    pub fn create(&self, scene: &Scene<'_>) {
        scene.cql(table::CREATE_TYPE);
        for table in &self.tables {
            scene.cql(&table.create());
        }
    }

    /// Creates the tables, and writes the history into several SSTables for each. Short TTLs have run out by the end.
    pub fn write(&self, scene: &Scene<'_>) {
        self.write_with(scene, |_| ());
    }

    /// Calls `before_round` with the number of each round, from 0.
    pub fn write_with(&self, scene: &Scene<'_>, before_round: impl Fn(usize)) {
        let mut dice = Dice(self.seed);
        self.create(scene);

        for round in 0..ROUNDS {
            before_round(round);
            let mut all = Vec::new();
            for table in &self.tables {
                if round == 0 {
                    all.extend(statements::fill(table, &mut dice));
                }
                let random = |_| statements::random(table, &mut dice);
                all.extend((0..STATEMENTS_PER_ROUND).map(random));
            }
            scene.cql_all(all.into_iter());
            sstables::flush(scene);

            // A flush uses a fast compressor whatever the table says, so only compaction uses the others.
            if round == 1 {
                sstables::compact(scene);
                self.drop_columns(scene);
            }
        }
        self.delete_counters(scene, &mut dice);

        let all_expired = now() + statements::SHORT_TTL;
        wait_until("short TTLs to run out", || now() > all_expired);
    }

    /// One column goes for good. The others come back, with some of their old cells newer than the drop.
    fn drop_columns(&self, scene: &Scene<'_>) {
        for table in self.tables.iter().filter(|table| table.drops_columns) {
            scene.cql(&statements::add_column_to_drop(table));
            sstables::flush(scene);
            scene.cql(&statements::drop_and_add(table));
        }
    }

    /// A counter that is written after its deletion has no defined value, so these deletions come last.
    fn delete_counters(&self, scene: &Scene<'_>, dice: &mut Dice) {
        for table in self.tables.iter().filter(|table| table.is_counter()) {
            scene.cql_all((0..4).map(|_| statements::delete_counter(table, dice)));
        }
        sstables::flush(scene);
    }

    /// Statements that are newer than the whole history. They empty some rows, of which only those with a marker
    /// stay, and add to lists and counters. Give the same ones, in order, to both sides of a comparison.
    pub fn sequel(&self) -> String {
        let mut dice = Dice(!self.seed);
        let statements = self
            .tables
            .iter()
            .flat_map(|table| statements::sequel(table, &mut dice));
        statements.collect::<Vec<_>>().join(";\n")
    }

    /// Asserts that both keyspaces answer scans, reads by key, slices and reversed slices alike.
    ///
    /// Write times and TTLs are compared in all columns, and values in all but `masked`, which must be no key columns.
    #[track_caller]
    pub fn assert_same(&self, expected: &Scene<'_>, found: &Scene<'_>, masked: &[&str]) {
        let mut dice = Dice(self.seed);
        for table in &self.tables {
            compare::assert_same(table, expected, found, masked, &mut dice);
        }
    }
}

/// Seconds since 1970.
pub fn now() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as u32
}
