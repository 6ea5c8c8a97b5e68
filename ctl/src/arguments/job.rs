//! The grammar of `job` and `discover`.

use std::path::PathBuf;

use cassmask_schemas::Duration;
use clap::{Args, Subcommand};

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
    Run(Run),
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

#[derive(Args, Default)]
#[group(skip)]
pub struct Run {
    /// The job's name
    pub job: String,
    /// Return at once
    #[arg(long)]
    pub detach: bool,
    /// Refuse unless every table is unmasked, as after a restore
    #[arg(long)]
    pub expect_fresh: bool,
    /// Finish tables that a daemon with another state_dir left incomplete
    #[arg(long)]
    pub take_over: bool,
    /// Mask every table, whatever its receipt says
    #[arg(long, conflicts_with = "expect_fresh")]
    pub assume_fresh: bool,
    /// Let a copy job replace tables whose rows no copy has written
    #[arg(long)]
    pub overwrite: bool,
}

#[derive(Args)]
#[command(before_help = "Example:\n  cassmaskctl discover shop crm > shop.yaml")]
pub struct Discover {
    /// The keyspaces. The first is the one that the ruleset's job reads
    #[arg(value_name = "KEYSPACE", required_unless_present = "job")]
    pub keyspaces: Vec<String>,
    /// Print only what this ruleset leaves undecided
    #[arg(long, value_name = "FILE", group = "existing")]
    pub ruleset: Option<PathBuf>,
    /// The same, with the ruleset and libraries of this job
    #[arg(long, group = "existing")]
    pub job: Option<String>,
    /// Add the proposal to that ruleset's file, keeping its comments and layout
    #[arg(long, requires = "existing")]
    pub update: bool,
    /// Sample a backup: a node's data directory, or a Medusa store. A path, s3://, gs:// or az://
    #[arg(long, value_name = "LOCATION", num_args = 1.., conflicts_with = "job", hide = true)]
    pub from: Vec<String>,
    /// The snapshot's tag, or the name of Medusa's backup. Default: the latest
    #[arg(long, requires = "from", hide = true)]
    pub name: Option<String>,
}
