//! Works out which values stay in a subset, from the rows of their home tables, in bounded memory.
//!
//! A row may need values that other home rows give, through any chain or circle. All rows are first
//! taken to stay. Each round then cuts those that need a value which no row gives any more.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use cassmask_model::{hash::checksum, system::lock};
use cassmask_rules::identities::{HomeRow, KeySet, ValueKey};
use tokio::task::{block_in_place, yield_now};

use crate::{
    failure::Failure,
    pipeline::{SpilledSet, SpilledSetBuilder},
};

pub fn scratch_failure(error: io::Error) -> Failure {
    Failure::transient(
        format!("cannot use a scratch file for the subset: {error}"),
        "free some space in state_dir: up to 150 bytes for each row of an identity's home table",
    )
}

/// The values whose home rows stay.
pub struct Staying {
    /// Given by rows that need nothing.
    certain: SpilledSet,
    /// Given by the other rows that are not cut.
    dependent: SpilledSet,
    fingerprint: u128,
}

impl KeySet for Staying {
    fn contains(&self, key: ValueKey) -> io::Result<bool> {
        Ok(self.certain.contains(key)? || self.dependent.contains(key)?)
    }

    fn fingerprint(&self) -> u128 {
        self.fingerprint
    }
}

impl Staying {
    /// Writes the fingerprint, and then lists of values up to an empty one.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write_keys(&[self.fingerprint], out)?;
        for set in [&self.certain, &self.dependent] {
            set.each_part(|keys| write_keys(keys, out))?;
        }
        write_keys(&[], out)
    }

    pub fn read(reader: &mut impl Read, folder: &Path) -> io::Result<Self> {
        let [fingerprint] = read_keys(reader)?[..] else {
            return Err(io::ErrorKind::InvalidData.into());
        };

        let mut values = SpilledSetBuilder::new(folder);
        loop {
            let keys = read_keys(reader)?;
            if keys.is_empty() {
                break;
            }
            values.add(&keys)?;
        }

        Ok(Self {
            certain: values.finish()?,
            dependent: SpilledSet::default(),
            fingerprint,
        })
    }
}

pub struct HomeRows {
    folder: PathBuf,
    certain: Mutex<SpilledSetBuilder>,
    dependent: Mutex<DependentRows>,
    /// The sum of the rows' checksums, which does not depend on their order.
    fingerprint: Mutex<u128>,
}

impl HomeRows {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: folder.into(),
            certain: Mutex::new(SpilledSetBuilder::new(folder)),
            dependent: Mutex::new(DependentRows::new(folder)?),
            fingerprint: Mutex::new(0),
        })
    }

    pub fn add(&self, row: &HomeRow) -> io::Result<()> {
        self.add_to_fingerprint(row);

        if row.needs.is_empty() {
            lock(&self.certain).add(&row.gives)
        } else {
            lock(&self.dependent).add(row)
        }
    }

    fn add_to_fingerprint(&self, row: &HomeRow) {
        let mut bytes = row.gives.len().to_be_bytes().to_vec();
        for key in row.gives.iter().chain(&row.needs) {
            bytes.extend(key.to_be_bytes());
        }
        let of_row = checksum(&[0; 32], &bytes);

        let mut sum = lock(&self.fingerprint);
        *sum = sum.wrapping_add(of_row);
    }

    /// Takes out all that was added.
    pub async fn settle(&self) -> io::Result<Staying> {
        let fingerprint = *lock(&self.fingerprint);
        let mut staying = Staying {
            certain: block_in_place(|| lock(&self.certain).finish())?,
            dependent: SpilledSet::default(),
            fingerprint,
        };

        while block_in_place(|| self.cut_once(&mut staying))? {
            // The run may have been cancelled.
            yield_now().await;
        }
        Ok(staying)
    }

    /// Returns whether any row was cut.
    fn cut_once(&self, staying: &mut Staying) -> io::Result<bool> {
        let mut rows = lock(&self.dependent);
        staying.dependent = rows.gives.finish()?;

        let mut left = DependentRows::new(&self.folder)?;
        let mut has_cut = false;
        let mut reader = rows.reader()?;
        while let Some(row) = read_row(&mut reader)? {
            if has_all(staying, &row.needs)? {
                left.add(&row)?;
            } else {
                has_cut = true;
            }
        }

        *rows = left;
        Ok(has_cut)
    }
}

