//! Every type sorts in SSTables as it does on a node, in both directions.

use cassmask_model::cql::compare;
use cassmask_sstable::{RowOrder, WriteOptions};
use cassmask_tests::{
    Version,
    history::now,
    sstables::{self, Snapshot, direct},
};

use crate::shared;

on_both!(every_type_sorts_as_on_a_node);

/// Each type's values, set apart by `|`. Some are the same value in other bytes.
const TYPES: &[(&str, &str)] = &[
    (
        "ascii",
        "'a'|''|'A'|'ab'|blobAsAscii(0x6100)|blobAsAscii(0x610001)",
    ),
    ("text", "'a'|''|'é'|'z'|'李'|'😀'|'ﬀ'"),
    ("blob", "0x00|0x|0x0000|0x00ff|0x01|0x7f|0x80|0xff|0xff00"),
    ("boolean", "true|false|blobAsBoolean(0x)"),
    ("tinyint", "0|-128|-1|1|127"),
    ("smallint", "0|-32768|-256|-1|128|255|32767"),
    ("int", "0|blobAsInt(0x)|-2147483648|-1|128|256|2147483647"),
    (
        "bigint",
        "0|blobAsBigint(0x)|-9223372036854775808|-1|255|9223372036854775807",
    ),
    (
        "varint",
        "0|blobAsVarint(0x)|-1|-128|-129|-256|-257|127|128|255|256|blobAsVarint(0x000001)|1\
         |blobAsVarint(0xffff80)|99999999999999999999999|-99999999999999999999999",
    ),
    (
        "decimal",
        "0|blobAsDecimal(0x)|0.000|1|1.0|1.00|1.01|10|9.99|0.1|0.099|-1|-1.0|-1.01|-10|-0.1|1E+30|-2E+30|1E-30|12E-31",
    ),
    (
        "float",
        "0|blobAsFloat(0x)|blobAsFloat(0x80000000)|NaN|Infinity|-Infinity|1e-45|-1e-45|0.1|-3",
    ),
    (
        "double",
        "0|blobAsDouble(0x)|blobAsDouble(0x8000000000000000)|NaN|Infinity|-Infinity|1e308|-0.5",
    ),
    (
        "date",
        "0|4294967295|'1970-01-01'|'1969-12-31'|'2024-02-29'",
    ),
    ("time", "0|1|255|256|'23:59:59.999999999'"),
    (
        "timestamp",
        "0|blobAsTimestamp(0x)|-1|1|-99999999999|'2024-02-29T12:00:00Z'",
    ),
    (
        "inet",
        "'0.0.0.0'|'::'|'::1'|'127.0.0.1'|'128.0.0.1'|'255.255.255.255'|'ff00::1'|'2001:db8::7'",
    ),
    (
        "uuid",
        "00000000-0000-4000-8000-000000000001|blobAsUuid(0x)|f0000000-0000-4000-0000-000000000000\
         |ffffffff-0000-1000-8000-000000000000|00000000-0001-1000-8000-000000000000\
         |00000000-0001-1000-7f00-000000000000|00000000-0000-1001-8000-000000000000\
         |ffffffff-ffff-0fff-8000-000000000000|00000000-0000-f000-8000-000000000000",
    ),
    (
        "timeuuid",
        "00000000-0000-1000-8000-000000000001|ffffffff-0000-1000-8000-000000000000\
         |00000000-0001-1000-8000-000000000000|00000000-0001-1000-7f00-000000000000\
         |00000000-0001-1000-8000-000000000080|00000000-0001-1000-8000-00000000007f\
         |00000000-0000-1001-8000-000000000000",
    ),
    (
        "frozen<list<int>>",
        "[0]|[]|[-1]|[0, 0]|[0, -1]|[1]|[-1, 5, 5]",
    ),
    (
        "frozen<set<text>>",
        "{'a'}|{}|{''}|{'a', 'b'}|{'ab'}|{'', 'z'}",
    ),
    (
        "frozen<map<int, text>>",
        "{0: 'a'}|{0: ''}|{0: 'b'}|{-1: 'z'}|{0: 'a', 1: 'a'}",
    ),
    (
        "frozen<tuple<int, text>>",
        "(0, 'a')|(0, null)|(0, '')|(null, 'a')|(null, null)|(-1, 'z')|(blobAsInt(0x), 'a')",
    ),
    (
        "frozen<pair>",
        "{a: 1}|{b: [1]}|{a: 1, b: []}|{a: 1, b: [-1]}|{a: -1.0, b: [2]}|{a: 1.0}",
    ),
];

