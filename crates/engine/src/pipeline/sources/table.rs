//! A live table as a source. Each split is a token range.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_cassandra::cql::{
    Retry, Throttle,
    scan::{Cursor, Page, Scanner},
};
use cassmask_model::{cql::TableSchema, row::Layout, token::Range};

use super::source::{Chunk, RowForm, Source, Split, SplitReader, TakeRow};
use crate::failure::{During, Failure};

pub struct TableSource {
    pub scanner: Arc<Scanner>,
    pub ranges: Vec<Range>,
    pub throttle: Throttle,
    pub known_rows: Option<u64>,
}

impl Source for TableSource {
    fn splits(&self) -> Vec<Split> {
        let split_of = |range: &Range| Split {
            name: format!("tokens ({}, {}]", range.after, range.last),
            share: range.last.abs_diff(range.after),
        };
        self.ranges.iter().map(split_of).collect()
    }

    fn row_form(&self) -> RowForm {
        let default_ttl = self.scanner.schema.default_ttl;
        RowForm::AsCqlShows { default_ttl }
    }

    fn known_rows(&self) -> Option<u64> {
        self.known_rows
    }

    fn reader(&self, index: usize, _: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>> {
        Some(Box::new(RangeReader {
            source: self,
            range: *self.ranges.get(index)?,
            index,
            cursor: None,
        }))
    }
}

struct RangeReader<'a> {
    source: &'a TableSource,
    range: Range,
    index: usize,
    /// None until the first page is asked for.
    cursor: Option<Cursor>,
}

#[async_trait]
impl SplitReader for RangeReader<'_> {
    async fn next(&mut self, retry: &Retry) -> Result<Option<Box<dyn Chunk>>, Failure> {
        let scanner = &self.source.scanner;
        let table = &scanner.schema.name;

        let cursor = match &mut self.cursor {
            Some(cursor) => cursor,
            unopened => {
                let opened = scanner.open(self.range, self.index, retry).await;
                unopened.insert(opened.during("filter", table)?)
            }
        };
        let Some(page) = scanner.next(cursor, retry).await.during("read", table)? else {
            return Ok(None);
        };

        self.source.throttle.admit(page.rows()).await;
        Ok(Some(Box::new(PageOfRange {
            scanner: scanner.clone(),
            range: self.range,
            page,
        })))
    }
}

struct PageOfRange {
    scanner: Arc<Scanner>,
    range: Range,
    page: Page,
}

impl Chunk for PageOfRange {
    fn decode(&self, layout: &Layout, take: &mut TakeRow<'_>) -> Result<u64, Failure> {
        let table = &self.scanner.schema.name;
        let mut rows_left = self.page.rows();

        let mut last_token = self.range.after;
        let decoded = self.scanner.decode(&self.page, |scanned| {
            rows_left -= 1;
            if rows_left == 0 {
                last_token = layout.token(&scanned.row);
            }
            take(scanned)
        });
        decoded.during("read", table)??;

        Ok(last_token.abs_diff(self.range.after))
    }
}
