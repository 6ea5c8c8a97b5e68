//! The tables of a history.

use super::sample::Sample;
use crate::{dice::Dice, tools::Version};

pub const CREATE_TYPE: &str =
    "CREATE TYPE $ks.place (street text, zip int, tags frozen<set<text>>)";
const PLACES: [&str; 3] = [
    "{street: 'High St', zip: 1, tags: {'a', 'b'}}",
    "{zip: -7}",
    "{street: '', tags: {}}",
];

/// The random tables take these in turn. Small chunks make rows cross them.
const COMPRESSION: [&str; 7] = [
    "{'enabled': false}",
    "{'class': 'LZ4Compressor', 'chunk_length_in_kb': 1}",
    "{'class': 'SnappyCompressor', 'chunk_length_in_kb': 2}",
    "{'class': 'DeflateCompressor', 'chunk_length_in_kb': 1}",
    "{'class': 'ZstdCompressor', 'chunk_length_in_kb': 4}",
    "{'class': 'NoopCompressor', 'chunk_length_in_kb': 1}",
    "{'class': 'LZ4Compressor', 'chunk_length_in_kb': 1, 'min_compress_ratio': 2.0}",
];

/// How a column's values are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Whole,
    List,
    Set,
    Map,
    Udt,
}

pub struct Column {
    pub name: String,
    pub sample: Sample,
    pub storage: Storage,
    pub is_static: bool,
    pub descending: bool,
}

impl Column {
    fn new(name: impl Into<String>, sample: Sample) -> Self {
        Self {
            name: name.into(),
            sample,
            storage: Storage::Whole,
            is_static: false,
            descending: false,
        }
    }

    /// A collection of the sample's values that is not frozen.
    fn collection(name: &str, storage: Storage, element: &Sample) -> Self {
        let ty = &element.name;
        let declared = match storage {
            Storage::List => format!("list<{ty}>"),
            Storage::Set => format!("set<{ty}>"),
            _ => format!("map<{ty}, bigint>"),
        };

        let pairs = element
            .values
            .iter()
            .zip(element.values.iter().cycle().skip(1));
        let values = pairs
            .enumerate()
            .map(|(number, (one, other))| match storage {
                Storage::List => format!("[{one}, {other}]"),
                Storage::Set => format!("{{{one}, {other}}}"),
                _ => format!("{{{one}: {number}, {other}: -{number}}}"),
            });
        Self {
            storage,
            ..Self::new(name, Sample::of(&declared, values))
        }
    }

    fn into_static(self) -> Self {
        Self {
            is_static: true,
            ..self
        }
    }

    fn into_descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }
}

pub struct Table {
    pub name: String,
    pub partition: Vec<Column>,
    pub clustering: Vec<Column>,
    pub columns: Vec<Column>,
    compression: &'static str,
    is_time_windowed: bool,
    /// The history starts with a row for each value of the first partition column and the first clustering column.
    pub(super) is_filled: bool,
    pub(super) drops_columns: bool,
}

impl Table {
    fn new(name: &str, partitions: usize, rows: usize, columns: Vec<Column>) -> Self {
        let clustering = (rows > 0).then(|| Column::new("c", Sample::of("int", 0..rows)));
        Self {
            name: name.into(),
            partition: vec![Column::new("p", Sample::of("int", 0..partitions))],
            clustering: clustering.into_iter().collect(),
            columns,
            compression: "{'class': 'LZ4Compressor'}",
            is_time_windowed: false,
            is_filled: false,
            drops_columns: false,
        }
    }

    pub fn is_counter(&self) -> bool {
        self.columns[0].sample.name == "counter"
    }

    pub(super) fn create(&self) -> String {
        let all = self
            .partition
            .iter()
            .chain(&self.clustering)
            .chain(&self.columns);
        let mut declarations: Vec<String> = all
            .map(|column| {
                let suffix = if column.is_static { " STATIC" } else { "" };
                format!("{} {}{suffix}", column.name, column.sample.name)
            })
            .collect();

        let mut key = vec![format!("({})", names(&self.partition))];
        key.extend(self.clustering.iter().map(|column| column.name.clone()));
        declarations.push(format!("PRIMARY KEY ({})", key.join(", ")));

        let strategy = if self.is_time_windowed {
            "TimeWindow"
        } else {
            "SizeTiered"
        };
        let mut options = format!(
            "compression = {} AND compaction = {{'class': '{strategy}CompactionStrategy', 'enabled': false}}",
            self.compression
        );
        if !self.clustering.is_empty() {
            let orders = self.clustering.iter().map(|column| {
                format!(
                    "{} {}",
                    column.name,
                    if column.descending { "DESC" } else { "ASC" }
                )
            });
            options += &format!(
                " AND CLUSTERING ORDER BY ({})",
                orders.collect::<Vec<_>>().join(", ")
            );
        }
        format!(
            "CREATE TABLE $ks.{} ({}) WITH {options}",
            self.name,
            declarations.join(", ")
        )
    }

    pub(super) fn write_time_step(&self) -> usize {
        // Drop times are whole milliseconds. Steps of twenty minutes spread a table over some days.
        if self.is_time_windowed {
            1_200_000_000
        } else {
            1000
        }
    }
}

