//! What Statistics.db says about the rows of Data.db, matched with the table's schema.

use std::{collections::BTreeMap, iter};

use cassmask_model::{
    cql::{Column, ColumnKind, TableSchema, name},
    text::printable,
};

use super::files::InputFile;
use crate::{
    class_name::StoredType,
    error::{Problem, ReadError},
    format::{EPOCH_MICROS, EPOCH_SECONDS, NO_DELETION, PARTITIONER, part},
    parser::Parser,
};

const MAX_FILE_BYTES: usize = 16 << 20;

/// What to do about a column that the file has, and that the schema neither has nor has dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnknownColumns {
    Refuse,
    Skip,
}

/// The times in Data.db are differences from these.
#[derive(Clone, Copy)]
pub struct Bases {
    write_time: i64,
    deletion_time: u32,
    ttl: u32,
}

impl Bases {
    #[inline]
    pub fn write_time(&self, parser: &mut Parser<'_>) -> Option<i64> {
        Some(self.write_time.wrapping_add(parser.vint()? as i64))
    }

    /// The second at which something expires, or was deleted.
    #[inline]
    pub fn second(&self, parser: &mut Parser<'_>) -> Option<u32> {
        Some(self.deletion_time.wrapping_add(parser.vint()? as u32))
    }

    #[inline]
    pub fn ttl(&self, parser: &mut Parser<'_>) -> Option<u32> {
        Some(self.ttl.wrapping_add(parser.vint()? as u32))
    }

    /// The write time of a deletion. When it was made does not matter, since no tombstone is kept.
    #[inline]
    pub fn deletion(&self, parser: &mut Parser<'_>) -> Option<i64> {
        let write_time = self.write_time(parser)?;
        self.second(parser)?;
        Some(write_time)
    }
}

/// A static or regular column of one file.
pub struct FileColumn {
    /// None if the table does not have the column any more.
    pub position: Option<usize>,
    pub multi_cell: bool,
    pub width: Option<usize>,
    /// Cells that were written at or before this time belong to a column that was dropped.
    pub dropped_at: i64,
    /// The column was dropped and came back with another type, so none of the file's cells may outlive the drop.
    pub has_other_type: bool,
}

pub struct Header {
    pub bases: Bases,
    pub clustering_widths: Vec<Option<usize>>,
    pub statics: Vec<FileColumn>,
    pub regular: Vec<FileColumn>,
}

/// The header as the file has it.
struct Stored {
    bases: Bases,
    partition_key: Vec<StoredType>,
    clustering: Vec<StoredType>,
    statics: Vec<(String, StoredType)>,
    regular: Vec<(String, StoredType)>,
}

impl Header {
    pub fn read(
        file: &InputFile,
        schema: &TableSchema,
        unknown: UnknownColumns,
    ) -> Result<Self, ReadError> {
        let bytes = file.read_whole(MAX_FILE_BYTES)?;
        let parts = checked_parts(&bytes).map_err(|problem| file.error(problem))?;
        let parser_of = |kind: u32| parts.get(&kind).map(|part| Parser::new(part));

        let partitioner = parser_of(part::VALIDATION).and_then(|mut parser| parser.short_bytes());
        let partitioner = partitioner.ok_or_else(|| file.damaged("it names no partitioner"))?;
        if partitioner != PARTITIONER.as_bytes() {
            let name = printable(&String::from_utf8_lossy(partitioner));
            return Err(file.error(Problem::Partitioner(name)));
        }

        let stored = parser_of(part::HEADER).and_then(Stored::parse);
        let stored = stored.ok_or_else(|| file.damaged("its list of columns cannot be read"))?;
        Self::matched(&stored, schema, unknown)
            .map_err(|mismatch| file.error(Problem::Schema(printable(&mismatch))))
    }

    /// The error says what does not match.
    fn matched(
        stored: &Stored,
        schema: &TableSchema,
        unknown: UnknownColumns,
    ) -> Result<Self, String> {
        match_key(
            "partition key",
            &stored.partition_key,
            schema.partition_key(),
        )?;
        match_key("clustering", &stored.clustering, schema.clustering())?;

        let match_all = |columns: &[(String, StoredType)], kind| -> Result<Vec<_>, String> {
            let columns = columns.iter();
            columns
                .map(|(name, ty)| match_column(name, ty, kind, schema, unknown))
                .collect()
        };
        Ok(Self {
            bases: stored.bases,
            clustering_widths: stored.clustering.iter().map(|ty| ty.width).collect(),
            statics: match_all(&stored.statics, ColumnKind::Static)?,
            regular: match_all(&stored.regular, ColumnKind::Regular)?,
        })
    }
}

