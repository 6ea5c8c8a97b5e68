//! Memory does not grow with a partition, and hardly with the number of files.

use allocation_counter::measure;
use cassmask_model::row::{Cell, Expiry, Stamp};

use super::*;

#[test]
fn a_wide_partition_is_written_and_read_in_little_memory() {
    const ROWS: i32 = 50_000;
    let schema = table("*id int; +c int; $s text; v text");
    let folder = Folder::default();

    // The partition has 25 MB, which compress to almost nothing.
    let mut wide = row(&schema, "1|0");
    wide.cells[3] = Cell::Whole(vec![b'x'; 500].into(), Stamp::new(1, Expiry::Never));
    let writing = measure(|| {
        let mut writer = Writer::new(&schema, WriteOptions::at(0), folder.clone()).unwrap();
        for clustering in 0..ROWS {
            wide.cells[1] = Cell::untimed(clustering.to_be_bytes().to_vec().into());
            writer.push(&wide).unwrap();
        }
        writer.push(&row(&schema, "1||late@1")).unwrap();
        writer.finish().unwrap();
    });
    assert!(writing.bytes_max < 4 << 20, "{writing:?}");

    let reading = measure(|| {
        let merge = Merge::new(
            &schema,
            &folder.open(&schema).unwrap(),
            &ReadOptions::at(NOW),
        )
        .unwrap();
        let with_static =
            merge.filter(|row| row.as_ref().unwrap().cells[2].whole() == Some(b"late"));
        assert_eq!(with_static.count(), ROWS as usize + 1);
    });
    assert!(reading.bytes_max < 1 << 20, "{reading:?}");
    assert!(
        reading.count_total < ROWS as u64 * 11 / 10,
        "more than one allocation a row: {reading:?}"
    );
}

/// Copies what is read, as a real file does, and counts the reads.
struct Copying {
    bytes: Bytes,
    reads: Arc<Mutex<usize>>,
}

impl ReadAt for Copying {
    fn size(&self) -> u64 {
        self.bytes.size()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        *self.reads.lock().unwrap() += 1;
        Ok(self.bytes.read_at(offset, length)?.to_vec().into())
    }
}

#[test]
fn hundreds_of_files_share_the_memory_for_reading_ahead() {
    const FILES: usize = 200;
    let schema = table("*id int; v blob");
    let mut rows = numbered(&schema, 100);
    for (number, row) in rows.iter_mut().enumerate() {
        let noise = (0..250).flat_map(|index: u32| {
            cassmask_model::token::of(&[number as u8, index as u8]).to_be_bytes()
        });
        row.cells[1] = Cell::Whole(Vec::from_iter(noise).into(), Stamp::new(1, Expiry::Never));
    }
    let folder = Folder::default();
    folder.write(&schema, WriteOptions::at(0), &rows).unwrap();

    // The copies have 40 MB together.
    let reads = Arc::new(Mutex::new(0));
    let files = folder.files.lock().unwrap();
    let copies = (0..FILES).flat_map(|node| files.iter().map(move |file| (node, file)));
    let copies = copies.map(|(node, (name, bytes))| InputFile {
        name: format!("{node}/{name}"),
        bytes: Arc::new(Copying {
            bytes: bytes.clone(),
            reads: reads.clone(),
        }),
    });
    let components = Components::group(copies);

    let reading = measure(|| {
        let open = |files: &Components| SsTable::open(files.clone(), &schema).unwrap();
        let sstables: Vec<_> = components.iter().map(open).collect();
        let merge = Merge::new(&schema, &sstables, &ReadOptions::at(NOW)).unwrap();
        assert!(merge.map(Result::unwrap).eq(rows.iter().cloned()));
    });
    assert!(reading.bytes_max < 24 << 20, "{reading:?}");
    assert!(*reads.lock().unwrap() < 15 * FILES, "{reads:?}");
}
