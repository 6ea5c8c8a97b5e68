//! `backup`, and `discover --from`: the options become a configuration of one job, which is then run.

use std::{
    fs::File,
    mem,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use cassmask_engine::job::Part;
use cassmask_model::Finding;
use cassmask_schemas::{Code, Error};
use cassmaskctl::{
    arguments::{Command, job},
    login::person,
};
use cassmaskd::{Config, standalone::Standalone};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::{
    advice::Invocation, arguments::Options, check::UnlistedColumns, open::invalid, session,
};

const JOB: &str = "backup";
const MAX_SHARDS: i64 = 10_000;

const USAGE: &str = "cassmask backup <KEYSPACE>... --from <LOCATION>... --to <LOCATION> --ruleset <FILE> \
    --secret-file <FILE> [OPTIONS]";

const EXAMPLES: &str = "Examples:
  cassmask backup shop --from /mnt/db1/data --from /mnt/db2/data --name nightly \\
      --to masked --ruleset shop.yaml --secret-file cassmask.secret
  cassmask backup shop --from s3://backups/prod --to 's3://backups/masked/{date}' \\
      --ruleset shop.yaml --secret-file cassmask.secret";

#[derive(Args)]
#[command(before_help = EXAMPLES, override_usage = USAGE)]
pub struct Arguments {
    /// The keyspaces. The first is that of the ruleset's tables that name none
    #[arg(value_name = "KEYSPACE", required = true)]
    keyspaces: Vec<String>,
    /// A node's data directory, once for each node; or a Medusa store. A path, s3://, gs:// or az://
    #[arg(long, value_name = "LOCATION", required = true, num_args = 1..)]
    from: Vec<String>,
    /// The snapshot's tag, or the name of Medusa's backup. Default: the latest
    #[arg(long)]
    name: Option<String>,
    /// An empty or new place for the masked backup. {date} and {time} are filled in
    #[arg(long, value_name = "LOCATION")]
    to: String,
    /// The ruleset's file
    #[arg(long, value_name = "FILE")]
    ruleset: PathBuf,
    /// The masking secret, as `cassmask secret FILE` makes one
    #[arg(long, value_name = "FILE")]
    secret_file: PathBuf,
    /// For columns with neither a rule nor a line under `keep`
    #[arg(long, value_name = "WHAT", default_value = "refuse")]
    unlisted: UnlistedColumns,
    /// For an original that the leak search finds
    #[arg(long, value_name = "WHAT", default_value = "refuse")]
    on_leak: OnLeak,
    /// Take a backup that lacks a node, although rows may be missing and deleted ones back
    #[arg(long)]
    partial: bool,
    /// Folders for sstableloader or `nodetool import`, or a backup that Medusa restores
    #[arg(long, default_value = "folders")]
    format: Format,
    /// Do one step of a backup in shards. Every step takes the same other options
    #[arg(long, help_heading = "Shards")]
    step: Option<Step>,
    /// For `prepare`: how many shards there are
    #[arg(long, value_name = "N", requires = "step", help_heading = "Shards")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS))]
    shards: Option<u32>,
    /// For `gather` and `mask`: which shard, from 0
    #[arg(long, value_name = "I", requires = "step", help_heading = "Shards")]
    shard: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
enum OnLeak {
    Refuse,
    Warn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Folders,
    Medusa,
}

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    Prepare,
    Gather,
    Mask,
    Finish,
}

pub async fn backup(arguments: Arguments, options: Options) -> Result<u8, Error> {
    refuse_cluster_options(&options)?;
    let part = arguments.part()?;
    require_readable(&arguments.ruleset)?;
    let config = Config::of_settings(&arguments.settings()).map_err(invalid_options)?;

    let command = Command::Job(job::Command::Run(job::Run {
        job: JOB.into(),
        ..job::Run::default()
    }));
    run(config.with_part(part), command, options).await
}

pub async fn discover(mut arguments: job::Discover, options: Options) -> Result<u8, Error> {
    refuse_cluster_options(&options)?;
    let from = mem::take(&mut arguments.from);
    let config = Config::of_backup(&from, arguments.name.take()).map_err(invalid_options)?;

    run(config, Command::Discover(arguments), options).await
}

async fn run(config: Config, command: Command, options: Options) -> Result<u8, Error> {
    let open = |_: &mut Command, _: &Options| {
        let invocation = Invocation {
            program: "cassmask --config FILE".into(),
            has_configuration: true,
        };
        Ok((Standalone::in_memory(config, person())?, invocation))
    };
    session::run(command, options, open).await
}

/// A job would report this only when it runs, and in the words of a configuration.
fn require_readable(ruleset: &Path) -> Result<(), Error> {
    File::open(ruleset).map_err(|error| {
        let message = format!("cannot read {}: {error}", ruleset.display());
        Error::new(Code::Usage, message).hint("`cassmask discover` proposes a ruleset")
    })?;
    Ok(())
}

fn refuse_cluster_options(options: &Options) -> Result<(), Error> {
    if options.config.is_none() && options.cluster.is_none() && !options.connection.is_given() {
        return Ok(());
    }

    let message = "--from goes with neither a configuration nor a cluster";
    let hint = "leave those options out, or configure a job with `source: {backup: [...]}`";
    Err(Error::new(Code::Usage, message).hint(hint))
}

/// The findings are about settings that the user never saw. Those in a file keep their place.
fn invalid_options(mut findings: Vec<Finding>) -> Error {
    for finding in &mut findings {
        if finding
            .place
            .take_if(|place| place.starts_with("command line"))
            .is_some()
        {
            finding.hint.take_if(|hint| hint.contains("configuration"));
        }
    }
    invalid(findings)
}

impl Arguments {
    fn part(&self) -> Result<Part, Error> {
        if self.step.is_some() && self.to.contains('{') {
            let message = "each step would fill {date} and {time} in for itself";
            let hint = "give every step the same location, with no placeholder";
            return Err(Error::new(Code::Usage, message).hint(hint));
        }

        let shards = self.shards.and_then(NonZeroU32::new);
        let wanted = match (self.step, shards, self.shard) {
            (None, ..) => return Ok(Part::Whole),
            (Some(Step::Prepare), Some(shards), None) => return Ok(Part::Prepare { shards }),
            (Some(Step::Gather), None, Some(shard)) => return Ok(Part::Gather { shard }),
            (Some(Step::Mask), None, Some(shard)) => return Ok(Part::Mask { shard }),
            (Some(Step::Finish), None, None) => return Ok(Part::Finish),
            (Some(Step::Prepare), ..) => "--shards N, and no --shard",
            (Some(Step::Gather | Step::Mask), ..) => "--shard I, and no --shards",
            (Some(Step::Finish), ..) => "neither --shard nor --shards",
        };
        Err(Error::new(Code::Usage, format!("this step takes {wanted}")))
    }

    fn settings(&self) -> Value {
        let source = json!({
            "backup": self.from,
            "name": self.name,
            "keyspace": self.keyspaces.first(),
            "other_keyspaces": self.keyspaces.get(1..),
            "partial": self.partial,
        });
        let job = json!({
            "source": source,
            "output": self.to,
            "format": word(&self.format),
            "ruleset": self.ruleset.to_string_lossy(),
            "unlisted": word(&self.unlisted),
            "on_leak": word(&self.on_leak),
        });
        json!({"secret_file": self.secret_file.to_string_lossy(), "jobs": {JOB: job}})
    }
}

/// An option's value is spelled as the configuration's.
fn word(value: &impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().to_owned())
}
