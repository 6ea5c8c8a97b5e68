//! Reads a table by token ranges, as raw cells with their write times and expiries.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use cassmask_core::{
    cql::{Column, CqlType, TableSchema, name::quote, nested},
    digest,
    row::{Cell, Element, Layout, NEVER, Row, Scanned, Stamp},
    vint,
};
use cassmask_schemas::text::list;
use scylla::{
    deserialize::row::ColumnIterator,
    response::{PagingState, PagingStateResponse, query_result::QueryRowsResult},
    statement::{Consistency, prepared::PreparedStatement},
};

use super::{
    Cluster, CqlError, Pace,
    query::{Bound, each_row, number, pinned},
    ring::{self, Range, Ring},
};

/// Rows may be a megabyte each, so pages start small and grow to what was seen to fit.
const FIRST_PAGE_ROWS: usize = 4;
const MAX_PAGE_ROWS: usize = 5000;
const PAGE_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    LocalQuorum,
    All,
}

pub struct Scanner {
    cluster: Arc<Cluster>,
    pub schema: Arc<TableSchema>,
    ring: Ring,
    rows: Paged,
    filters: Vec<Paged>,
    /// Others may be writing, and no second scan will notice.
    pub is_live: bool,
}

struct Paged {
    statement: PreparedStatement,
    page_rows: AtomicUsize,
    /// Lowered when a page fails.
    ceiling: AtomicUsize,
}

/// Where a scan stands in one range.
pub struct Cursor {
    range: Range,
    turn: usize,
    state: Option<PagingState>,
    /// Per filter, the sorted hashes of the keys that it selects.
    selected: Arc<[Vec<u64>]>,
}

pub struct Page {
    rows: QueryRowsResult,
    read_at: u32,
    /// What the filters selected before it was read, and perhaps after.
    selected: Vec<Arc<[Vec<u64>]>>,
}

impl Page {
    pub fn rows(&self) -> usize {
        self.rows.rows_num()
    }
}

pub(super) fn key_list(columns: &[Column]) -> String {
    list(columns.iter().map(|column| quote(&column.name)))
}

pub(super) fn in_range(schema: &TableSchema) -> String {
    format!("token({0}) > ? AND token({0}) <= ?", key_list(schema.partition_key()))
}

/// The condition comes first and ends its line, so that a comment in it cannot swallow ours.
fn filtered(schema: &TableSchema, condition: &str) -> String {
    format!(
        "SELECT {} FROM {} WHERE {condition}\n AND {} ALLOW FILTERING",
        key_list(schema.primary_key()),
        schema.name.cql(),
        in_range(schema)
    )
}

fn has_times(column: &Column, element_times: bool) -> bool {
    !column.is_key() && column.ty != CqlType::Counter && (element_times || !column.multi_cell)
}

impl Scanner {
    pub async fn new(
        cluster: &Arc<Cluster>,
        schema: &Arc<TableSchema>,
        filters: &[&str],
        level: Level,
    ) -> Result<Self, CqlError> {
        let select = |column: &Column| match has_times(column, cluster.has_element_times()) {
            true => format!("{0}, WRITETIME({0}), TTL({0})", quote(&column.name)),
            false => quote(&column.name),
        };
        let paged = async |cql: String| {
            let mut statement = cluster.prepare(&cql).await?;
            if statement.get_variable_col_specs().len() != 2 {
                return Err(CqlError::Invalid("it must be one condition, without `?`, `;` or an open comment".into()));
            }
            statement.set_consistency(if level == Level::All {
                Consistency::All
            } else {
                cluster.quorum(&schema.name.keyspace)
            });
            Ok(Paged { statement, page_rows: FIRST_PAGE_ROWS.into(), ceiling: MAX_PAGE_ROWS.into() })
        };
        let rows = paged(format!(
            "SELECT {} FROM {} WHERE {}",
            list(schema.columns.iter().map(select)),
            schema.name.cql(),
            in_range(schema)
        ))
        .await?;
        let filters =
            futures::future::try_join_all(filters.iter().map(|condition| paged(filtered(schema, condition)))).await?;
        Ok(Self {
            cluster: cluster.clone(),
            schema: schema.clone(),
            ring: cluster.ring(&schema.name.keyspace),
            rows,
            filters,
            is_live: false,
        })
    }

    /// At least `count` ranges, without the tokens in `holes`. Unless that would make far more, each has one set of replicas.
    pub fn ranges(&self, count: usize, holes: &[i64]) -> Vec<Range> {
        Range::split(
            count,
            &Some(self.ring.edges()).filter(|edges| edges.len() <= count * 16).unwrap_or_default(),
            holes,
        )
    }

