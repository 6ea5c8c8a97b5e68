//! The record with which a run begins.

use cassmask_engine::{
    job::Input,
    run::{
        record::{Options, RunRecord},
        report::Run,
    },
};
use cassmask_model::{cql::name, text::list};
use jiff::Timestamp;

use crate::config::JobConfig;

pub fn new_record(number: u64, job: &JobConfig, started_by: &str, options: Options) -> RunRecord {
    let started_at = Timestamp::now();
    let run = Run {
        id: number.to_string(),
        job: job.name.clone(),
        cluster: job.cluster.clone(),
        keyspace: name::show(&job.keyspace),
        source: recorded_source(job),
        output: recorded_output(job, started_at),
        started_by: started_by.into(),
        started_at,
        ruleset_hash: Some(job.rules.hash.clone()),
        ..Run::default()
    };

    RunRecord {
        number,
        run,
        options,
        keyspaces: job.rules.ruleset.keyspaces(),
        ..RunRecord::default()
    }
}

/// Whether a new run of the job would have the cluster, keyspace, source and output that this run had.
pub fn has_same_location(job: &JobConfig, run: &Run) -> bool {
    run.cluster == job.cluster
        && run.keyspace == name::show(&job.keyspace)
        && run.source == recorded_source(job)
        && run.output == recorded_output(job, run.started_at)
}

fn recorded_source(job: &JobConfig) -> Option<String> {
    let source = job.source.as_ref()?;
    let keyspace = name::show(&source.keyspace);

    Some(match &source.input {
        Input::Cluster { name, .. } => format!("{name}/{keyspace}"),
        Input::Backup(backup) => format!("{keyspace} in {}", list(&backup.locations)),
    })
}

fn recorded_output(job: &JobConfig, started_at: Timestamp) -> Option<String> {
    let output = job.output.as_ref()?.for_run(started_at);
    Some(output.location.to_string())
}
