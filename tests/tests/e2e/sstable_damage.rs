//! Seeded mutations of real SSTables cause no panic, hang or large allocation, and unless a checksum hides them, no
//! wrong row. The tests of histories call this with their files, so that every format is covered.

use std::ops::Range;

use cassmask_tests::{
    Dice, Scene,
    history::now,
    sstables::{
        Snapshot,
        direct::{self, Files},
    },
};

/// Every compressor, deleted ranges, collections, counters, lists of columns, and indexes of some depth.
const TABLES: [(&str, usize); 9] = [
    ("random0", 250),
    ("random1", 60),
    ("random2", 60),
    ("random3", 60),
    ("random4", 60),
    ("random5", 200),
    ("broad", 40),
    ("counters", 60),
    ("many", 60),
];

/// The files have some kilobytes. Their rows, and the largest chunk that a header may claim, take far less than this.
const MAX_BYTES: u64 = 24 << 20;

pub fn fuzz(scene: &Scene<'_>, snapshot: &Snapshot) {
    let mut dice = Dice(20_270_101);
    let now = now();
    let mut refused_behind_checksums = 0;

    for (table, rounds) in TABLES {
        let schema = direct::schema(scene, table);
        let sound = direct::load(&snapshot.files(table));
        let rows = direct::read(&schema, &sound, now, 1).unwrap();

        for round in 0..rounds {
            let mut files = sound.clone();
            let is_hidden = round % 2 == 1;
            let name = if is_hidden {
                damage_behind_checksums(&mut files, &mut dice)
            } else {
                damage(&mut files, &mut dice)
            };

            let mut result = Ok(Vec::new());
            let memory =
                allocation_counter::measure(|| result = direct::read(&schema, &files, now, 3));
            assert!(
                memory.bytes_max < MAX_BYTES,
                "round {round}, {name}: {memory:?}"
            );

            match result {
                Ok(found) => assert!(
                    is_hidden || found == rows,
                    "round {round}, {name}: other rows"
                ),
                Err(error) => {
                    assert_eq!(prefix(error.file()), prefix(&name), "{error}");
                    assert!(!error.to_string().contains("real-mail"), "{error}");
                    let is_checksum =
                        matches!(error.problem(), cassmask_sstable::Problem::Checksum { .. });
                    assert!(
                        !(is_hidden && is_checksum),
                        "a checksum was not mended: {error}"
                    );
                    refused_behind_checksums += usize::from(is_hidden);
                }
            }
        }
    }
    assert!(refused_behind_checksums > 100, "{refused_behind_checksums}");
}

/// What the names of one SSTable's files have in common.
fn prefix(name: &str) -> &str {
    name.rsplit_once('-').map_or(name, |(prefix, _)| prefix)
}

/// The index of one of the files whose names end in one of these ways.
fn choose(files: &Files, endings: &[&str], dice: &mut Dice) -> usize {
    let fits = |index: &usize| {
        let (name, bytes) = &files[*index];
        !bytes.is_empty() && endings.iter().any(|ending| name.ends_with(ending))
    };
    *dice.pick(&(0..files.len()).filter(fits).collect::<Vec<_>>())
}

/// Changes a few bytes in place. Runs of 0xff make huge lengths.
fn mutate(bytes: &mut [u8], dice: &mut Dice) {
    let start = dice.below(bytes.len());
    let end = bytes.len().min(start + 1 + dice.below(9));
    match dice.below(5) {
        0 => bytes[start] ^= 1 << dice.below(8),
        1 => bytes[start] = dice.below(256) as u8,
        2 => bytes[start..end].fill(0xff),
        3 => bytes[start..end].fill(0),
        _ => bytes[start] = 0xe0 | dice.below(32) as u8,
    }
}

/// Changes, cuts or removes any one file, and returns its name.
fn damage(files: &mut Files, dice: &mut Dice) -> String {
    let index = choose(files, &[".db", ".crc32", ".txt"], dice);
    let (name, bytes) = files.remove(index);

    let mut bytes = bytes.to_vec();
    match dice.below(10) {
        0 => return name,
        1 | 2 => bytes.truncate(dice.below(bytes.len())),
        _ => mutate(&mut bytes, dice),
    }
    files.push((name.clone(), bytes.into()));
    name
}

/// Changes Data.db or the header in Statistics.db, and mends the checksums. Returns the file's name.
fn damage_behind_checksums(files: &mut Files, dice: &mut Dice) -> String {
    files.retain(|(name, _)| !name.ends_with("Digest.crc32") && !name.ends_with("TOC.txt"));
    let ending = *dice.pick(&["-Data.db", "-Data.db", "-Data.db", "-Statistics.db"]);
    let index = choose(files, &[ending], dice);
    let name = files[index].0.clone();
    let mut bytes = files[index].1.to_vec();

    let sibling = |ending: &str| {
        let wanted = format!("{}-{ending}", prefix(&name));
        files.iter().position(|(name, _)| *name == wanted)
    };
    if ending == "-Statistics.db" {
        let header_start = number(&bytes[36..40]);
        let header = header_start..bytes.len();
        mutate_checked_part(&mut bytes[header], dice);
    } else if let Some(info) = sibling("CompressionInfo.db") {
        let chunk = dice.pick(&chunks(&files[info].1, bytes.len())).clone();
        mutate_checked_part(&mut bytes[chunk], dice);
    } else {
        mutate(&mut bytes, dice);
        let list = sibling("CRC.db").unwrap();
        let mut checksums = files[list].1[..4].to_vec();
        for chunk in bytes.chunks(number(&checksums)) {
            checksums.extend(crc32fast::hash(chunk).to_be_bytes());
        }
        files[list].1 = checksums.into();
    }

    files[index].1 = bytes.into();
    name
}

/// The part ends with its checksum.
fn mutate_checked_part(part: &mut [u8], dice: &mut Dice) {
    let (content, checksum) = part.split_last_chunk_mut().unwrap();
    if !content.is_empty() {
        mutate(content, dice);
        *checksum = crc32fast::hash(content).to_be_bytes();
    }
}

/// Where the chunks lie. CompressionInfo.db ends with their offsets, of which only the first is zero.
fn chunks(info: &[u8], data_length: usize) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut end = data_length;
    for offset in info.rchunks(8).map(number) {
        chunks.push(offset..end);
        end = offset;
        if offset == 0 {
            break;
        }
    }
    chunks
}

fn number(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
}
