use cassmask_schemas::job::{Check, Discover, Freshness, List, Pause, Plan, Start, Unpause};
use jiff::Timestamp;

use super::registry::Registry;
use crate::{masking::Trigger, store::Options};

pub fn register(registry: &mut Registry) {
    registry.add(|app, _: List, _| async move { app.scheduler.jobs() });
    registry.add(|app, Start { job, expect_fresh, take_over, assume_fresh }, caller| async move {
        app.masking.start(&job, Trigger::User(caller.name, Options { expect_fresh, take_over, assume_fresh }))
    });
    registry.add(|app, it: Plan, _| async move { app.masking.plan(&it.job, it.show_originals).await });
    registry.add(|app, it: Check, _| async move {
        let last = app.store.last_masked(&app.config.get().job(&it.job)?.name)?.map(|record| record.run);
        let finished_at = last.as_ref().and_then(|run| run.finished_at);
        Ok(Freshness {
            ok: finished_at.is_some_and(|at| at + it.max_age.0 >= Timestamp::now()),
            run: last.map(|run| run.id),
            finished_at,
        })
    });
    registry.add(|app, it: Pause, _| async move { app.scheduler.set_paused(&it.job, true) });
    registry.add(|app, it: Unpause, _| async move { app.scheduler.set_paused(&it.job, false) });
    registry.add(|app, it: Discover, _| async move { app.masking.discover(it).await });
}
