//! Reads a table by token ranges, as raw cells with their write times and expiries.

use cassmask_model::hash;
use std::sync::Arc;

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, CqlType, TableSchema, name::quote, nested},
    row::{Cell, Element, Layout, NEVER, Row, Scanned, Stamp},
    text::list,
    token::Range,
    vint,
};
use scylla::{deserialize::row::ColumnIterator, statement::Consistency};

use super::{
    Clock, Cluster, CqlError, Retry,
    cursor::Parts,
    page_size,
    pager::{Fetched, Pager, Reading},
    query::{Bound, each_row, number},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    LocalQuorum,
    All,
}

/// How a table is to be read.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// The conditions of its tasks' `where`.
    pub filters: &'a [&'a str],
    pub level: Level,
    /// The most rows to ask for at once.
    pub page_rows: usize,
    /// Requests are gathered until they have this many rows.
    pub step_rows: usize,
    pub clock: Clock,
    /// Others may be writing, and no second scan will notice.
    pub is_live: bool,
}

pub struct Scanner {
    pub schema: Arc<TableSchema>,
    reading: Reading,
    rows: Pager,
    filters: Vec<Pager>,
    step_rows: usize,
    is_live: bool,
}

/// Where a scan stands in one range.
pub struct Cursor {
    parts: Parts,
    turn: usize,
    /// Per filter, the sorted hashes of the keys that it selects.
    selected: Arc<[Vec<u64>]>,
}

/// The rows of one or more requests. Small pages are gathered, so that the work on them is done in larger steps.
#[derive(Default)]
pub struct Page {
    fetched: Vec<Fetched>,
    /// What the filters selected before it was read, and perhaps after.
    selected: Vec<Arc<[Vec<u64>]>>,
}

impl Page {
    pub fn rows(&self) -> usize {
        self.fetched
            .iter()
            .map(|fetched| fetched.rows.rows_num())
            .sum()
    }

    fn bytes(&self) -> usize {
        self.fetched
            .iter()
            .map(|fetched| fetched.rows.rows_bytes_size())
            .sum()
    }
}

pub(super) fn key_list(columns: &[Column]) -> String {
    list(columns.iter().map(|column| quote(&column.name)))
}

pub(super) fn in_range(schema: &TableSchema) -> String {
    format!(
        "token({0}) > ? AND token({0}) <= ?",
        key_list(schema.partition_key())
    )
}

fn has_times(column: &Column, element_times: bool) -> bool {
    !column.is_key() && column.ty != CqlType::Counter && (element_times || !column.multi_cell)
}

impl Scanner {
    pub async fn new(
        cluster: &Arc<Cluster>,
        schema: &Arc<TableSchema>,
        settings: Settings<'_>,
    ) -> Result<Self, CqlError> {
        let Settings {
            filters,
            level,
            page_rows,
            step_rows,
            clock,
            is_live,
        } = settings;
        let reading = Reading {
            cluster: cluster.clone(),
            schema: schema.clone(),
            ring: cluster.ring(&schema.name.keyspace),
            clock,
            level: if level == Level::All {
                Consistency::All
            } else {
                cluster.quorum(&schema.name.keyspace)
            },
        };

        let select = |column: &Column| match has_times(column, cluster.has_element_times()) {
            true => format!("{0}, WRITETIME({0}), TTL({0})", quote(&column.name)),
            false => quote(&column.name),
        };
        let rows = Pager::of_rows(
            &reading,
            &list(schema.columns.iter().map(select)),
            page_rows,
        )
        .await?;
        let filters = filters
            .iter()
            .map(|condition| Pager::of_keys(&reading, condition, page_rows));
        let filters = futures::future::try_join_all(filters).await?;

        Ok(Self {
            schema: schema.clone(),
            reading,
            rows,
            filters,
            step_rows,
            is_live,
        })
    }

    /// At least `count` ranges, without the tokens in `holes`. Unless that would make far more, each has one set of replicas.
    pub fn ranges(&self, count: usize, holes: &[i64]) -> Vec<Range> {
        Range::split(
            count,
            &Some(self.reading.ring.edges())
                .filter(|edges| edges.len() <= count * 16)
                .unwrap_or_default(),
            holes,
        )
    }

    /// Runs the filters over the range. They may return keys in any order, so these are held, at 8 bytes a row.
    pub async fn open(&self, range: Range, turn: usize, retry: &Retry) -> Result<Cursor, CqlError> {
        let mut selected = Vec::new();
        for filter in &self.filters {
            let mut parts = Parts::of(range);
            let mut keys = Vec::new();
            while let Some(Fetched { rows, .. }) =
                filter.next(&self.reading, &mut parts, turn, retry).await?
            {
                each_row(&rows, |cells| {
                    keys.push(key_hash(
                        cells.iter().map(|cell| cell.map(|it| it.as_slice())),
                    ));
                    Ok(())
                })?;
            }
            keys.sort_unstable();
            selected.push(keys);
        }
        Ok(Cursor {
            parts: Parts::of(range),
            turn,
            selected: selected.into(),
        })
    }

    pub async fn next(&self, cursor: &mut Cursor, retry: &Retry) -> Result<Option<Page>, CqlError> {
        let mut page = Page::default();
        while page.rows() < self.step_rows && page.bytes() < page_size::USUAL_BYTES / 2 {
            let fetched = self
                .rows
                .next(&self.reading, &mut cursor.parts, cursor.turn, retry)
                .await?;
            let Some(fetched) = fetched else { break };
            if fetched.rows.rows_num() > 0 {
                page.fetched.push(fetched);
            }
        }
        if page.fetched.is_empty() {
            return Ok(None);
        }

        page.selected.push(cursor.selected.clone());
        if let Some(span) = self.unsettled(&page)? {
            page.selected
                .push(self.open(span, cursor.turn, retry).await?.selected);
        }
        Ok(Some(page))
    }

