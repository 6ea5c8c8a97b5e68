//! Reads the home tables, and gives the job's identities what was found there.

use std::{
    collections::HashSet,
    mem,
    sync::{Arc, Mutex},
};

use cassmask_model::{system::lock, text::grouped};
use cassmask_rules::{identities::ValueKey, plan::TablePlan};

use super::{
    reading::{Reading, RowFailure},
    resolution::Resolution,
    staying::{HomeRows, Staying, scratch_failure},
};
use crate::failure::Failure;

/// Exempt values are held in memory, since each masked value is looked up among them.
const MAX_EXEMPT_VALUES: usize = 1_000_000;

/// `plans` are all of the job's. No table is read unless the ruleset has `subset` or `exempt`.
pub async fn resolve(
    plans: &[Arc<TablePlan>],
    reading: &Reading<'_>,
) -> Result<Resolution, Failure> {
    // Exempt values come first, since they stay in the subset.
    let mut resolution = Resolution::default();
    for plan in plans {
        if plan.identities.is_home_of_exempt() {
            let found = read_exempt_values(plan, reading).await?;
            resolution.exempt.clone_from(&found);
            resolution.warnings = plan.identities.job.resolve_exempt(found);
        }
    }

    let is_home = |plan: &&Arc<TablePlan>| plan.identities.is_home_of_gathered();
    let homes: Vec<_> = plans.iter().filter(is_home).collect();
    if let Some(first) = homes.first() {
        let staying = Arc::new(read_staying_values(&homes, reading).await?);
        first.identities.job.resolve_subset(staying.clone());
        resolution.staying = Some(staying);
    }
    Ok(resolution)
}

async fn read_exempt_values(
    home: &Arc<TablePlan>,
    reading: &Reading<'_>,
) -> Result<HashSet<ValueKey>, Failure> {
    let found = Arc::new(Mutex::new(HashSet::new()));

    let shared = found.clone();
    let source = reading.sources.open(home).await?;
    let read = reading.each_row(home, source, move |plan, scanned| {
        let keys = plan.identities.exempt_keys(&scanned.row)?;
        if keys.is_empty() {
            return Ok(());
        }

        let mut found = lock(&shared);
        if found.len() + keys.len() > MAX_EXEMPT_VALUES {
            return Err(RowFailure::Other(too_many_exempt_values(plan)));
        }
        found.extend(keys);
        Ok(())
    });
    read.await?;

    Ok(mem::take(&mut *lock(&found)))
}

fn too_many_exempt_values(home: &TablePlan) -> Failure {
    let limit = grouped(MAX_EXEMPT_VALUES as u64);
    let table = &home.schema.name;
    Failure::permanent(
        format!("the exempt rows of {table} hold more than the limit of {limit} identity values"),
        "list fewer values under `exempt`, or make the home a table with one row for each",
    )
}

/// Each home table is read once, however its rows depend on each other.
async fn read_staying_values(
    homes: &[&Arc<TablePlan>],
    reading: &Reading<'_>,
) -> Result<Staying, Failure> {
    let rows = HomeRows::new(reading.scratch).map_err(scratch_failure)?;
    let rows = Arc::new(rows);

    for home in homes {
        let shared = rows.clone();
        let source = reading.sources.open(home).await?;
        let read = reading.each_row(home, source, move |plan, scanned| {
            if plan.drops(scanned.selected) {
                return Ok(());
            }
            let Some(row) = plan.identities.home_row(&scanned.row)? else {
                return Ok(());
            };
            let added = shared.add(&row).map_err(scratch_failure);
            added.map_err(RowFailure::Other)
        });
        read.await?;
    }
    rows.settle().await.map_err(scratch_failure)
}
