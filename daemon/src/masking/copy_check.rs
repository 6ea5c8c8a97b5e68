//! What a copy job needs of its source and its target.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_core::{
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    manifest::Phase,
    plan::{self, Action},
    secret::Secret,
};
use cassmask_schemas::{
    Finding,
    run::Step,
    text::{count, list},
};

use super::{
    check::Checks,
    failure::{During, Failure},
    in_place::Checked,
    site::Site,
};
use crate::cassandra::{ddl::Definition, scan::Level};

pub struct Origins {
    /// By the table that each is copied to.
    pub tables: BTreeMap<TableName, Arc<TableSchema>>,
    /// What the target lacks, with the keyspace that has it and the one that is to get it.
    pub missing: Vec<(Definition, String, String)>,
}

pub async fn check(checks: &mut Checks<'_>, source: &Site, secret: &Secret) -> Result<(Checked, Origins), Failure> {
    let (site, job) = (checks.site, checks.job);
    let _timer = site.journal.step(Step::Check, None);
    let source_of = |keyspace: &String| {
        job.source().filter(|_| *keyspace == job.file.keyspace).map_or(keyspace.clone(), |(_, it)| it.into())
    };
    let names = job.rules.ruleset.keyspaces();
    let (mut origins, mut renamed, mut targets) =
        (Origins { tables: BTreeMap::new(), missing: Vec::new() }, BTreeMap::new(), BTreeMap::new());
    let is_one_cluster =
        source.cluster.nodes().iter().any(|node| site.cluster.nodes().iter().any(|it| it.id == node.id));
    for keyspace in &names {
        if is_one_cluster && names.iter().any(|other| source_of(other) == *keyspace) {
            checks.refuse(
                format!("keyspace {} is both source and target", name::show(keyspace)),
                "copy to another keyspace or cluster, or remove `source` to mask in place",
            );
        }
        let (from, to) = (checks.keyspace(source, &source_of(keyspace)).await?, checks.keyspace(site, keyspace).await?);
        let Some(from) = from else { continue };
        let mut tables = BTreeMap::new();
        for schema in from.user_tables() {
            let name = TableName::new(keyspace, &schema.name.table);
            tables
                .insert(name.table.clone(), Arc::new(TableSchema { name: name.clone(), ..TableSchema::clone(schema) }));
            origins.tables.insert(name, schema.clone());
        }
        renamed.insert(keyspace.clone(), KeyspaceSchema { name: keyspace.clone(), tables, ..from.clone() });
        targets.extend(to.map(|to| (keyspace.clone(), (from, to))));
    }
    let (plans, mut assignments) = (checks.plan(&renamed, secret), Vec::new());
    plans.iter().for_each(|plan| site.journal.table(&plan.schema.name, |table| table.columns = plan.columns.clone()));
    if !checks.cluster().await {
        return Ok((Checked { plans, assignments }, origins));
    }
    for (from, to) in targets.values() {
        checks.writable(to).await?;
        compare(checks, from, to);
        let ledger = source.cluster.ledger(&from.name, source.pace()).await.unwrap_or_default();
        for (table, _) in ledger.iter().filter(|(_, it)| {
            it.manifest.as_ref().is_some_and(|it| matches!(it.phase, Phase::Truncating | Phase::Copying))
        }) {
            checks.refuse(
                format!("the source's table {table} is being masked in place, and is incomplete"),
                "let that run finish first",
            );
        }
        let present = site.cluster.definitions(&to.name).await.during("describe", &to.name)?;
        let is_missing = |it: &Definition| {
            let is_there = present.iter().any(|other| (&other.kind, &other.name) == (&it.kind, &it.name));
            ["type", "table", "index", "materialized_view"].contains(&it.kind.as_str())
                && !is_there
                && !name::is_our_table(&it.name)
        };
        let definitions = source.cluster.definitions(&from.name).await.during("describe", &from.name)?;
        origins
            .missing
            .extend(definitions.into_iter().filter(is_missing).map(|it| (it, from.name.clone(), to.name.clone())));
    }
    for plan in &plans {
        let (name, origin) = (&plan.schema.name, &origins.tables[&plan.schema.name]);
        let Some((_, target)) = targets.get(&name.keyspace) else { continue };
        if plan.action == Action::Keep {
            checks.findings.extend(plan::readable(origin));
        }
        checks.readable(source, origin, plan, false).await?;
        let existing = target.tables.get(&name.table);
        let assignment = checks.assign(plan.clone(), existing).await?;
        if let Some(existing) = existing
            && checks.probed(site, site.cluster.try_select(existing, true).await, "SELECT", &name.keyspace)
        {
            let scanner = site.scanner(&existing.keys_only().into(), &[], Level::LocalQuorum).await?;
            let first =
                scanner.sample(&scanner.ranges(1, &assignment.denied), 1, site.pace()).await.during("read", name)?;
            checks.truncation(
                &assignment,
                existing,
                assignment.earlier.is_none() && first.iter().any(|(rows, _)| !rows.is_empty()),
            );
        }
        assignments.push(assignment);
    }
    Ok((Checked { plans, assignments }, origins))
}

fn compare(checks: &mut Checks<'_>, from: &KeyspaceSchema, to: &KeyspaceSchema) {
    for (udt, _) in from.udts.iter().filter(|(udt, fields)| to.udts.get(*udt).is_some_and(|others| others != *fields)) {
        let fields =
            |keyspace: &KeyspaceSchema| list(keyspace.udts[udt].iter().map(|(field, ty)| format!("{field} {ty}")));
        checks.refuse(
            format!("type {udt} differs: the source has ({}), the target ({})", fields(from), fields(to)),
            "alter or drop the target's type",
        );
    }
    for source in from.user_tables() {
        let has_vectors = source.shape().iter().any(|column| column.contains("vector<"));
        if (has_vectors || source.indexes.iter().any(|it| it.storage_attached))
            && !checks.site.cluster.has_element_times()
        {
            checks.refuse(
                format!("{} has a vector or a storage-attached index, which Cassandra 4.1 lacks", source.name),
                "copy to Cassandra 5.0",
            );
        }
        let Some(target) = to.tables.get(&source.name.table) else { continue };
        let hint = format!("alter {0} to match, or drop it: the job then creates it", target.name);
        if source.shape() != target.shape() || target.compact != source.compact {
            let only = |a: &TableSchema, b: &TableSchema| {
                Some(list(a.shape().into_iter().filter(|it| !b.shape().contains(it)))).filter(|it| !it.is_empty())
            };
            let sides = [("source", only(source, target)), ("target", only(target, source))]
                .map(|(side, it)| it.map(|it| format!("only the {side} has {it}")));
            let difference =
                Some(sides.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|it| !it.is_empty());
            checks.refuse(
                format!(
                    "{} differs from its source: {}",
                    target.name,
                    difference.unwrap_or("in the order of its key, or in its storage".into())
                ),
                &hint,
            );
        }
        let hides = |(column, time): &&(String, i64)| {
            target.position(column).is_some() && !source.dropped.iter().any(|(it, at)| it == column && at >= time)
        };
        for (column, _) in target.dropped.iter().filter(hides) {
            checks.refuse(format!("column `{column}` of {} was dropped and added again, so it would discard cells with older write times", target.name), &hint);
        }
    }
    let extra: Vec<_> =
        to.user_tables().filter(|it| !from.tables.contains_key(&it.name.table)).map(|it| &it.name).collect();
    if !extra.is_empty() {
        checks.findings.push(Finding::warning(format!(
            "the source lacks {} of the target, left as found: {}",
            count(extra.len(), "table"),
            list(extra)
        )));
    }
}
