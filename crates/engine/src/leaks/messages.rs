//! Says what the leak search has found, and prints the lines that fix it. No message quotes a value.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::{
    Finding,
    cql::{CqlType, TableName, name},
    text::{count, list},
};
use cassmask_rules::{
    discover,
    plan::{
        TablePlan,
        fields::{Found, HitPlace, Seen, Site},
    },
    yaml::quote_name,
};

use super::tables::JobTable;
use crate::{
    failure::Failure,
    job::{Job, OnLeak},
    run::search::SearchedTable,
};

/// How many paths a message names. Its hint has them all.
const MAX_NAMED_PATHS: usize = 5;

/// Writes lines as the job's ruleset takes them.
pub struct Fixes {
    keyspace: String,
    tables_with_tasks: BTreeSet<TableName>,
    /// Only then can a counter table get masked keys.
    reads_backup: bool,
}

/// One finding for each place that has hits which `allow` does not name.
pub fn hits(
    table: &JobTable,
    found: &Found,
    origins: &[String],
    on_leak: OnLeak,
    fixes: &Fixes,
) -> Vec<Finding> {
    let mut by_site = BTreeMap::<&Site, Vec<(&HitPlace, &Seen)>>::new();
    for (place, seen) in &found.hits {
        if place.exception.is_none() {
            by_site.entry(&place.site).or_default().push((place, seen));
        }
    }

    let plan = &table.plan;
    let mut findings = Vec::new();
    for (site, hits) in by_site {
        let keys_of = if site.is_key { "the keys of " } else { "" };
        let path = site.show(&plan.schema);
        let counts = hits.iter().map(|(place, seen)| tally(place, seen, origins));
        let token = hits.iter().map(|(_, seen)| seen.token).min().unwrap_or(0);
        let message = format!(
            "personal data is left in {keys_of}{}.{path}: {}; one row is at token {token}",
            table.name(),
            list(counts)
        );

        let quoted_at = hits.iter().filter_map(|(place, _)| place.quoted_at).min();
        let kinds: BTreeSet<_> = hits.iter().map(|(place, _)| place.kind).collect();
        let hint = format!(
            "`{}` finds that row. {}\nIf it is no leak, say why:\nallow:\n  {}: \
             {{kinds: [{}], reason: WHY}}",
            where_token(plan, token),
            fixes.masking(plan, &site.for_transform(quoted_at)),
            quote_name(&format!("{}.{path}", fixes.table(table.name()))),
            list(kinds)
        );

        let finding = match on_leak {
            OnLeak::Refuse => Finding::error(message),
            OnLeak::Warn => Finding::warning(message),
        };
        findings.push(finding.hint(hint));
    }
    findings
}

fn tally(place: &HitPlace, seen: &Seen, origins: &[String]) -> String {
    let values = count(seen.count, "value");
    let kind = place.kind;
    match place.origin.and_then(|origin| origins.get(origin as usize)) {
        Some(origin) => format!("{values} of kind {kind} from {origin}"),
        None => format!("{values} of kind {kind} that no rule saw"),
    }
}

fn where_token(plan: &TablePlan, token: i64) -> String {
    let key = plan.schema.partition_key().iter();
    let key = list(key.map(|column| name::show(&column.name)));
    format!("WHERE token({key}) = {token}")
}

pub fn undecided(table: &JobTable, found: &Found, fixes: &Fixes) -> Option<Finding> {
    let plan = &table.plan;
    let token = found.undecided.values().map(|seen| seen.token).min()?;
    let sites = found.undecided.keys();
    let paths: BTreeSet<String> = sites.map(|site| site.show(&plan.schema)).collect();

    let named = paths.iter().take(MAX_NAMED_PATHS);
    let mut examples = list(named.map(|path| format!("{}.{path}", table.name())));
    if paths.len() > MAX_NAMED_PATHS {
        examples += ", ...";
    }
    let message = format!(
        "no mask and no line under `keep` covers {}: {examples}",
        count(paths.len(), "JSON path")
    );

    let hint = format!(
        "`{}` finds such a row. Give a transform to each path that holds personal data, and add \
         the others to the table's line under `keep`:\nkeep:\n  {}: [{}]\n\
         Or decide them all at once, with `others: mask` or `others: keep` on the `json` mask.",
        where_token(plan, token),
        quote_name(&fixes.table(table.name())),
        list(paths.iter().map(|path| quote_name(path)))
    );
    Some(Finding::error(message).hint(hint))
}

