//! Reads the pages of a token range, and learns which of their rows each `where` selects.

use std::{convert::Infallible, sync::Arc};

use cassmask_model::{
    cql::TableSchema,
    row::{Cell, Row, Scanned},
    token::Range,
};
use futures::future::try_join_all;
use scylla::statement::Consistency;

use super::{
    answer::Answer,
    decode::RowDecoder,
    selection::{Selection, key_hash},
};
use crate::cql::{
    Clock, Cluster, CqlError, Retry,
    cursor::Parts,
    page_size,
    pager::{Fetched, Pager, Reading},
    query::{Bound, each_row},
};

/// Ranges follow the ring's own edges, unless the ring has this many times more edges than ranges are wanted.
const MAX_EDGES_PER_RANGE: usize = 16;
/// A page with this many rows, of which all in doubt lie in one partition, is taken to be part of a huge partition.
const MANY_ROWS: usize = 100;
const SECONDS_IN_A_DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    LocalQuorum,
    All,
}

/// How a table is to be read.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// The `where` conditions of the table's tasks.
    pub filters: &'a [&'a str],
    pub level: Level,
    /// The most rows to ask for at once.
    pub page_rows: usize,
    /// Requests are gathered until they have this many rows.
    pub step_rows: usize,
    pub clock: Clock,
    /// Others may be writing, and no second scan will notice.
    pub is_live: bool,
    /// If given, only the key and the columns that are true are read, and no times.
    pub columns: Option<&'a [bool]>,
}

/// Where a scan stands in one range.
pub struct Cursor {
    parts: Parts,
    /// Readers with different turns start from different replicas.
    turn: usize,
    selection: Arc<Selection>,
}

/// The rows of one or more requests. Small pages are gathered, so that the work on them is done in larger steps.
pub struct Page {
    fetched: Vec<Fetched>,
    /// What the filters selected before the page was read, and perhaps after.
    selections: Vec<Arc<Selection>>,
}

impl Page {
    pub fn rows(&self) -> usize {
        let answers = self.fetched.iter();
        answers.map(|answer| answer.rows.rows_num()).sum()
    }

    fn bytes(&self) -> usize {
        let answers = self.fetched.iter();
        answers.map(|answer| answer.rows.rows_bytes_size()).sum()
    }
}

pub struct Scanner {
    pub schema: Arc<TableSchema>,
    reading: Reading,
    decoder: RowDecoder,
    rows: Pager,
    filters: Vec<Pager>,
    step_rows: usize,
    is_live: bool,
}

impl Scanner {
    pub async fn new(
        cluster: &Arc<Cluster>,
        schema: &Arc<TableSchema>,
        settings: Settings<'_>,
    ) -> Result<Self, CqlError> {
        let keyspace = &schema.name.keyspace;
        let reading = Reading {
            cluster: cluster.clone(),
            schema: schema.clone(),
            ring: cluster.ring(keyspace),
            clock: settings.clock,
            level: match settings.level {
                Level::All => Consistency::All,
                Level::LocalQuorum => cluster.quorum(keyspace),
            },
        };

        let decoder = RowDecoder::new(schema, cluster.has_element_times(), settings.columns);
        let rows = Pager::of_rows(&reading, &decoder.selectors(), settings.page_rows).await?;

        let conditions = settings.filters.iter();
        let filters =
            conditions.map(|condition| Pager::of_keys(&reading, condition, settings.page_rows));
        let filters = try_join_all(filters).await?;

        Ok(Self {
            schema: schema.clone(),
            reading,
            decoder,
            rows,
            filters,
            step_rows: settings.step_rows,
            is_live: settings.is_live,
        })
    }

    /// At least `count` ranges, without the tokens in `holes`. Each has one set of replicas, unless that would make far
    /// more ranges.
    pub fn ranges(&self, count: usize, holes: &[i64]) -> Vec<Range> {
        let edges = self.reading.ring.edges();
        if edges.len() <= count * MAX_EDGES_PER_RANGE {
            Range::split(count, &edges, holes)
        } else {
            Range::split(count, &[], holes)
        }
    }

    /// Runs the filters over the range, and stands before its first row.
    pub async fn open(&self, range: Range, turn: usize, retry: &Retry) -> Result<Cursor, CqlError> {
        Ok(Cursor {
            parts: Parts::of(range),
            turn,
            selection: self.run_filters(range, turn, retry).await?,
        })
    }

    async fn run_filters(
        &self,
        range: Range,
        turn: usize,
        retry: &Retry,
    ) -> Result<Arc<Selection>, CqlError> {
        let mut selection = Selection::default();
        for filter in &self.filters {
            let mut parts = Parts::of(range);
            let mut key_hashes = Vec::new();

            while let Some(fetched) = filter.next(&self.reading, &mut parts, turn, retry).await? {
                each_row(&fetched.rows, |cells| {
                    let key = cells.iter().map(|cell| cell.map(|slice| slice.as_slice()));
                    key_hashes.push(key_hash(key));
                    Ok(())
                })?;
            }
            selection.add_filter(key_hashes);
        }
        Ok(Arc::new(selection))
    }

