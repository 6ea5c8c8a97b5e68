//! Sort keys agree with the model's comparison, for any bytes.

use cassmask_model::cql::{Column, ColumnKind, CqlType, compare, nested};
use proptest::prelude::*;

use super::*;
use crate::order::put_clustering_value;

/// Few distinct bytes, so that values often share a beginning.
fn bytes(lengths: std::ops::RangeInclusive<usize>) -> BoxedStrategy<Vec<u8>> {
    let byte = prop::sample::select(vec![0, 1, 10, 0x10, 0x7f, 0x80, 0xfe]);
    prop::collection::vec(byte, lengths).boxed()
}

fn value(ty: &CqlType) -> BoxedStrategy<Vec<u8>> {
    let joined = |parts: BoxedStrategy<Vec<Option<Vec<u8>>>>| {
        let ty = ty.clone();
        parts
            .prop_map(move |parts| nested::join(&ty, &parts).unwrap())
            .boxed()
    };

    match ty {
        CqlType::Decimal => (-3..4i32, bytes(1..=3))
            .prop_map(|(scale, digits)| [&scale.to_be_bytes()[..], &digits].concat())
            .boxed(),
        CqlType::List(element) => {
            joined(prop::collection::vec(value(element).prop_map(Some), 0..3).boxed())
        }
        CqlType::Tuple(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|field| prop::option::of(value(field)))
                .collect();
            joined(fields.boxed())
        }
        CqlType::Blob | CqlType::VarInt => bytes(0..=3),
        _ => {
            let width = ty.fixed_width().unwrap();
            prop_oneof![9 => bytes(width..=width), 1 => Just(Vec::new())].boxed()
        }
    }
}

fn two_values() -> impl Strategy<Value = (&'static str, Vec<u8>, Vec<u8>)> {
    let types = vec![
        "blob",
        "int",
        "bigint",
        "varint",
        "decimal",
        "double",
        "float",
        "uuid",
        "timeuuid",
        "frozen<list<blob>>",
        "tuple<varint, blob>",
        "frozen<list<tuple<blob, decimal>>>",
    ];
    prop::sample::select(types).prop_flat_map(|name| {
        let ty = testing::ty(name);
        (Just(name), value(&ty), value(&ty))
    })
}

proptest! {
    #![proptest_config(testing::seeded(5000))]

    #[test]
    fn keys_compare_as_their_values((name, left, right) in two_values(), descending: bool) {
        let mut column = Column::new("c", ColumnKind::Clustering, name, &Default::default());
        column.descending = descending;
        let key = |value: &[u8]| {
            let mut key = Vec::new();
            put_clustering_value(&column, Some(value), &mut key).unwrap();
            key
        };

        let ascending = compare(&column.ty, Some(&left), Some(&right));
        let expected = if descending { ascending.reverse() } else { ascending };
        prop_assert_eq!(key(&left).cmp(&key(&right)), expected);
        prop_assert!(expected.is_eq() || !key(&left).starts_with(&key(&right)));
    }
}

#[test]
fn a_key_opens_with_its_partition_in_token_order() {
    let schema = table("*a int; *b text; +c int; $s int");
    let texts = (0..50).flat_map(|a| ["", "-1", "1"].map(|c| format!("{a}|x|{c}")));
    let rows = sorted(&schema, texts.map(|text| row(&schema, &text)));
    assert!(rows.is_sorted_by_key(|row| token_of(&schema, row)));

    let order = RowOrder::new(&schema);
    let partition_of = |row: &Row| {
        let mut key = vec![9];
        let length = order.put_key(row, &mut key).unwrap();
        key[1..][..length].to_vec()
    };
    let partitions: Vec<&[Row]> = rows
        .chunk_by(|left, right| partition_of(left) == partition_of(right))
        .collect();
    assert_eq!(partitions.len(), 50);
    assert!(
        partitions
            .iter()
            .all(|rows| rows.len() == 3 && rows[2].is_static())
    );
}
