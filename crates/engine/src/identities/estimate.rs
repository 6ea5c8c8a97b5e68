//! Counts how many of a table's first rows stay in the subset, for `job plan`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use async_trait::async_trait;
use cassmask_cassandra::cql::Retry;
use cassmask_model::cql::TableSchema;
use cassmask_rules::plan::TablePlan;

use super::reading::Reading;
use crate::{
    failure::Failure,
    pipeline::{
        Source,
        sources::{Chunk, RowForm, Split, SplitReader},
    },
};

/// With one row in twenty staying, this many give the share to about 2% of itself.
const ENOUGH_ROWS: u64 = 50_000;

pub struct StayingCount {
    pub read: u64,
    pub staying: u64,
    pub is_whole_table: bool,
}

#[derive(Default)]
struct Counters {
    read: AtomicU64,
    staying: AtomicU64,
    has_stopped_early: AtomicBool,
}

/// The identities must have been resolved.
pub async fn count_staying(
    plan: &Arc<TablePlan>,
    reading: &Reading<'_>,
) -> Result<StayingCount, Failure> {
    let counters = Arc::new(Counters::default());
    let source = Box::new(FirstRows {
        source: reading.sources.open(plan).await?,
        counters: counters.clone(),
    });

    let shared = counters.clone();
    let read = reading.each_row(plan, source, move |plan, scanned| {
        shared.read.fetch_add(1, Relaxed);
        if !plan.drops(scanned.selected) && !plan.identities.cuts(&scanned.row)? {
            shared.staying.fetch_add(1, Relaxed);
        }
        Ok(())
    });
    read.await?;

    Ok(StayingCount {
        read: counters.read.load(Relaxed),
        staying: counters.staying.load(Relaxed),
        is_whole_table: !counters.has_stopped_early.load(Relaxed),
    })
}

/// A source that ends once enough of its rows have been counted.
struct FirstRows {
    source: Box<dyn Source>,
    counters: Arc<Counters>,
}

impl Source for FirstRows {
    fn splits(&self) -> Vec<Split> {
        self.source.splits()
    }

    fn row_form(&self) -> RowForm {
        self.source.row_form()
    }

    fn reader(&self, index: usize, schema: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>> {
        Some(Box::new(FirstRowsReader {
            reader: self.source.reader(index, schema)?,
            counters: &self.counters,
        }))
    }
}

struct FirstRowsReader<'a> {
    reader: Box<dyn SplitReader + 'a>,
    counters: &'a Counters,
}

#[async_trait]
impl SplitReader for FirstRowsReader<'_> {
    async fn next(&mut self, retry: &Retry) -> Result<Option<Box<dyn Chunk>>, Failure> {
        if self.counters.read.load(Relaxed) > ENOUGH_ROWS {
            self.counters.has_stopped_early.store(true, Relaxed);
            return Ok(None);
        }
        self.reader.next(retry).await
    }
}
