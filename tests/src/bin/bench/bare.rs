//! The benchmark's table, and the least that a client can do to read and write it.

use std::{
    cell::RefCell,
    hash::{DefaultHasher, Hash, Hasher},
};

use cassmask_tests::{Dice, RUNTIME, Scene};
use futures::{StreamExt, stream};
use scylla::{
    deserialize::row::ColumnIterator,
    response::{PagingState, PagingStateResponse, query_result::QueryRowsResult},
    statement::{
        Consistency,
        batch::{Batch, BatchType},
        prepared::PreparedStatement,
    },
    value::CqlValue::{self, BigInt, Int, Text},
};

use crate::measure::seconds;

pub const RULES: &str = "tasks: [{type: mask_table, table: t, rules: [\
    {column: email, masks: [{type: email}]}, \
    {column: name, masks: [{type: from_file, seed_file: last_names.csv}]}, \
    {column: phone, masks: [{type: imitate}]}]}]";
pub const BATCH_ROWS: usize = 20;

const MASKED: [&str; 3] = ["email", "name", "phone"];
const KEPT: [&str; 3] = ["city", "note", "amount"];
/// How the original of each masked column begins.
const PLAIN_PREFIXES: [&str; 3] = ["plain +44 20", "plain.", "plain n"];
const TOKEN_RANGES: i128 = 64;

/// What a scan finds in the table.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Content {
    pub rows: usize,
    /// A sum of hashes over the kept cells and their write times.
    pub kept_sum: u64,
    /// Cells of the masked columns that are not masked.
    pub plain_cells: usize,
}

pub fn create(scene: &Scene<'_>) {
    scene.cql(
        "CREATE TABLE $ks.t (p bigint, c int, email text, name text, phone text, \
         city text, note text, amount int, PRIMARY KEY (p, c))",
    );
    scene.rules(RULES);
}

fn prepare(scene: &Scene<'_>, cql: &str) -> PreparedStatement {
    let request = scene.cql.session.prepare(scene.fill(cql));
    RUNTIME.block_on(request).unwrap()
}

/// Writes rows of about 150 bytes in unlogged batches, and returns the seconds taken.
pub fn write(scene: &Scene<'_>, rows: usize, per_partition: usize) -> f64 {
    let batch = prepare_batch(scene);
    let send = async |first_row: usize| {
        let values: Vec<_> = (first_row..first_row + BATCH_ROWS)
            .flat_map(|row| row_values(row, per_partition))
            .collect();

        let mut failures = 0;
        while let Err(error) = scene.cql.session.batch(&batch, &values).await {
            assert!(failures < 20, "{error}");
            failures += 1;
        }
    };

    let first_rows = stream::iter((0..rows).step_by(BATCH_ROWS));
    let taken = seconds(|| RUNTIME.block_on(first_rows.for_each_concurrent(32, send)));

    for node in &scene.cluster.nodes {
        node.flush(&scene.keyspace);
    }
    taken
}

/// The masked cells share one write time and the kept ones another, so a job has the same two
/// statements to send for each row.
fn prepare_batch(scene: &Scene<'_>) -> Batch {
    let masked_cells = prepare(
        scene,
        "INSERT INTO $ks.t (p, c, email, name, phone) VALUES (?, ?, ?, ?, ?) \
         USING TIMESTAMP ? AND TTL 0",
    );
    let kept_cells = prepare(
        scene,
        "UPDATE $ks.t USING TIMESTAMP ? AND TTL 0 SET city = ?, note = ?, amount = ? \
         WHERE p = ? AND c = ?",
    );

    let mut batch = Batch::new(BatchType::Unlogged);
    batch.set_consistency(Consistency::LocalQuorum);
    for _ in 0..BATCH_ROWS {
        batch.append_statement(masked_cells.clone());
        batch.append_statement(kept_cells.clone());
    }
    batch
}

/// The values of a row's two statements.
fn row_values(row: usize, per_partition: usize) -> [Vec<CqlValue>; 2] {
    let partition = BigInt((row / per_partition) as i64);
    let clustering = Int((row % per_partition) as i32);
    let write_time = 1_700_000_000_000_000 + row as i64;

    let masked_cells = vec![
        partition.clone(),
        clustering.clone(),
        Text(format!("plain.user.{row}@mail.test")),
        Text(format!("plain name {row}")),
        Text(format!("plain +44 20 {row:08}")),
        BigInt(write_time),
    ];
    let kept_cells = vec![
        BigInt(write_time + 5_000_000),
        Text(format!("city {}", row % 997)),
        Text(format!("a note about order {row}, with a few words")),
        Int(row as i32),
        partition,
        clustering,
    ];
    [masked_cells, kept_cells]
}

