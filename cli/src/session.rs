//! Runs one command of cassmaskctl against services in this process, from opening the state to closing it.

use std::{
    io::{self, Write},
    pin::pin,
    sync::Arc,
};

use cassmask_model::text::printable;
use cassmask_schemas::{Code, Error};
use cassmaskctl::{
    arguments::Command,
    client::{Answer, Client, InProcess},
    commands,
    context::Context,
    exit,
    output::Output,
};
use cassmaskd::{lifecycle::Signals, standalone::Standalone};
use serde_json::Value;

use crate::{advice::Invocation, arguments::Options};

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

pub async fn run(
    mut command: Command,
    options: Options,
    open: impl FnOnce(&mut Command, &Options) -> Result<(Standalone, Invocation), Error>,
) -> Result<u8, Error> {
    let mut signals = Signals::handle()?;
    let (services, invocation) = open(&mut command, &options)?;
    let session = Session {
        services: Arc::new(services),
        invocation,
    };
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
        "Cancelling. Any table that is already truncated is finished first; a second signal stops at once.",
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
