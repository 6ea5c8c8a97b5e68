//! Statements that change the schema or empty a table.

use std::time::Duration;

use cassmask_model::cql::{TableName, name::quote};
use scylla::statement::Consistency;

use super::{Cluster, CqlError, Retry};

/// One CREATE statement of a keyspace, as the server words it.
pub struct Definition {
    /// `type`, `table`, `index` or `materialized_view`.
    pub kind: String,
    pub name: String,
    cql: String,
}

/// With it, a CREATE that is repeated through another node cannot make a second table of the same name.
pub(super) fn fixed_id() -> String {
    format!(
        "id = '{}'",
        uuid::Builder::from_random_bytes(cassmask_model::system::random()).into_uuid()
    )
}

impl Cluster {
    /// Returns when the nodes agree on the schema: all of them, or with `live_only` those that answer.
    pub(super) async fn alter(
        &self,
        cql: &str,
        live_only: bool,
        retry: &Retry,
    ) -> Result<(), CqlError> {
        // A DROP waits for a flush of everything.
        retry
            .run("a schema change", |_| {
                self.query(cql)
                    .once()
                    .within(Duration::from_secs(if live_only { 12 } else { 120 }))
                    .run()
            })
            .await?;
        retry
            .run("schema agreement", |_| async {
                for _ in 0..50 {
                    if self.schemas_agree(live_only).await.is_ok() {
                        break;
                    }
                    if self
                        .roll_call()
                        .await
                        .iter()
                        .any(|(_, answer)| answer.is_err())
                    {
                        break;
                    }
                    tokio::time::sleep(Duration::from_millis(40)).await;
                }
                self.schemas_agree(live_only).await
            })
            .await
    }

    /// Every node that has dropped it has also flushed all tables and emptied its commit log.
    pub async fn drop_table(
        &self,
        table: &TableName,
        live_only: bool,
        retry: &Retry,
    ) -> Result<(), CqlError> {
        self.alter(
            &format!("DROP TABLE IF EXISTS {}", table.cql()),
            live_only,
            retry,
        )
        .await
    }

    /// Sent exactly once: a second one could land after the rows are back.
    pub async fn truncate(
        &self,
        table: &TableName,
        server_timeout: Duration,
    ) -> Result<(), CqlError> {
        self.query(format!("TRUNCATE {}", table.cql()))
            .at(Consistency::All)
            .once()
            .within(server_timeout + Duration::from_secs(5))
            .run()
            .await
            .map(drop)
    }

    /// In an order in which they can be created.
    pub async fn definitions(&self, keyspace: &str) -> Result<Vec<Definition>, CqlError> {
        let rows = self
            .query(format!("DESCRIBE KEYSPACE {}", quote(keyspace)))
            .run()
            .await?;
        let definition = |row: &super::query::Record| {
            let name = cassmask_model::cql::name::parse(&row.text("name")).unwrap_or_default();
            Definition {
                kind: row.text("type"),
                name,
                cql: row.text("create_statement"),
            }
        };
        Ok(rows.iter().map(definition).collect())
    }

    /// Creates in `to` what another cluster or keyspace has in `from`.
    pub async fn create_like(
        &self,
        definition: &Definition,
        from: &str,
        to: &str,
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let cql = cassmask_model::cql::ddl::transplant(
            &definition.cql,
            from,
            to,
            self.has_element_times(),
        );
        match self.alter(&cql, false, retry).await {
            // A first attempt got through, and its reply did not.
            Err(CqlError::Invalid(words)) if words.contains("already exist") => Ok(()),
            result => result,
        }
    }
}
