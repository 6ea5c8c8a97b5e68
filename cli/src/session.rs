//! Runs one command of cassmaskctl against services in this process, from opening the state to closing it.

use std::{
    io::{self, Write},
    path::Path,
    pin::pin,
    sync::Arc,
};

use cassmask_model::{
    Finding,
    text::{printable, shell_word},
};
use cassmask_schemas::{Code, Error, Finding as WireFinding};
use cassmaskctl::{
    arguments::{Command, job, run},
    client::{Answer, Client, InProcess},
    commands,
    context::Context,
    exit,
    output::Output,
};
use cassmaskd::{
    Config,
    lifecycle::Signals,
    standalone::{Purpose, Standalone},
};
use serde_json::{Value, json};

use crate::{
    advice::Invocation, arguments::Options, host::Connection, host_advice::in_terms_of_options,
};

#[derive(Clone)]
struct Session {
    services: Arc<Standalone>,
    invocation: Invocation,
}

impl InProcess for Session {
    fn call(&self, method: &'static str, params: Value) -> Answer<'_> {
        Box::pin(async move {
            let mut answer = self.services.call(method, params).await;
            match &mut answer {
                Ok(result) => self.invocation.adapt_result(result),
                Err(error) => self.invocation.adapt_error(error),
            }
            answer
        })
    }
}

pub async fn run(command: Command, options: Options) -> Result<u8, Error> {
    let mut signals = Signals::handle()?;
    let session = open(&command, &options)?;
    let services = &session.services;
    let context = Context {
        client: Client::InProcess(Box::new(session.clone())),
        output: Output {
            json: options.json,
            program: Some(session.invocation.program.clone()),
        },
        cluster: options.cluster,
    };

    let exit_code = match execute(command, services, &context, &mut signals).await {
        Some(Ok(exit_code)) => finish(exit_code, services, &mut signals).await,
        Some(Err(error)) => finish(context.output.fail(&error), services, &mut signals).await,
        None => {
            let message = "stopped by a signal; what the command had begun may have taken effect";
            context.output.fail(&Error::new(Code::Incomplete, message));
            exit::DETACHED
        }
    };

    for mut warning in services.close() {
        if let Some(hint) = &mut warning.hint {
            session.invocation.adapt(hint);
        }
        tell(&warning.to_string());
    }
    Ok(exit_code)
}

/// Returns None if a signal ended a command that had no run going.
async fn execute(
    command: Command,
    services: &Standalone,
    context: &Context,
    signals: &mut Signals,
) -> Option<Result<u8, Error>> {
    let mut work = pin!(async {
        services.prepare().await?;
        commands::dispatch(command, context).await
    });

    tokio::select! {
        result = &mut work => return Some(result),
        () = signals.next_stop() => {}
    }
    if !services.cancel_run() {
        return None;
    }

    tell(
        "Cancelling. A table that is already truncated is finished first; a second signal stops at once.",
    );
    tokio::select! {
        result = &mut work => return Some(result),
        () = signals.next_stop() => services.halt().await,
    }
    tokio::select! {
        result = work => Some(result),
        () = signals.next_stop() => None,
    }
}

/// The command has answered, so a signal from now on leaves its exit code as it is.
async fn finish(exit_code: u8, services: &Standalone, signals: &mut Signals) -> u8 {
    tokio::select! {
        () = services.finish() => {}
        () = signals.next_stop() => {}
    }
    exit_code
}

/// Prints what no JSON answer holds, and so does it beside JSON too.
fn tell(message: &str) {
    _ = writeln!(io::stderr(), "{}", printable(message));
}

fn open(command: &Command, options: &Options) -> Result<Session, Error> {
    let connection = &options.connection;
    match &options.config {
        Some(_) if connection.is_given() => {
            let message = "--config goes with neither --host nor another connection option";
            let hint = "the configuration says how to reach its clusters";
            Err(Error::new(Code::Usage, message).hint(hint))
        }
        Some(path) => open_configured(command, path, options.cluster.as_deref()),
        None if connection.host.is_empty() => {
            let hint = "give --config FILE; for `denylist`, --host ADDRESS will do instead";
            Err(Error::new(Code::Usage, "this command needs a configuration").hint(hint))
        }
        None => open_host(command, connection),
    }
}

fn open_configured(
    command: &Command,
    path: &Path,
    cluster: Option<&str>,
) -> Result<Session, Error> {
    let purpose = purpose_of(command)?;
    let (config, _) = Config::load(path);
    let services = Standalone::open(config.map_err(invalid)?, purpose, None)?;

    let mut program = format!("cassmask --config {}", shell_word(&path.to_string_lossy()));
    if let Some(cluster) = cluster {
        program += &format!(" --cluster {}", shell_word(cluster));
    }
    Ok(Session {
        services: Arc::new(services),
        invocation: Invocation {
            program,
            has_configuration: true,
        },
    })
}

fn open_host(command: &Command, connection: &Connection) -> Result<Session, Error> {
    if !matches!(command, Command::Denylist(_)) {
        let error = Error::new(Code::Usage, "--host serves only `denylist`");
        return Err(error.hint("other commands need --config FILE"));
    }

    let name = connection.host.join(",");
    let settings = json!({"clusters": {name: connection.cluster_settings()?}});
    let config = Config::of_settings(&settings).map_err(|mut findings| {
        // The places are in settings that the user never saw.
        for finding in &mut findings {
            finding.place = None;
            finding.message = in_terms_of_options(&finding.message);
            finding.hint = finding.hint.as_deref().map(in_terms_of_options);
        }
        invalid(findings)
    })?;

    Ok(Session {
        services: Arc::new(Standalone::in_memory(config, None)?),
        invocation: Invocation {
            program: format!("cassmask {}", connection.words()),
            has_configuration: false,
        },
    })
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

fn invalid(findings: Vec<Finding>) -> Error {
    let message = findings.first().map(|finding| finding.message.clone());
    Error {
        findings: WireFinding::all(findings),
        ..Error::new(Code::Usage, message.unwrap_or_default())
    }
}
