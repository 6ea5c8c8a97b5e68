//! cassmaskd: reads its arguments and configuration, builds the services and runs them.

use std::{path::Path, process::ExitCode};

use cassmask_model::Finding;
use cassmask_schemas::{Code, Error};
use cassmaskd::{
    Config, Files, Listeners, LiveConfig, Services,
    command_line::{self, Arguments},
    lifecycle::{self, Signals},
    logging, open_store,
};
use clap::Parser;
use mimalloc::MiMalloc;
use tokio::runtime::Runtime;

/// Rows are made on one thread and freed on another, which is slow with the system's allocator.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(document) = arguments.print {
        return command_line::print(document);
    }

    let (loaded, files) = Config::load(&arguments.config);
    let config = match loaded {
        Ok(config) => config,
        Err(findings) => return command_line::report(&findings, Code::Usage),
    };
    if arguments.check {
        return command_line::check(&config);
    }

    logging::start(arguments.log);
    let runtime = match Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => {
            let finding = Finding::error(format!("cannot start threads: {error}"));
            return command_line::report(&[finding], Code::Internal);
        }
    };
    let result = runtime.block_on(serve(&arguments.config, config, files));

    // Dropping the runtime would wait for its tasks, and those that are left are safe to cut off.
    std::mem::forget(runtime);
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => command_line::report_error(error),
    }
}

async fn serve(config_path: &Path, config: Config, files: Files) -> Result<(), Error> {
    let signals = Signals::handle()?;
    lifecycle::set_resource_limits();

    // The services take up unfinished runs, so whatever can stop the start comes before them.
    let store = open_store(&config)?;
    let listeners = Listeners::bind(&config.listening).await?;
    let services = Services::start(store, LiveConfig::new(config_path, config, files))?;

    lifecycle::run(services, listeners, signals).await;
    Ok(())
}
