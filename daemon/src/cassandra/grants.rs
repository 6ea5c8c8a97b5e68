//! Finds out what our role may do, by statements that are authorised and then do nothing.

use cassmask_core::cql::{TableName, TableSchema, name::quote};
use scylla::statement::Consistency;

use super::{
    Cluster, CqlError,
    query::Bound,
    scan::{in_range, key_list},
};

impl Cluster {
    pub async fn try_select(&self, schema: &TableSchema, needs_all: bool) -> Result<(), CqlError> {
        let cql = format!(
            "SELECT {} FROM {} WHERE {}",
            key_list(schema.partition_key()),
            schema.name.cql(),
            in_range(schema)
        );
        for level in [self.quorum(&schema.name.keyspace)].into_iter().chain(needs_all.then_some(Consistency::All)) {
            self.query(&cql).bind([Bound::Long(i64::MAX - 1), Bound::Long(i64::MAX)]).at(level).run().await?;
        }
        Ok(())
    }

    /// The limit is found invalid before the denylist is consulted, so the node's cache stays as it is.
    pub async fn may_select(&self, table: &TableName) -> bool {
        self.role().is_none()
            || !matches!(
                self.query(format!("SELECT * FROM {} LIMIT 0", table.cql())).run().await,
                Err(CqlError::Unauthorized(_))
            )
    }

    /// Deletes the rows whose key is in an empty list.
    pub async fn try_modify(&self, schema: &TableSchema) -> Result<(), CqlError> {
        let none: Vec<_> =
            schema.partition_key().iter().map(|column| format!("{} IN ()", quote(&column.name))).collect();
        let time = if schema.is_counter() {
            String::new()
        } else {
            format!("USING TIMESTAMP {}", jiff::Timestamp::now().as_microsecond())
        };
        self.query(format!("DELETE FROM {} {time} WHERE {}", schema.name.cql(), none.join(" AND ")))
            .at(self.quorum(&schema.name.keyspace))
            .once()
            .run()
            .await
            .map(drop)
    }

    /// Creates a table with a type that does not exist.
    pub async fn try_create(&self, keyspace: &str) -> Result<(), CqlError> {
        let TableName { table: absent, .. } = super::staging::new_name(keyspace);
        match self
            .query(format!("CREATE TABLE {}.{absent} (k frozen<{absent}> PRIMARY KEY)", quote(keyspace)))
            .run()
            .await
        {
            Err(CqlError::Invalid(_)) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Drops a table that does not exist.
    pub async fn try_drop(&self, keyspace: &str) -> Result<(), CqlError> {
        self.query(format!("DROP TABLE IF EXISTS {}", super::staging::new_name(keyspace).cql())).run().await.map(drop)
    }

    /// False for a superuser and where nobody logs in: guardrails and server-side masks leave those alone.
    pub async fn is_ordinary_role(&self) -> Result<bool, CqlError> {
        let Some(role) = self.role() else { return Ok(false) };
        match self.query(format!("LIST ROLES OF {role}")).run().await {
            Ok(roles) => Ok(!roles.iter().any(|role| role.flag("super") == Some(true))),
            Err(CqlError::Unauthorized(words)) => Ok(!words.contains("not anonymous")),
            Err(error) => Err(error),
        }
    }

    /// For an ordinary role.
    pub async fn may_unmask(&self, table: &TableName) -> Result<bool, CqlError> {
        match self.query(format!("LIST UNMASK ON {} OF {}", table.cql(), self.role().unwrap_or_default())).run().await {
            Ok(grants) => Ok(!grants.is_empty()),
            // What the server says when it has no authorizer, and so masks for nobody.
            Err(CqlError::Invalid(words)) if words.contains("AllowAllAuthorizer") => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub fn grant(&self, permission: &str, on: &str) -> String {
        format!("GRANT {permission} ON {on} TO {};", self.role().unwrap_or("ROLE".into()))
    }
}