    /// The tokens of the rows that may have come to match a filter since it ran. Unmasked, they would be a leak.
    fn unsettled(&self, page: &Page) -> Result<Option<Range>, CqlError> {
        if !self.is_live || self.filters.is_empty() {
            return Ok(None);
        }
        let (layout, mut rows) = (
            Layout::of(&self.schema),
            self.decode(page)?.collect::<Result<Vec<_>, _>>()?,
        );
        rows.retain(|it| (it.selected.count_ones() as usize) < self.filters.len());
        let token = |it: &Scanned| cassmask_model::token::of(&layout.partition_key(&it.row.cells));
        let Some((first, last)) = rows.first().map(token).zip(rows.last().map(token)) else {
            return Ok(None);
        };
        // Filtering a huge partition anew for each of its pages would take for ever, so there the write times decide.
        let long_ago = (i64::from(self.reading.clock.seconds()) - 86_400) * 1_000_000;
        let is_old = |it: &Scanned| {
            it.row
                .cells
                .iter()
                .flat_map(Cell::pieces)
                .map(|(.., stamp)| stamp.written)
                .max()
                .is_some_and(|time| time != i64::MIN && time < long_ago)
        };
        Ok(
            (first != last || page.rows() < 100 || !rows.iter().all(is_old)).then_some(Range {
                after: first - 1,
                last,
            }),
        )
    }

    /// The work that needs no I/O.
    pub fn decode<'a>(
        &'a self,
        page: &'a Page,
    ) -> Result<impl Iterator<Item = Result<Scanned, CqlError>> + 'a, CqlError> {
        let (layout, element_times) = (
            Layout::of(&self.schema),
            self.reading.cluster.has_element_times(),
        );
        let timed: Vec<bool> = self
            .schema
            .columns
            .iter()
            .map(|column| has_times(column, element_times))
            .collect();
        let decode = move |mut raw: ColumnIterator<'a, 'a>, read_at: u32| {
            let mut take = || Some(raw.next()?.ok()?.slice);
            let mut cells = Vec::with_capacity(timed.len());
            for (column, is_timed) in self.schema.columns.iter().zip(&timed) {
                let (value, times) = (
                    take()?,
                    if *is_timed {
                        [take()?, take()?]
                    } else {
                        [None, None]
                    },
                );
                cells.push(match value {
                    Some(value) => cell(
                        column,
                        value.to_bytes(),
                        times.map(|it| it.map(|it| it.as_slice())),
                        read_at,
                    )?,
                    None => Cell::Null,
                });
            }
            let mut selected = 0;
            if !self.filters.is_empty() {
                let key = key_hash(cells[..layout.clustering.end].iter().map(Cell::whole));
                for (bit, keys) in page
                    .selected
                    .iter()
                    .flat_map(|filters| filters.iter().enumerate())
                {
                    selected |= u64::from(keys.binary_search(&key).is_ok()) << bit;
                }
            }
            Some(Scanned {
                row: layout.row(cells),
                selected,
            })
        };

        let mut requests = Vec::new();
        for Fetched { rows, read_at } in &page.fetched {
            let rows = rows
                .rows::<ColumnIterator>()
                .map_err(|_| CqlError::Malformed)?;
            requests.push(rows.map(|raw| (raw, *read_at)));
        }
        let rows = requests.into_iter().flatten();
        Ok(rows.map(move |(raw, read_at)| {
            raw.ok()
                .and_then(|raw| decode(raw, read_at))
                .ok_or(CqlError::Malformed)
        }))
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

        let first = self.decode(&page)?.take(self.step_rows);
        let rows = first
            .map(|scanned| Ok(scanned?.row))
            .collect::<Result<_, CqlError>>()?;
        Ok((
            rows,
            cursor.parts.is_done() && page.rows() <= self.step_rows,
        ))
    }

    /// Has the server judge each `where`, on a range that holds next to nothing.
    pub async fn try_filters(&self) -> Result<(), CqlError> {
        let values = [Bound::Long(i64::MAX - 1), Bound::Long(i64::MAX)];
        for filter in &self.filters {
            self.reading
                .cluster
                .session
                .execute_unpaged(&filter.statement, &values[..])
                .await?;
        }
        Ok(())
    }
}

fn key_hash<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> u64 {
    let mut bytes = Vec::new();
    cells
        .flatten()
        .for_each(|cell| vint::put_bytes(&mut bytes, cell));
    hash::checksum(&[0; 32], &bytes) as u64
}

fn cell(column: &Column, value: Bytes, times: [Option<&[u8]>; 2], read_at: u32) -> Option<Cell> {
    let stamp = |written: Option<&[u8]>, ttl: Option<&[u8]>| match (
        written.and_then(number),
        ttl.and_then(number),
    ) {
        (Some(written), Some(ttl)) => Stamp {
            written,
            expires: u32::try_from(i64::from(read_at) + ttl).unwrap_or(NEVER - 1),
        },
        (Some(written), None) => Stamp {
            written,
            expires: NEVER,
        },
        (None, _) => Stamp::UNKNOWN,
    };
    if !column.multi_cell {
        return Some(Cell::Whole(value, stamp(times[0], times[1])));
    }
    let list = CqlType::List(CqlType::Blob.into());
    let [written, ttls] = times.map(|times| nested::split(&list, times.unwrap_or_default()).ok());
    let (written, ttls) = (written?, ttls?);
    let at = |position| {
        stamp(
            written.get(position).copied().flatten(),
            ttls.get(position).copied().flatten(),
        )
    };
    Element::split(&column.ty, &value, at)
        .ok()
        .map(Cell::of_elements)
}
