//! What a copy job needs of its source and its target.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::{ddl::Definition, figures::Figure, ledger};
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    secret::Secret,
    text::{count, list},
};
use cassmask_rules::plan::{self, TableAction, TablePlan};

use super::{checks::Checks, copy_target};
use crate::{
    claims::manifest::Manifest,
    cluster::ClusterHandle,
    failure::{During, Failure},
    job::OnDenylisted,
    preflight::in_place::Checked,
    run::report::{Outcome, Step},
};

pub struct Origins {
    /// By the table that each is copied to. A table that only the target has is not among them.
    pub tables: BTreeMap<TableName, Arc<TableSchema>>,
    /// What the target lacks, with the keyspace that has it and the one that is to get it.
    pub missing: Vec<(Definition, String, String)>,
    /// By source table, the generation of the receipt that a job of ours has left there.
    pub generations: BTreeMap<TableName, u64>,
}

pub async fn check(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    secret: &Secret,
) -> Result<(Checked, Origins), Failure> {
    let (handle, job) = (checks.handle, checks.job);
    let _timer = handle.log.step(Step::Check, None);
    let source_of = |keyspace: &String| {
        job.source
            .as_ref()
            .filter(|_| *keyspace == job.keyspace)
            .map_or(keyspace.clone(), |it| it.keyspace.clone())
    };
    let names = job.rules.ruleset.keyspaces();
    let (mut origins, mut renamed, mut targets) = (
        Origins {
            tables: BTreeMap::new(),
            missing: Vec::new(),
            generations: BTreeMap::new(),
        },
        BTreeMap::new(),
        BTreeMap::new(),
    );
    let is_one_cluster = source
        .cluster
        .nodes()
        .iter()
        .any(|node| handle.cluster.nodes().iter().any(|it| it.id == node.id));
    for keyspace in &names {
        if is_one_cluster && names.iter().any(|other| source_of(other) == *keyspace) {
            checks.refuse(
                format!(
                    "keyspace {} is both source and target",
                    name::show(keyspace)
                ),
                "copy to another keyspace or cluster, or remove `source` to mask in place",
            );
        }
        let (from, to) = (
            checks.keyspace(source, &source_of(keyspace)).await?,
            checks.keyspace(handle, keyspace).await?,
        );
        let Some(from) = from else { continue };
        let mut tables = BTreeMap::new();
        for schema in from.user_tables() {
            let name = TableName::new(keyspace, &schema.name.table);
            tables.insert(
                name.table.clone(),
                Arc::new(TableSchema {
                    name: name.clone(),
                    ..TableSchema::clone(schema)
                }),
            );
            origins.tables.insert(name, schema.clone());
        }
        for schema in to.iter().flat_map(KeyspaceSchema::user_tables) {
            tables
                .entry(schema.name.table.clone())
                .or_insert_with(|| schema.clone());
        }
        renamed.insert(
            keyspace.clone(),
            KeyspaceSchema {
                name: keyspace.clone(),
                tables,
                ..from.clone()
            },
        );
        targets.extend(to.map(|to| (keyspace.clone(), (from, to))));
    }
    let (plans, mut tasks) = (checks.plan(&renamed, secret), Vec::new());
    plans.iter().for_each(|plan| {
        handle.log.table(&plan.schema.name, |table| {
            table.columns = plan.columns.iter().map(Into::into).collect()
        })
    });
    plans
        .iter()
        .for_each(|plan| check_tasks(checks, plan, origins.tables.contains_key(&plan.schema.name)));
    if !checks.cluster().await {
        return Ok((Checked { plans, tasks }, origins));
    }
    for (from, to) in targets.values() {
        checks.writable(to).await?;
        compare(checks, from, to);
        check_source(checks, source, from, &mut origins).await?;
        let present = handle
            .cluster
            .definitions(&to.name)
            .await
            .during("describe", &to.name)?;
        let is_missing = |it: &Definition| {
            let is_there = present
                .iter()
                .any(|other| (&other.kind, &other.name) == (&it.kind, &it.name));
            ["type", "table", "index", "materialized_view"].contains(&it.kind.as_str())
                && !is_there
                && !name::is_our_table(&it.name)
        };
        let definitions = source
            .cluster
            .definitions(&from.name)
            .await
            .during("describe", &from.name)?;
        origins.missing.extend(
            definitions
                .into_iter()
                .filter(is_missing)
                .map(|it| (it, from.name.clone(), to.name.clone())),
        );
    }
    for plan in &plans {
        let name = &plan.schema.name;
        let Some((_, target)) = targets.get(&name.keyspace) else {
            continue;
        };
        let origin = origins.tables.get(name);
        if let Some(origin) = origin {
            check_origin(checks, source, origin, plan).await?;
        } else if plan.action != TableAction::Empty {
            handle.log.set_outcome(name, Outcome::Kept);
            continue;
        }

        let existing = target.tables.get(&name.table);
        let mut task = checks.assign(plan.clone(), existing).await?;
        if let Some(existing) = existing
            && checks.probed(
                handle,
                handle.cluster.try_select(existing, true).await,
                "SELECT",
                &name.keyspace,
            )
        {
            copy_target::check(checks, &mut task, existing, origin.is_some(), secret).await?;
        }
        tasks.push(task);
    }
    Ok((Checked { plans, tasks }, origins))
}

