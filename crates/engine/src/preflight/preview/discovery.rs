//! `discover`: samples a keyspace, and proposes rules for it.

use std::{collections::BTreeMap, io, sync::Arc};

use cassmask_model::{
    Code, Error, Finding,
    cql::{KeyspaceSchema, TableSchema},
    secret::Secret,
    text::count,
};
use cassmask_rules::{
    discover::{self, Discovery, Sample, Verdict},
    plan::Plan,
    ruleset::Ruleset,
};
use tokio::task::block_in_place;

use super::sampling::TableSample;
use crate::{
    cluster::ClusterHandle,
    environment::Environment,
    failure::{Cause, Failure},
    job::Job,
    preflight::schema::{missing_keyspace, read_keyspace},
    run::log::RunLog,
};

/// Proposes rules for what the ruleset in `text`, or else the job's, leaves undecided.
pub async fn discover(
    environment: &Environment,
    cluster: &str,
    keyspace: &str,
    text: Option<&str>,
    job: Option<&Job>,
) -> Result<Discovery, Error> {
    let log = Arc::new(RunLog::detached());
    let handle = ClusterHandle::open(environment, cluster, &log, None).await?;

    let Some(schema) = read_keyspace(&handle, keyspace).await? else {
        let finding = missing_keyspace(&handle, keyspace).await;
        return Err(Error {
            hint: finding.hint,
            ..Error::new(Code::Refused, finding.message)
        });
    };

    let mut samples = Vec::new();
    for table in schema.user_tables() {
        let sampled = TableSample::read(&handle, table).await?;
        samples.push(sampled.sample);
    }

    let ruleset = existing_ruleset(keyspace, text, job);
    if let Some(refusal) = Failure::refusal(&ruleset.findings, Cause::Permanent) {
        return Err(refusal.into());
    }

    let keyspaces = BTreeMap::from([(keyspace.to_owned(), schema)]);
    let discovery = block_in_place(|| propose(&ruleset, &keyspaces, &samples, job));
    Ok(discovery)
}

fn existing_ruleset(keyspace: &str, text: Option<&str>, job: Option<&Job>) -> Ruleset {
    let mut files = |name: &str| file_of(job, name);
    match (text, job) {
        (Some(text), _) => Ruleset::parse("ruleset", text.as_bytes(), keyspace, &mut files),
        (None, Some(job)) => job.rules.ruleset.moved_to(keyspace),
        (None, None) => Ruleset::default(),
    }
}

/// A ruleset that came with the request has no folder, so only a job's files can be named.
fn file_of(job: Option<&Job>, name: &str) -> io::Result<Arc<[u8]>> {
    match job {
        Some(job) => job.rules.file(name),
        None => Err(io::ErrorKind::NotFound.into()),
    }
}

fn propose(
    ruleset: &Ruleset,
    keyspaces: &BTreeMap<String, KeyspaceSchema>,
    samples: &[Sample],
    job: Option<&Job>,
) -> Discovery {
    let mut files = |name: &str| file_of(job, name);
    let plans = Plan::new(ruleset, keyspaces, &Secret::placeholder(), 0, &mut files).tables;
    let is_unlisted = |table: &TableSchema, index: usize| {
        plans.iter().any(|plan| {
            plan.schema.name == table.name && plan.unlisted.contains(&plan.columns[index].name)
        })
    };
    let discovery = discover::propose(samples, is_unlisted);

    let doubtful = discovery
        .columns
        .iter()
        .filter(|column| column.verdict == Verdict::Doubtful)
        .count();
    let mut findings = Vec::new();
    if doubtful > 0 {
        let columns = count(doubtful, "column");
        let message = format!("{columns} undecided; see the end of the ruleset");
        findings.push(Finding::warning(message));
    }

    Discovery {
        findings,
        ..discovery
    }
}
