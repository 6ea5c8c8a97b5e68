//! A request to add or remove a key, and the checks on it that need no cluster.

use cassmask_model::cql::{TableName, name};
use cassmask_schemas::{
    Code, Duration, Error,
    denylist::{Action, Key},
};

const MAX_REASON_CHARS: usize = 1000;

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
    /// A request as the MBean makes it: for good, and whatever indexes the table has.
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

    pub(super) fn is_add(&self) -> bool {
        self.action == Action::Add
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let table = &self.table;
        if self.is_add() && is_internal_table(&table.keyspace, &table.table) {
            let message =
                format!("{table} belongs to Cassandra or to cassmask, and cannot be denylisted");
            return Err(Error::new(Code::Refused, message));
        }

        if self
            .duration
            .is_some_and(|duration| duration.0.as_secs() == 0)
        {
            return Err(Error::new(Code::Usage, "a block lasts a second at least"));
        }
        check_reason(self.reason.as_deref())
    }
}

pub(super) fn check_reason(reason: Option<&str>) -> Result<(), Error> {
    if reason.unwrap_or_default().chars().count() > MAX_REASON_CHARS {
        let message = format!("a reason has {MAX_REASON_CHARS} characters at most");
        return Err(Error::new(Code::Usage, message));
    }
    Ok(())
}

/// Whether the table belongs to Cassandra or to cassmask.
pub fn is_internal_table(keyspace: &str, table: &str) -> bool {
    name::is_system_keyspace(keyspace) || name::is_our_table(table)
}

/// Parses `keyspace.table` as a person types it.
pub fn table_name(text: &str) -> Result<TableName, Error> {
    let parts =
        name::parse_path(text).map_err(|error| Error::new(Code::Usage, error.to_string()))?;
    let [keyspace, table] = parts.as_slice() else {
        let error = Error::new(Code::Usage, format!("`{text}` is not KEYSPACE.TABLE"));
        return Err(error.hint("name both, as in shop.orders"));
    };
    Ok(TableName::new(keyspace, table))
}
