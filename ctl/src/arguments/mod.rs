//! The command line's grammar. The doc comments here are the help texts, and the reference page is made from them.

pub mod denylist;
pub mod job;
pub mod run;

use std::path::PathBuf;

use cassmask_schemas::{DEFAULT_SOCKET, Duration};
use clap::{Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

const EXAMPLES: &str = "Examples:
  cassmaskctl job run nightly
  cassmaskctl denylist add shop.orders 42 --for 2h --reason 'hot partition'";

pub const EXIT_CODES: &str = "Exit codes:
  0 done, or already so     5 failed; nothing is lost
  1 a check says no         6 a run or a denylist change is incomplete
  2 usage                   7 timed out waiting
  3 cannot be reached       8 not allowed
  4 refused; no change      9 internal error";

/// Runs masking jobs and edits Cassandra's partition denylist, through cassmaskd.
#[derive(Parser)]
#[command(name = "cassmaskctl", version, before_help = EXAMPLES, after_help = EXIT_CODES)]
pub struct Arguments {
    /// The daemon's socket
    #[arg(long, global = true, help_heading = "Global options")]
    #[arg(value_name = "PATH", default_value = DEFAULT_SOCKET)]
    #[arg(env = "CASSMASK_SOCKET", hide_env_values = true)]
    pub socket: PathBuf,
    /// The cluster, where there are several
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Global options"
    )]
    pub cluster: Option<String>,
    /// Print one JSON value, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the clusters, the jobs, and whatever is wrong
    Status,
    /// Check every cluster and job, and print the fix for each finding
    Doctor,
    /// List, plan, run and check jobs
    #[command(subcommand)]
    Job(job::Command),
    /// Follow, resume and report on runs
    #[command(subcommand)]
    Run(run::Command),
    /// Sample keyspaces, and print a ruleset for them
    Discover(job::Discover),
    /// Block and unblock partitions on every node
    #[command(subcommand)]
    Denylist(denylist::Command),
    /// Wait until every denylist change up to ID is processed
    Sync {
        /// A change's id
        id: u64,
        /// How long to wait
        #[arg(long, value_name = "DURATION", default_value = "30s")]
        timeout: Duration,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print this reference
    #[command(hide = true)]
    Manual { format: ManualFormat },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ManualFormat {
    Markdown,
    Man,
}
