//! When a cell or a row was written, and when it expires.

/// Microseconds since 1970, as `USING TIMESTAMP` takes them.
pub type WriteTime = i64;

/// Expiries are ordered by how long they let data live, so the greatest of several is that of the whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expiry {
    /// In seconds since 1970, and at most `LAST_SECOND`.
    At(u32),
    /// The source does not show whether there is a TTL.
    #[default]
    Unknown,
    Never,
}

impl Expiry {
    /// The latest time at which Cassandra can expire a cell.
    pub const LAST_SECOND: u32 = u32::MAX - 1;

    /// The expiry of data that has `ttl` seconds left at `now`.
    #[inline]
    pub fn after(now: u32, ttl: i64) -> Self {
        let second = u32::try_from(ttl.saturating_add(now.into())).unwrap_or(Self::LAST_SECOND);
        Self::At(second.min(Self::LAST_SECOND))
    }

    /// Whether the data is known to have a TTL.
    #[inline]
    pub fn has_ttl(self) -> bool {
        matches!(self, Self::At(_))
    }

    /// The expiry to write. Data that is not known to have a TTL is written without one.
    #[inline]
    pub fn or_never(self) -> Self {
        match self {
            Self::At(_) => self,
            Self::Unknown | Self::Never => Self::Never,
        }
    }

    /// The number that staging blocks and receipts store. Their formats do not tell `Unknown` from `Never`.
    #[inline]
    pub fn to_stored(self) -> u32 {
        match self {
            Self::At(second) => second,
            Self::Unknown | Self::Never => u32::MAX,
        }
    }

    #[inline]
    pub fn from_stored(number: u32) -> Self {
        if number > Self::LAST_SECOND {
            Self::Never
        } else {
            Self::At(number)
        }
    }
}

/// The times of one stored cell. The default knows neither: CQL shows none for keys, counters, and elements on 4.1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub written: Option<WriteTime>,
    pub expires: Expiry,
    /// The TTL in seconds as it was written, which only SSTables show. It is 0 if there is none, or if it is unknown.
    pub ttl: u32,
}

impl Stamp {
    #[inline]
    pub fn new(written: WriteTime, expires: Expiry) -> Self {
        Self {
            written: Some(written),
            expires,
            ttl: 0,
        }
    }

    #[inline]
    pub fn with_ttl(self, ttl: u32) -> Self {
        Self { ttl, ..self }
    }
}

/// The row marker is what an INSERT writes to keep a row alive when all of its cells are null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// Neither CQL nor staging shows a row's marker.
    Unknown,
    /// Only UPDATEs have written the row.
    Absent,
    Present {
        written: WriteTime,
        expires: Expiry,
        /// As in `Stamp`.
        ttl: u32,
    },
}