    /// None at the end of the range.
    pub async fn next(&self, cursor: &mut Cursor, retry: &Retry) -> Result<Option<Page>, CqlError> {
        let mut page = Page {
            fetched: Vec::new(),
            selections: vec![cursor.selection.clone()],
        };

        while page.rows() < self.step_rows && page.bytes() < page_size::STEP_BYTES {
            let request = self
                .rows
                .next(&self.reading, &mut cursor.parts, cursor.turn, retry);
            let Some(fetched) = request.await? else {
                break;
            };
            if fetched.rows.rows_num() > 0 {
                page.fetched.push(fetched);
            }
        }
        if page.fetched.is_empty() {
            return Ok(None);
        }

        if let Some(range) = self.range_to_filter_again(&page)? {
            let selection = self.run_filters(range, cursor.turn, retry).await?;
            page.selections.push(selection);
        }
        Ok(Some(page))
    }

    /// The tokens of the rows that may have come to match a filter since it ran. Unmasked, those rows would be a leak.
    fn range_to_filter_again(&self, page: &Page) -> Result<Option<Range>, CqlError> {
        if !self.is_live || self.filters.is_empty() {
            return Ok(None);
        }

        let mut in_doubt = Vec::new();
        for scanned in self.decode_all(page)? {
            if (scanned.selected.count_ones() as usize) < self.filters.len() {
                in_doubt.push(scanned.row);
            }
        }
        let Some((first_row, last_row)) = in_doubt.first().zip(in_doubt.last()) else {
            return Ok(None);
        };
        let first = self.decoder.layout.token(first_row);
        let last = self.decoder.layout.token(last_row);

        // Filtering a huge partition anew for each of its pages would take for ever, so there the write times decide.
        let is_huge_partition = first == last && page.rows() >= MANY_ROWS;
        if is_huge_partition && self.are_older_than_a_day(&in_doubt) {
            return Ok(None);
        }

        let after = first - 1;
        Ok(Some(Range { after, last }))
    }

    /// A row that shows no write time may be of any age.
    fn are_older_than_a_day(&self, rows: &[Row]) -> bool {
        let now = i64::from(self.reading.clock.seconds());
        let a_day_ago = (now - SECONDS_IN_A_DAY) * 1_000_000;

        rows.iter().all(|row| {
            let newest = row.cells.iter().flat_map(Cell::write_times).max();
            newest.is_some_and(|time| time < a_day_ago)
        })
    }

    /// Hands each row to `take` before it decodes the next. This needs no I/O.
    pub fn decode<E>(
        &self,
        page: &Page,
        mut take: impl FnMut(Scanned) -> Result<(), E>,
    ) -> Result<Result<(), E>, CqlError> {
        for Fetched { rows, read_at } in &page.fetched {
            let Some(mut answer) = Answer::of(rows)? else {
                continue;
            };

            for _ in 0..rows.rows_num() {
                let Some(row) = self.decoder.decode(&mut answer, *read_at) else {
                    return Err(CqlError::Malformed);
                };
                let selected = self.filters_of(&row, page);
                if let Err(error) = take(Scanned { row, selected }) {
                    return Ok(Err(error));
                }
            }
        }
        Ok(Ok(()))
    }

    fn decode_all(&self, page: &Page) -> Result<Vec<Scanned>, CqlError> {
        let mut rows = Vec::new();
        let Ok(()) = self.decode(page, |scanned| {
            rows.push(scanned);
            Ok::<_, Infallible>(())
        })?;
        Ok(rows)
    }

    /// Bit n is set if the nth filter selected the row at any time.
    fn filters_of(&self, row: &Row, page: &Page) -> u64 {
        if self.filters.is_empty() {
            return 0;
        }

        let key = &row.cells[self.decoder.layout.key(row)];
        let key_hash = key_hash(key.iter().map(Cell::whole));
        let mut bits = 0;
        for selection in &page.selections {
            bits |= selection.filters_of(key_hash);
        }
        bits
    }

    /// The first rows of the range, and whether those are all that it has.
    pub async fn first_rows(
        &self,
        range: Range,
        retry: &Retry,
    ) -> Result<(Vec<Row>, bool), CqlError> {
        let mut cursor = self.open(range, 0, retry).await?;
        let Some(page) = self.next(&mut cursor, retry).await? else {
            return Ok((Vec::new(), true));
        };

        let mut rows = Vec::new();
        for scanned in self.decode_all(&page)?.into_iter().take(self.step_rows) {
            rows.push(scanned.row);
        }

        let is_whole = cursor.parts.is_done() && page.rows() <= self.step_rows;
        Ok((rows, is_whole))
    }

    /// Has the server judge each `where`, on a range that holds next to nothing.
    pub async fn try_filters(&self) -> Result<(), CqlError> {
        let session = &self.reading.cluster.session;
        let range = [Bound::Long(i64::MAX - 1), Bound::Long(i64::MAX)];

        for filter in &self.filters {
            session
                .execute_unpaged(&filter.statement, &range[..])
                .await?;
        }
        Ok(())
    }
}
