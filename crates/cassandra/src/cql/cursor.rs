//! What is left to read of one token range. A part with too many tombstones for one read is cut into smaller ones.

use std::sync::Arc;

use cassmask_model::{
    cql::{ColumnKind, TableSchema, slice::Slice},
    token::Range,
};
use scylla::response::{PagingState, query_result::QueryRowsResult};

use super::{CqlError, query::each_row};

/// A range, or with `slice` some rows of the one partition in it.
#[derive(Clone)]
pub(super) struct Part {
    pub range: Range,
    pub slice: Option<Slice>,
    /// Where the server left off. It holds for any smaller part that has the same row in reach.
    pub state: PagingState,
    /// The page that ended there.
    last_page: Option<Arc<QueryRowsResult>>,
}

pub(super) struct Parts {
    /// The next one is last.
    waiting: Vec<Part>,
    /// A partition that is read in slices, and has shown no row yet. A slice shows static cells only beside a row.
    unseen_statics: Option<i64>,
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
    fn position(&self, schema: &TableSchema) -> Result<Option<i64>, CqlError> {
        let Some(page) = &self.last_page else {
            return Ok(None);
        };
        let key_columns = schema.partition_key().len();

        let mut key = Vec::new();
        each_row(page, |cells| {
            key = cells
                .iter()
                .take(key_columns)
                .map(|cell| cell.map_or(&[][..], |it| it.as_slice()))
                .collect();
            Ok(())
        })?;
        Ok(Some(cassmask_model::token::of(
            &cassmask_model::cql::key::join(&key),
        )))
    }
}

impl Parts {
    pub fn of(range: Range) -> Self {
        Self {
            waiting: vec![Part::new(range)],
            unseen_statics: None,
        }
    }

    /// None at the end.
    pub fn current(&self) -> Result<Option<&Part>, CqlError> {
        let part = self.waiting.last();
        match self.unseen_statics {
            Some(token) if part.is_none_or(|part| part.range.last != token) => {
                Err(CqlError::Tombstones(Some(token)))
            }
            _ => Ok(part),
        }
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// After a page of the current part has come. `more` is where its next page starts.
    pub fn advance(&mut self, page: &Arc<QueryRowsResult>, more: Option<PagingState>) {
        let has_rows = page.rows_num() > 0;
        if has_rows {
            self.unseen_statics = None;
        }

        let Some(mut part) = self.waiting.pop() else {
            return;
        };
        let Some(state) = more else { return };
        part.state = state;
        if has_rows {
            part.last_page = Some(page.clone());
        }
        self.waiting.push(part);
    }

    /// Replaces the current part by smaller ones, if it has any. `needs_statics` is off for a scan of keys.
    pub fn cut(&mut self, schema: &TableSchema, needs_statics: bool) -> Result<(), CqlError> {
        let Some(part) = self.waiting.last() else {
            return Ok(());
        };
        let position = part.position(schema)?;
        let unread = Range {
            after: position.map_or(part.range.after, |token| token - 1),
            last: part.range.last,
        };

        let mut pieces: Vec<Part> = unread.pieces().into_iter().map(Part::new).collect();
        if pieces.len() > 1 {
            pieces[0] = Part {
                range: pieces[0].range,
                ..part.clone()
            };
        } else {
            let slices = part
                .slice
                .clone()
                .unwrap_or_else(Slice::whole)
                .cut(schema.clustering());
            let slices = slices.ok_or(CqlError::Tombstones(Some(unread.last)))?;
            pieces = slices
                .into_iter()
                .map(|slice| Part {
                    range: unread,
                    slice: Some(slice),
                    ..part.clone()
                })
                .collect();

            let has_statics = needs_statics && !schema.range(ColumnKind::Static).is_empty();
            if has_statics && part.slice.is_none() && position.is_none() {
                self.unseen_statics = Some(unread.last);
            }
        }

        self.waiting.pop();
        self.waiting.extend(pieces.into_iter().rev());
        Ok(())
    }
}
