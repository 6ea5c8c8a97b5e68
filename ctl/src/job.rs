//! `job` and `discover`.

use std::path::PathBuf;

use cassmask_model::text::{count, grouped};
use cassmask_schemas::{
    Code, Duration, Error, Finding,
    job::{self, Freshness, Job, PlannedTable},
};
use clap::{Args, Subcommand};

use crate::{
    Context, follow,
    output::{or_dash, paragraphs, table, time},
};

#[derive(Subcommand)]
#[command(before_help = "Example:\n  cassmaskctl job plan nightly && cassmaskctl job run nightly")]
pub enum Command {
    /// List the jobs, with their last result and next firing
    List,
    /// Run every check and mask a sample, without writing anything
    Plan {
        /// The job's name
        job: String,
        /// Show each sample's unmasked value beside it
        #[arg(long)]
        show_originals: bool,
    },
    /// Run a job now, first finishing what an interrupted run left. Ctrl-C only detaches
    Run {
        /// The job's name
        job: String,
        /// Return at once
        #[arg(long)]
        detach: bool,
        /// Refuse unless every table is unmasked, as after a restore
        #[arg(long)]
        expect_fresh: bool,
        /// Finish tables that a daemon with another state_dir left incomplete
        #[arg(long)]
        take_over: bool,
        /// Mask every table, whatever its receipt says
        #[arg(long, conflicts_with = "expect_fresh")]
        assume_fresh: bool,
        /// Let a copy job replace tables whose rows no copy has written
        #[arg(long)]
        overwrite: bool,
    },
    /// Exit 0 if the last run is recent and left every table masked, and a sample shows no originals
    Check {
        /// The job's name
        job: String,
        /// How recent
        #[arg(long, value_name = "DURATION")]
        max_age: Duration,
    },
    /// Stop the schedule from firing, also over a restart
    Pause {
        /// The job's name
        job: String,
    },
    /// Let the schedule fire again
    Unpause {
        /// The job's name
        job: String,
    },
}

#[derive(Args)]
#[command(before_help = "Example:\n  cassmaskctl discover shop > shop.yaml")]
pub struct Discover {
    /// The keyspace
    keyspace: String,
    /// Print only what this ruleset leaves undecided
    #[arg(long, value_name = "FILE")]
    ruleset: Option<PathBuf>,
    /// The same, with the ruleset and libraries of this job
    #[arg(long, conflicts_with = "ruleset")]
    job: Option<String>,
}

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    let Context { client, output, .. } = context;
    match command {
        Command::List => output.show(&client.call(job::List {}).await?, |jobs| {
            if jobs.is_empty() {
                "No job is configured.".into()
            } else {
                overview(jobs)
            }
        }),
        Command::Plan {
            job,
            show_originals,
        } => {
            let plan = client
                .call(job::Plan {
                    job,
                    show_originals,
                })
                .await?;
            output.show(&plan, |plan| paragraphs(plan.tables.iter().map(planned)))?;
            output.findings(&plan.findings);
            let is_refused = plan.findings.iter().any(Finding::is_error);
            output.say(format!(
                "A run would {}. Nothing was changed.",
                if is_refused { "be refused" } else { "go ahead" }
            ));
            Ok(if is_refused {
                Code::Refused.exit_code()
            } else {
                0
            })
        }
        Command::Run {
            job,
            detach,
            expect_fresh,
            take_over,
            assume_fresh,
            overwrite,
        } => {
            let run = client
                .call(job::Start {
                    job,
                    expect_fresh,
                    take_over,
                    assume_fresh,
                    overwrite,
                })
                .await?;
            if detach {
                follow::detach(&run, context)
            } else {
                follow::to_the_end(run, None, context).await
            }
        }
        Command::Check { job, max_age } => {
            let freshness = client
                .call(job::Check {
                    job: job.clone(),
                    max_age,
                })
                .await?;
            output.findings(&freshness.findings);
            output.show(&freshness, |freshness| answer(&job, freshness))?;
            Ok(u8::from(!freshness.ok))
        }
        Command::Pause { job } => output.show(&client.call(job::Pause { job }).await?, |job| {
            format!("Job {} is paused: its schedule does not fire.", job.name)
        }),
        Command::Unpause { job } => output.show(&client.call(job::Unpause { job }).await?, |job| {
            match job.next_run {
                Some(at) => format!("Job {} fires next at {}.", job.name, time(at)),
                None => format!("Job {} is not paused, and has no schedule.", job.name),
            }
        }),
    }
}

