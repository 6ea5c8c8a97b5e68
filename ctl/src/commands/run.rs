//! `run`.

use cassmask_schemas::{
    Duration, Error,
    run::{self, State},
};

use super::follow::{self, Waited};
use crate::{
    arguments::run::{Command, ReportFormat},
    context::Context,
    exit,
    output::Output,
    render,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::List { job, limit, before } => list(job, limit, before, context).await,
        Command::Show { run } => show(run, context).await,
        Command::Wait { run, timeout } => wait(run, timeout, context).await,
        Command::Cancel { run } => cancel(run, context).await,
        Command::Resume { run, force } => resume(run, force, context).await,
        Command::Abandon { run, force } => abandon(run, force, context).await,
        Command::Report { run, format, html } => {
            let format = if html { ReportFormat::Html } else { format };
            report(run, format, context).await
        }
    }
}

async fn list(
    job: Option<String>,
    limit: usize,
    before: Option<String>,
    context: &Context,
) -> Result<u8, Error> {
    let request = run::List {
        job,
        limit: Some(limit),
        before,
    };
    let runs = context.client.call(request).await?;

    context.output.show(&runs, &render::run::list(&runs))?;
    Ok(exit::SUCCESS)
}

async fn show(id: String, context: &Context) -> Result<u8, Error> {
    let run = context.client.call(run::Show { id }).await?;

    context.output.show(&run, &render::run::details(&run))?;
    Ok(exit::SUCCESS)
}

async fn wait(id: String, timeout: Option<Duration>, context: &Context) -> Result<u8, Error> {
    let run = context.client.call(run::Show { id }).await?;
    follow::to_the_end(run, timeout, context).await
}

async fn cancel(id: String, context: &Context) -> Result<u8, Error> {
    let mut run = context.client.call(run::Cancel { id }).await?;
    if let Waited::GaveUp { exit_code } = follow::wait(&mut run, None, context).await? {
        return Ok(exit_code);
    }

    // A cancelled run is what the caller asked for, but an interrupted one still needs attention.
    if run.state == State::Interrupted {
        return follow::conclude(&run, context);
    }
    context.output.show(&run, &render::verdict::verdict(&run))?;
    Ok(exit::SUCCESS)
}

async fn resume(id: String, force: bool, context: &Context) -> Result<u8, Error> {
    let run = context.client.call(run::Resume { id, force }).await?;
    follow::to_the_end(run, None, context).await
}

async fn abandon(id: String, force: bool, context: &Context) -> Result<u8, Error> {
    let run = context.client.call(run::Abandon { id, force }).await?;

    context.output.show(&run, &render::run::abandoned(&run))?;
    Ok(exit::SUCCESS)
}

async fn report(id: String, format: ReportFormat, context: &Context) -> Result<u8, Error> {
    let run = context.client.call(run::Report { id }).await?;

    match format {
        ReportFormat::Text => context.output.show(&run, &render::run::report(&run))?,
        ReportFormat::Html => context.output.show(&run, &render::html::report(&run))?,
        ReportFormat::Json => Output::new(true).show(&run, "")?,
    }
    Ok(exit::SUCCESS)
}
