//! Looks up what a change is about: its table, its key's bytes, and the route for its row.

use std::{sync::Arc, time::Duration};

use cassmask_cassandra::cql::{Cluster, denylist::List};
use cassmask_model::cql::{TableName, TableSchema, key};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, Key},
};

use super::{
    errors::{no_such_table, unreadable_list, unreadable_schema},
    partition::{key_of, parse_key, table_of},
    request::Request,
    route::{Route, Router},
    settings::NodeSettings,
    snapshot::orphan_warning,
};

/// A read of the whole list waits for a replica that has stalled, as the one with the hot partition may. An add waits
/// for such a read no longer than this.
pub const WHOLE_LIST_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Target {
    pub cluster: Arc<Cluster>,
    pub poll: NodeSettings,
    pub table: TableName,
    /// None for a table that no longer exists.
    pub schema: Option<Arc<TableSchema>>,
    pub key: Vec<u8>,
    /// How the key's row can be written, or why it cannot.
    route: Result<Route, Error>,
}

impl Target {
    pub async fn of_request(
        request: &Request,
        cluster: Arc<Cluster>,
        router: &Router,
    ) -> Result<Self, Error> {
        let table = &request.table;
        let (poll, schema, may_probe) = tokio::join!(
            NodeSettings::take(&cluster),
            cluster.outline(table),
            cluster.may_select(table)
        );
        let poll = poll.map_err(|error| unreadable_list(&cluster, error))?;
        let schema = schema.map_err(unreadable_schema)?;

        let key = match (&schema, &request.key) {
            // Rows that others wrote need not be keys at all.
            (_, Key::Hex(digits)) if !request.is_add() => key::parse_hex(digits)
                .map_err(|error| Error::new(Code::Usage, error.to_string()))?,
            (Some(schema), key) => parse_key(schema, key)?,
            (None, _) => return Err(missing_table(&cluster, &poll, table).await),
        };
        if request.is_add() && !may_probe {
            return Err(cannot_probe(&cluster, table));
        }

        let route = router
            .choose(
                &cluster,
                &poll,
                table,
                schema.as_ref(),
                &key,
                request.action,
            )
            .await;
        Ok(Self {
            cluster,
            poll,
            table: table.clone(),
            schema: schema.map(Arc::new),
            key,
            route,
        })
    }

    /// This is for a change that comes from the record alone: after a crash, or when a block runs out.
    pub async fn of_change(
        change: &Change,
        cluster: Arc<Cluster>,
        router: &Router,
    ) -> Result<Self, Error> {
        let table = table_of(&change.partition);
        let key = key_of(&change.partition);
        let (poll, schema) =
            tokio::try_join!(NodeSettings::take(&cluster), cluster.outline(&table))
                .map_err(|error| unreadable_list(&cluster, error))?;

        let route = router
            .choose(
                &cluster,
                &poll,
                &table,
                schema.as_ref(),
                &key,
                change.action,
            )
            .await;
        Ok(Self {
            cluster,
            poll,
            table,
            schema: schema.map(Arc::new),
            key,
            route,
        })
    }

    /// The cluster's denylist table, at the consistency that the nodes use.
    pub fn list(&self) -> List<'_> {
        self.cluster.denylist(&self.poll.combined().consistency)
    }

    /// Reads the table's keys as they are now.
    pub async fn listed_keys(&self) -> Result<Vec<Vec<u8>>, Error> {
        let keys = self.list().keys(&self.table).await;
        keys.map_err(|error| unreadable_list(&self.cluster, error))
    }

    /// Returns None if there is no route and none is needed, because the change removes a key that is not listed.
    pub fn route_for(&self, action: Action, listed: &[Vec<u8>]) -> Result<Option<&Route>, Error> {
        match &self.route {
            Ok(route) => Ok(Some(route)),
            Err(_) if action != Action::Add && !listed.contains(&self.key) => Ok(None),
            Err(error) => Err(error.clone()),
        }
    }

    pub fn is_through_mbean(&self) -> bool {
        matches!(self.route, Ok(Route::MBean { .. }))
    }
}

/// If the missing table still has rows on the list, the hint says how to remove them.
async fn missing_table(cluster: &Cluster, poll: &NodeSettings, table: &TableName) -> Error {
    let list = cluster.denylist(&poll.combined().consistency);
    let listed = list.keys(table).await.unwrap_or_default();

    let mut error = no_such_table(cluster, table).await;
    if let Some(key) = listed.first() {
        error.hint = orphan_warning(table, key).hint;
    }
    error
}

fn cannot_probe(cluster: &Cluster, table: &TableName) -> Error {
    let message =
        format!("the role may not read {table}, so no node could be shown to refuse the key");
    Error::new(Code::NotAllowed, message).hint(cluster.grant("SELECT", &table.to_string()))
}
