//! The command line's grammar. The doc comments here are the help texts.

use std::path::PathBuf;

use cassmaskctl::arguments::{Command as CtlCommand, EXIT_CODES};
use clap::{Args, CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::{backup, check, host::Connection};

const EXAMPLES: &str = "Examples:
  cassmask backup shop --from s3://backups/prod --to masked --ruleset shop.yaml --secret-file secret
  cassmask --config config.yaml job run nightly
  cassmask check shop.yaml --schema schema.cql
  cassmask --host 10.0.0.1 denylist top";

/// Masks backups, runs masking jobs and edits Cassandra's partition denylist, with no daemon.
#[derive(Parser)]
#[command(name = "cassmask", version, before_help = EXAMPLES, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The configuration, as cassmaskd takes it
    #[arg(long, short, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The cluster, where there are several
    // An advised command may name the cluster a second time.
    #[arg(long, global = true, value_name = "NAME", overrides_with = "cluster")]
    pub cluster: Option<String>,
    /// Print one JSON value, on failure too
    #[arg(long, global = true)]
    pub json: bool,
    /// Also log to standard error: error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "off")]
    #[arg(env = "CASSMASK_LOG", hide_env_values = true)]
    pub log: LevelFilter,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Ctl(CtlCommand),
    /// Mask a backup into new SSTables, with no cluster
    Backup(Box<backup::Arguments>),
    /// Hold a ruleset against a schema file, with no cluster, and exit 1 if it does not fit
    Check(check::Arguments),
    /// Make a masking secret, unless the file holds one already
    #[command(before_help = "Example:\n  cassmask secret cassmask.secret")]
    Secret {
        /// The file that the configuration names as `secret_file`
        file: PathBuf,
    },
}

/// The grammar, with the help of cassmaskctl's commands made true of this program.
pub fn grammar() -> clap::Command {
    let run_job = |command: clap::Command| {
        command
            .about("Run a job now, first finishing what an interrupted run left. Ctrl-C cancels it")
            .mut_arg("detach", |detach| detach.hide(true))
    };
    let show_backup_options = |command: clap::Command| {
        command
            .mut_arg("from", |from| from.hide(false))
            .mut_arg("name", |name| name.hide(false))
    };

    Arguments::command()
        .mut_subcommands(adapt_example)
        .mut_subcommand("job", |job| job.mut_subcommand("run", run_job))
        .mut_subcommand("discover", show_backup_options)
}

fn adapt_example(command: clap::Command) -> clap::Command {
    let Some(example) = command.get_before_help().map(ToString::to_string) else {
        return command;
    };
    command.before_help(example.replace("cassmaskctl ", "cassmask --config config.yaml "))
}
