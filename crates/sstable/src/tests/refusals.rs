//! Files and rows that are refused, and how the error names them.

use cassmask_model::row::Cell;

use super::*;

fn sound() -> (Arc<TableSchema>, Folder) {
    let schema = table("*id int; v text");
    let folder = Folder::default();
    folder
        .write(&schema, WriteOptions::at(0), &numbered(&schema, 3000))
        .unwrap();
    (schema, folder)
}

#[test]
fn other_versions_are_refused_by_name() {
    for (prefix, named) in [
        ("me-1-big", "`me-big`"),
        ("ob-1-big", "`ob-big`"),
        ("shop-t-ka-1", "`ka`"),
    ] {
        let (schema, folder) = sound();
        let mut files = folder.files.lock().unwrap();
        let renamed = files
            .iter()
            .map(|(name, bytes)| (name.replace("nb-1-big", prefix), bytes.clone()));
        *files = renamed.collect();
        drop(files);

        let message = folder.open(&schema).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("a-folder/{prefix}-Data.db: ")),
            "{message}"
        );
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn each_missing_component_is_named() {
    let (schema, folder) = sound();
    let files = folder.files.lock().unwrap().clone();
    for name in files.keys().filter(|name| !name.ends_with("TOC.txt")) {
        *folder.files.lock().unwrap() = files.clone();
        folder.files.lock().unwrap().remove(name);

        let error = folder.open(&schema).unwrap_err();
        assert!(matches!(error.problem(), Problem::Missing), "{error}");
        assert_eq!(error.file(), format!("a-folder/{name}"));
    }
}

#[test]
fn each_component_that_is_cut_short_is_named() {
    let (schema, folder) = sound();
    let files = folder.files.lock().unwrap().clone();
    for (name, bytes) in files.iter().filter(|(name, _)| !name.ends_with("TOC.txt")) {
        for length in [bytes.len() / 2, bytes.len() - 1] {
            *folder.files.lock().unwrap() = files.clone();
            folder
                .files
                .lock()
                .unwrap()
                .insert(name.clone(), bytes.slice(..length));

            let message = folder.read(&schema).unwrap_err().to_string();
            let component = name.trim_start_matches("nb-1-big-");
            assert!(
                message.starts_with("a-folder/nb-1-big-") && message.contains(component),
                "{message}"
            );
        }
    }
}

#[test]
fn a_wrong_digest_fails_the_split_that_is_read_last() {
    let (schema, folder) = sound();
    folder
        .files
        .lock()
        .unwrap()
        .insert("nb-1-big-Digest.crc32".into(), "1".into());
    let sstables = folder.open(&schema).unwrap();

    let mut failures = Vec::new();
    for split in split(&sstables, sstables[0].size() / 2 + 1)
        .unwrap()
        .iter()
        .rev()
    {
        let options = ReadOptions {
            range: split.range,
            ..ReadOptions::at(NOW)
        };
        let mut merge = Merge::new(&schema, &sstables, &options).unwrap();
        let has_failed = merge.any(|row| row.is_err());
        assert_eq!(merge.next_row().is_err(), has_failed, "a failure must last");
        failures.push(has_failed);
    }
    assert_eq!(failures, [false, true]);
}

#[test]
fn a_schema_must_fit_the_file() {
    let folder = Folder::default();
    folder.add(
        &table("*id int; +c int; t tuple<int>; v set<ascii>"),
        &["1|1||{'a'}@1"],
    );

    for (columns, expected) in [
        (
            "*id int; +c int; t tuple<int, text>; v set<text>; w int",
            "",
        ),
        (
            "*id bigint; +c int; t tuple<int>; v set<ascii>",
            "has id bigint (partition key), and the file has int",
        ),
        (
            "*id int; t tuple<int>; v set<ascii>",
            "1 clustering columns, and the table has 0",
        ),
        (
            "*id int; +c int; t tuple<int>; v frozen<set<ascii>>",
            "the file has set<ascii>",
        ),
        (
            "*id int; +c int; t tuple<text>; v set<ascii>",
            "the file has frozen tuple<int>",
        ),
        (
            "*id int; +c int; v set<ascii>",
            "a regular column t, which the table does not have",
        ),
        (
            "*id int; +c int; t 'org.Custom'; v set<ascii>",
            "column t has the type 'org.Custom'",
        ),
    ] {
        match folder.open(&table(columns)) {
            Ok(_) => assert_eq!(expected, ""),
            Err(error) => assert!(
                !expected.is_empty() && error.to_string().contains(expected),
                "{error}"
            ),
        }
    }

    let mut descending = testing::table("*id int; +c int; t tuple<int>; v set<ascii>");
    descending.columns[1].descending = true;
    assert!(folder.open(&Arc::new(descending)).is_err());

    let partial = table("*id int; +c int; v set<ascii>");
    let sstable = SsTable::open_partly(folder.components().remove(0), &partial).unwrap();
    assert_eq!(
        Merge::new(&partial, &[sstable], &ReadOptions::at(NOW))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn rows_must_come_in_order_and_once() {
    let schema = table("*id int; +c decimal; $s int; v int");
    let push = |texts: [&str; 2]| {
        let rows = texts.map(|text| row(&schema, text));
        Folder::default().write(&schema, WriteOptions::at(0), &rows)
    };

    // The token of 1 is lower than that of 2.
    assert!(push(["1|1||1", "2|0||1"]).is_ok());
    for texts in [
        ["2|1||1", "1|2||1"],
        ["1|2||1", "1|1||1"],
        ["1||1", "1|1||1"],
    ] {
        assert!(
            matches!(push(texts), Err(WriteError::OutOfOrder { .. })),
            "{texts:?}"
        );
    }
    for texts in [["1|1.0||1", "1|1.00||2"], ["1||1", "1||2"]] {
        assert!(
            matches!(push(texts), Err(WriteError::DuplicateRow { .. })),
            "{texts:?}"
        );
    }
}

#[test]
fn values_that_a_file_cannot_hold_are_refused() {
    let schema = table("*id text; +c text; s set<int>; v int");
    let whole = |length: usize| Cell::untimed(vec![1; length].into());
    let twice = Cell::Elements([row(&schema, "k|c|{1}").cells[2].elements(); 2].concat());

    for (position, cell, expected) in [
        (0, Cell::Null, "a partition key column is null"),
        (0, whole(0), "1 to 65,535 bytes"),
        (0, whole(65_536), "1 to 65,535 bytes"),
        (1, whole(65_536), "at most 65,535 bytes"),
        (2, twice, "column s cannot be written: two of its elements"),
        (2, whole(4), "column s cannot be written: it is frozen"),
        (3, whole(3), "column v cannot be written: its length"),
    ] {
        let mut row = row(&schema, "k|c");
        row.cells[position] = cell;

        let error = Folder::default()
            .write(&schema, WriteOptions::at(0), &[row])
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
