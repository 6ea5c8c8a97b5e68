//! Finds out what our role may do, by statements that are authorised and then do nothing.

use std::collections::BTreeSet;

use cassmask_model::cql::{TableName, TableSchema, key, name::quote};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::Consistency;

use super::{
    Cluster, CqlError,
    query::Bound,
    scan::{in_range, key_list},
    statements::key_condition,
};

/// A name that no table has, and that an audit log does not confuse with a staging table's.
fn absent_table(keyspace: &str) -> TableName {
    TableName::new(
        keyspace,
        super::staging::new_name(keyspace).table + "_probe",
    )
}

impl Cluster {
    pub async fn try_select(&self, schema: &TableSchema, needs_all: bool) -> Result<(), CqlError> {
        for level in [self.quorum(&schema.name.keyspace)]
            .into_iter()
            .chain(needs_all.then_some(Consistency::All))
        {
            self.try_select_at(schema, i64::MAX, level).await?;
        }
        Ok(())
    }

    /// Fails if any set of the keyspace's replicas lacks its quorum.
    pub async fn try_each_replica_set(&self, schema: &TableSchema) -> Result<(), CqlError> {
        let tokens = self.ring(&schema.name.keyspace).token_of_each_set();
        let read = async |token: i64| match self
            .try_select_at(schema, token, self.quorum(&schema.name.keyspace))
            .await
        {
            Err(CqlError::Denylisted(_) | CqlError::Tombstones(_)) => Ok(()),
            answer => answer,
        };
        stream::iter(tokens)
            .map(Ok)
            .try_for_each_concurrent(16, read)
            .await
    }

    /// Reads the range of one token, which holds next to nothing.
    async fn try_select_at(
        &self,
        schema: &TableSchema,
        token: i64,
        level: Consistency,
    ) -> Result<(), CqlError> {
        let key = key_list(schema.partition_key());
        let cql = format!(
            "SELECT {key} FROM {} WHERE {} LIMIT 1",
            schema.name.cql(),
            in_range(schema)
        );

        // The lowest token ends the range that wraps, and so does the highest.
        let token = if token == i64::MIN { i64::MAX } else { token };
        self.query(cql)
            .bind([Bound::Long(token - 1), Bound::Long(token)])
            .at(level)
            .run()
            .await
            .map(drop)
    }

    /// The limit is found invalid before the denylist is consulted, so the node's cache stays as it is.
    pub async fn may_select(&self, table: &TableName) -> bool {
        self.role().is_none()
            || !matches!(
                self.query(format!("SELECT * FROM {} LIMIT 0", table.cql()))
                    .run()
                    .await,
                Err(CqlError::Unauthorized(_))
            )
    }

    /// Deletes the rows whose key is in an empty list.
    pub async fn try_modify(&self, schema: &TableSchema, written: i64) -> Result<(), CqlError> {
        let none: Vec<_> = schema
            .partition_key()
            .iter()
            .map(|column| format!("{} IN ()", quote(&column.name)))
            .collect();
        let time = if schema.is_counter() {
            String::new()
        } else {
            format!("USING TIMESTAMP {written}")
        };
        self.query(format!(
            "DELETE FROM {} {time} WHERE {}",
            schema.name.cql(),
            none.join(" AND ")
        ))
        .at(self.quorum(&schema.name.keyspace))
        .once()
        .run()
        .await
        .map(drop)
    }

    /// Deletes made-up partitions all round the ring, at a time before any cell's. That removes nothing, but is a
    /// write, which a node refuses when its space for change data is full.
    pub async fn try_write(&self, schema: &TableSchema) -> Result<(), CqlError> {
        let key = schema.partition_key();
        // Only a batch may have a write time past the guardrail on those.
        let cql = format!(
            "BEGIN UNLOGGED BATCH DELETE FROM {} USING TIMESTAMP {} WHERE {}; APPLY BATCH",
            schema.name.cql(),
            i64::MIN + 1,
            key_condition(key)
        );
        let ring = self.ring(&schema.name.keyspace);
        let mut reached = BTreeSet::<uuid::Uuid>::new();

        for number in 0..=u8::MAX {
            let parts = key
                .iter()
                .map(|column| Some(key::filler(&column.ty, number)?.1));
            let Some(parts) = parts.collect::<Option<Vec<_>>>() else {
                break;
            };
            let replicas = ring.replicas(cassmask_model::token::of(&key::join(&parts)));
            if replicas.iter().all(|node| reached.contains(node)) {
                continue;
            }

            let values = parts.iter().map(Bound::from);
            match self
                .query(&cql)
                .bind(values)
                .at(Consistency::All)
                .once()
                .run()
                .await
            {
                Ok(_) => reached.extend(replicas),
                Err(CqlError::Denylisted(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Creates a table with a type that does not exist.
    pub async fn try_create(&self, keyspace: &str) -> Result<(), CqlError> {
        let TableName { table: absent, .. } = absent_table(keyspace);
        match self
            .query(format!(
                "CREATE TABLE {}.{absent} (k frozen<{absent}> PRIMARY KEY)",
                quote(keyspace)
            ))
            .run()
            .await
        {
            Err(CqlError::Invalid(_)) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Drops a table that does not exist.
    pub async fn try_drop(&self, keyspace: &str) -> Result<(), CqlError> {
        let absent = absent_table(keyspace);
        self.query(format!("DROP TABLE IF EXISTS {}", absent.cql()))
            .run()
            .await
            .map(drop)
    }

    /// False for a superuser and where nobody logs in: guardrails and server-side masks leave those alone.
    pub async fn is_ordinary_role(&self) -> Result<bool, CqlError> {
        let Some(role) = self.role() else {
            return Ok(false);
        };
        match self.query(format!("LIST ROLES OF {role}")).run().await {
            Ok(roles) => Ok(!roles.iter().any(|role| role.flag("super") == Some(true))),
            Err(CqlError::Unauthorized(words)) => Ok(!words.contains("not anonymous")),
            Err(error) => Err(error),
        }
    }

    /// For an ordinary role.
    pub async fn may_unmask(&self, table: &TableName) -> Result<bool, CqlError> {
        match self
            .query(format!(
                "LIST UNMASK ON {} OF {}",
                table.cql(),
                self.role().unwrap_or_default()
            ))
            .run()
            .await
        {
            Ok(grants) => Ok(!grants.is_empty()),
            // What the server says when it has no authorizer, and so masks for nobody.
            Err(CqlError::Invalid(words)) if words.contains("AllowAllAuthorizer") => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub fn grant(&self, permission: &str, on: &str) -> String {
        format!(
            "GRANT {permission} ON {on} TO {};",
            self.role().unwrap_or("ROLE".into())
        )
    }
}
