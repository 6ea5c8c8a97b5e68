//! Tables of seeded random shapes keep every byte that no rule masks.

use std::ops::Range;

use cassmask_tests::{Dice, Version, history::Sample};

use crate::shared;

on_both!(random_tables_come_back_as_the_server_printed_them);

const VALUE_COLUMNS: usize = 6;

/// A table with the columns `c0`, `c1` and so on, keys first, and a column `secret` to mask.
struct Table {
    name: String,
    partition_keys: usize,
    /// Partition and clustering keys together.
    keys: usize,
    columns: Vec<Sample>,
}

impl Table {
    fn random(name: String, dice: &mut Dice, version: Version) -> Self {
        let partition_keys = 1 + dice.below(2);
        let keys = partition_keys + dice.below(3);
        let mut columns: Vec<Sample> = (0..keys + VALUE_COLUMNS)
            .map(|_| Sample::random(dice, 2, version))
            .collect();

        // A partition key cannot be empty.
        for column in &mut columns[..partition_keys] {
            if column.name == "ascii" {
                column.values[0] = "'k'".into();
            }
        }

        Self {
            name,
            partition_keys,
            keys,
            columns,
        }
    }

    fn has_clustering(&self) -> bool {
        self.keys > self.partition_keys
    }

    fn is_static(&self, index: usize) -> bool {
        self.has_clustering() && index == self.keys
    }

    fn is_unfrozen(&self, index: usize) -> bool {
        let is_collection = ["frozen<list", "frozen<set", "frozen<map"]
            .iter()
            .any(|prefix| self.columns[index].name.starts_with(prefix));
        is_collection && index > self.keys && index.is_multiple_of(2)
    }

    fn declaration(&self, index: usize) -> String {
        let name = &self.columns[index].name;
        if self.is_unfrozen(index) {
            let inner = &name["frozen<".len()..name.len() - 1];
            format!("c{index} {inner}")
        } else if self.is_static(index) {
            format!("c{index} {name} STATIC")
        } else {
            format!("c{index} {name}")
        }
    }

    fn create(&self) -> String {
        let columns: Vec<String> = (0..self.columns.len())
            .map(|index| self.declaration(index))
            .collect();

        let mut key = format!("({})", column_names(0..self.partition_keys));
        let mut options = String::new();
        if self.has_clustering() {
            key += &format!(", {}", column_names(self.partition_keys..self.keys));

            let mut order = format!("c{} DESC", self.partition_keys);
            for index in self.partition_keys + 1..self.keys {
                order += &format!(", c{index} ASC");
            }
            options = format!(" WITH CLUSTERING ORDER BY ({order})");
        }

        format!(
            "CREATE TABLE $ks.{} ({}, secret text, PRIMARY KEY ({key})){options}",
            self.name,
            columns.join(", ")
        )
    }

    fn random_update(&self, dice: &mut Dice, write_time: usize) -> String {
        let index = self.keys + dice.below(VALUE_COLUMNS);
        let named_keys = if self.is_static(index) {
            self.partition_keys
        } else {
            self.keys
        };
        let conditions: Vec<String> = (0..named_keys)
            .map(|key| format!("c{key} = {}", dice.pick(&self.columns[key].values)))
            .collect();
        let value = dice.pick(&self.columns[index].values);
        let ttl = dice.pick(&[0, 0, 86_400]);

        let mut assignments = if self.is_unfrozen(index) {
            format!("c{index} = c{index} + {value}")
        } else {
            format!("c{index} = {value}")
        };
        if !self.is_static(index) {
            assignments += ", secret = 'plain'";
        }

        format!(
            "UPDATE $ks.{} USING TIMESTAMP {write_time} AND TTL {ttl} SET {assignments} WHERE {}",
            self.name,
            conditions.join(" AND ")
        )
    }

    /// Selects all but `secret`, with each write time that the server can show.
    fn kept_cells(&self, version: Version) -> String {
        let mut selectors = column_names(0..self.columns.len());
        for index in self.keys..self.columns.len() {
            if version == Version::V5 || !self.is_unfrozen(index) {
                selectors += &format!(", WRITETIME(c{index})");
            }
        }
        format!("{selectors} FROM $ks.{}", self.name)
    }
}

fn column_names(indexes: Range<usize>) -> String {
    let names: Vec<String> = indexes.map(|index| format!("c{index}")).collect();
    names.join(", ")
}

fn random_tables_come_back_as_the_server_printed_them(version: Version) {
    let mut scene = shared(version);
    let mut dice = Dice(20_261_231);
    let mut tables = Vec::new();
    for number in 0..12 {
        let table = Table::random(format!("t{number}"), &mut dice, version);
        scene.cql(&table.create());
        for write_time in 1..=60 {
            scene.cql(&table.random_update(&mut dice, write_time));
        }
        tables.push(table);
    }

    let rule = "{column: secret, masks: [{type: from_fixed, value: x}]}";
    let mut tasks = "tasks:".to_owned();
    let mut originals = Vec::new();
    for table in &tables {
        let name = &table.name;
        tasks += &format!("\n- {{type: mask_table, table: {name}, rules: [{rule}]}}");
        originals.push(scene.cql.bytes(&scene.fill(&table.kept_cells(version))));
    }
    scene.rules(&tasks);

    scene.start().run("succeeded");

    for (table, original) in tables.iter().zip(originals) {
        let query = scene.fill(&table.kept_cells(version));
        assert_eq!(scene.cql.bytes(&query), original, "{query}");

        let secrets = scene.lines(&format!("secret FROM $ks.{}", table.name));
        assert!(!secrets.concat().contains("plain"));
    }
}
