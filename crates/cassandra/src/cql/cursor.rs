//! What is left to read of one token range. A part with too many tombstones for one read is cut into smaller ones.

use std::sync::Arc;

use cassmask_model::{
    cql::{TableSchema, key, slice::Slice},
    token::{self, Range},
};
use scylla::response::{PagingState, query_result::QueryRowsResult};

use super::{CqlError, query::each_row};

/// A range, or with `slice` some rows of the one partition in it.
#[derive(Clone)]
pub(super) struct Part {
    pub range: Range,
    pub slice: Option<Slice>,
    /// Where the server left off. The state holds for any smaller part that has the same row in reach.
    pub state: PagingState,
    /// The last page that had rows.
    last_page: Option<Arc<QueryRowsResult>>,
}

impl Part {
    fn new(range: Range) -> Self {
        Self {
            range,
            slice: None,
            state: PagingState::start(),
            last_page: None,
        }
    }

    /// The token of the last row that was read.
    fn last_token(&self, schema: &TableSchema) -> Result<Option<i64>, CqlError> {
        let Some(page) = &self.last_page else {
            return Ok(None);
        };
        let key_columns = schema.partition_key().len();

        let mut last_key = Vec::new();
        each_row(page, |cells| {
            last_key.clear();
            for cell in cells.iter().take(key_columns) {
                last_key.push(cell.map(|slice| slice.as_slice()).unwrap_or_default());
            }
            Ok(())
        })?;
        Ok(Some(token::of(&key::join(&last_key))))
    }

    /// One part for each range. The first goes on from where this part left off.
    fn cut_into_ranges(&self, ranges: Vec<Range>) -> Vec<Self> {
        let mut parts: Vec<Self> = ranges.into_iter().map(Self::new).collect();
        if let Some(first) = parts.first_mut() {
            *first = Self {
                range: first.range,
                ..self.clone()
            };
        }
        parts
    }

    /// Parts for smaller slices of the one partition in `range`.
    fn cut_into_slices(&self, range: Range, schema: &TableSchema) -> Result<Vec<Self>, CqlError> {
        let slice = self.slice.clone().unwrap_or_else(Slice::whole);
        let Some(slices) = slice.cut(schema.clustering()) else {
            return Err(CqlError::Tombstones(Some(range.last)));
        };

        let parts = slices.into_iter().map(|slice| Self {
            range,
            slice: Some(slice),
            ..self.clone()
        });
        Ok(parts.collect())
    }
}

pub(super) struct Parts {
    /// The part to read next is the last.
    waiting: Vec<Part>,
    /// The token of a partition that is read in slices, and has shown no row yet. A slice shows static cells only
    /// beside a row.
    unseen_statics: Option<i64>,
}

impl Parts {
    pub fn of(range: Range) -> Self {
        Self {
            waiting: vec![Part::new(range)],
            unseen_statics: None,
        }
    }

    /// None at the end. It is an error to leave a partition whose static cells could not be seen.
    pub fn current(&self) -> Result<Option<&Part>, CqlError> {
        let part = self.waiting.last();
        if let Some(token) = self.unseen_statics
            && part.is_none_or(|part| part.range.last != token)
        {
            return Err(CqlError::Tombstones(Some(token)));
        }
        Ok(part)
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Notes a page of the current part. Without a next page, that part is done.
    pub fn advance(&mut self, page: &Arc<QueryRowsResult>, next_page: Option<PagingState>) {
        let has_rows = page.rows_num() > 0;
        if has_rows {
            self.unseen_statics = None;
        }

        let Some(state) = next_page else {
            self.waiting.pop();
            return;
        };
        if let Some(part) = self.waiting.last_mut() {
            part.state = state;
            if has_rows {
                part.last_page = Some(page.clone());
            }
        }
    }

    /// Replaces the current part by smaller ones, if it has any. `needs_statics` is off for a scan of keys.
    pub fn cut(&mut self, schema: &TableSchema, needs_statics: bool) -> Result<(), CqlError> {
        let Some(part) = self.waiting.last() else {
            return Ok(());
        };
        let last_token = part.last_token(schema)?;
        let unread = Range {
            after: last_token.map_or(part.range.after, |token| token - 1),
            last: part.range.last,
        };

        let ranges = unread.pieces();
        let smaller = if ranges.len() > 1 {
            part.cut_into_ranges(ranges)
        } else {
            let slices = part.cut_into_slices(unread, schema)?;
            let is_unread_partition = part.slice.is_none() && last_token.is_none();
            if is_unread_partition && needs_statics && schema.has_statics() {
                self.unseen_statics = Some(unread.last);
            }
            slices
        };

        self.waiting.pop();
        self.waiting.extend(smaller.into_iter().rev());
        Ok(())
    }
}
