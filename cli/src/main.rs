//! cassmask: the commands of cassmaskctl with the daemon's services in the same process, and those that need neither.

mod advice;
mod arguments;
mod backup;
mod check;
mod host;
mod host_advice;
mod open;
mod schema_files;
mod secret;
mod session;

use std::process::ExitCode;

use cassmask_schemas::{Code, Error};
use cassmaskctl::{
    arguments::{Command as CtlCommand, ManualFormat},
    commands::reference,
    output::Output,
    parse_arguments,
};
use cassmaskd::{lifecycle, logging};
use mimalloc::MiMalloc;
use tokio::runtime::Runtime;

use crate::arguments::{Arguments, Command, grammar};

/// Rows are made on one thread and freed on another, which is slow with the system's allocator.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

fn main() -> ExitCode {
    let arguments: Arguments = match parse_arguments(grammar()) {
        Ok(arguments) => arguments,
        Err(exit_code) => return exit_code,
    };
    let output = Output::new(arguments.options.json);

    logging::start(arguments.options.log);
    lifecycle::set_resource_limits();

    let runtime = match Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => {
            let error = Error::new(Code::Internal, format!("cannot start threads: {error}"));
            return output.fail(&error).into();
        }
    };
    let result = runtime.block_on(dispatch(arguments, &output));

    // Dropping the runtime would wait for its tasks, and those that are left are safe to cut off.
    std::mem::forget(runtime);
    result.unwrap_or_else(|error| output.fail(&error)).into()
}

/// A command that needs no configuration has an arm here, and a file of its own.
async fn dispatch(arguments: Arguments, output: &Output) -> Result<u8, Error> {
    match arguments.command {
        Command::Backup(backup) => backup::backup(*backup, arguments.options).await,
        Command::Ctl(CtlCommand::Discover(discover)) if !discover.from.is_empty() => {
            backup::discover(discover, arguments.options).await
        }
        Command::Check(arguments) => check::check(&arguments, output),
        Command::Secret { file } => secret::make(&file, output),
        Command::Ctl(CtlCommand::Completions { shell }) => {
            reference::completions(grammar(), shell, output)
        }
        Command::Ctl(CtlCommand::Manual { format }) => match format {
            ManualFormat::Man => reference::manual(grammar(), format, output),
            ManualFormat::Markdown => Err(Error::new(Code::Usage, "this manual is a man page")
                .hint("`cassmaskctl manual markdown` prints the commands that both programs have")),
        },
        Command::Ctl(command) => session::run(command, arguments.options, open::open).await,
    }
}
