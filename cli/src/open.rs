//! Opens the services for a command, from `--config` or from `--host`, or refuses what needs a daemon.

use std::path::Path;

use cassmask_model::{Finding, text::shell_word};
use cassmask_schemas::{Code, Error, Finding as WireFinding};
use cassmaskctl::{
    arguments::{Command, denylist, job, run},
    login::person,
};
use cassmaskd::{
    Config,
    standalone::{Purpose, Standalone},
};
use serde_json::json;

use crate::{
    advice::Invocation, arguments::Options, host::Connection, host_advice::in_terms_of_options,
};

pub fn open(command: &mut Command, options: &Options) -> Result<(Standalone, Invocation), Error> {
    let connection = &options.connection;
    let cluster = options.cluster.as_deref();

    match &options.config {
        Some(_) if connection.is_given() => {
            let message = "--config goes with neither --host nor another connection option";
            let hint = "the configuration says how to reach its clusters";
            Err(Error::new(Code::Usage, message).hint(hint))
        }
        Some(path) => open_configured(command, path, cluster),
        None if connection.host.is_empty() => {
            let hint = "give --config FILE; for `denylist`, --host ADDRESS will do instead";
            Err(Error::new(Code::Usage, "this command needs a configuration").hint(hint))
        }
        None => open_host(command, connection),
    }
}

fn open_configured(
    command: &mut Command,
    path: &Path,
    cluster: Option<&str>,
) -> Result<(Standalone, Invocation), Error> {
    let purpose = purpose_of(command)?;
    let (config, _) = Config::load(path);
    let config = config.map_err(invalid)?;
    wait_for_reloads(command, &config, cluster);

    let mut program = format!("cassmask --config {}", shell_word(&path.to_string_lossy()));
    if let Some(cluster) = cluster {
        program += &format!(" --cluster {}", shell_word(cluster));
    }
    let invocation = Invocation {
        program,
        has_configuration: true,
    };
    Ok((Standalone::open(config, purpose, person())?, invocation))
}

fn open_host(
    command: &mut Command,
    connection: &Connection,
) -> Result<(Standalone, Invocation), Error> {
    check_for_host(command)?;

    let name = connection.host.join(",");
    let settings = json!({"clusters": {name: connection.cluster_settings()?}});
    let config = Config::of_settings(&settings).map_err(invalid_options)?;
    wait_for_reloads(command, &config, None);

    let invocation = Invocation {
        program: format!("cassmask {}", connection.words()),
        has_configuration: false,
    };
    Ok((Standalone::in_memory(config, person())?, invocation))
}

fn purpose_of(command: &Command) -> Result<Purpose, Error> {
    match command {
        Command::Job(job::Command::Run(arguments)) if arguments.detach => {
            let message = "--detach needs a daemon, since a run ends with this process";
            let hint = "leave it out, or start cassmaskd and use `cassmaskctl`";
            Err(Error::new(Code::Usage, message).hint(hint))
        }
        Command::Job(job::Command::Run(_)) | Command::Run(run::Command::Resume { .. }) => {
            Ok(Purpose::Run)
        }
        Command::Run(run::Command::Abandon { .. }) => Ok(Purpose::End),
        _ => Ok(Purpose::Look),
    }
}

fn check_for_host(command: &Command) -> Result<(), Error> {
    let needs_history = match command {
        Command::Sync { .. }
        | Command::Denylist(denylist::Command::Log { .. } | denylist::Command::Unset(_)) => true,
        Command::Denylist(denylist::Command::Remove(arguments)) => arguments.change.is_some(),
        Command::Denylist(_) => false,
        _ => {
            let error = Error::new(Code::Usage, "--host serves only `denylist`");
            return Err(error.hint("other commands need --config FILE"));
        }
    };

    if needs_history {
        let message = "with --host nothing is remembered, and this command needs earlier changes";
        let hint = "`denylist list` shows the blocks, and `denylist check` whether one is in force";
        return Err(Error::new(Code::Usage, message).hint(hint));
    }
    Ok(())
}

/// With `--no-wait` the process would end before it had told the nodes to reload.
fn wait_for_reloads(command: &mut Command, config: &Config, cluster: Option<&str>) {
    let waiting = match command {
        Command::Denylist(denylist::Command::Add(arguments)) => &mut arguments.waiting,
        Command::Denylist(denylist::Command::Remove(arguments)) => &mut arguments.waiting,
        _ => return,
    };

    if config
        .cluster(cluster)
        .is_ok_and(|cluster| cluster.jmx.is_some())
    {
        waiting.no_wait = false;
    }
}

/// The findings are about settings that the user never saw.
fn invalid_options(mut findings: Vec<Finding>) -> Error {
    for finding in &mut findings {
        finding.place = None;
        finding.message = in_terms_of_options(&finding.message);
        finding.hint = finding.hint.as_deref().map(in_terms_of_options);
    }
    invalid(findings)
}

pub fn invalid(findings: Vec<Finding>) -> Error {
    let message = findings.first().map(|finding| finding.message.clone());
    Error {
        findings: WireFinding::all(findings),
        ..Error::new(Code::Usage, message.unwrap_or_default())
    }
}
