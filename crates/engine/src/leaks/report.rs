//! Writes what a leak search has done and found into the run's report.

use std::mem;

use cassmask_model::cql::{Column, CqlType};
use cassmask_rules::{
    discover::{self, Sample},
    plan::{TableAction, TablePlan, fields::Found},
};

use super::{gather::Gathered, tables::JobTable};
use crate::run::{
    log::RunLog,
    record::RunRecord,
    search::{Exception, Hit, Originals, Personal, Search, SearchedTable},
};

pub fn begin(log: &RunLog, gathered: &Gathered) {
    let mut originals = Vec::new();
    for ((origin, kind), count) in gathered.index.counts() {
        if let Some(path) = gathered.origins.get(origin as usize) {
            originals.push(Originals {
                path: path.clone(),
                kind: kind.to_string(),
                count,
            });
        }
    }

    log.update(|record| {
        record.run.search = Some(Search {
            is_whole: false,
            originals,
            tables: Vec::new(),
            originals_gone: gathered.gone.clone(),
        });
    });
}

pub fn add(log: &RunLog, table: SearchedTable) {
    log.update(|record| {
        let tables = &mut record.run.search.get_or_insert_default().tables;
        tables.retain(|earlier| earlier.name != table.name);
        tables.push(table);
        tables.sort_by(|left, right| left.name.cmp(&right.name));
    });
}

pub fn end(log: &RunLog) {
    log.update(|record| record.run.search.get_or_insert_default().is_whole = true);
}

pub fn is_whole(record: &RunRecord) -> bool {
    let search = record.run.search.as_ref();
    search.is_some_and(|search| search.is_whole)
}

pub fn table(table: &JobTable, mut found: Found, origins: &[String]) -> SearchedTable {
    let plan = &table.plan;
    let name = table.name();
    let in_table = |path: &str| format!("{name}.{path}");

    let mut exceptions = Vec::new();
    for exception in &plan.fields.exceptions {
        exceptions.push(Exception {
            path: in_table(&exception.path),
            kinds: exception.kinds.iter().map(ToString::to_string).collect(),
            reason: exception.reason.clone(),
            hits: 0,
        });
    }

    let mut hits = Vec::new();
    for (place, seen) in &found.hits {
        if let Some(index) = place.exception {
            exceptions[index].hits += seen.count;
            continue;
        }
        let origin = place.origin.and_then(|origin| origins.get(origin as usize));
        hits.push(Hit {
            path: in_table(&place.site.show(&plan.schema)),
            kind: place.kind.to_string(),
            count: seen.count,
            origin: origin.cloned(),
            token: seen.token,
        });
    }

    let mut undecided = plan.unlisted.clone();
    undecided.extend(found.undecided.keys().map(|site| site.show(&plan.schema)));
    undecided.sort();
    undecided.dedup();

    let sample = Sample {
        schema: plan.schema.clone(),
        rows: mem::take(&mut found.sample),
    };
    let personal = |kept: discover::KeptPersonal| Personal {
        path: in_table(&kept.path),
        evidence: kept.evidence,
    };
    let looks_personal = discover::kept_personal(plan, sample);

    SearchedTable {
        name: name.to_string(),
        values_searched: found.values_searched,
        values_passed: found.values_passed,
        hits,
        exceptions,
        undecided: undecided.iter().map(|path| in_table(path)).collect(),
        looks_personal: looks_personal.into_iter().map(personal).collect(),
        traceable: traceable(plan).map(in_table).collect(),
        not_searched: table.unreadable.clone(),
    }
}

/// Whoever can read the source finds the original of a masked row by these columns.
fn traceable(plan: &TablePlan) -> impl Iterator<Item = &str> {
    let keeps_key = !plan.masks_key();
    let identifies = move |column: &Column| {
        let is_named_id = column.name == "id" || column.name.ends_with("_id");
        let is_uuid = matches!(column.ty, CqlType::Uuid | CqlType::TimeUuid);
        is_named_id || is_uuid || (column.is_key() && keeps_key)
    };

    let columns = plan.schema.columns.iter().zip(&plan.columns);
    columns
        .filter(move |(column, planned)| {
            plan.action == TableAction::Mask && !planned.masked && identifies(column)
        })
        .map(|(_, planned)| planned.name.as_str())
}