/// Reads every cell with its write time and TTL, four token ranges at once, in pages of 5,000.
fn scan(scene: &Scene<'_>, visit: impl FnMut(QueryRowsResult)) {
    let mut select = prepare(scene, &scan_query());
    select.set_consistency(Consistency::LocalQuorum);

    let session = &scene.cql.session;
    let visit = RefCell::new(visit);
    let read_range = async |range: i128| {
        let tokens = (range_start(range), range_start(range + 1));
        let mut position = PagingState::start();
        loop {
            let request = session.execute_single_page(&select, tokens, position);
            let (page, next) = request.await.unwrap();
            visit.borrow_mut()(page.into_rows_result().unwrap());

            match next {
                PagingStateResponse::HasMorePages { state } => position = state,
                PagingStateResponse::NoMorePages => return,
            }
        }
    };
    RUNTIME.block_on(stream::iter(0..TOKEN_RANGES).for_each_concurrent(4, read_range));
}

fn scan_query() -> String {
    let mut selectors = Vec::new();
    for column in MASKED.iter().chain(&KEPT) {
        selectors.push(format!("{column}, WRITETIME({column}), TTL({column})"));
    }
    let selectors = selectors.join(", ");
    format!("SELECT {selectors}, c, p FROM $ks.t WHERE token(p) > ? AND token(p) <= ?")
}

fn range_start(range: i128) -> i64 {
    let width = (1 << 64) / TOKEN_RANGES;
    let token = i128::from(i64::MIN) + range * width;
    i64::try_from(token).unwrap_or(i64::MAX)
}

/// The seconds of a scan that does not even look at its rows.
pub fn skim(scene: &Scene<'_>, rows: usize) -> f64 {
    let mut found = 0;
    let taken = seconds(|| scan(scene, |page| found += page.rows_num()));
    assert_eq!(found, rows);
    taken
}

pub fn content(scene: &Scene<'_>) -> Content {
    let mut content = Content::default();
    scan(scene, |page| {
        for row in page.rows::<ColumnIterator>().unwrap() {
            content.add(row.unwrap());
        }
    });
    content
}

impl Content {
    /// What a job should make of this.
    pub fn masked(self) -> Self {
        Self {
            plain_cells: 0,
            ..self
        }
    }

    fn add(&mut self, row: ColumnIterator<'_, '_>) {
        let mut hasher = DefaultHasher::new();
        for (position, cell) in row.enumerate() {
            let slice = cell.unwrap().slice;
            let bytes = slice.map(|slice| slice.as_slice()).unwrap_or_default();

            // A column takes three positions. The partition key comes last, and may be masked.
            match position {
                0 | 3 | 6 if is_plain(bytes) => self.plain_cells += 1,
                9..=18 => bytes.hash(&mut hasher),
                _ => {}
            }
        }

        self.rows += 1;
        self.kept_sum = self.kept_sum.wrapping_add(hasher.finish());
    }
}

fn is_plain(cell: &[u8]) -> bool {
    let begins_cell = |prefix: &&str| cell.starts_with(prefix.as_bytes());
    cell.is_empty() || PLAIN_PREFIXES.iter().any(begins_cell)
}

/// The seconds to write as many bytes as the rows have, in blobs of 1,000 rows, and read them twice.
pub fn stage(scene: &Scene<'_>, rows: usize) -> f64 {
    scene.cql("CREATE TABLE $ks.blobs (n int PRIMARY KEY, data blob)");
    let insert = prepare(scene, "INSERT INTO $ks.blobs (n, data) VALUES (?, ?)");
    let select = prepare(scene, "SELECT data FROM $ks.blobs WHERE n = ?");

    let mut dice = Dice(1);
    let blob: Vec<u8> = (0..150_000).map(|_| b'a' + dice.below(16) as u8).collect();

    let session = &scene.cql.session;
    let write = async |number: i32| {
        session
            .execute_unpaged(&insert, (number, &blob))
            .await
            .unwrap();
    };
    let read = async |number: i32| {
        session.execute_unpaged(&select, (number,)).await.unwrap();
    };
    let numbers = || stream::iter(0..(rows / 1000) as i32);
    let taken = seconds(|| {
        RUNTIME.block_on(numbers().for_each_concurrent(4, &write));
        RUNTIME.block_on(numbers().for_each_concurrent(4, &read));
        RUNTIME.block_on(numbers().for_each_concurrent(4, &read));
    });

    scene.cql("DROP TABLE $ks.blobs");
    taken
}
