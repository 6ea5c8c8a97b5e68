//! Takes the process from its command line to its exit code.

use std::{env, process::ExitCode};

use cassmask_schemas::{Code, Error};
use clap::Parser;

use crate::{arguments::Arguments, client::Client, commands, context::Context, output::Output};

pub async fn run() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && wants_json() => {
            let output = Output { json: true };
            return output.fail(&usage_error(&error)).into();
        }
        Err(error) => error.exit(),
    };

    let context = Context {
        client: Client::new(arguments.socket),
        output: Output {
            json: arguments.json,
        },
        cluster: arguments.cluster,
    };
    match commands::dispatch(arguments.command, &context).await {
        Ok(exit_code) => exit_code.into(),
        Err(error) => context.output.fail(&error).into(),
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
