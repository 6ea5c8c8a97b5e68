//! One SSTable, checked against its table and ready to be read by token ranges.

use std::{
    fmt,
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use cassmask_model::{cql::TableSchema, text::printable, token};

use super::{
    chunks::DataFile,
    compressor::Decompressor,
    data::Data,
    files::{Buffered, Components, InputFile},
    header::{Header, UnknownColumns},
    summary::Summary,
    trie::Trie,
};
use crate::{
    class_name,
    error::{Problem, ReadError},
    format::component,
};

pub struct SsTable {
    pub(super) schema: Arc<TableSchema>,
    pub(super) header: Header,
    pub(super) data: Arc<DataFile>,
    /// Since `oa`, a partition that is not deleted says so in one byte.
    pub(super) has_short_deletions: bool,
    index: Index,
}

enum Index {
    Big(Summary),
    Bti(Trie),
}

/// About how many bytes of Data.db hold the partitions up to and including a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub token: i64,
    pub bytes: u64,
}

impl fmt::Debug for SsTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SsTable({})", self.name())
    }
}

impl SsTable {
    pub fn open(components: Components, schema: &Arc<TableSchema>) -> Result<Arc<Self>, ReadError> {
        Self::open_with(&components, schema, UnknownColumns::Refuse)
    }

    /// Takes a schema that lacks some static or regular columns, as for a system table whose columns vary by release.
    pub fn open_partly(
        components: Components,
        schema: &Arc<TableSchema>,
    ) -> Result<Arc<Self>, ReadError> {
        Self::open_with(&components, schema, UnknownColumns::Skip)
    }

    fn open_with(
        components: &Components,
        schema: &Arc<TableSchema>,
        unknown: UnknownColumns,
    ) -> Result<Arc<Self>, ReadError> {
        let refuse = |problem| components.error(component::DATA, problem);
        let format = components.format();
        let (has_short_deletions, has_trie) = match format.as_str() {
            "nb-big" => (false, false),
            "oa-big" => (true, false),
            "da-bti" => (true, true),
            other => return Err(refuse(Problem::Version(printable(other)))),
        };
        class_name::check_supported(schema)
            .map_err(|reason| refuse(Problem::Unsupported(reason)))?;
        components.require_listed()?;
        if let Some(filter) = components.get(component::FILTER) {
            check_filter_size(filter)?;
        }

        let data = DataFile::open(components)?;
        let header = Header::read(components.require(component::STATISTICS)?, schema, unknown)?;
        let index = if has_trie {
            Index::Bti(Trie::open(components)?)
        } else {
            Index::Big(Summary::open(components)?)
        };

        Ok(Arc::new(Self {
            schema: schema.clone(),
            header,
            data: Arc::new(data),
            has_short_deletions,
            index,
        }))
    }

    /// The name of Data.db.
    pub fn name(&self) -> &str {
        &self.data.file.name
    }

    /// The size of Data.db.
    pub fn size(&self) -> u64 {
        self.data.file.size()
    }

    /// `count + 1` samples at even distances, from just before the first partition to the last.
    ///
    /// Each but those two takes a few small reads.
    pub fn samples(&self, count: usize) -> Result<Vec<Sample>, ReadError> {
        let before = self.tokens().start().saturating_sub(1);
        let width = u128::from(before.max(*self.tokens().end()).abs_diff(before));
        let count = count.max(1) as u128;

        let mut samples = Vec::new();
        let mut position = 0;
        for step in 0..=count {
            let token = before.saturating_add_unsigned((width * step / count) as u64);
            position = self.position_after(token)?.max(position);

            let scaled = u128::from(position) * u128::from(self.size());
            let bytes = (scaled / u128::from(self.data.plain_length)) as u64;
            samples.push(Sample { token, bytes });
        }
        Ok(samples)
    }

    /// Where the partitions of a token range lie in Data.db.
    ///
    /// No index has a checksum. But ranges that meet get positions that meet, and a reader checks that all it finds
    /// between its two positions belongs there. So if a damaged index misleads one range, a range fails.
    pub(super) fn positions_of(&self, range: token::Range) -> Result<Range<u64>, ReadError> {
        let positions = self.position_after(range.after)?..self.position_after(range.last)?;
        if positions.start > positions.end {
            return Err(self.index_mismatch());
        }
        Ok(positions)
    }

    pub(super) fn index_mismatch(&self) -> ReadError {
        self.data.file.damaged(match self.index {
            Index::Big(_) => "its partitions do not lie where Summary.db and Index.db say",
            Index::Bti(_) => "its partitions do not lie where Partitions.db and Rows.db say",
        })
    }

    fn tokens(&self) -> &RangeInclusive<i64> {
        match &self.index {
            Index::Big(summary) => &summary.tokens,
            Index::Bti(trie) => &trie.tokens,
        }
    }

    /// The position of the first partition with a greater token, or else that of the end.
    fn position_after(&self, token: i64) -> Result<u64, ReadError> {
        // The two ends of the ring are the two ends of the file, whatever the index says.
        if token == i64::MAX {
            return Ok(self.data.plain_length);
        }
        if token < *self.tokens().start() {
            return Ok(0);
        }
        if token >= *self.tokens().end() {
            return Ok(self.data.plain_length);
        }

        let position = match &self.index {
            Index::Big(summary) => summary.position_after(token)?,
            Index::Bti(trie) => trie.position_after(token, |position| self.token_at(position))?,
        };
        if position >= self.data.plain_length {
            return Err(self.index_mismatch());
        }
        Ok(position)
    }

    fn token_at(&self, position: u64) -> Result<i64, ReadError> {
        if position >= self.data.plain_length {
            return Err(self.index_mismatch());
        }

        let mut data = Data::new(&self.data, position..self.data.plain_length, 0)?;
        let mut decompressor = Decompressor::default();
        while data.refill(data.available() + 1, &mut decompressor)? {
            if let Some(key) = data.parser().short_bytes() {
                return Ok(token::of(key));
            }
        }
        Err(self.index_mismatch())
    }
}

/// Nothing here reads the filter, but one that is cut short shows that the backup is not sound.
fn check_filter_size(filter: &InputFile) -> Result<(), ReadError> {
    // A table that wants no filter can have an empty file.
    if filter.size() == 0 {
        return Ok(());
    }

    let words = u32::from_be_bytes(Buffered::new(filter, 0).array(4)?);
    if filter.size() != 8 + 8 * u64::from(words) {
        return Err(filter.damaged("its size is not the one in its header"));
    }
    Ok(())
}