    /// Keeps pages to this many rows.
    pub fn limit_pages(&self, rows: usize) {
        self.rows.ceiling.fetch_min(rows.max(1), Relaxed);
    }

    /// Runs the filters over the range. They may return keys in any order, so these are held, at 8 bytes a row.
    pub async fn open(&self, range: Range, turn: usize, pace: &Pace) -> Result<Cursor, CqlError> {
        let start = || Cursor { range, turn, state: Some(PagingState::start()), selected: Arc::default() };
        let mut selected = Vec::new();
        for filter in &self.filters {
            let (mut cursor, mut keys) = (start(), Vec::new());
            while let Some((rows, _)) = self.fetch(filter, &mut cursor, pace).await? {
                each_row(&rows, |cells| {
                    keys.push(key_hash(cells.iter().map(|cell| cell.map(|it| it.as_slice()))));
                    Ok(())
                })?;
            }
            keys.sort_unstable();
            selected.push(keys);
        }
        Ok(Cursor { selected: selected.into(), ..start() })
    }

    pub async fn next(&self, cursor: &mut Cursor, pace: &Pace) -> Result<Option<Page>, CqlError> {
        let Some((rows, read_at)) = self.fetch(&self.rows, cursor, pace).await? else { return Ok(None) };
        let mut page = Page { rows, read_at, selected: vec![cursor.selected.clone()] };
        if let Some(span) = self.unsettled(&page)? {
            page.selected.push(self.open(span, cursor.turn, pace).await?.selected);
        }
        Ok(Some(page))
    }

    /// The tokens of the rows that may have come to match a filter since it ran. Unmasked, they would be a leak.
    fn unsettled(&self, page: &Page) -> Result<Option<Range>, CqlError> {
        if !self.is_live || self.filters.is_empty() {
            return Ok(None);
        }
        let (layout, mut rows) = (Layout::of(&self.schema), self.decode(page)?.collect::<Result<Vec<_>, _>>()?);
        rows.retain(|it| (it.selected.count_ones() as usize) < self.filters.len());
        let token = |it: &Scanned| ring::token(&layout.partition_key(&it.row.cells));
        let Some((first, last)) = rows.first().map(token).zip(rows.last().map(token)) else { return Ok(None) };
        // Filtering a huge partition anew for each of its pages would take for ever, so there the write times decide.
        let long_ago = (i64::from(page.read_at) - 86_400) * 1_000_000;
        let is_old = |it: &Scanned| {
            it.row
                .cells
                .iter()
                .flat_map(Cell::pieces)
                .map(|(.., stamp)| stamp.written)
                .max()
                .is_some_and(|time| time != i64::MIN && time < long_ago)
        };
        Ok((first != last || page.rows() < 100 || !rows.iter().all(is_old)).then_some(Range { after: first - 1, last }))
    }

    async fn fetch(
        &self,
        paged: &Paged,
        cursor: &mut Cursor,
        pace: &Pace,
    ) -> Result<Option<(QueryRowsResult, u32)>, CqlError> {
        let Some(state) = cursor.state.take() else { return Ok(None) };
        let (Cursor { range, turn, .. }, state) = (&*cursor, &state);
        let attempt = |failures: u32| async move {
            let size = paged.page_rows.load(Relaxed).min(paged.ceiling.load(Relaxed));
            let mut statement = paged.statement.clone();
            statement.set_page_size(size as i32);
            statement.set_load_balancing_policy(
                self.cluster.coordinator(self.ring.replicas(range.last), turn + failures as usize).and_then(pinned),
            );
            let (values, read_at) = ([Bound::Long(range.after), Bound::Long(range.last)], crate::now_seconds());
            match self
                .cluster
                .session
                .execute_single_page(&statement, &values[..], state.clone())
                .await
                .map_err(CqlError::from)
            {
                Ok((result, next)) => Ok((result.into_rows_result().map_err(|_| CqlError::Malformed)?, next, read_at)),
                Err(CqlError::Guardrail(name)) if name == "page_size" && size > 1 => {
                    paged.ceiling.fetch_min(size / 2, Relaxed);
                    Err(CqlError::Overloaded)
                }
                Err(error) => {
                    paged.page_rows.store((size / 8).max(1), Relaxed);
                    Err(error.scrubbed())
                }
            }
        };
        let (rows, next, read_at) = pace.retry(&format!("a page of {}", self.schema.name), attempt).await?;
        if let Some(average) = rows.rows_bytes_size().checked_div(rows.rows_num()) {
            let grown = paged.page_rows.load(Relaxed).max(rows.rows_num() * 6);
            paged.page_rows.store(grown.min(PAGE_BYTES / average.max(1)).clamp(1, MAX_PAGE_ROWS), Relaxed);
        }
        if let PagingStateResponse::HasMorePages { state } = next {
            cursor.state = Some(state);
        }
        Ok(Some((rows, read_at)))
    }

