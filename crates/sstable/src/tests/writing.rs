//! What the writer makes of rows that masks have changed, and how it shares them out among files.

use cassmask_model::row::{Cell, Expiry, Stamp};

use super::*;

const DAY: i64 = 86_400_000_000;

fn rewritten(schema: &Arc<TableSchema>, row: Row) -> Row {
    let folder = Folder::default();
    folder
        .write(schema, WriteOptions::at(WRITE_TIME), &[row])
        .unwrap();
    folder.read(schema).unwrap().remove(0)
}

#[test]
fn sets_and_maps_are_sorted_and_lists_keep_their_order() {
    let schema = table("*id int; l list<int>; m map<int, int>; s set<int>");
    let mut row = rewritten(
        &schema,
        row(&schema, "1|[1, 2, 3]@1|{-1: 5, 2: 4}@1|{-1, 2}@1"),
    );
    let expected = testing::show(&schema, &row)
        .replace("1, 2, 3", "3, 2, 1")
        .replace("1,2,3", "3,2,1");
    assert!(
        row.cells[1]
            .elements()
            .iter()
            .all(|element| element.list_path.is_some())
    );

    for cell in &mut row.cells {
        cell.elements_mut().reverse();
    }
    let row = rewritten(&schema, row);

    assert_eq!(testing::show(&schema, &row), expected);
    assert!(
        row.cells[1]
            .elements()
            .is_sorted_by_key(|element| element.list_path)
    );
}

#[test]
fn a_row_gets_a_marker_if_it_has_an_unknown_one_or_no_cells() {
    let schema = table("*id int; a int; b int");
    let present = |written, expires, ttl| Marker::Present {
        written,
        expires,
        ttl,
    };
    let exact = present(3, Expiry::At(5000), 60);

    for (text, marker, expected) in [
        (
            "1|1@5|2@9~2000",
            Marker::Unknown,
            present(5, Expiry::Never, 0),
        ),
        (
            "1|1@5~2000",
            Marker::Unknown,
            present(5, Expiry::At(2000), 2000),
        ),
        ("1", Marker::Unknown, present(WRITE_TIME, Expiry::Never, 0)),
        ("1", Marker::Absent, present(WRITE_TIME, Expiry::Never, 0)),
        ("1|1@5", Marker::Absent, Marker::Absent),
        ("1|1@5", exact, exact),
    ] {
        let mut row = row(&schema, text);
        row.kind = RowKind::Regular(marker);
        assert_eq!(
            rewritten(&schema, row).kind,
            RowKind::Regular(expected),
            "{text}"
        );
    }
}

#[test]
fn a_ttl_is_kept_or_inferred_and_a_late_expiry_is_capped() {
    let schema = table("*id int; a int; b int");
    let at = |second, ttl| Stamp::new(100_000_000, Expiry::At(second)).with_ttl(ttl);
    let last = i32::MAX as u32 - 1;

    for (stamp, expected) in [
        (at(5000, 7), at(5000, 7)),
        (at(5000, 0), at(5000, 4900)),
        (at(6000, 0), at(6000, 60)),
        (at(last + 9, 7), at(last, 7)),
        (Stamp::default(), Stamp::new(WRITE_TIME, Expiry::Never)),
    ] {
        let mut row = row(&schema, "1");
        row.cells[1] = Cell::Whole(vec![0; 4].into(), stamp);
        row.cells[2] = Cell::Whole(vec![0; 4].into(), at(6000, 60));
        assert_eq!(
            rewritten(&schema, row).cells[1].stamps().next(),
            Some(expected)
        );
    }

    let written = Folder::default().add(&schema, &[&format!("1|1@1~{last}|1@1~{}", last + 1)]);
    assert_eq!(written.capped_expiries, 1);
}

