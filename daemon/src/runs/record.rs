//! The record with which a run begins.

use cassmask_engine::run::{
    record::{Options, RunRecord},
    report::Run,
};
use cassmask_model::cql::name;
use jiff::Timestamp;

use crate::config::JobConfig;

pub fn new_record(number: u64, job: &JobConfig, started_by: &str, options: Options) -> RunRecord {
    let run = Run {
        id: number.to_string(),
        job: job.name.clone(),
        cluster: job.file.cluster.clone(),
        keyspace: name::show(&job.file.keyspace),
        source: recorded_source(job),
        started_by: started_by.into(),
        started_at: Timestamp::now(),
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

/// Whether a new run of the job would have the cluster, keyspace and source that this run had.
pub fn has_same_location(job: &JobConfig, run: &Run) -> bool {
    run.cluster == job.file.cluster
        && run.keyspace == name::show(&job.file.keyspace)
        && run.source == recorded_source(job)
}

fn recorded_source(job: &JobConfig) -> Option<String> {
    let (cluster, keyspace) = job.source()?;
    Some(format!("{cluster}/{}", name::show(keyspace)))
}