fn answer(job: &str, freshness: &Freshness) -> String {
    let last = freshness.run.as_ref().zip(freshness.finished_at);
    let reason = freshness.findings.iter().find(|finding| finding.is_error());

    match (reason, last) {
        (None, Some((run, at))) if freshness.sampled_rows == 0 => {
            format!(
                "Yes, but there are no rows to mask: run {run} of {job} ended at {}, and its tables are empty.",
                time(at)
            )
        }
        (None, Some((run, at))) => format!(
            "Yes: run {run} of {job} left every table masked at {}, and a sample of {} shows no originals.",
            time(at),
            count(freshness.sampled_rows, "row")
        ),
        _ => format!(
            "No: {}.",
            reason.map_or("no run has left every table masked", |reason| &reason
                .message)
        ),
    }
}

pub fn overview(jobs: &[Job]) -> String {
    let row = |job: &Job| {
        let last = job.last_run.as_ref().map(|run| {
            format!(
                "{}: {}, {}",
                run.id,
                run.state,
                time(run.finished_at.unwrap_or(run.started_at))
            )
        });
        let schedule = job
            .schedule
            .as_ref()
            .zip(job.timezone.as_ref())
            .map(|(schedule, zone)| format!("{schedule} {zone}"));
        let next = if job.paused {
            "paused".into()
        } else {
            or_dash(job.next_run.map(time))
        };
        [
            job.name.clone(),
            format!("{}/{}", job.cluster, job.keyspace),
            or_dash(schedule),
            or_dash(last),
            next,
        ]
    };
    table(
        ["JOB", "KEYSPACE", "SCHEDULE", "LAST RUN", "NEXT RUN"],
        jobs.iter().map(row),
    )
}

fn planned(plan: &PlannedTable) -> String {
    let row = |it: &job::PlannedColumn| {
        let sample = |it: &job::Sample| {
            it.original.as_ref().map_or(it.masked.clone(), |original| {
                format!("{original} -> {}", it.masked)
            })
        };
        let samples = it
            .samples
            .iter()
            .map(sample)
            .collect::<Vec<_>>()
            .join(" | ");
        [
            it.column.name.clone(),
            it.column.cql_type.clone(),
            it.column.treatment.clone(),
            samples,
        ]
    };
    let staging = match plan.estimated_staging_bytes {
        0 => String::new(),
        bytes => format!(
            ", {} KiB of staging, {} KiB of a node's disk at the peak",
            grouped(bytes.div_ceil(1024)),
            grouped(plan.estimated_peak_bytes.div_ceil(1024))
        ),
    };
    let columns = table(
        ["COLUMN", "TYPE", "TREATMENT", "SAMPLES"],
        plan.columns.iter().map(row),
    );
    format!(
        "{}: {}, about {}{staging}\n{columns}",
        plan.name,
        plan.action,
        count(plan.estimated_rows, "row")
    )
}

pub async fn discover(
    Discover {
        keyspace,
        ruleset,
        job,
    }: Discover,
    context: &Context,
) -> Result<u8, Error> {
    let read = |path: &PathBuf| {
        let file = path.to_string_lossy();
        let bytes = cassmask_model::text::read_file(path)
            .map_err(|error| Error::new(Code::Usage, format!("cannot read {file}: {error}")))?;
        cassmask_model::text::decode(&file, &bytes).map_err(|finding| {
            let place = finding.place.unwrap_or_default();
            Error::new(Code::Usage, format!("{place}: {}", finding.message))
                .hint(finding.hint.unwrap_or_default())
        })
    };
    let request = job::Discover {
        keyspace,
        cluster: context.cluster.clone(),
        ruleset: ruleset.as_ref().map(read).transpose()?,
        job,
    };
    let discovery = context.client.call(request).await?;
    context
        .output
        .show(&discovery, |it| it.ruleset.trim_end().into())?;
    context.output.findings(&discovery.findings);
    Ok(0)
}
