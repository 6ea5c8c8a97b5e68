//! The values of an answer's rows, one after another.
//!
//! The driver's own iterator parses each row twice, which took a tenth of a run's CPU.

use bytes::Bytes;
use cassmask_model::row::Raw;
use scylla::{deserialize::row::ColumnIterator, response::query_result::QueryRowsResult};

use crate::cql::CqlError;

/// Each value stands behind its length, in this many bytes.
const LENGTH_BYTES: usize = 4;

pub(super) struct Answer<'a> {
    frame: &'a Bytes,
    unread: &'a [u8],
}

impl<'a> Answer<'a> {
    /// The first column must be part of the key, and so not null. None if the answer has no rows.
    pub fn of(rows: &'a QueryRowsResult) -> Result<Option<Self>, CqlError> {
        let mut raw_rows = rows
            .rows::<ColumnIterator>()
            .map_err(|_| CqlError::Malformed)?;
        let Some(first_row) = raw_rows.next() else {
            return Ok(None);
        };

        let answer = first_row.ok().and_then(Self::starting_with);
        answer.map(Some).ok_or(CqlError::Malformed)
    }

    fn starting_with(mut first_row: ColumnIterator<'a, 'a>) -> Option<Self> {
        let first_value = first_row.next()?.ok()?.slice?;
        let frame = first_value.as_original_frame_bytes();

        // The value is a slice of the frame, so its address tells where it stands.
        let address = first_value.as_slice().as_ptr().addr();
        let start = address.checked_sub(frame.as_ptr().addr() + LENGTH_BYTES)?;
        let unread = frame.get(start..)?;
        Some(Self { frame, unread })
    }

    /// None if the answer is cut short, and Some(None) for a null.
    #[inline]
    pub fn next_value(&mut self) -> Option<Option<&'a [u8]>> {
        let (length, rest) = self.unread.split_first_chunk::<LENGTH_BYTES>()?;
        self.unread = rest;

        let Ok(length) = usize::try_from(i32::from_be_bytes(*length)) else {
            return Some(None);
        };
        self.unread.split_off(..length).map(Some)
    }

    #[inline(always)]
    pub fn raw(&self, value: &[u8]) -> Raw {
        Raw::within(self.frame, value)
    }

    /// A value that this answer gave, without copying it.
    #[inline]
    pub fn share(&self, value: &[u8]) -> Bytes {
        self.frame.slice_ref(value)
    }
}
