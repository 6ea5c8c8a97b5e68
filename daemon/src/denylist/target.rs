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
    nodes::end_backoff,
    partition::{key_of, parse_key, table_of},
    request::Request,
    route::{Route, Row},
    settings::NodeSettings,
    snapshot::orphan_warning,
    state::Denylist,
};

/// A read of the whole list waits for a replica that has stalled, as the one with the hot partition may. An add waits
/// for such a read no longer than this.
pub const WHOLE_LIST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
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

impl Denylist {
    pub(super) async fn target_of_request(&self, request: &Request) -> Result<Target, Error> {
        request.validate()?;
        let cluster = self.cluster().await?;
        let table = &request.table;
        end_backoff(&cluster);

        let (poll, schema, may_probe, may_write) = tokio::join!(
            self.poll(&cluster),
            cluster.outline(table),
            cluster.may_select(table),
            cluster.may_write_denylist()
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

        let row = Row {
            table,
            schema: schema.as_ref(),
            key: &key,
            action: request.action,
        };
        let route = self.router.choose(&cluster, &poll, may_write, row).await;
        Ok(Target {
            cluster,
            poll,
            table: table.clone(),
            schema: schema.map(Arc::new),
            key,
            route,
        })
    }

    /// This is for a change that comes from the record alone: after a crash, or when a block runs out.
    pub(super) async fn target_of_change(&self, change: &Change) -> Result<Target, Error> {
        let cluster = self.cluster().await?;
        let table = table_of(&change.partition);
        let key = key_of(&change.partition);
        let (poll, schema) = tokio::try_join!(self.poll(&cluster), cluster.outline(&table))
            .map_err(|error| unreadable_list(&cluster, error))?;

        let row = Row {
            table: &table,
            schema: schema.as_ref(),
            key: &key,
            action: change.action,
        };
        let may_write = cluster.may_write_denylist().await;
        let route = self.router.choose(&cluster, &poll, may_write, row).await;
        Ok(Target {
            cluster,
            poll,
            table,
            schema: schema.map(Arc::new),
            key,
            route,
        })
    }
}

impl Target {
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
