use std::time::Duration;

use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Add, Check, List, Log, Reload, Remove, Set, Status, Top},
};

use super::{limit, registry::Registry};
use crate::denylist::{Request, table_name};

pub fn patience(given: Option<cassmask_schemas::Duration>) -> Duration {
    given.map_or(Duration::from_secs(30), |it| it.0)
}

pub fn register(registry: &mut Registry) {
    registry.add(|app, it: Add, caller| async move {
        let (denylist, table) = (
            app.denylists.get(it.cluster.as_deref())?,
            table_name(&it.table)?,
        );
        let request = Request {
            action: Action::Add,
            table,
            key: it.key,
            author: caller.name,
            reason: it.reason,
            duration: it.duration,
            force: it.force,
        };
        if it.dry_run {
            return denylist.dry_run(request).await;
        }
        denylist
            .change(request, it.no_wait, patience(it.timeout))
            .await
    });
    registry.add(|app, it: Remove, caller| async move {
        let request = Request::plain(Action::Remove, table_name(&it.table)?, it.key, caller.name);
        app.denylists
            .get(it.cluster.as_deref())?
            .change(request, it.no_wait, patience(it.timeout))
            .await
    });
    registry.add(|app, it: Check, _| async move {
        app.denylists
            .get(it.cluster.as_deref())?
            .check(&table_name(&it.table)?, &it.key)
            .await
    });
    registry.add(|app, it: List, _| async move {
        app.denylists
            .get(it.cluster.as_deref())?
            .list(it.table.as_deref().map(table_name).transpose()?)
            .await
    });
    registry.add(|app, it: Reload, _| async move {
        app.denylists
            .get(it.cluster.as_deref())?
            .reload(it.force)
            .await
    });
    registry.add(|app, it: Status, _| async move {
        app.denylists.get(it.cluster.as_deref())?.status().await
    });
    registry.add(|app, it: Log, _| async move {
        app.denylists
            .get(it.cluster.as_deref())?
            .log(limit(it.limit, 50, 1000)?)
    });
    registry.add(|app, it: Set, _| async move {
        let denylist = app.denylists.get(it.cluster.as_deref())?;
        denylist.set(&it.setting, &it.value).await?;
        denylist.status().await
    });
    registry.add(|app, it: Top, _| async move {
        let duration = it.duration.map_or(Duration::from_secs(3), |it| it.0);
        if !(Duration::from_millis(100)..=Duration::from_secs(60)).contains(&duration) {
            return Err(Error::new(Code::Usage, "a sample lasts from 100ms to 60s"));
        }
        app.denylists
            .get(it.cluster.as_deref())?
            .top(
                duration,
                limit(it.limit, 10, 100)?,
                app.config.get().clusters.len() > 1,
            )
            .await
    });
}
