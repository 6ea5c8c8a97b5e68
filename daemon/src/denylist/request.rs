//! Checks a request to add or remove a key, and turns it into a change.

use std::sync::Arc;

use cassmask_cassandra::cql::Cluster;
use cassmask_model::{
    cql::{TableName, TableSchema, key, name},
    suggest,
    system::lock,
    text::list,
};
use cassmask_schemas::{
    Code, Duration, Error, Finding,
    denylist::{Action, Change, Key, Settings, Stage},
};
use jiff::Timestamp;

use super::{Denylist, route::Route, settings::Poll, snapshot::partition, unreadable};

const MAX_REASON_CHARS: usize = 1000;
/// A read of the whole list waits for a replica that has stalled, as the one with the hot partition may. An add does not.
pub(super) const WHOLE_LIST_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

pub struct Request {
    pub action: Action,
    pub table: TableName,
    pub key: Key,
    pub author: String,
    pub reason: Option<String>,
    pub duration: Option<Duration>,
    pub force: bool,
}

impl Request {
    /// As the MBean makes it: for good, and whatever indexes the table has.
    pub fn plain(action: Action, table: TableName, key: Key, author: String) -> Self {
        Self {
            action,
            table,
            key,
            author,
            reason: None,
            duration: None,
            force: true,
        }
    }
}

pub struct Target {
    pub cluster: Arc<Cluster>,
    pub poll: Poll,
    pub table: TableName,
    /// None for a table that no longer exists.
    pub schema: Option<Arc<TableSchema>>,
    pub key: Vec<u8>,
    /// How the key's row can be written, or why it cannot.
    route: Result<Route, Error>,
}

impl Target {
    /// The table's keys as they are now.
    pub async fn keys(&self) -> Result<Vec<Vec<u8>>, Error> {
        let rows = self.cluster.denylist(&self.poll.combined().consistency);
        rows.keys(&self.table)
            .await
            .map_err(|error| unreadable(&self.cluster, error))
    }

