use cassmask_schemas::{
    Code, Error,
    run::{Abandon, Cancel, List, Report, Resume, Show, Wait},
};

use super::{limit, registry::Registry};
use crate::wire;

pub fn register(registry: &mut Registry) {
    registry.add(|app, it: List, _| async move {
        let before = it
            .before
            .map(|id| {
                id.parse()
                    .map_err(|_| Error::new(Code::Usage, "`before` must be a run's id"))
            })
            .transpose()?;
        let runs = app
            .runs
            .list(it.job.as_deref(), before, limit(it.limit, 20, 1000)?)?;
        if let Some(job) = it.job.filter(|_| runs.is_empty()) {
            app.config.get().job(&job)?;
        }
        Ok(runs.into_iter().map(wire::run).collect())
    });
    registry.add(|app, it: Show, _| async move { Ok(wire::run(app.runs.show(&it.id)?)) });
    registry.add(|app, it: Wait, _| async move {
        Ok(wire::run(
            app.runs.wait(&it.id, it.timeout.map(|it| it.0)).await?,
        ))
    });
    registry.add(|app, it: Report, _| async move {
        let unfinished = || {
            Error::new(Code::Refused, format!("run {} has not ended", it.id))
                .hint(format!("`cassmaskctl run wait {}` waits for it", it.id))
        };
        Some(app.runs.show(&it.id)?)
            .filter(|run| !run.state.is_active())
            .map(wire::run)
            .ok_or_else(unfinished)
    });
    registry.add(|app, it: Cancel, caller| async move {
        Ok(wire::run(app.runs.cancel(&it.id, &caller.name)?))
    });
    registry
        .add(|app, it: Resume, _| async move { Ok(wire::run(app.runs.resume(&it.id, it.force)?)) });
    registry.add(|app, it: Abandon, caller| async move {
        Ok(wire::run(
            app.runs.abandon(&it.id, it.force, &caller.name).await?,
        ))
    });
}
