//! The denylist methods that are named after those of Cassandra's MBean.

use std::{sync::Arc, time::Duration};

use cassmask_model::cql::TableName;
use cassmask_schemas::{
    Access, Code, Error,
    denylist::{Action, Key},
    mbean::{
        CountInRange, DenylistKey, IsKeyDenylisted, IsKeyPermitted, Load, LoadAttempts,
        LoadSuccesses, PROTOCOL_VERSION, RemoveDenylistKey, SetEnabled, SetMaxKeysPerTable,
        SetMaxKeysTotal, SetRangeReads, SetReads, SetWrites, SyncId, Synced, Token,
    },
};

use super::parameters::timeout_or_default;
use crate::{
    denylist::{Request, SettingRequest},
    rpc::{access::Caller, registry::Registry},
    services::Services,
};

pub fn register(registry: &mut Registry) {
    register_changes(registry);
    register_questions(registry);
    register_loads(registry);
    register_settings(registry);
    registry.add(|services, call: SyncId, caller| async move {
        sync(&services, call, caller.access).await
    });
}

fn register_changes(registry: &mut Registry) {
    registry.add(|services, call: DenylistKey, caller| async move {
        let table = TableName::new(call.keyspace, call.table);
        let key = Key::KeyString(call.key);
        let request = Request::plain(Action::Add, table, key, caller.name);
        change(&services, call.cluster, request).await
    });

    registry.add(|services, call: RemoveDenylistKey, caller| async move {
        let table = TableName::new(call.keyspace, call.table);
        let key = Key::KeyString(call.key);
        let request = Request::plain(Action::Remove, table, key, caller.name);
        change(&services, call.cluster, request).await
    });
}

fn register_questions(registry: &mut Registry) {
    registry.add(|services, call: IsKeyDenylisted, _| async move {
        let table = TableName::new(call.keyspace, call.table);
        is_denied(&services, call.cluster, table, call.key).await
    });

    registry.add(|services, call: IsKeyPermitted, _| async move {
        let table = TableName::new(call.keyspace, call.table);
        let is_denied = is_denied(&services, call.cluster, table, call.key).await?;
        Ok(!is_denied)
    });

    registry.add(|services, call: CountInRange, _| async move {
        let start = parse_token(call.start)?;
        let end = parse_token(call.end)?;
        let table = TableName::new(call.keyspace, call.table);

        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let snapshot = denylist.snapshot().await?;
        Ok(snapshot.count_in_range(&table, start, end))
    });
}

fn register_loads(registry: &mut Registry) {
    registry.add(|services, call: Load, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        denylist.reload(call.force).await?;
        Ok(())
    });

    registry.add(|services, call: LoadAttempts, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let (attempts, _) = denylist.loads().await;
        Ok(attempts)
    });

    registry.add(|services, call: LoadSuccesses, _| async move {
        let denylist = services.denylists.get(call.cluster.as_deref())?;
        let (_, successes) = denylist.loads().await;
        Ok(successes)
    });
}

fn register_settings(registry: &mut Registry) {
    registry.add(|services, call: SetEnabled, caller| {
        set(services, call.cluster, "enabled", call.enabled, caller)
    });
    registry.add(|services, call: SetWrites, caller| {
        set(services, call.cluster, "writes", call.enabled, caller)
    });
    registry.add(|services, call: SetReads, caller| {
        set(services, call.cluster, "reads", call.enabled, caller)
    });
    registry.add(|services, call: SetRangeReads, caller| {
        set(services, call.cluster, "range_reads", call.enabled, caller)
    });
    registry.add(|services, call: SetMaxKeysPerTable, caller| {
        set(
            services,
            call.cluster,
            "max_keys_per_table",
            call.value,
            caller,
        )
    });
    registry.add(|services, call: SetMaxKeysTotal, caller| {
        set(services, call.cluster, "max_keys_total", call.value, caller)
    });
}

/// These methods take no timeout, so a call waits until the change's own deadline.
async fn change(
    services: &Services,
    cluster: Option<String>,
    request: Request,
) -> Result<bool, Error> {
    let denylist = services.denylists.get(cluster.as_deref())?;
    let no_wait = false;
    denylist.change(request, no_wait, Duration::MAX).await?;
    Ok(true)
}

async fn is_denied(
    services: &Services,
    cluster: Option<String>,
    table: TableName,
    key: String,
) -> Result<bool, Error> {
    let denylist = services.denylists.get(cluster.as_deref())?;
    denylist.is_denied(&table, &Key::KeyString(key)).await
}

async fn set(
    services: Arc<Services>,
    cluster: Option<String>,
    setting: &str,
    value: impl ToString,
    caller: Caller,
) -> Result<(), Error> {
    let denylist = services.denylists.get(cluster.as_deref())?;
    let request = SettingRequest {
        setting: setting.into(),
        author: caller.name,
        reason: None,
    };
    denylist.set(request, &value.to_string()).await
}

async fn sync(services: &Services, call: SyncId, access: Access) -> Result<Synced, Error> {
    let version = call.protocol_version.unwrap_or(PROTOCOL_VERSION);
    if version != PROTOCOL_VERSION {
        let message = format!("`protocol_version` must be {PROTOCOL_VERSION}");
        return Err(Error::new(Code::Usage, message));
    }

    let denylist = services.denylists.get(call.cluster.as_deref())?;
    let timeout = timeout_or_default(call.timeout);
    match denylist.sync(call.id, timeout).await {
        Ok(id) => Ok(Synced { id }),
        // A hint may be a command that names a key.
        Err(error) if access == Access::Read => Err(Error {
            hint: None,
            ..error
        }),
        Err(error) => Err(error),
    }
}

fn parse_token(token: Token) -> Result<i64, Error> {
    match token {
        Token::Number(number) => Ok(number),
        Token::Text(text) => text
            .trim()
            .parse()
            .map_err(|_| Error::new(Code::Usage, "a token is a 64-bit integer")),
    }
}
