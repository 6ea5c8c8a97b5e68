use cassmask_schemas::job::{Check, Discover, List, Pause, Plan, Start, Unpause};

use super::registry::Registry;
use crate::{masking::Trigger, store::Options};

pub fn register(registry: &mut Registry) {
    registry.add(|app, _: List, _| async move { app.scheduler.jobs() });
    registry.add(|app, Start { job, expect_fresh, take_over, assume_fresh, overwrite }, caller| async move {
        app.masking
            .start(&job, Trigger::User(caller.name, Options { expect_fresh, take_over, assume_fresh, overwrite }))
    });
    registry.add(|app, it: Plan, _| async move { app.masking.plan(&it.job, it.show_originals).await });
    registry.add(|app, it: Check, _| async move { app.masking.check(&it.job, it.max_age.0).await });
    registry.add(|app, it: Pause, _| async move { app.scheduler.set_paused(&it.job, true) });
    registry.add(|app, it: Unpause, _| async move { app.scheduler.set_paused(&it.job, false) });
    registry.add(|app, it: Discover, _| async move { app.masking.discover(it).await });
}
