//! Which version of a cell wins, and which rows and columns a merge gives.

use cassmask_model::row::Cell;

use super::*;

#[test]
fn the_right_version_wins_in_either_order() {
    let schema = table("*id int; s set<int>; v text");
    let cases: [(&str, &str, &[&str]); 9] = [
        ("1||b@1", "1||a@2", &["1||a@2"]),
        ("1||b@2", "1||a@2", &["1||b@2"]),
        ("1||b@2", "1||a@2~2000", &["1||a@2~2000"]),
        ("1||b@2~2000", "1||a@2~2001", &["1||a@2~2001"]),
        ("1||old@1", "1||new@2~1001", &["1||new@2~1001"]),
        ("1||old@1", "1||new@2~1000", &[]),
        ("1|{2}@1", "1||a@2", &["1|{2}@1|a@2"]),
        ("1|{-1, 5}@1", "1|{2, 5}@1", &["1|{-1, 2, 5}@1"]),
        ("1|{1, 2}@1", "1|{2}@2~900", &["1|{1}@1"]),
    ];
    for (one, other, expected) in cases {
        for files in [[one, other], [other, one]] {
            let folder = Folder::default();
            for text in files {
                folder.add(&schema, &[text]);
            }

            let expected: Vec<String> = expected
                .iter()
                .map(|text| testing::show(&schema, &row(&schema, text)))
                .collect();
            assert_eq!(folder.show(&schema), expected, "{files:?}");
        }
    }
}

#[test]
fn a_partition_ends_with_its_static_row_unless_nothing_of_it_is_live() {
    let schema = table("*id int; +c int; $s text; v text");
    let cases: [(&[&str], &[&str]); 4] = [
        (&["1|1||a@1", "1||s@2"], &["1|1|s@2|a@1", "1||s@2"]),
        (&["1|1||a@1"], &["1|1||a@1", "1"]),
        (&["1||s@2"], &["1||s@2"]),
        (&["1|1||a@1~5", "1||s@2~5"], &[]),
    ];
    for (rows, expected) in cases {
        let folder = Folder::default();
        folder.add(&schema, rows);
        assert_eq!(folder.show(&schema), expected);
    }
}

#[test]
fn some_columns_come_in_the_same_rows_as_all() {
    let schema = table("*id int; +c int; $s text; a text; b set<int>");
    let folder = Folder::default();
    folder.add(
        &schema,
        &[
            "1|1||a@1|{1}@1",
            "1|2|||{2}@1",
            "1|3|||{3}@1~5",
            "1||s@1",
            "2||s@1",
        ],
    );

    let options = ReadOptions {
        columns: Some(vec![3]),
        ..ReadOptions::at(NOW)
    };
    let merge = Merge::new(&schema, &folder.open(&schema).unwrap(), &options).unwrap();

    let mut expected = folder.read(&schema).unwrap();
    for row in &mut expected {
        row.cells[2] = Cell::Null;
        row.cells[4] = Cell::Null;
    }
    assert_eq!(expected.len(), 4);
    assert_eq!(merge.collect::<Result<Vec<_>, _>>().unwrap(), expected);
}

#[test]
fn a_dropped_column_loses_what_was_written_up_to_the_drop() {
    let folder = Folder::default();
    folder.add(
        &table("*id int; a text; b int"),
        &["1|x@10|1@10", "2|y@11|2@10"],
    );
    let dropping = |columns: &str, drops: &[(&str, i64)]| {
        let mut schema = testing::table(columns);
        schema.dropped = drops
            .iter()
            .map(|(name, time)| (name.to_string(), *time))
            .collect();
        Arc::new(schema)
    };

    assert_eq!(
        folder.show(&dropping("*id int; a text", &[("a", 10), ("b", 1)])),
        ["2|y@11"]
    );
    assert_eq!(
        folder.show(&dropping("*id int; a text; b set<text>", &[("b", 10)])),
        ["1|x@10", "2|y@11"]
    );

    let outlived = folder.read(&dropping("*id int; a text; b set<text>", &[("b", 9)]));
    assert!(matches!(
        outlived.unwrap_err().problem(),
        Problem::Schema(_)
    ));
}

#[test]
fn splits_are_even_and_give_each_row_once() {
    let schema = table("*id int; v text");
    let rows = numbered(&schema, 20_000);
    let folder = Folder::default();
    for part in [&rows[..], &rows[..5000], &rows[19_999..]] {
        folder.write(&schema, WriteOptions::at(0), part).unwrap();
    }
    let sstables = folder.open(&schema).unwrap();
    let total: u64 = sstables.iter().map(|sstable| sstable.size()).sum();

    let splits = split(&sstables, total / 10 + 1).unwrap();
    let mut found = Vec::new();
    let mut bytes_read = 0;
    for split in &splits {
        let options = ReadOptions {
            range: split.range,
            ..ReadOptions::at(NOW)
        };
        let mut merge = Merge::new(&schema, &sstables, &options).unwrap();
        while let Some(row) = merge.next_row().unwrap() {
            assert_eq!(merge.token(), token_of(&schema, &row));
            found.push(row);
        }

        assert!(
            merge.bytes_read().abs_diff(total / 10) < total / 20,
            "{split:?}"
        );
        bytes_read += merge.bytes_read();
    }

    assert_eq!(splits.len(), 10);
    assert_eq!(bytes_read, total);
    assert!(found == rows);
    assert_eq!(split(&[], 1).unwrap().len(), 1);
}
