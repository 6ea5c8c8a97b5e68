//! The write time, expiry and TTL with which a cell or a row marker is written.

use cassmask_model::{
    row::{Cell, Expiry, Marker, Row, RowKind, Stamp},
    vint,
};

use crate::format::{EPOCH_MICROS, EPOCH_SECONDS};

/// The expiry of what has no TTL.
pub const NEVER: u32 = i32::MAX as u32;
/// The latest expiry that `nb` can hold, in January 2038. Cassandra 4.1 takes a later one as long past.
const LAST_EXPIRY: u32 = NEVER - 1;
/// Twenty years, which is the most that Cassandra accepts.
const MAX_TTL: i64 = 20 * 365 * 86_400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Times {
    pub written: i64,
    pub expires: u32,
    /// 0 exactly if `expires` is `NEVER`.
    pub ttl: u32,
    /// The expiry was moved forward to one that the format can hold.
    pub is_capped: bool,
}

impl Times {
    /// `write_time` stands in if the stamp has none.
    #[inline]
    pub fn of(stamp: Stamp, row: &Row, write_time: i64) -> Self {
        let written = stamp.written.unwrap_or(write_time);
        let Expiry::At(second) = stamp.expires else {
            return Self {
                written,
                expires: NEVER,
                ttl: 0,
                is_capped: false,
            };
        };

        // Cassandra takes a TTL that reaches back before 1970 as damage.
        let expires = second.clamp(1, LAST_EXPIRY);
        let ttl = match stamp.ttl {
            0 => likely_ttl(row, second, written),
            known => known,
        };
        Self {
            written,
            expires,
            ttl: ttl.min(expires),
            is_capped: second > LAST_EXPIRY,
        }
    }

    // The header's bases are the format's own epoch, so that rows can be written before all times are known.

    #[inline]
    pub fn put_write_time(self, out: &mut Vec<u8>) {
        vint::put(out, self.written.wrapping_sub(EPOCH_MICROS) as u64);
    }

    pub fn put_expiry(self, out: &mut Vec<u8>) {
        let difference = i64::from(self.expires) - i64::from(EPOCH_SECONDS);
        vint::put(out, difference as u64);
    }

    pub fn put_ttl(self, out: &mut Vec<u8>) {
        vint::put(out, self.ttl.into());
    }
}

/// The TTL of another part of the row that expires at the same second, or else the time from the write to the expiry.
fn likely_ttl(row: &Row, second: u32, written: i64) -> u32 {
    let marker = match row.kind {
        RowKind::Regular(Marker::Present {
            written,
            expires,
            ttl,
        }) => Some(Stamp::new(written, expires).with_ttl(ttl)),
        _ => None,
    };

    // Each cell's first stamp is enough, and keeps this quick for a large collection.
    let of_cells = row.cells.iter().filter_map(|cell| cell.stamps().next());
    let mut stamps = marker.into_iter().chain(of_cells);
    match stamps.find(|stamp| stamp.ttl != 0 && stamp.expires == Expiry::At(second)) {
        Some(stamp) => stamp.ttl,
        None => (i64::from(second) - written / 1_000_000).clamp(1, MAX_TTL) as u32,
    }
}

/// The marker to write for a row that is not of a counter table. `cells` are the row's own.
///
/// An unknown marker is as new as the longest-lived cells. A row that has lost all of its cells gets one too, since it
/// would otherwise vanish.
#[inline]
pub fn marker_of(row: &Row, cells: &[Cell]) -> Option<Stamp> {
    match row.kind {
        RowKind::Static => None,
        RowKind::Regular(Marker::Present {
            written,
            expires,
            ttl,
        }) => Some(Stamp::new(written, expires).with_ttl(ttl)),
        RowKind::Regular(Marker::Absent) if !cells.iter().all(Cell::is_null) => None,
        RowKind::Regular(Marker::Absent | Marker::Unknown) => {
            let expires = row.expires.or_never();
            let stamps = cells.iter().flat_map(Cell::stamps);
            let newest = stamps
                .filter(|stamp| stamp.expires.or_never() == expires)
                .max();
            Some(newest.unwrap_or(Stamp {
                written: None,
                expires,
                ttl: 0,
            }))
        }
    }
}

/// The extremes of the times in a row or a file. Compaction and reads skip or delete whole files by them.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub written: (i64, i64),
    pub expires: (u32, u32),
    pub ttl: (u32, u32),
}

impl Extremes {
    pub const NONE: Self = Self {
        written: (i64::MAX, i64::MIN),
        expires: (u32::MAX, 0),
        ttl: (u32::MAX, 0),
    };

    #[inline]
    pub fn add(&mut self, times: Times) {
        self.merge(Self {
            written: (times.written, times.written),
            expires: (times.expires, times.expires),
            ttl: (times.ttl, times.ttl),
        });
    }

    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.written = widest(self.written, other.written);
        self.expires = widest(self.expires, other.expires);
        self.ttl = widest(self.ttl, other.ttl);
    }
}

#[inline]
fn widest<T: Ord>(left: (T, T), right: (T, T)) -> (T, T) {
    (left.0.min(right.0), left.1.max(right.1))
}
