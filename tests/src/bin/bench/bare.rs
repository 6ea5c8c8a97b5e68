//! The benchmark's table, and the least that a client can do to read and write it.

use std::{
    cell::RefCell,
    hash::{DefaultHasher, Hash, Hasher},
};

use cassmask_tests::{RUNTIME, Scene};
use futures::{StreamExt, stream};
use scylla::{
    deserialize::row::ColumnIterator,
    response::{PagingState, PagingStateResponse, query_result::QueryRowsResult},
    statement::{
        Consistency,
        batch::{Batch, BatchType},
    },
};

use crate::measure::seconds;

pub const RULES: &str = "tasks: [{type: mask_table, table: t, rules: [{column: email, masks: [{type: email}]}, \
    {column: name, masks: [{type: from_file, seed_file: last_names.csv}]}, {column: phone, masks: [{type: imitate}]}]}]";
const MASKED: [&str; 3] = ["email", "name", "phone"];
const KEPT: [&str; 3] = ["city", "note", "amount"];

pub fn create(scene: &Scene<'_>) {
    scene.cql("CREATE TABLE $ks.t (p bigint, c int, email text, name text, phone text, city text, note text, amount int, PRIMARY KEY (p, c))");
    scene.rules(RULES);
}

/// Writes rows of about 150 bytes in unlogged batches of 20. The masked cells share one write time and the kept ones
/// another, so that a job has the same two statements a row to send. Returns the seconds taken.
pub fn write(scene: &Scene<'_>, rows: usize, per_partition: usize) -> f64 {
    let session = &scene.cql.session;
    let prepare = |cql: &str| RUNTIME.block_on(session.prepare(scene.fill(cql))).unwrap();
    let first = prepare(
        "INSERT INTO $ks.t (p, c, email, name, phone) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ? AND TTL 0",
    );
    let second = prepare(
        "UPDATE $ks.t USING TIMESTAMP ? AND TTL 0 SET city = ?, note = ?, amount = ? WHERE p = ? AND c = ?",
    );
    let mut batch = Batch::new_with_statements(
        BatchType::Unlogged,
        (0..20)
            .flat_map(|_| [first.clone().into(), second.clone().into()])
            .collect(),
    );
    batch.set_consistency(Consistency::LocalQuorum);
    let row = |n: usize| {
        use scylla::value::CqlValue::{BigInt, Int, Text};
        let (p, c, time) = (
            BigInt((n / per_partition) as i64),
            Int((n % per_partition) as i32),
            1_700_000_000_000_000 + n as i64,
        );
        let [email, name, phone] = [
            format!("plain.user.{n}@mail.test"),
            format!("plain name {n}"),
            format!("plain +44 20 {n:08}"),
        ]
        .map(Text);
        let [city, note] = [
            format!("city {}", n % 997),
            format!("a note about order {n}, with a few words"),
        ]
        .map(Text);
        [
            vec![p.clone(), c.clone(), email, name, phone, BigInt(time)],
            vec![BigInt(time + 5_000_000), city, note, Int(n as i32), p, c],
        ]
    };
    let send = async |start: usize| {
        let values: Vec<_> = (start..start + 20).flat_map(row).collect();
        for attempt in 0.. {
            match session.batch(&batch, &values).await {
                Ok(_) => break,
                Err(error) => assert!(attempt < 20, "{error}"),
            }
        }
    };
    let took = seconds(|| {
        RUNTIME.block_on(stream::iter((0..rows).step_by(20)).for_each_concurrent(32, send))
    })
    .0;
    scene
        .cluster
        .nodes
        .iter()
        .for_each(|node| node.flush(&scene.keyspace));
    took
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Content {
    pub rows: usize,
    /// Over the kept cells and their write times.
    pub sum: u64,
    /// Cells of the masked columns that are not masked.
    pub plain: usize,
}

/// Reads every cell with its write time and TTL: 64 ranges, 4 at once, in pages of 5,000.
fn scan(scene: &Scene<'_>, visit: impl FnMut(QueryRowsResult)) {
    let columns: Vec<_> = MASKED
        .iter()
        .chain(&KEPT)
        .map(|it| format!("{it}, WRITETIME({it}), TTL({it})"))
        .collect();
    let cql = format!(
        "SELECT {}, c, p FROM $ks.t WHERE token(p) > ? AND token(p) <= ?",
        columns.join(", ")
    );
    let (session, visit) = (&scene.cql.session, RefCell::new(visit));
    let mut select = RUNTIME.block_on(session.prepare(scene.fill(&cql))).unwrap();
    select.set_consistency(Consistency::LocalQuorum);
    let edge = |at: i128| (i128::from(i64::MIN) + (at << 58)).min(i64::MAX.into()) as i64;
    let read = async |range: i128| {
        let mut state = PagingState::start();
        loop {
            let (page, next) = session
                .execute_single_page(&select, (edge(range), edge(range + 1)), state)
                .await
                .unwrap();
            visit.borrow_mut()(page.into_rows_result().unwrap());
            let PagingStateResponse::HasMorePages { state: more } = next else {
                return;
            };
            state = more;
        }
    };
    RUNTIME.block_on(stream::iter(0..64).for_each_concurrent(4, read));
}

/// The seconds of a scan that does not even look at its rows.
pub fn skim(scene: &Scene<'_>, rows: usize) -> f64 {
    let mut found = 0;
    let took = seconds(|| scan(scene, |page| found += page.rows_num())).0;
    assert_eq!(found, rows);
    took
}

pub fn content(scene: &Scene<'_>) -> Content {
    let is_plain = |cell: &[u8]| {
        cell.is_empty()
            || ["plain +44 20", "plain.", "plain n"]
                .iter()
                .any(|it| cell.starts_with(it.as_bytes()))
    };
    let mut content = Content::default();
    scan(scene, |page| {
        for row in page.rows::<ColumnIterator>().unwrap() {
            let cells = row
                .unwrap()
                .map(|cell| cell.unwrap().slice.map_or(&[][..], |it| it.as_slice()));
            let mut hasher = DefaultHasher::new();
            for (at, cell) in cells.enumerate() {
                match at {
                    0 | 3 | 6 => content.plain += usize::from(is_plain(cell)),
                    9..=18 => cell.hash(&mut hasher),
                    _ => {}
                }
            }
            (content.rows, content.sum) =
                (content.rows + 1, content.sum.wrapping_add(hasher.finish()));
        }
    });
    content
}

/// Writes as many bytes as the rows have, in blobs of 1,000 rows, and reads them twice.
pub fn stage(scene: &Scene<'_>, rows: usize) -> f64 {
    scene.cql("CREATE TABLE $ks.blobs (n int PRIMARY KEY, data blob)");
    let (session, mut dice) = (&scene.cql.session, cassmask_tests::Dice(1));
    let blob: Vec<u8> = (0..150_000).map(|_| b'a' + dice.below(16) as u8).collect();
    let mut took = 0.0;
    for cql in [
        "INSERT INTO $ks.blobs (n, data) VALUES (?, ?)",
        "SELECT data FROM $ks.blobs WHERE n = ?",
        "SELECT data FROM $ks.blobs WHERE n = ?",
    ] {
        let statement = RUNTIME.block_on(session.prepare(scene.fill(cql))).unwrap();
        let send = async |n: i32| {
            let reply = if cql.starts_with("INSERT") {
                session.execute_unpaged(&statement, (n, &blob)).await
            } else {
                session.execute_unpaged(&statement, (n,)).await
            };
            reply.unwrap();
        };
        took += seconds(|| {
            RUNTIME.block_on(stream::iter(0..(rows / 1000) as i32).for_each_concurrent(4, send))
        })
        .0;
    }
    scene.cql("DROP TABLE $ks.blobs");
    took
}
