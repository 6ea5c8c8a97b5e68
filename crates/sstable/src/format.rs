//! The names, flags and constants of the file format, which reading and writing share.

/// The ends of the names of an SSTable's files.
pub mod component {
    pub const COMPRESSION: &str = "CompressionInfo.db";
    pub const CRC: &str = "CRC.db";
    pub const DATA: &str = "Data.db";
    pub const DIGEST: &str = "Digest.crc32";
    pub const FILTER: &str = "Filter.db";
    pub const INDEX: &str = "Index.db";
    pub const PARTITIONS: &str = "Partitions.db";
    pub const ROWS: &str = "Rows.db";
    pub const STATISTICS: &str = "Statistics.db";
    pub const SUMMARY: &str = "Summary.db";
    pub const TOC: &str = "TOC.txt";

    pub const ALL: [&str; 11] = [
        COMPRESSION,
        CRC,
        DATA,
        DIGEST,
        FILTER,
        INDEX,
        PARTITIONS,
        ROWS,
        STATISTICS,
        SUMMARY,
        TOC,
    ];
}

/// The first byte of each item of a partition.
pub mod row_flag {
    pub const END_OF_PARTITION: u8 = 0x01;
    pub const RANGE_BOUND: u8 = 0x02;
    pub const MARKER: u8 = 0x04;
    pub const MARKER_TTL: u8 = 0x08;
    pub const DELETION: u8 = 0x10;
    pub const ALL_COLUMNS: u8 = 0x20;
    pub const COLUMN_DELETIONS: u8 = 0x40;
    pub const EXTENDED: u8 = 0x80;
    /// This one is in the second byte, which `EXTENDED` announces.
    pub const STATIC: u8 = 0x01;
}

/// The first byte of each cell.
pub mod cell_flag {
    pub const TOMBSTONE: u8 = 0x01;
    pub const TTL: u8 = 0x02;
    pub const EMPTY: u8 = 0x04;
    pub const MARKERS_WRITE_TIME: u8 = 0x08;
    pub const MARKERS_TTL: u8 = 0x10;
}

/// The numbers of the parts of Statistics.db.
pub mod part {
    pub const VALIDATION: u32 = 0;
    pub const COMPACTION: u32 = 1;
    pub const STATS: u32 = 2;
    pub const HEADER: u32 = 3;
}

pub const PARTITIONER: &str = "org.apache.cassandra.dht.Murmur3Partitioner";

/// The header gives its bases as distances from 22 September 2015.
pub const EPOCH_SECONDS: u32 = 1_442_880_000;
pub const EPOCH_MICROS: i64 = EPOCH_SECONDS as i64 * 1_000_000;

/// The write time of a deletion that deletes nothing.
pub const NO_DELETION: i64 = i64::MIN;

/// One vint tells for this many clustering values whether they are empty or null.
pub const VALUES_PER_HEADER: usize = 32;

/// With fewer columns than this, a row names its missing columns in a bitmap.
pub const BITMAP_COLUMNS: usize = 64;
