//! The bytes that Data.db holds of one row, as they are put together.

use cassmask_model::vint;

use super::times::{Extremes, NEVER, Times};
use crate::format::{BITMAP_COLUMNS, cell_flag, row_flag};

/// A row's bytes, and what the statistics need to know of it.
pub struct Encoded {
    pub is_static: bool,
    flags: u8,
    /// The clustering values, as rows and row indexes hold them.
    pub clustering: Vec<u8>,
    pub body: Vec<u8>,
    marker: Option<Times>,
    pub columns: u64,
    pub cells: u64,
    pub extremes: Extremes,
    /// The expiry of each cell and marker that has one.
    pub expiries: Vec<u32>,
    pub capped_expiries: u64,
}

impl Encoded {
    pub fn new() -> Self {
        Self {
            is_static: false,
            flags: 0,
            clustering: Vec::new(),
            body: Vec::new(),
            marker: None,
            columns: 0,
            cells: 0,
            extremes: Extremes::NONE,
            expiries: Vec::new(),
            capped_expiries: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.marker.is_none() && self.cells == 0
    }

    #[inline]
    pub fn put(&self, out: &mut Vec<u8>) {
        if self.is_static {
            out.extend([self.flags | row_flag::EXTENDED, row_flag::STATIC]);
        } else {
            out.push(self.flags);
            out.extend_from_slice(&self.clustering);
        }
        vint::put_bytes(out, &self.body);
    }

    pub fn reset(&mut self, is_static: bool) {
        self.is_static = is_static;
        self.flags = 0;
        self.clustering.clear();
        self.marker = None;
        self.cells = 0;
        self.extremes = Extremes::NONE;
        self.expiries.clear();
        self.capped_expiries = 0;

        // The body opens with the size of the item before, which Cassandra never uses.
        self.body.clear();
        self.body.push(0);
    }

    #[inline]
    fn note(&mut self, times: Times) {
        self.extremes.add(times);
        if times.expires != NEVER {
            self.expiries.push(times.expires);
            self.capped_expiries += u64::from(times.is_capped);
        }
    }

    pub fn put_marker(&mut self, times: Times) {
        self.marker = Some(times);
        self.note(times);

        self.flags |= row_flag::MARKER;
        times.put_write_time(&mut self.body);
        if times.ttl != 0 {
            self.flags |= row_flag::MARKER_TTL;
            times.put_ttl(&mut self.body);
            times.put_expiry(&mut self.body);
        }
    }

    /// Says which of the header's columns the row has.
    pub fn put_subset(&mut self, is_present: impl ExactSizeIterator<Item = bool> + Clone) {
        let total = is_present.len();
        let present = is_present.clone().filter(|is_present| *is_present).count();
        self.columns = present as u64;
        if present == total {
            self.flags |= row_flag::ALL_COLUMNS;
            return;
        }

        let columns = is_present.enumerate();
        if total < BITMAP_COLUMNS {
            let missing = columns.map(|(index, is_present)| u64::from(!is_present) << index);
            return vint::put(&mut self.body, missing.sum());
        }

        vint::put(&mut self.body, (total - present) as u64);
        let lists_present = present < total / 2;
        for (index, _) in columns.filter(|(_, is_present)| *is_present == lists_present) {
            vint::put(&mut self.body, index as u64);
        }
    }

    /// Writes all of a cell that comes before its path and its value.
    #[inline(always)]
    pub fn put_cell_head(&mut self, times: Times, is_empty: bool) {
        self.note(times);
        self.cells += 1;

        let has_ttl = times.ttl != 0;
        let shares_write_time = self
            .marker
            .is_some_and(|marker| marker.written == times.written);
        let is_like = |marker: Times| marker.ttl == times.ttl && marker.expires == times.expires;
        let shares_ttl = has_ttl && self.marker.is_some_and(is_like);

        let flag_if = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        self.body.push(
            flag_if(is_empty, cell_flag::EMPTY)
                | flag_if(has_ttl, cell_flag::TTL)
                | flag_if(shares_write_time, cell_flag::MARKERS_WRITE_TIME)
                | flag_if(shares_ttl, cell_flag::MARKERS_TTL),
        );

        if !shares_write_time {
            times.put_write_time(&mut self.body);
        }
        if has_ttl && !shares_ttl {
            times.put_expiry(&mut self.body);
            times.put_ttl(&mut self.body);
        }
    }

    pub fn put_element(&mut self, path: &[u8], value: &[u8], times: Times) {
        self.put_cell_head(times, value.is_empty());
        vint::put_bytes(&mut self.body, path);
        if !value.is_empty() {
            vint::put_bytes(&mut self.body, value);
        }
    }
}
