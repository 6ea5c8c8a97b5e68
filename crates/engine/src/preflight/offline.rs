//! The checks of `job plan` that need only a schema, and no cluster.

use std::collections::BTreeMap;

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, name, script::columns_in_condition},
    secret::Secret,
    suggest,
};
use cassmask_rules::{
    discover::{self, Sample},
    plan::{TableAction, TablePlan},
};
use jiff::Timestamp;

pub use super::schema::Route;
use super::{access::time_windows_warning, copy::undecided_others, schema::bind};
use crate::{
    backup::conditions_of,
    job::{Rules, Unlisted},
};

/// What `job plan` would find if the tables were empty, apart from what it finds in the nodes.
///
/// A keyspace that is missing from `keyspaces` is the caller's to report.
pub fn check(
    rules: &Rules,
    unlisted: Unlisted,
    route: Route,
    keyspaces: &BTreeMap<String, KeyspaceSchema>,
) -> Vec<Finding> {
    let now_millis = Timestamp::now().as_millisecond();
    let secret = Secret::placeholder();
    let plan = bind(rules, unlisted, route, keyspaces, &secret, now_millis);

    let mut findings = plan.findings;
    let mut tables = Vec::new();
    let mut samples = Vec::new();
    for table in &plan.tables {
        if route == Route::Backup {
            findings.extend(undecided_others(table));
            conditions_of(table, now_millis * 1000, &mut findings);
        } else if table.action == TableAction::Mask {
            findings.extend(unknown_filter_columns(table));
            if table.schema.time_windowed {
                findings.push(time_windows_warning(table));
            }
        }

        tables.push(table.as_ref());
        samples.push(Sample {
            schema: table.schema.clone(),
            rows: Vec::new(),
        });
    }

    // A ruleset that could not be read seems to keep everything.
    if !rules.ruleset.is_partial {
        findings.extend(discover::review(&tables, &samples));
    }
    findings
}

/// Only a server can judge all of a `where`, but a migration breaks one by taking its column away.
fn unknown_filter_columns(table: &TablePlan) -> Vec<Finding> {
    let schema = &table.schema;

    let mut findings = Vec::new();
    for filter in &table.filters {
        for column in columns_in_condition(&filter.cql) {
            if schema.position(&column).is_some() {
                continue;
            }

            let message = format!(
                "`where` cannot be used: column `{}` is not in {}",
                name::show(&column),
                schema.name
            );
            let known = schema.columns.iter().map(|known| known.name.as_str());
            let hint = suggest::name_hint(&column, known);
            findings.push(Finding::error(message).at(&filter.place).hint(hint));
        }
    }
    findings
}
