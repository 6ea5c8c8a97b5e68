//! Finds out what our role may do, by statements that are authorised and then do nothing.

use std::collections::BTreeSet;

use cassmask_model::{
    cql::{Column, TableName, TableSchema, key, name::quote},
    token,
};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::Consistency;
use uuid::Uuid;

use super::{
    Cluster, CqlError,
    bound::Bound,
    scan::{in_range, key_list},
    staging,
    statements::key_condition,
};

const CONCURRENT_READS: usize = 16;

impl Cluster {
    /// Reads at the keyspace's quorum, and with `needs_all` at ALL too.
    pub async fn try_select(&self, schema: &TableSchema, needs_all: bool) -> Result<(), CqlError> {
        let quorum = self.quorum(&schema.name.keyspace);
        self.try_select_at(schema, i64::MAX, quorum).await?;

        if needs_all {
            self.try_select_at(schema, i64::MAX, Consistency::All)
                .await?;
        }
        Ok(())
    }

    /// Fails if any set of the keyspace's replicas lacks its quorum.
    pub async fn try_each_replica_set(&self, schema: &TableSchema) -> Result<(), CqlError> {
        let read = async |token: i64| {
            let quorum = self.quorum(&schema.name.keyspace);
            match self.try_select_at(schema, token, quorum).await {
                Err(CqlError::Denylisted(_) | CqlError::Tombstones(_)) => Ok(()),
                answer => answer,
            }
        };

        let tokens = self.ring(&schema.name.keyspace).token_of_each_set();
        stream::iter(tokens)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_READS, read)
            .await
    }

    /// Reads the range of one token, which holds next to nothing.
    async fn try_select_at(
        &self,
        schema: &TableSchema,
        token: i64,
        level: Consistency,
    ) -> Result<(), CqlError> {
        let columns = key_list(schema.partition_key());
        let table = schema.name.cql();
        let condition = in_range(schema);
        let cql = format!("SELECT {columns} FROM {table} WHERE {condition} LIMIT 1");

        // The lowest token and the highest both lie in the range that wraps around.
        let token = if token == i64::MIN { i64::MAX } else { token };
        let range = [Bound::Long(token - 1), Bound::Long(token)];

        self.query(cql).bind(range).at(level).run().await?;
        Ok(())
    }

    /// The node rejects `LIMIT 0` before it consults the denylist, so its cache stays as it is.
    pub async fn may_select(&self, table: &TableName) -> bool {
        if self.role().is_none() {
            return true;
        }

        let cql = format!("SELECT * FROM {} LIMIT 0", table.cql());
        let answer = self.query(cql).run().await;
        !matches!(answer, Err(CqlError::Unauthorized(_)))
    }

    /// Deletes the rows whose key is in an empty list.
    pub async fn try_modify(&self, schema: &TableSchema, write_time: i64) -> Result<(), CqlError> {
        let conditions: Vec<String> = schema
            .partition_key()
            .iter()
            .map(|column| format!("{} IN ()", quote(&column.name)))
            .collect();
        let no_row = conditions.join(" AND ");
        let using = if schema.is_counter() {
            String::new()
        } else {
            format!("USING TIMESTAMP {write_time}")
        };
        let cql = format!("DELETE FROM {} {using} WHERE {no_row}", schema.name.cql());

        let quorum = self.quorum(&schema.name.keyspace);
        self.query(cql).at(quorum).once().run().await?;
        Ok(())
    }

    /// Deletes made-up partitions all round the ring, at a time before any cell's. That removes
    /// nothing, but is a write, which a node refuses when its space for change data is full.
    pub async fn try_write(&self, schema: &TableSchema) -> Result<(), CqlError> {
        // Only in a batch does the guardrail on write times let so early a time pass.
        let cql = format!(
            "BEGIN UNLOGGED BATCH DELETE FROM {} USING TIMESTAMP {} WHERE {}; APPLY BATCH",
            schema.name.cql(),
            i64::MIN + 1,
            key_condition(schema.partition_key())
        );
        let ring = self.ring(&schema.name.keyspace);
        let mut reached = BTreeSet::<Uuid>::new();

        for number in 0..=u8::MAX {
            let Some(parts) = made_up_key(schema.partition_key(), number) else {
                break;
            };
            let replicas = ring.replicas(token::of(&key::join(&parts)));
            if replicas.iter().all(|node| reached.contains(node)) {
                continue;
            }

            let query = self.query(&cql).bind(parts.iter().map(Bound::from));
            match query.at(Consistency::All).once().run().await {
                Ok(_) => reached.extend(replicas),
                Err(CqlError::Denylisted(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Creates a table with a type that does not exist.
    pub async fn try_create(&self, keyspace: &str) -> Result<(), CqlError> {
        let absent = absent_table(keyspace).table;
        let keyspace = quote(keyspace);
        let cql = format!("CREATE TABLE {keyspace}.{absent} (k frozen<{absent}> PRIMARY KEY)");
        self.try_invalid(cql).await
    }

    /// Drops a column that the table does not have.
    pub async fn try_alter_table(&self, table: &TableName) -> Result<(), CqlError> {
        let absent = absent_table(&table.keyspace).table;
        self.try_invalid(format!("ALTER TABLE {} DROP {absent}", table.cql()))
            .await
    }

    /// Extends a type that does not exist.
    pub async fn try_alter_type(&self, keyspace: &str) -> Result<(), CqlError> {
        let absent = absent_table(keyspace).cql();
        self.try_invalid(format!("ALTER TYPE {absent} ADD f int"))
            .await
    }

    /// Sends a statement that the server rejects, but only once it has authorised it.
    async fn try_invalid(&self, cql: String) -> Result<(), CqlError> {
        match self.query(cql).run().await {
            Ok(_) | Err(CqlError::Invalid(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Drops a table that does not exist.
    pub async fn try_drop(&self, keyspace: &str) -> Result<(), CqlError> {
        let cql = format!("DROP TABLE IF EXISTS {}", absent_table(keyspace).cql());
        self.query(cql).run().await?;
        Ok(())
    }

    /// Whether guardrails and server-side masks apply to us. They do not to a superuser, nor where
    /// nobody logs in.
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

    /// Whether our role, which must be an ordinary one, reads past the table's server-side masks.
    pub async fn may_unmask(&self, table: &TableName) -> Result<bool, CqlError> {
        let role = self.role().unwrap_or_default();
        let cql = format!("LIST UNMASK ON {} OF {role}", table.cql());

        match self.query(cql).run().await {
            Ok(grants) => Ok(!grants.is_empty()),
            // A server without an authorizer masks for nobody.
            Err(CqlError::Invalid(words)) if words.contains("AllowAllAuthorizer") => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The statement that would give our role a permission, for the user to run.
    pub fn grant(&self, permission: &str, resource: &str) -> String {
        let role = self.role().unwrap_or("ROLE".into());
        format!("GRANT {permission} ON {resource} TO {role};")
    }
}

/// A name that no table has, and that an audit log does not confuse with a staging table's.
fn absent_table(keyspace: &str) -> TableName {
    let staging_name = staging::new_name(keyspace).table;
    TableName::new(keyspace, staging_name + "_probe")
}

/// A value for each of the columns, unless one has a type for which none can be made up.
fn made_up_key(columns: &[Column], number: u8) -> Option<Vec<Vec<u8>>> {
    let mut parts = Vec::new();
    for column in columns {
        let (_text, bytes) = key::probe_value(&column.ty, number)?;
        parts.push(bytes);
    }
    Some(parts)
}