    /// None if the change needs no write that the role cannot make: it removes a key that is not among `listed`.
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

/// `keyspace.table` as a person types it.
pub fn table_name(text: &str) -> Result<TableName, Error> {
    match name::parse_path(text)
        .map_err(|error| Error::new(Code::Usage, error.to_string()))?
        .as_slice()
    {
        [keyspace, table] => Ok(TableName::new(keyspace, table)),
        _ => Err(
            Error::new(Code::Usage, format!("`{text}` is not KEYSPACE.TABLE"))
                .hint("name both, as in shop.orders"),
        ),
    }
}

pub fn parse_key(schema: &TableSchema, key: &Key) -> Result<Vec<u8>, Error> {
    key::parse(schema.partition_key(), &key.clone().into()).map_err(|error| {
        Error::new(Code::Usage, format!("{}: {error}", schema.name)).hint(
            "give one value per partition key column, or the whole key as --key-string or --hex",
        )
    })
}

pub async fn no_such_table(cluster: &Cluster, table: &TableName) -> Error {
    let hint = match cluster.keyspace(&table.keyspace).await {
        Ok(Some(keyspace)) => suggest::name_hint(
            &table.table,
            keyspace.user_tables().map(|it| it.name.table.as_str()),
        ),
        _ => format!(
            "nor does its keyspace; {}",
            suggest::name_hint(
                &table.keyspace,
                cluster
                    .keyspace_names()
                    .await
                    .unwrap_or_default()
                    .iter()
                    .map(String::as_str)
            )
        ),
    };
    Error::new(Code::Refused, format!("table {table} does not exist")).hint(hint)
}

impl Denylist {
    pub(super) async fn target(&self, request: &Request) -> Result<Target, Error> {
        let (table, is_add) = (&request.table, request.action == Action::Add);
        if is_add && (name::is_system_keyspace(&table.keyspace) || name::is_our_table(&table.table))
        {
            return Err(Error::new(
                Code::Refused,
                format!("{table} belongs to Cassandra or to cassmask, and cannot be denylisted"),
            ));
        }
        if request
            .reason
            .as_ref()
            .is_some_and(|it| it.chars().count() > MAX_REASON_CHARS)
            || request.duration.is_some_and(|it| it.0.as_secs() == 0)
        {
            return Err(Error::new(
                Code::Usage,
                format!(
                    "a reason has {MAX_REASON_CHARS} characters at most, and a block lasts a second at least"
                ),
            ));
        }
        let cluster = self.cluster().await?;
        let (poll, schema, may_probe) = tokio::join!(
            Poll::take(&cluster),
            cluster.outline(table),
            cluster.may_select(table)
        );
        let (poll, schema) = (
            poll.map_err(|error| unreadable(&cluster, error))?,
            schema
                .map_err(|error| error.during("read the schema"))?
                .map(Arc::new),
        );
        let key = match (&schema, &request.key) {
            // Rows that others wrote need not be keys at all.
            (_, Key::Hex(digits)) if !is_add => key::parse_hex(digits)
                .map_err(|error| Error::new(Code::Usage, error.to_string()))?,
            (Some(schema), key) => parse_key(schema, key)?,
            (None, _) => {
                let listed = cluster
                    .denylist(&poll.combined().consistency)
                    .keys(table)
                    .await
                    .unwrap_or_default();
                let error = no_such_table(&cluster, table).await;
                return Err(Error {
                    hint: listed
                        .first()
                        .and_then(|key| super::snapshot::orphan_warning(table, key).hint)
                        .or(error.hint.clone()),
                    ..error
                });
            }
        };
        if is_add && !may_probe {
            let message = format!(
                "the role may not read {table}, so no node could be shown to refuse the key"
            );
            return Err(Error::new(Code::NotAllowed, message)
                .hint(cluster.grant("SELECT", &table.to_string())));
        }
        let route = self
            .route(
                &cluster,
                &poll,
                table,
                schema.as_deref(),
                &key,
                request.action,
            )
            .await;
        Ok(Target {
            cluster,
            poll,
            table: table.clone(),
            schema,
            key,
            route,
        })
    }

    /// For a change that comes from the record alone: after a crash, or when a block runs out.
    pub(super) async fn recorded_target(&self, change: &Change) -> Result<Target, Error> {
        let table = TableName::new(&change.partition.keyspace, &change.partition.table);
        let key = key::parse_hex(&change.partition.hex).unwrap_or_default();
        let cluster = self.cluster().await?;
        let found = tokio::try_join!(Poll::take(&cluster), cluster.outline(&table));
        let (poll, schema) = found.map_err(|error| unreadable(&cluster, error))?;

        let route = self
            .route(
                &cluster,
                &poll,
                &table,
                schema.as_ref(),
                &key,
                change.action,
            )
            .await;
        Ok(Target {
            cluster,
            poll,
            table,
            schema: schema.map(Arc::new),
            key,
            route,
        })
    }

