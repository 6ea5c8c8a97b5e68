use cassmask_engine::run::record::Options;
use cassmask_schemas::job::{Check, Discover, List, Pause, Plan, Start, Unpause};

use super::registry::Registry;
use crate::{runs::Trigger, wire};

pub fn register(registry: &mut Registry) {
    registry.add(|app, _: List, _| async move { Ok(app.scheduler.jobs()?) });
    registry.add(
        |app,
         Start {
             job,
             expect_fresh,
             take_over,
             assume_fresh,
             overwrite,
         },
         caller| async move {
            let options = Options {
                expect_fresh,
                take_over,
                assume_fresh,
                overwrite,
            };
            Ok(wire::run(
                app.runs.start(&job, Trigger::User(caller.name, options))?,
            ))
        },
    );
    registry.add(|app, it: Plan, _| async move {
        Ok(wire::plan(
            it.job.clone(),
            app.runs.plan(&it.job, it.show_originals).await?,
        ))
    });
    registry
        .add(|app, it: Check, _| async move { Ok(app.runs.check(&it.job, it.max_age.0).await?) });
    registry.add(|app, it: Pause, _| async move { Ok(app.scheduler.set_paused(&it.job, true)?) });
    registry
        .add(|app, it: Unpause, _| async move { Ok(app.scheduler.set_paused(&it.job, false)?) });
    registry.add(|app, it: Discover, _| async move {
        Ok(wire::discovery(app.runs.discover(it).await?))
    });
}