    /// The work that needs no I/O.
    pub fn decode<'a>(
        &'a self,
        page: &'a Page,
    ) -> Result<impl Iterator<Item = Result<Scanned, CqlError>> + 'a, CqlError> {
        let (layout, element_times) = (Layout::of(&self.schema), self.cluster.has_element_times());
        let timed: Vec<bool> = self.schema.columns.iter().map(|column| has_times(column, element_times)).collect();
        let decode = move |mut raw: ColumnIterator<'a, 'a>| {
            let mut take = || Some(raw.next()?.ok()?.slice);
            let mut cells = Vec::with_capacity(timed.len());
            for (column, is_timed) in self.schema.columns.iter().zip(&timed) {
                let (value, times) = (take()?, if *is_timed { [take()?, take()?] } else { [None, None] });
                cells.push(match value {
                    Some(value) => {
                        cell(column, value.to_bytes(), times.map(|it| it.map(|it| it.as_slice())), page.read_at)?
                    }
                    None => Cell::Null,
                });
            }
            let mut selected = 0;
            if !self.filters.is_empty() {
                let key = key_hash(cells[..layout.clustering.end].iter().map(Cell::whole));
                for (bit, keys) in page.selected.iter().flat_map(|filters| filters.iter().enumerate()) {
                    selected |= u64::from(keys.binary_search(&key).is_ok()) << bit;
                }
            }
            Some(Scanned { row: layout.row(cells), selected })
        };
        let rows = page.rows.rows::<ColumnIterator>().map_err(|_| CqlError::Malformed)?;
        Ok(rows.map(move |raw| raw.ok().and_then(&decode).ok_or(CqlError::Malformed)))
    }

    /// The first rows of each range.
    pub async fn sample(&self, ranges: &[Range], each: usize, pace: &Pace) -> Result<Vec<(Vec<Row>, bool)>, CqlError> {
        self.limit_pages(each);
        let mut samples = Vec::new();
        for range in ranges {
            let (mut cursor, mut rows, mut bytes) = (self.open(*range, 0, pace).await?, Vec::new(), 0);
            while rows.len() < each
                && bytes < PAGE_BYTES / 8
                && let Some(page) = self.next(&mut cursor, pace).await?
            {
                bytes += page.rows.rows_bytes_size();
                for scanned in self.decode(&page)? {
                    rows.push(scanned?.row);
                }
            }
            samples.push((rows, cursor.state.is_none()));
        }
        Ok(samples)
    }
}

impl Cluster {
    /// Has the server judge a `where`, on a range that holds next to nothing.
    pub async fn try_filter(self: &Arc<Self>, schema: &Arc<TableSchema>, condition: &str) -> Result<(), CqlError> {
        let scanner = Scanner::new(self, schema, &[condition], Level::LocalQuorum).await?;
        let values = [Bound::Long(i64::MAX - 1), Bound::Long(i64::MAX)];
        self.session.execute_unpaged(&scanner.filters[0].statement, &values[..]).await?;
        Ok(())
    }
}

fn key_hash<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> u64 {
    let mut bytes = Vec::new();
    cells.flatten().for_each(|cell| vint::put_bytes(&mut bytes, cell));
    digest::checksum(&[0; 32], &bytes) as u64
}

fn cell(column: &Column, value: Bytes, times: [Option<&[u8]>; 2], read_at: u32) -> Option<Cell> {
    let stamp = |written: Option<&[u8]>, ttl: Option<&[u8]>| match (written.and_then(number), ttl.and_then(number)) {
        (Some(written), Some(ttl)) => {
            Stamp { written, expires: u32::try_from(i64::from(read_at) + ttl).unwrap_or(NEVER - 1) }
        }
        (Some(written), None) => Stamp { written, expires: NEVER },
        (None, _) => Stamp::UNKNOWN,
    };
    if !column.multi_cell {
        return Some(Cell::Whole(value, stamp(times[0], times[1])));
    }
    let list = CqlType::List(CqlType::Blob.into());
    let [written, ttls] = times.map(|times| nested::split(&list, times.unwrap_or_default()).ok());
    let (written, ttls) = (written?, ttls?);
    let at = |position| stamp(written.get(position).copied().flatten(), ttls.get(position).copied().flatten());
    Element::split(&column.ty, &value, at).ok().map(Cell::of_elements)
}