pub(super) fn names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let names: Vec<&str> = columns
        .into_iter()
        .map(|column| column.name.as_str())
        .collect();
    names.join(", ")
}

pub(super) fn all(dice: &mut Dice, version: Version) -> Vec<Table> {
    let mut tables: Vec<Table> = (0..COMPRESSION.len())
        .map(|number| random(number, dice, version))
        .collect();
    tables.extend([
        types(version),
        broad(),
        wide(),
        many(),
        dropped(),
        windows(),
        counters(),
    ]);
    tables
}

fn email() -> Column {
    let addresses = (0..9).map(|number| format!("'person{number}@real-mail.org'"));
    Column::new("email", Sample::of("text", addresses))
}

fn numbers(name: impl Into<String>) -> Column {
    Column::new(name, Sample::of("int", [-1, 0, 7]))
}

fn random(number: usize, dice: &mut Dice, version: Version) -> Table {
    let mut table = Table::new(&format!("random{number}"), 6, 0, vec![email()]);
    table.compression = COMPRESSION[number];

    // Only a key of several columns can have an empty value in it.
    if dice.below(2) == 0 {
        table
            .partition
            .push(Column::new("q", Sample::random(dice, 1, version)));
    }
    for index in 0..1 + number % 3 {
        let column = Column::new(format!("c{index}"), Sample::random(dice, 2, version));
        table
            .clustering
            .push(column.into_descending(dice.below(2) == 0));
    }

    let mut sample = || Sample::random(dice, 2, version);
    table.columns.extend([
        Column::new("v", sample()),
        Column::new("w", sample()),
        Column::collection("a_list", Storage::List, &sample()),
        Column::collection("a_set", Storage::Set, &sample()),
        Column::collection("a_map", Storage::Map, &sample()),
    ]);
    if number.is_multiple_of(2) {
        table.columns.extend([
            Column::new("s", sample()).into_static(),
            Column::collection("s_set", Storage::Set, &sample()).into_static(),
        ]);
    }
    table
}

/// A column of every type.
fn types(version: Version) -> Table {
    let mut samples: Vec<Sample> = Sample::scalars().collect();
    samples.extend([
        Sample::of("boolean", [true, false]),
        Sample::of("duration", ["1mo2d3ns", "-5h"]),
        Sample::of("frozen<place>", PLACES),
        Sample::of("int", ["blobAsInt(0x)", "1"]),
        Sample::of(
            "tuple<int, frozen<place>>",
            PLACES.map(|place| format!("(1, {place})")),
        ),
    ]);
    if version == Version::V5 {
        samples.push(Sample::of(
            "vector<float, 3>",
            ["[1, 2, 3]", "[0, -0.5, 9]"],
        ));
    }

    let columns = samples.into_iter().enumerate();
    let mut columns: Vec<Column> = columns
        .map(|(index, sample)| Column::new(format!("v{index}"), sample))
        .collect();
    columns.extend([
        email(),
        Column::collection("places", Storage::Set, &Sample::of("frozen<place>", PLACES)),
        Column {
            storage: Storage::Udt,
            ..Column::new("home", Sample::of("place", PLACES))
        },
    ]);
    Table::new("types", 20, 0, columns)
}

/// With 64 columns or more, a row lists its columns in another way.
fn broad() -> Table {
    let mut columns = vec![email()];
    columns.extend((0..70).map(|index| numbers(format!("v{index}"))));
    columns.extend((0..64).map(|index| numbers(format!("s{index}")).into_static()));
    Table {
        is_filled: true,
        ..Table::new("broad", 4, 4, columns)
    }
}

/// Partitions of two megabytes.
fn wide() -> Table {
    let texts = ["ab", "cd", "ef"].map(|letters| format!("'{}'", letters.repeat(4000)));
    let columns = vec![
        email(),
        Column::new("body", Sample::of("text", texts)),
        numbers("s").into_static(),
    ];

    let mut table = Table::new("wide", 3, 250, columns);
    table.clustering[0].descending = true;
    table.is_filled = true;
    table
}

/// Enough partitions for a summary of several entries, and for a trie of several levels.
fn many() -> Table {
    Table {
        is_filled: true,
        compression: COMPRESSION[1],
        ..Table::new("many", 1500, 0, vec![email()])
    }
}

fn dropped() -> Table {
    let set = Column::collection("back_set", Storage::Set, &numbers("").sample);
    let columns = vec![
        email(),
        numbers("back"),
        set,
        numbers("back_static").into_static(),
    ];
    Table {
        drops_columns: true,
        ..Table::new("dropped", 6, 4, columns)
    }
}

fn windows() -> Table {
    Table {
        is_time_windowed: true,
        ..Table::new("windows", 4, 30, vec![email(), numbers("s").into_static()])
    }
}

fn counters() -> Table {
    let counter = |name| Column::new(name, Sample::of("counter", [-3, 1, 1_000_000]));
    Table::new(
        "counters",
        5,
        3,
        vec![
            counter("hits"),
            counter("misses"),
            counter("total").into_static(),
        ],
    )
}
