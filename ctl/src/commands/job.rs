//! `job`.

use cassmask_schemas::{Code, Duration, Error, Finding, job};

use super::follow;
use crate::{
    arguments::job::{Command, Run},
    context::Context,
    exit, render,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::List => list(context).await,
        Command::Plan {
            job,
            show_originals,
        } => plan(job, show_originals, context).await,
        Command::Run(arguments) => run(arguments, context).await,
        Command::Check { job, max_age } => check(job, max_age, context).await,
        Command::Pause { job } => pause(job, context).await,
        Command::Unpause { job } => unpause(job, context).await,
    }
}

async fn list(context: &Context) -> Result<u8, Error> {
    let jobs = context.client.call(job::List {}).await?;

    context.output.show(&jobs, &render::job::list(&jobs))?;
    Ok(exit::SUCCESS)
}

async fn plan(job: String, show_originals: bool, context: &Context) -> Result<u8, Error> {
    let plan = context
        .client
        .call(job::Plan {
            job,
            show_originals,
        })
        .await?;

    let output = &context.output;
    output.show(&plan, &render::job::plan(&plan.tables))?;
    output.findings(&plan.findings);

    if plan.findings.iter().any(Finding::is_error) {
        output.say("A run would be refused. Nothing was changed.");
        return Ok(Code::Refused.exit_code());
    }
    output.say("A run would go ahead. Nothing was changed.");
    Ok(exit::SUCCESS)
}

async fn run(arguments: Run, context: &Context) -> Result<u8, Error> {
    let request = job::Start {
        job: arguments.job,
        expect_fresh: arguments.expect_fresh,
        take_over: arguments.take_over,
        assume_fresh: arguments.assume_fresh,
        overwrite: arguments.overwrite,
    };
    let run = context.client.call(request).await?;

    if arguments.detach {
        context.output.show(&run, &render::run::goes_on(&run))?;
        return Ok(exit::SUCCESS);
    }
    follow::to_the_end(run, None, context).await
}

async fn check(job: String, max_age: Duration, context: &Context) -> Result<u8, Error> {
    let request = job::Check {
        job: job.clone(),
        max_age,
    };
    let freshness = context.client.call(request).await?;

    context.output.findings(&freshness.findings);
    context
        .output
        .show(&freshness, &render::job::freshness(&job, &freshness))?;
    Ok(exit::of_check(freshness.ok))
}

async fn pause(job: String, context: &Context) -> Result<u8, Error> {
    let job = context.client.call(job::Pause { job }).await?;

    context.output.show(&job, &render::job::paused(&job))?;
    Ok(exit::SUCCESS)
}

async fn unpause(job: String, context: &Context) -> Result<u8, Error> {
    let job = context.client.call(job::Unpause { job }).await?;

    context.output.show(&job, &render::job::unpaused(&job))?;
    Ok(exit::SUCCESS)
}
