//! The originals of a run in place on disk, for a later attempt of the same run.
//!
//! By then a table may be masked, and its originals gone. Each table has a file in `originals/RUN`: a tag, and then
//! frames of records, each after its length. The records are keyed hashes, and hold no value.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write},
    path::{Path, PathBuf},
};

use cassmask_model::cql::TableName;
use cassmask_rules::leaks::Original;
use tempfile::NamedTempFile;

const FOLDER: &str = "originals";
/// A file of another version has another tag, and is not read.
const VERSION: &str = "1";

/// The place of one table's file.
pub struct Saved {
    path: PathBuf,
    tag: blake3::Hash,
}

/// A file that is being written. It has its name only once it is whole.
pub struct Draft {
    file: BufWriter<NamedTempFile>,
    frame: Vec<u8>,
}

impl Saved {
    /// `basis` is all that the records depend on, apart from the rows.
    pub fn new(scratch: &Path, run: &str, table: &TableName, basis: &[&str]) -> Self {
        let name = blake3::hash(table.cql().as_bytes()).to_hex();
        let tagged = [&[VERSION], basis].concat().join("\n");

        Self {
            path: scratch.join(FOLDER).join(run).join(&name[..32]),
            tag: blake3::hash(tagged.as_bytes()),
        }
    }

    pub fn draft(&self) -> io::Result<Draft> {
        let folder = self.path.parent().ok_or(ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;

        let mut file = BufWriter::new(NamedTempFile::new_in(folder)?);
        file.write_all(self.tag.as_bytes())?;
        Ok(Draft {
            file,
            frame: Vec::new(),
        })
    }

    pub fn keep(&self, draft: Draft) -> io::Result<()> {
        let file = draft.file.into_inner()?;
        file.as_file().sync_data()?;
        file.persist(&self.path)?;
        Ok(())
    }

    /// Hands on the records a frame at a time. Returns false if there is no file with this basis.
    pub fn load(
        &self,
        take: &mut dyn FnMut(&mut Vec<Original>) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut file = match File::open(&self.path) {
            Ok(file) => BufReader::new(file),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) => return Err(error),
        };
        let mut tag = [0; blake3::OUT_LEN];
        file.read_exact(&mut tag)?;
        if self.tag != tag {
            return Ok(false);
        }

        let mut originals = Vec::new();
        while !file.fill_buf()?.is_empty() {
            let frame = read_frame(&mut file)?;
            let mut bytes = frame.as_slice();
            while !bytes.is_empty() {
                originals.push(Original::read(&mut bytes).ok_or(ErrorKind::InvalidData)?);
            }
            take(&mut originals)?;
        }
        Ok(true)
    }
}

fn read_frame(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_be_bytes(length);

    let mut frame = Vec::new();
    file.take(length).read_to_end(&mut frame)?;
    if frame.len() as u64 != length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(frame)
}

impl Draft {
    pub fn add(&mut self, originals: &[Original]) -> io::Result<()> {
        self.frame.clear();
        for original in originals {
            original.write(&mut self.frame);
        }

        let length = self.frame.len() as u64;
        self.file.write_all(&length.to_be_bytes())?;
        self.file.write_all(&self.frame)
    }
}

/// Removes the files of a run that has ended for good.
pub fn forget(scratch: &Path, run: &str) {
    // Work that is no run has no id.
    if run.is_empty() {
        return;
    }

    let folder = scratch.join(FOLDER).join(run);
    if let Err(error) = fs::remove_dir_all(&folder)
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("cannot remove {}: {error}", folder.display());
    }
}