/// A place with hits has a finding already.
pub fn looks_personal(table: &SearchedTable) -> Vec<Finding> {
    let mut findings = Vec::new();
    for personal in &table.looks_personal {
        let mut paths_with_hits = table.hits.iter().map(|hit| &hit.path);
        if paths_with_hits.any(|path| *path == personal.path) {
            continue;
        }
        findings.push(discover::looks_personal_warning(
            &personal.path,
            &personal.evidence,
        ));
    }
    findings
}

/// `scrub` would leave the people of the tables whose originals are `gone`, and no search would see them.
pub fn cannot_scrub(tables: &[JobTable], gone: &[String]) -> Option<Finding> {
    let is_scrubbed = |table: &&JobTable| !table.is_masked_already && table.plan.uses_scrub();
    let scrubbed: Vec<_> = tables
        .iter()
        .filter(is_scrubbed)
        .map(JobTable::name)
        .collect();
    if scrubbed.is_empty() || gone.is_empty() {
        return None;
    }

    let message = format!(
        "`scrub` in {} needs the originals of {}, which an earlier run has masked",
        list(scrubbed),
        list(gone)
    );
    let hint = "restore all of the tables, and run the job again; with `on_leak: warn` the run \
                goes on, and leaves those originals in the text";
    Some(Finding::error(message).hint(hint))
}

pub fn changed_since_search(mut failure: Failure) -> Failure {
    let hint = "the table was clean when it was searched, and has been written to since; \
                run the job again to see what is in it";
    failure.error.hint = Some(hint.into());
    failure
}

impl Fixes {
    pub fn new(job: &Job) -> Self {
        let ruleset = &job.rules.ruleset;
        let tables = ruleset.tasks.iter().map(|task| task.table.clone());
        Self {
            keyspace: ruleset.keyspace.clone(),
            tables_with_tasks: tables.collect(),
            reads_backup: job.backup().is_some(),
        }
    }

    fn table(&self, table: &TableName) -> String {
        if table.keyspace == self.keyspace {
            name::show(&table.table)
        } else {
            table.to_string()
        }
    }

    /// How to have the place masked.
    fn masking(&self, plan: &TablePlan, site: &Site) -> String {
        let table = quote_name(&self.table(&plan.schema.name));
        let column = &plan.schema.columns[site.column];
        let planned = &plan.columns[site.column];

        if plan.schema.is_counter() && !self.reads_backup {
            return format!(
                "A counter table cannot be masked, so empty it with this task:\n  \
                 - {{type: truncate_table, table: {table}}}"
            );
        }

        let mask = mask_for(&column.ty, column.is_key());
        if planned.masked {
            return format!(
                "To replace it, {}",
                self.addition(plan, site, mask, &planned.name)
            );
        }

        let rule = format!("{{column: {}, masks: [{mask}]}}", quote_name(&planned.name));
        let lead = if column.is_key() {
            "To replace it, give the column the one-to-one mask that its values have elsewhere. \
             Or take it from `keep`, and add"
        } else {
            "To replace it, take the column from `keep`, and add"
        };
        if self.tables_with_tasks.contains(&plan.schema.name) {
            format!("{lead} this rule to the table's task:\n  - {rule}")
        } else {
            format!("{lead} this task:\n  - {{type: mask_table, table: {table}, rules: [{rule}]}}")
        }
    }

    /// What to add to the rule of a column that is masked in part.
    fn addition(&self, plan: &TablePlan, site: &Site, mask: &str, column: &str) -> String {
        let mask = if site.is_key {
            format!("{{type: map_keys, masks: [{mask}]}}")
        } else {
            mask.to_owned()
        };
        let is_taken_apart = !plan.columns[site.column].fields.is_empty();
        if site.path.is_empty() || !is_taken_apart {
            return format!("add this to the masks of `{column}`:\n  - {mask}");
        }

        let path = list(site.members().map(quote_name));
        format!(
            "take the path from `keep`, and add this to the `transforms` of `{column}`:\n  \
             - {{path: [{path}], on_missing: skip, masks: [{mask}]}}"
        )
    }
}

fn mask_for(ty: &CqlType, is_key: bool) -> &'static str {
    match ty {
        CqlType::Uuid | CqlType::TimeUuid => "{type: imitate_uuid}",
        CqlType::Inet => "{type: imitate_inet}",
        CqlType::Decimal => "{type: imitate}",
        _ if ty.is_integer() || (is_key && ty.is_text()) => "{type: imitate_unique}",
        _ => "{type: scrub}",
    }
}
