//! Takes the process from its command line to its exit code.

use std::{env, process::ExitCode};

use cassmask_schemas::{Code, Error};
use clap::{CommandFactory, FromArgMatches};

use crate::{arguments::Arguments, client::Client, commands, context::Context, output::Output};

pub async fn run() -> ExitCode {
    let arguments: Arguments = match parse_arguments(Arguments::command()) {
        Ok(arguments) => arguments,
        Err(exit_code) => return exit_code,
    };

    let context = Context {
        client: Client::of_socket(arguments.socket),
        output: Output::new(arguments.json),
        cluster: arguments.cluster,
    };
    match commands::dispatch(arguments.command, &context).await {
        Ok(exit_code) => exit_code.into(),
        Err(error) => context.output.fail(&error).into(),
    }
}

/// Reads the process's command line. A mistake in it is printed, as JSON if that was asked for.
pub fn parse_arguments<A: FromArgMatches>(grammar: clap::Command) -> Result<A, ExitCode> {
    let matches = grammar.try_get_matches();
    match matches.and_then(|matches| A::from_arg_matches(&matches)) {
        Ok(arguments) => Ok(arguments),
        Err(error) if error.use_stderr() && wants_json() => {
            Err(Output::new(true).fail(&usage_error(&error)).into())
        }
        Err(error) => error.exit(),
    }
}

/// Looks for `--json` in a command line that does not parse.
fn wants_json() -> bool {
    env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json")
}

/// Keeps the first paragraph of clap's message, which leaves out the usage text.
fn usage_error(error: &clap::Error) -> Error {
    let text = error.to_string();
    let first_paragraph = text.split("\n\n").next().unwrap_or_default();
    let message = first_paragraph.trim_start_matches("error: ");
    Error::new(Code::Usage, message).hint("see --help")
}
