use cassmask_model::cql::TableName;
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Key},
    mbean::*,
};

use super::{denylist::patience, registry::Registry};
use crate::{app::App, denylist::Request};

/// It has no timeout to give, so it waits for the change's own deadline.
async fn change(app: &App, cluster: Option<String>, request: Request) -> Result<bool, Error> {
    app.denylists
        .get(cluster.as_deref())?
        .change(request, false, std::time::Duration::MAX)
        .await
        .map(|_| true)
}

async fn is_denied(
    app: &App,
    cluster: Option<String>,
    table: TableName,
    key: String,
) -> Result<bool, Error> {
    let denylist = app.denylists.get(cluster.as_deref())?;
    Ok(denylist
        .answer(&*denylist.snapshot().await?, &table, &Key::KeyString(key))
        .await?
        .is_some_and(|answer| answer.denied))
}

fn token(token: Token) -> Result<i64, Error> {
    match token {
        Token::Number(number) => Ok(number),
        Token::Text(text) => text
            .trim()
            .parse()
            .map_err(|_| Error::new(Code::Usage, "a token is a 64-bit integer")),
    }
}

pub fn register(registry: &mut Registry) {
    registry.add(|app, it: DenylistKey, caller| async move {
        change(
            &app,
            it.cluster,
            Request::plain(
                Action::Add,
                TableName::new(it.keyspace, it.table),
                Key::KeyString(it.key),
                caller.name,
            ),
        )
        .await
    });
    registry.add(|app, it: RemoveDenylistKey, caller| async move {
        change(
            &app,
            it.cluster,
            Request::plain(
                Action::Remove,
                TableName::new(it.keyspace, it.table),
                Key::KeyString(it.key),
                caller.name,
            ),
        )
        .await
    });
    registry.add(|app, it: IsKeyDenylisted, _| async move {
        is_denied(
            &app,
            it.cluster,
            TableName::new(it.keyspace, it.table),
            it.key,
        )
        .await
    });
    registry.add(|app, it: IsKeyPermitted, _| async move {
        Ok(!is_denied(
            &app,
            it.cluster,
            TableName::new(it.keyspace, it.table),
            it.key,
        )
        .await?)
    });
    registry.add(|app, it: CountInRange, _| async move {
        let (start, end) = (token(it.start)?, token(it.end)?);
        Ok(app
            .denylists
            .get(it.cluster.as_deref())?
            .snapshot()
            .await?
            .count_in_range(&TableName::new(it.keyspace, it.table), start, end))
    });
    registry.add(|app, it: Load, _| async move {
        app.denylists
            .get(it.cluster.as_deref())?
            .reload(it.force)
            .await
            .map(drop)
    });
    registry.add(|app, it: LoadAttempts, _| async move {
        Ok(app.denylists.get(it.cluster.as_deref())?.loads().await.0)
    });
    registry.add(|app, it: LoadSuccesses, _| async move {
        Ok(app.denylists.get(it.cluster.as_deref())?.loads().await.1)
    });
    macro_rules! setters {
        ($($method:ident.$field:ident => $setting:literal),*) => {$(
            registry.add(|app, it: $method, _| async move { app.denylists.get(it.cluster.as_deref())?.set($setting, &it.$field.to_string()).await });
        )*};
    }
    setters!(
        SetEnabled.enabled => "enabled",
        SetWrites.enabled => "writes",
        SetReads.enabled => "reads",
        SetRangeReads.enabled => "range_reads",
        SetMaxKeysPerTable.value => "max_keys_per_table",
        SetMaxKeysTotal.value => "max_keys_total"
    );
    registry.add(|app, it: SyncId, _| async move {
        if it
            .protocol_version
            .is_some_and(|version| version != PROTOCOL_VERSION)
        {
            return Err(Error::new(
                Code::Usage,
                format!("`protocol_version` must be {PROTOCOL_VERSION}"),
            ));
        }
        Ok(Synced {
            id: app
                .denylists
                .get(it.cluster.as_deref())?
                .sync(it.id, patience(it.timeout))
                .await?,
        })
    });
}
