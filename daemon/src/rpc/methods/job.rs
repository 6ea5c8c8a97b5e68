//! The `job.*` methods.

use cassmask_engine::run::record::Options;
use cassmask_schemas::{
    Error,
    job::{Check, Discover, Job, List, Pause, Plan, Start, Unpause},
};

use crate::{
    health::jobs,
    rpc::registry::Registry,
    runs::{Trigger, job_check, preview},
    services::Services,
    wire,
};

pub fn register(registry: &mut Registry) {
    registry.add(|services, _: List, _| async move { Ok(jobs::describe_all(&services)?) });

    registry.add(|services, call: Start, caller| async move {
        let options = Options {
            expect_fresh: call.expect_fresh,
            take_over: call.take_over,
            assume_fresh: call.assume_fresh,
            overwrite: call.overwrite,
        };
        let name = caller.name;
        let run = services
            .runs
            .start(&call.job, Trigger::User { name, options })?;
        Ok(wire::run(run))
    });

    registry.add(|services, call: Plan, _| async move {
        let plan = preview::plan(&services.runs, &call.job, call.show_originals).await?;
        Ok(wire::plan(call.job, plan))
    });

    registry.add(|services, call: Check, _| async move {
        Ok(job_check::check(&services.runs, &call.job, call.max_age.0).await?)
    });

    registry.add(|services, call: Pause, _| async move { set_paused(&services, &call.job, true) });

    registry
        .add(|services, call: Unpause, _| async move { set_paused(&services, &call.job, false) });

    registry.add(|services, call: Discover, _| async move {
        let (discovery, update) = preview::discover(&services.runs, call).await?;
        Ok(wire::discovery(discovery, update))
    });
}

fn set_paused(services: &Services, job: &str, paused: bool) -> Result<Job, Error> {
    let config = services.config.get();
    let job = config.job(job)?;

    services.scheduler.set_paused(job, paused)?;
    Ok(jobs::describe(services, job)?)
}
