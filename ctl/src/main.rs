//! cassmaskctl: the command line for cassmaskd.

mod client;
mod denylist;
mod follow;
mod job;
mod manual;
mod output;
mod report;
mod run;
mod service;

use std::{path::PathBuf, process::ExitCode};

use cassmask_schemas::{Code, DEFAULT_SOCKET, Duration, Error};
use clap::{CommandFactory, Parser, Subcommand};
use client::Client;
use output::Output;

const EXAMPLES: &str = "Examples:
  cassmaskctl job run nightly
  cassmaskctl denylist add shop.orders 42 --for 2h --reason 'hot partition'";

const EXIT_CODES: &str = "Exit codes:
  0 done, or already so     5 failed; nothing is lost
  1 a check says no         6 incomplete: a run is interrupted, or a change is not in force everywhere
  2 usage                   7 timed out waiting
  3 cannot be reached       8 not allowed
  4 refused; no change      9 internal error";

/// Runs masking jobs and edits Cassandra's partition denylist, through cassmaskd.
#[derive(Parser)]
#[command(name = "cassmaskctl", version, before_help = EXAMPLES, after_help = EXIT_CODES)]
struct Arguments {
    /// The daemon's socket
    #[arg(long, global = true, value_name = "PATH", env = "CASSMASK_SOCKET", hide_env_values = true, default_value = DEFAULT_SOCKET, help_heading = "Global options")]
    socket: PathBuf,
    /// The cluster, where there are several
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Global options"
    )]
    cluster: Option<String>,
    /// Print one JSON value, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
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
    /// Sample a keyspace, and print a ruleset for it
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
        shell: clap_complete::Shell,
    },
    /// Print this reference
    #[command(hide = true)]
    Manual { format: manual::Format },
}

/// What every command works with.
pub struct Context {
    pub client: Client,
    pub output: Output,
    pub cluster: Option<String>,
}

async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::Status => service::status(context).await,
        Command::Doctor => service::doctor(context).await,
        Command::Job(command) => job::dispatch(command, context).await,
        Command::Run(command) => run::dispatch(command, context).await,
        Command::Discover(arguments) => job::discover(arguments, context).await,
        Command::Denylist(command) => denylist::dispatch(command, context).await,
        Command::Sync { id, timeout } => denylist::sync(id, timeout, context).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "cassmaskctl", &mut script);
            let script = String::from_utf8_lossy(&script);
            context
                .output
                .show(&script, |script| script.trim_end().into())
        }
        Command::Manual { format } => context
            .output
            .show(&manual::render(Arguments::command(), format), |text| {
                text.trim_end().into()
            }),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let wants_json = std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json");
    let Arguments {
        socket,
        cluster,
        json,
        command,
    } = match Arguments::try_parse() {
        Err(error) if wants_json && error.use_stderr() => {
            let text = error.to_string();
            let message = text
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            return Output { json: true }
                .fail(&Error::new(Code::Usage, message).hint("see --help"))
                .into();
        }
        parsed => parsed.unwrap_or_else(|error| error.exit()),
    };
    let context = Context {
        client: Client::new(socket),
        output: Output { json },
        cluster,
    };
    dispatch(command, &context)
        .await
        .unwrap_or_else(|error| context.output.fail(&error))
        .into()
}
