//! The `run.*` methods.

use cassmask_schemas::{
    Code, Error,
    run::{Abandon, Cancel, List, Report, Resume, Run, Show, Wait},
};

use super::parameters::Limit;
use crate::{rpc::registry::Registry, services::Services, wire};

const LIST_LIMIT: Limit = Limit {
    default: 20,
    max: 1000,
};

pub fn register(registry: &mut Registry) {
    registry.add(|services, call: List, _| async move { list(&services, call) });

    registry.add(|services, call: Show, _| async move {
        let run = services.runs.show(&call.id)?;
        Ok(wire::run(run))
    });

    registry.add(|services, call: Wait, _| async move {
        let timeout = call.timeout.map(|timeout| timeout.0);
        let run = services.runs.wait(&call.id, timeout).await?;
        Ok(wire::run(run))
    });

    registry.add(|services, call: Report, _| async move { report(&services, &call.id) });

    registry.add(|services, call: Cancel, caller| async move {
        let run = services.runs.cancel(&call.id, &caller.name)?;
        Ok(wire::run(run))
    });

    registry.add(|services, call: Resume, _| async move {
        let run = services.runs.resume(&call.id, call.force)?;
        Ok(wire::run(run))
    });

    registry.add(|services, call: Abandon, caller| async move {
        let runs = &services.runs;
        let run = runs.abandon(&call.id, call.force, &caller.name).await?;
        Ok(wire::run(run))
    });
}

fn list(services: &Services, call: List) -> Result<Vec<Run>, Error> {
    let before = call.before.as_deref().map(parse_before).transpose()?;
    let limit = LIST_LIMIT.check(call.limit)?;
    let runs = services.runs.list(call.job.as_deref(), before, limit)?;

    // A job that was removed still has its runs, so the name is checked only if there are none.
    if runs.is_empty()
        && let Some(job) = &call.job
    {
        services.config.get().job(job)?;
    }
    Ok(runs.into_iter().map(wire::run).collect())
}

fn parse_before(id: &str) -> Result<u64, Error> {
    id.parse()
        .map_err(|_| Error::new(Code::Usage, "`before` must be a run's id"))
}

fn report(services: &Services, id: &str) -> Result<Run, Error> {
    let run = services.runs.show(id)?;
    if run.state.is_active() {
        let message = format!("run {id} has not ended");
        let hint = format!("`cassmaskctl run wait {id}` waits for it");
        return Err(Error::new(Code::Refused, message).hint(hint));
    }
    Ok(wire::run(run))
}
