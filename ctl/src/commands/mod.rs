//! What each command does. A command calls the daemon, prints the answer, and returns its exit code.

mod denylist;
mod discover;
mod follow;
mod job;
mod progress;
pub mod reference;
mod run;
mod service;

use cassmask_schemas::Error;
use clap::CommandFactory;

use crate::{
    arguments::{Arguments, Command},
    context::Context,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::Status => service::status(context).await,
        Command::Doctor => service::doctor(context).await,
        Command::Job(command) => job::dispatch(command, context).await,
        Command::Run(command) => run::dispatch(command, context).await,
        Command::Discover(arguments) => discover::discover(arguments, context).await,
        Command::Denylist(command) => denylist::dispatch(command, context).await,
        Command::Sync { id, timeout } => denylist::sync(id, timeout, context).await,
        Command::Completions { shell } => {
            reference::completions(Arguments::command(), shell, &context.output)
        }
        Command::Manual { format } => {
            reference::manual(Arguments::command(), format, &context.output)
        }
    }
}