const VECTORS: &[(&str, &str)] = &[
    (
        "vector<float, 2>",
        "[0, 0]|[-1, 5]|[0, -1]|[1, -9]|[NaN, 0]",
    ),
    (
        "vector<text, 2>",
        "['a', 'b']|['a', 'ab']|['aa', 'a']|['b', 'a']",
    ),
];

/// One table has a clustering column for each type and direction, and so more than one header of 32 values.
fn every_type_sorts_as_on_a_node(version: Version) {
    let vectors = if version == Version::V5 { VECTORS } else { &[] };
    let both_ways = |(ty, values): &(&'static str, &'static str)| {
        ["ASC", "DESC"].map(|order| (*ty, order, values.split('|').collect::<Vec<_>>()))
    };
    let columns: Vec<_> = TYPES.iter().chain(vectors).flat_map(both_ways).collect();
    let list = |item: &dyn Fn(usize) -> String| {
        (0..columns.len()).map(item).collect::<Vec<_>>().join(", ")
    };

    let names = list(&|index| format!("c{index}"));
    let create = format!(
        "CREATE TYPE $ks.pair (a decimal, b frozen<list<int>>);
         CREATE TABLE $ks.t (p int, {}, PRIMARY KEY (p, {names})) WITH CLUSTERING ORDER BY ({}) \
         AND compaction = {{'class': 'SizeTieredCompactionStrategy', 'enabled': false}}",
        list(&|index| format!("c{index} {}", columns[index].0)),
        list(&|index| format!("c{index} {}", columns[index].1)),
    );
    let (source, target) = (shared(version), shared(version));
    source.cql(&create);
    target.cql(&create);

    // Each partition varies one column. Neighbouring values go to different files, which the merge must interleave.
    for file in 0..2 {
        let mut inserts = Vec::new();
        for (varied, (_, _, values)) in columns.iter().enumerate() {
            for value in values.iter().skip(file).step_by(2) {
                let row = list(&|index| {
                    if index == varied {
                        value
                    } else {
                        columns[index].2[0]
                    }
                    .to_string()
                });
                inserts.push(format!(
                    "INSERT INTO $ks.t (p, {names}) VALUES ({varied}, {row})"
                ));
            }
        }
        source.cql_all(inserts.into_iter());
        sstables::flush(&source);
    }

    let schema = direct::schema(&source, "t");
    let files = direct::load(&Snapshot::take(&source).files("t"));
    let rows = direct::read(&schema, &files, now(), 1).unwrap();
    let on_node = source
        .cql
        .bytes(&source.fill(&format!("p, {names} FROM $ks.t")));

    // Of two spellings of one value either may stay, so the model says whether they are the same.
    assert_eq!(rows.len(), on_node.len());
    for (row, expected) in rows.iter().zip(&on_node) {
        for ((column, cell), expected) in schema.columns.iter().zip(&row.cells).zip(expected) {
            let bytes = expected.as_ref().map(|digits| hex::decode(digits).unwrap());
            let order = compare(&column.ty, cell.whole(), bytes.as_deref());
            assert!(
                order.is_eq(),
                "{}: {expected:?} is out of place",
                column.shape()
            );
        }
    }

    let order = RowOrder::new(&schema);
    let keys = rows.iter().map(|row| {
        let mut key = Vec::new();
        order.put_key(row, &mut key).unwrap();
        key
    });
    assert!(keys.is_sorted_by(|left, right| left < right));

    let (folder, _) = direct::write(&schema, &rows, WriteOptions::at(0));
    sstables::import(&target, "t", &folder);
    let imported = target
        .cql
        .bytes(&target.fill(&format!("p, {names} FROM $ks.t")));
    let written = rows.iter().map(|row| {
        row.cells
            .iter()
            .map(|cell| cell.whole().map(hex::encode))
            .collect::<Vec<_>>()
    });
    assert!(written.eq(imported));
}