fn match_key(role: &str, stored: &[StoredType], columns: &[Column]) -> Result<(), String> {
    if stored.len() != columns.len() {
        let (in_file, in_table) = (stored.len(), columns.len());
        return Err(format!(
            "it has {in_file} {role} columns, and the table has {in_table}"
        ));
    }

    match iter::zip(stored, columns).find(|(ty, column)| !ty.fits(column)) {
        Some((ty, column)) => Err(mismatch(ty, column)),
        None => Ok(()),
    }
}

fn match_column(
    name: &str,
    ty: &StoredType,
    kind: ColumnKind,
    schema: &TableSchema,
    unknown: UnknownColumns,
) -> Result<FileColumn, String> {
    let drops = schema.dropped.iter().filter(|(dropped, _)| dropped == name);
    let dropped_at = drops.map(|(_, time)| *time).max();
    let position = schema.position(name);
    let position = position.filter(|position| schema.columns[*position].kind == kind);
    let column = position.map(|position| &schema.columns[position]);
    let misfit = column.filter(|column| !ty.fits(column));

    if dropped_at.is_none() {
        if let Some(column) = misfit {
            return Err(mismatch(ty, column));
        }
        if column.is_none() && unknown == UnknownColumns::Refuse {
            let role = if kind == ColumnKind::Static {
                "static"
            } else {
                "regular"
            };
            let name = name::show(name);
            return Err(format!(
                "it has a {role} column {name}, which the table does not have"
            ));
        }
    }

    Ok(FileColumn {
        position,
        multi_cell: ty.multi_cell,
        width: ty.width,
        dropped_at: dropped_at.unwrap_or(NO_DELETION),
        has_other_type: misfit.is_some(),
    })
}

fn mismatch(ty: &StoredType, column: &Column) -> String {
    let frozen = if ty.ty.is_nested() && !ty.multi_cell {
        "frozen "
    } else {
        ""
    };
    let order = if ty.descending { ", descending" } else { "" };
    let stored = ty.ty.spelled_out();
    format!(
        "the table has {}, and the file has {frozen}{stored}{order}",
        column.shape()
    )
}

impl Stored {
    fn parse(mut parser: Parser<'_>) -> Option<Self> {
        let parser = &mut parser;
        let bases = Bases {
            write_time: EPOCH_MICROS.wrapping_add(parser.vint()? as i64),
            deletion_time: EPOCH_SECONDS.wrapping_add(parser.vint()? as u32),
            ttl: parser.vint()? as u32,
        };
        let partition_key = StoredType::parse_key(text(parser)?)?;
        let clustering = (0..parser.vint()?).map(|_| StoredType::parse(text(parser)?));

        Some(Self {
            bases,
            partition_key,
            clustering: clustering.collect::<Option<_>>()?,
            statics: parse_columns(parser)?,
            regular: parse_columns(parser)?,
        })
    }
}

/// The columns in the order in which rows hold them: those of one cell first, and each group by name.
fn parse_columns(parser: &mut Parser<'_>) -> Option<Vec<(String, StoredType)>> {
    let mut columns = Vec::new();
    for _ in 0..parser.vint()? {
        columns.push((text(parser)?.to_owned(), StoredType::parse(text(parser)?)?));
    }

    columns.sort_by_cached_key(|(name, ty)| (ty.multi_cell, name.clone()));
    Some(columns)
}

fn text<'a>(parser: &mut Parser<'a>) -> Option<&'a str> {
    str::from_utf8(parser.vint_bytes()?).ok()
}

/// The file's parts by their kinds, once all checksums are found right.
fn checked_parts(bytes: &[u8]) -> Result<BTreeMap<u32, &[u8]>, Problem> {
    let unreadable = || Problem::Damaged("its table of contents cannot be read");
    let mut parser = Parser::new(bytes);

    let count = parser.array::<4>().ok_or_else(unreadable)?;
    check(&count, parser.u32(), 0)?;
    let entries = parser.take(8 * u32::from_be_bytes(count) as usize);
    let entries = entries.ok_or_else(unreadable)?;
    check(&[&count, entries].concat(), parser.u32(), 8)?;

    let mut parts = BTreeMap::new();
    let mut end = bytes.len();
    for entry in entries.as_chunks().0.iter().rev() {
        let entry = u64::from_be_bytes(*entry);
        let kind = (entry >> 32) as u32;
        let start = entry as u32 as usize;

        let stored = bytes.get(start..end).and_then(<[u8]>::split_last_chunk);
        let (part, checksum) = stored.ok_or_else(unreadable)?;
        check(part, Some(u32::from_be_bytes(*checksum)), start)?;
        parts.insert(kind, part);
        end = start;
    }
    Ok(parts)
}

fn check(bytes: &[u8], checksum: Option<u32>, offset: usize) -> Result<(), Problem> {
    if checksum != Some(crc32fast::hash(bytes)) {
        return Err(Problem::Checksum {
            offset: offset as u64,
        });
    }
    Ok(())
}