    /// The change, not yet recorded, and the table's keys before it. The caller keeps other changes out meanwhile.
    pub(super) async fn draft(
        &self,
        request: Request,
        target: &Target,
    ) -> Result<(Change, Vec<Vec<u8>>), Error> {
        let (settings, now) = (target.poll.combined(), Timestamp::now());
        let is_add = request.action == Action::Add;
        if is_add && !settings.enabled {
            let hint = "`cassmaskctl denylist set enabled true` turns it on until the nodes restart; partition_denylist_enabled in cassandra.yaml does for good";
            return Err(
                Error::new(Code::Refused, "the denylist is switched off on every node").hint(hint),
            );
        }
        let keys = target.keys().await?;
        target.route_for(request.action, &keys)?;
        let mut change = Change {
            change_id: None,
            action: request.action,
            partition: partition(&target.table, target.schema.as_deref(), &target.key),
            author: request.author,
            reason: request.reason,
            at: now,
            until: request.duration.map(|duration| now + duration.0),
            stage: Stage::Planned,
            error: None,
            nodes: Vec::new(),
            milliseconds: None,
            warnings: target.poll.warning(&target.cluster).into_iter().collect(),
        };
        match (is_add, keys.contains(&target.key)) {
            (true, true) => self.keep_longer(&mut change)?,
            (true, false) => {
                self.room(target, &settings, keys.len()).await?;
                change.warnings.extend(indexes(target, request.force)?);
            }
            (false, false) if target.schema.is_none() => {
                return Err(no_such_table(&target.cluster, &target.table).await);
            }
            (false, false) => change
                .warnings
                .push(Finding::warning("the key was not on the list")),
            (false, true) => {}
        }
        if target.cluster.config.jmx.is_none() && target.schema.is_some() {
            let message = format!(
                "without JMX each node loads the list by itself, which may take {}",
                settings.refresh
            );
            change.warnings.push(
                Finding::warning(message).hint("with `jmx` in the configuration it takes a moment"),
            );
        }
        Ok((change, keys))
    }

    /// A block is never shortened. A row that is not ours is taken to be for good.
    fn keep_longer(&self, change: &mut Change) -> Result<(), Error> {
        let earlier = self
            .store
            .block(&self.name, &change.partition)?
            .map(|block| block.added.change);
        let until = earlier
            .as_ref()
            .and_then(|it| it.until)
            .zip(change.until)
            .map(|(old, new)| old.max(new));
        if until != change.until {
            change.warnings.push(
                Finding::warning("the key was denied already, and for longer")
                    .hint("to shorten the block, remove it and add it again"),
            );
        }
        (change.until, change.reason) = (
            until,
            change.reason.take().or(earlier.and_then(|it| it.reason)),
        );
        Ok(())
    }

    async fn room(&self, target: &Target, settings: &Settings, own: usize) -> Result<(), Error> {
        let full = |what: String, setting: &str| {
            Error::new(
                Code::Refused,
                format!("{what}, which is the limit: one more would lift another key's block"),
            )
            .hint(format!(
                "remove a key, or raise the limit with `cassmaskctl denylist set {setting} N`"
            ))
        };
        if own >= settings.max_keys_per_table {
            return Err(full(
                format!("{} has {own} denied keys", target.table),
                "max_keys_per_table",
            ));
        }
        let rows = target.cluster.denylist(&settings.consistency);
        let count_if_near_limit = async {
            let others = rows
                .tables()
                .await?
                .iter()
                .filter(|table| **table != target.table)
                .count();
            let at_most = others.saturating_mul(settings.max_keys_per_table) + own;
            if at_most < settings.max_keys_total {
                Ok(at_most)
            } else {
                rows.count().await
            }
        };
        let last_known = lock(&self.snapshot).as_ref().map(|snapshot| snapshot.len());
        let total = match last_known {
            Some(known) => tokio::time::timeout(WHOLE_LIST_PATIENCE, count_if_near_limit)
                .await
                .unwrap_or(Ok(known)),
            None => count_if_near_limit.await,
        };
        match total.map_err(|error| unreadable(&target.cluster, error))? {
            total if total >= settings.max_keys_total => Err(full(
                format!("the denylist has {total} keys"),
                "max_keys_total",
            )),
            _ => Ok(()),
        }
    }
}

fn indexes(target: &Target, force: bool) -> Result<Option<Finding>, Error> {
    let names = list(
        target
            .schema
            .iter()
            .flat_map(|schema| &schema.indexes)
            .map(|index| name::show(&index.name)),
    );
    let message = format!(
        "while any key of {} is denied, every lookup through its indexes fails: {names}",
        target.table
    );
    match force {
        _ if names.is_empty() => Ok(None),
        true => Ok(Some(Finding::warning(message))),
        false => {
            Err(Error::new(Code::Refused, message).hint("if that is the lesser evil, add --force"))
        }
    }
}