/// What a copy needs of the ruleset, beyond what a run in place does.
fn check_tasks(checks: &mut Checks<'_>, plan: &TablePlan, is_in_source: bool) {
    let table = &plan.schema.name;
    if !is_in_source && plan.action == TableAction::Mask {
        checks.refuse(
            format!(
                "only the target has {table}, and a copy masks only what it reads from its source"
            ),
            "drop the table, or give it a `truncate_table` task, or list its columns under `keep`",
        );
    }
    if !is_in_source && plan.action == TableAction::Keep {
        checks.findings.push(Finding::warning(format!(
            "only the target has {table}, which is left as it is"
        )));
    }

    for filter in plan.filters.iter().filter(|filter| filter.others.is_none()) {
        let message = format!(
            "the task does not say what becomes of the rows of {table} that `where` does not select"
        );
        let hint = "add `others: drop` to leave them out of the copy, or `others: keep` to copy them unmasked";
        checks
            .findings
            .push(Finding::error(message).at(&filter.place).hint(hint));
    }
}

/// Whether every row of the source keyspace can be read, and no job of ours has left a table of it incomplete.
async fn check_source(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    keyspace: &KeyspaceSchema,
    origins: &mut Origins,
) -> Result<(), Failure> {
    let Some(table) = keyspace.user_tables().next() else {
        return Ok(());
    };
    let is_up = source
        .cluster
        .roll_call()
        .await
        .iter()
        .all(|(_, answer)| answer.is_ok());
    let answer = match is_up && !source.cluster.config.direct {
        true => source.cluster.try_select(table, false).await,
        false => source.cluster.try_each_replica_set(table).await,
    };
    if !checks.probed(source, answer, "SELECT", &keyspace.name) {
        return Ok(());
    }

    let ledger = crate::claims::ledger::read(&source.cluster, &keyspace.name, source.retry()).await;
    for (table, entry) in ledger.during("read the claims in", &keyspace.name)? {
        let name = TableName::new(&keyspace.name, &table);
        if !keyspace.tables.contains_key(&table) || !entry.shows_incomplete_table() {
            origins
                .generations
                .extend(entry.receipt.map(|receipt| (name, receipt.generation)));
        } else if let Some(Manifest { run, job, .. }) = &entry.manifest {
            let message =
                format!("the source's table {name} is being written by run {run} of job {job}");
            checks.refuse_for_now(message, "let that run finish first");
        } else {
            let ledger = ledger::name(&keyspace.name);
            checks.refuse(
                format!("the source's table {name} was left incomplete by the last job that wrote it"),
                format!("run that job again; or, if the table has been restored since: DELETE FROM {ledger} WHERE table_name = '{table}';"),
            );
        }
    }

    if source.page_rows.is_none() && source.largest_partition(&table.name).await.is_none() && is_up
    {
        let message = "the source does not show the sizes of its partitions, so it is read slowly, in small pages";
        let grant = source
            .cluster
            .grant("SELECT", Figure::LargestPartition.view());
        checks.note_once(Finding::warning(message).hint(grant));
    }
    Ok(())
}

