//! The `denylist.*` methods that cassmaskctl uses.

use std::{ops::RangeInclusive, time::Duration};

use cassmask_model::cql::TableName;
use cassmask_schemas::{
    Access, Code, Duration as WireDuration, Error,
    denylist::{
        Action, Add, Change, Check, Key, List, Log, LogEntry, Pending, Reload, Remove, Set, Status,
        Top, Unset,
    },
};

use super::parameters::{Limit, timeout_or_default};
use crate::{
    denylist::{Request, SettingRequest, table_name},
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
    register_changes(registry);
    register_questions(registry);
    register_nodes(registry);
}

fn register_changes(registry: &mut Registry) {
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
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let (table, key) = match (call.table, call.key, call.change_id) {
            (Some(table), Some(key), None) => (table_name(&table)?, key),
            (None, None, Some(id)) => {
                let partition = denylist.partition_denied_by(id)?;
                let table = TableName::new(partition.keyspace, partition.table);
                (table, Key::Hex(partition.hex))
            }
            _ => {
                let message = "give either `table` and `key`, or `change_id`";
                return Err(Error::new(Code::Usage, message));
            }
        };
        let request = Request {
            reason: call.reason,
            ..Request::plain(Action::Remove, table, key, caller.name)
        };

        let timeout = timeout_or_default(call.timeout);
        denylist.change(request, call.no_wait, timeout).await
    });
}

/// A key may be personal data, so a caller who may only read is shown none that they did not give.
fn register_questions(registry: &mut Registry) {
    registry.add(|services, call: Check, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let table = table_name(&call.table)?;
        denylist.check(&table, &call.key).await
    });

    registry.add(|services, call: List, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let table = call.table.as_deref().map(table_name).transpose()?;

        let mut entries = denylist.list(table).await?;
        if caller.access == Access::Read {
            for entry in &mut entries {
                entry.partition.withhold_key();
            }
        }
        Ok(entries)
    });

    registry.add(|services, call: Log, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let table = call.table.as_deref().map(table_name).transpose()?;

        let mut entries = denylist.log(LOG_LIMIT.check(call.limit)?, table.as_ref())?;
        for entry in &mut entries {
            if let LogEntry::Key(change) = entry {
                withhold_keys(change, caller.access);
            }
        }
        Ok(entries)
    });

    registry.add(|services, call: Pending, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;

        let mut changes = denylist.pending();
        for change in &mut changes {
            withhold_keys(change, caller.access);
        }
        Ok(changes)
    });
}

fn register_nodes(registry: &mut Registry) {
    registry.add(|services, call: Reload, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.reload(call.force).await
    });

    registry.add(|services, call: Status, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.status(caller.access).await
    });

    registry.add(|services, call: Set, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let request = SettingRequest {
            setting: call.setting,
            author: caller.name,
            reason: call.reason,
        };
        denylist.set(request, &call.value).await?;
        denylist.status(caller.access).await
    });

    registry.add(|services, call: Unset, caller| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let request = SettingRequest {
            setting: call.setting,
            author: caller.name,
            reason: call.reason,
        };
        denylist.unset(request).await?;
        denylist.status(caller.access).await
    });

    registry.add(|services, call: Top, _| async move {
        let duration = sample_duration(call.duration)?;
        let limit = TOP_LIMIT.check(call.limit)?;
        let table = call.table.as_deref().map(table_name).transpose()?;

        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.top(duration, limit, table).await
    });
}

/// Hints go too, since some are commands that name a key.
fn withhold_keys(change: &mut Change, access: Access) {
    if access == Access::Write {
        return;
    }

    change.partition.withhold_key();
    for warning in &mut change.warnings {
        warning.hint = None;
    }
    if let Some(error) = &mut change.error {
        error.hint = None;
    }
}

fn sample_duration(given: Option<WireDuration>) -> Result<Duration, Error> {
    let duration = given.map_or(DEFAULT_SAMPLE_DURATION, |duration| duration.0);
    if !SAMPLE_DURATIONS.contains(&duration) {
        return Err(Error::new(Code::Usage, "a sample lasts from 100ms to 60s"));
    }
    Ok(duration)
}