#[test]
fn files_end_at_their_size_even_within_a_partition() {
    let schema = table("*id int; +c int; $s text; v text");
    let mut rows: Vec<Row> = (0..20_000)
        .map(|c| row(&schema, &format!("1|{c}|s@1|value {c}@1")))
        .collect();
    rows.push(row(&schema, "1||s@1"));

    let options = WriteOptions {
        file_bytes: 30_000,
        ..WriteOptions::at(0)
    };
    let whole = Folder::default()
        .write(&schema, WriteOptions::at(0), &rows)
        .unwrap();
    assert_eq!(
        (whole.partitions, whole.rows, whole.files.len()),
        (1, 20_000, 8)
    );

    // Rows wait for their static row uncompressed, but count towards the size.
    let folder = Folder::default();
    folder.write(&schema, options, &rows).unwrap();
    let sizes: Vec<u64> = folder
        .open(&schema)
        .unwrap()
        .iter()
        .map(|file| file.size())
        .collect();
    assert!(
        sizes.len() > 3 && sizes.iter().all(|size| *size < 50_000),
        "{sizes:?}"
    );
    assert_eq!(
        folder.show(&schema),
        rows.iter()
            .map(|row| testing::show(&schema, row))
            .collect::<Vec<_>>()
    );

    assert_eq!(Folder::default().add(&schema, &["1"]), Written::default());
}

#[test]
fn each_time_window_has_its_own_files() {
    let mut schema = testing::table("*id int; +c int; v int");
    schema.time_windowed = true;
    let schema = Arc::new(schema);
    let texts = (0..600).map(|number| format!("{}|{number}|1@{}", number % 7, number * DAY / 20));
    let rows = sorted(&schema, texts.map(|text| row(&schema, &text)));

    for (window, memory, least_files) in [
        (None, 16 << 20, 30),
        (Some(10 * DAY), 16 << 20, 3),
        (None, 50_000, 31),
    ] {
        let folder = Folder::default();
        let options = WriteOptions {
            window,
            memory,
            ..WriteOptions::at(0)
        };
        folder.write(&schema, options, &rows).unwrap();

        let sstables = folder.open(&schema).unwrap();
        assert!(
            sstables.len() == least_files || (memory < 1 << 20 && sstables.len() > least_files)
        );
        for sstable in sstables {
            let merge = Merge::new(&schema, &[sstable], &ReadOptions::at(NOW)).unwrap();
            let window_of =
                |row: Row| row.cells[2].write_times().next().unwrap() / window.unwrap_or(DAY);
            let windows: Vec<i64> = merge.map(|row| window_of(row.unwrap())).collect();
            assert!(windows.iter().all(|window| *window == windows[0]));
        }
        assert!(folder.read(&schema).unwrap() == rows);
    }
}

#[test]
fn a_window_follows_the_compaction_options() {
    const TWCS: &str = "class=org.apache.cassandra.db.compaction.TimeWindowCompactionStrategy";

    for (options, expected) in [
        (TWCS.to_owned(), Some(DAY)),
        (
            format!("{TWCS} compaction_window_unit=HOURS compaction_window_size=6"),
            Some(DAY / 4),
        ),
        (
            format!("{TWCS} timestamp_resolution=MILLISECONDS"),
            Some(DAY / 1000),
        ),
        (format!("{TWCS} compaction_window_size=0"), None),
        ("class=LeveledCompactionStrategy".to_owned(), None),
    ] {
        let pairs = options.split(' ').filter_map(|pair| pair.split_once('='));
        let map = pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        assert_eq!(time_window(&map), expected, "{options}");
    }
}

#[test]
fn a_packed_row_comes_back_exactly() {
    let schema = table("*id int; +c text; $s int; l list<int>; m map<text, text>; v text");
    for text in [
        "1|''",
        "1||7@3",
        "1|c||[1, 2]@-4~2000|{'': 'a'}@9|x@9",
        "1|c|7||{'k': ''}|''@1~2000",
    ] {
        let as_cql_shows = testing::row(&schema, text);
        for row in [rewritten(&schema, as_cql_shows.clone()), as_cql_shows] {
            let mut bytes = Vec::new();
            packed::put(&row, &mut bytes);
            let bytes = Bytes::from(bytes);

            assert_eq!(packed::take(&bytes), Some(row));
            assert!((0..bytes.len()).all(|length| packed::take(&bytes.slice(..length)).is_none()));
        }
    }
}