/// What reading one table of the source needs.
async fn check_origin(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    origin: &Arc<TableSchema>,
    plan: &TablePlan,
) -> Result<(), Failure> {
    if plan.action == TableAction::Keep {
        checks.findings.extend(plan::readable(origin));
    }
    checks.readable(source, origin, plan, false).await?;

    if plan.action != TableAction::Empty {
        let denied = source.denied_tokens(origin).await;
        checks.findings.extend(denied_in_source(
            &origin.name,
            &denied,
            checks.job.on_denylisted,
        ));
    }
    Ok(())
}

/// None if the table has no denied partition.
pub fn denied_in_source(
    table: &TableName,
    tokens: &[i64],
    policy: OnDenylisted,
) -> Option<Finding> {
    if tokens.is_empty() {
        return None;
    }
    let partitions = format!(
        "{} (token {})",
        count(tokens.len(), "denylisted partition"),
        list(tokens.iter().take(20))
    );

    Some(match policy {
        OnDenylisted::Drop => Finding::warning(format!("{table} is copied without {partitions}")),
        OnDenylisted::Refuse => Finding::error(format!(
            "{table} has {partitions}, which cannot be read"
        ))
        .hint("lift the block, or accept a copy without those rows with `on_denylisted: drop`"),
    })
}

fn compare(checks: &mut Checks<'_>, from: &KeyspaceSchema, to: &KeyspaceSchema) {
    for (udt, _) in from
        .udts
        .iter()
        .filter(|(udt, fields)| to.udts.get(*udt).is_some_and(|others| others != *fields))
    {
        let fields = |keyspace: &KeyspaceSchema| {
            list(
                keyspace.udts[udt]
                    .iter()
                    .map(|(field, ty)| format!("{field} {ty}")),
            )
        };
        checks.refuse(
            format!(
                "type {udt} differs: the source has ({}), the target ({})",
                fields(from),
                fields(to)
            ),
            "alter or drop the target's type",
        );
    }
    for source in from.user_tables() {
        let has_vectors = source
            .shape()
            .iter()
            .any(|column| column.contains("vector<"));
        if (has_vectors || source.indexes.iter().any(|it| it.storage_attached))
            && !checks.handle.cluster.has_element_times()
        {
            checks.refuse(
                format!(
                    "{} has a vector or a storage-attached index, which Cassandra 4.1 lacks",
                    source.name
                ),
                "copy to Cassandra 5.0",
            );
        }
        let Some(target) = to.tables.get(&source.name.table) else {
            continue;
        };
        let hint = format!(
            "alter {0} to match, or drop it: the job then creates it",
            target.name
        );
        if source.shape() != target.shape() || target.compact != source.compact {
            let only = |a: &TableSchema, b: &TableSchema| {
                Some(list(
                    a.shape().into_iter().filter(|it| !b.shape().contains(it)),
                ))
                .filter(|it| !it.is_empty())
            };
            let sides = [
                ("source", only(source, target)),
                ("target", only(target, source)),
            ]
            .map(|(side, it)| it.map(|it| format!("only the {side} has {it}")));
            let difference = Some(sides.into_iter().flatten().collect::<Vec<_>>().join("; "))
                .filter(|it| !it.is_empty());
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
            target.position(column).is_some()
                && !source
                    .dropped
                    .iter()
                    .any(|(it, at)| it == column && at >= time)
        };
        for (column, _) in target.dropped.iter().filter(hides) {
            checks.refuse(format!("column `{column}` of {} was dropped and added again, so it would discard cells with older write times", target.name), &hint);
        }
    }
}