fn has_all(staying: &Staying, keys: &[ValueKey]) -> io::Result<bool> {
    for key in keys {
        if !staying.contains(*key)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Rows that need other values, in a file that has no name, and the values that they give.
struct DependentRows {
    file: BufWriter<File>,
    gives: SpilledSetBuilder,
}

impl DependentRows {
    fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile_in(folder)?),
            gives: SpilledSetBuilder::new(folder),
        })
    }

    fn add(&mut self, row: &HomeRow) -> io::Result<()> {
        write_keys(&row.gives, &mut self.file)?;
        write_keys(&row.needs, &mut self.file)?;
        self.gives.add(&row.gives)
    }

    fn reader(&mut self) -> io::Result<BufReader<&File>> {
        self.file.rewind()?;
        Ok(BufReader::new(self.file.get_ref()))
    }
}

fn read_row(reader: &mut BufReader<&File>) -> io::Result<Option<HomeRow>> {
    if reader.fill_buf()?.is_empty() {
        return Ok(None);
    }

    let gives = read_keys(reader)?;
    let needs = read_keys(reader)?;
    Ok(Some(HomeRow { gives, needs }))
}

pub fn write_keys(keys: &[ValueKey], out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&(keys.len() as u32).to_be_bytes())?;
    for key in keys {
        out.write_all(&key.to_be_bytes())?;
    }
    Ok(())
}

pub fn read_keys(reader: &mut impl Read) -> io::Result<Vec<ValueKey>> {
    let mut count = [0; size_of::<u32>()];
    reader.read_exact(&mut count)?;

    let mut keys = Vec::new();
    for _ in 0..u32::from_be_bytes(count) {
        let mut key = [0; size_of::<ValueKey>()];
        reader.read_exact(&mut key)?;
        keys.push(ValueKey::from_be_bytes(key));
    }
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    /// Each row is a value that it gives, and those that it needs.
    type Rows = &'static [(ValueKey, &'static [ValueKey])];

    async fn settle(rows: Rows) -> Staying {
        let home_rows = HomeRows::new(&env::temp_dir()).unwrap();
        for (gives, needs) in rows {
            let row = HomeRow {
                gives: vec![*gives],
                needs: needs.to_vec(),
            };
            home_rows.add(&row).unwrap();
        }
        home_rows.settle().await.unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn the_fingerprint_follows_the_rows_and_not_their_order() {
        let fingerprint = settle(&[(1, &[]), (2, &[1])]).await.fingerprint();
        let cases: [(&str, Rows, bool); 3] = [
            ("another order", &[(2, &[1]), (1, &[])], true),
            ("a new row", &[(1, &[]), (2, &[1]), (3, &[1])], false),
            ("another need", &[(1, &[]), (2, &[9])], false),
        ];

        for (name, rows, is_same) in cases {
            let other = settle(rows).await.fingerprint();
            assert_eq!(other == fingerprint, is_same, "{name}");
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_value_stays_if_one_of_its_rows_has_all_that_it_needs() {
        let cases: [(&str, Rows, &[ValueKey]); 6] = [
            ("a chain", &[(3, &[2]), (2, &[1]), (1, &[])], &[1, 2, 3]),
            ("a chain without its start", &[(3, &[2]), (2, &[1])], &[]),
            ("a circle", &[(1, &[2]), (2, &[1]), (3, &[3])], &[1, 2, 3]),
            ("a broken circle", &[(1, &[2]), (2, &[1, 9])], &[]),
            (
                "one of two rows",
                &[(1, &[]), (2, &[9]), (2, &[1])],
                &[1, 2],
            ),
            ("one of two needs", &[(1, &[]), (2, &[1, 9])], &[1]),
        ];

        for (name, rows, expected) in cases {
            let staying = settle(rows).await;

            let mut bytes = Vec::new();
            staying.write(&mut bytes).unwrap();
            let handed_over = Staying::read(&mut &bytes[..], &env::temp_dir()).unwrap();

            for set in [staying, handed_over] {
                let stays = |key: &ValueKey| set.contains(*key).unwrap();
                let found: Vec<ValueKey> = (0..10).filter(stays).collect();
                assert_eq!(found, expected, "{name}");
            }
        }
    }
}
