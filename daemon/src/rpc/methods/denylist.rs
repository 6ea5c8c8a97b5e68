//! The `denylist.*` methods that cassmaskctl uses.

use std::{ops::RangeInclusive, time::Duration};

use cassmask_schemas::{
    Code, Duration as WireDuration, Error,
    denylist::{Action, Add, Check, List, Log, Reload, Remove, Set, Status, Top},
};

use super::parameters::{Limit, timeout_or_default};
use crate::{
    denylist::{Request, table_name},
    rpc::registry::Registry,
};

const LOG_LIMIT: Limit = Limit {
    default: 50,
    max: 1000,
};
const TOP_LIMIT: Limit = Limit {
    default: 10,
    max: 100,
};
const DEFAULT_SAMPLE_DURATION: Duration = Duration::from_secs(3);
const SAMPLE_DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(60);

pub fn register(registry: &mut Registry) {
    registry.add(|services, call: Add, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let request = Request {
            action: Action::Add,
            table: table_name(&call.table)?,
            key: call.key,
            author: caller.name,
            reason: call.reason,
            duration: call.duration,
            force: call.force,
        };
        if call.dry_run {
            return denylist.dry_run(request).await;
        }

        let timeout = timeout_or_default(call.timeout);
        denylist.change(request, call.no_wait, timeout).await
    });

    registry.add(|services, call: Remove, caller| async move {
        let table = table_name(&call.table)?;
        let request = Request::plain(Action::Remove, table, call.key, caller.name);

        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let timeout = timeout_or_default(call.timeout);
        denylist.change(request, call.no_wait, timeout).await
    });

    registry.add(|services, call: Check, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let table = table_name(&call.table)?;
        denylist.check(&table, &call.key).await
    });

    registry.add(|services, call: List, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let table = call.table.as_deref().map(table_name).transpose()?;
        denylist.list(table).await
    });

    registry.add(|services, call: Reload, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.reload(call.force).await
    });

    registry.add(|services, call: Status, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.status().await
    });

    registry.add(|services, call: Log, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.log(LOG_LIMIT.check(call.limit)?)
    });

    registry.add(|services, call: Set, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.set(&call.setting, &call.value).await?;
        denylist.status().await
    });

    registry.add(|services, call: Top, _| async move {
        let duration = sample_duration(call.duration)?;
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let limit = TOP_LIMIT.check(call.limit)?;
        let has_other_clusters = services.config.get().clusters.len() > 1;
        denylist.top(duration, limit, has_other_clusters).await
    });
}

fn sample_duration(given: Option<WireDuration>) -> Result<Duration, Error> {
    let duration = given.map_or(DEFAULT_SAMPLE_DURATION, |duration| duration.0);
    if !SAMPLE_DURATIONS.contains(&duration) {
        return Err(Error::new(Code::Usage, "a sample lasts from 100ms to 60s"));
    }
    Ok(duration)
}
