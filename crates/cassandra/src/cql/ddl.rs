//! Statements that change the schema or empty a table.

use std::time::Duration;

use cassmask_model::{
    cql::{
        TableName,
        ddl::Definition,
        name::{self, quote},
    },
    system::random,
};
use scylla::statement::Consistency;
use tokio::time::sleep;

use super::{Cluster, CqlError, Retry};

/// A DROP waits for a flush of everything.
const SCHEMA_CHANGE_TIMEOUT: Duration = Duration::from_secs(120);
/// The limit for a schema change that is not to wait for nodes that do not answer.
const LIVE_ONLY_TIMEOUT: Duration = Duration::from_secs(12);

const AGREEMENT_POLLS: usize = 50;
const AGREEMENT_PAUSE: Duration = Duration::from_millis(40);

/// We wait this much longer for a TRUNCATE than the server does, so that its answer comes first.
const TRUNCATE_MARGIN: Duration = Duration::from_secs(5);

/// A table option that keeps a CREATE, when it is repeated through another node, from making a
/// second table of the same name.
pub(super) fn fixed_id() -> String {
    let id = uuid::Builder::from_random_bytes(random()).into_uuid();
    format!("id = '{id}'")
}

impl Cluster {
    /// Changes the schema, and returns when the nodes agree on it: all of them, or with
    /// `live_only` those that answer.
    pub(super) async fn alter(
        &self,
        cql: &str,
        live_only: bool,
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let timeout = if live_only {
            LIVE_ONLY_TIMEOUT
        } else {
            SCHEMA_CHANGE_TIMEOUT
        };
        let change = |_| self.query(cql).once().within(timeout).run();
        retry.run("a schema change", change).await?;

        let agree = |_| self.await_schema_agreement(live_only);
        retry.run("schema agreement", agree).await
    }

    /// Polls for a short while. The polling ends early if a node does not answer.
    async fn await_schema_agreement(&self, live_only: bool) -> Result<(), CqlError> {
        for _ in 0..AGREEMENT_POLLS {
            if self.schemas_agree(live_only).await.is_ok() {
                break;
            }

            let answers = self.node_versions().await;
            if answers.iter().any(|(_, answer)| answer.is_err()) {
                break;
            }
            sleep(AGREEMENT_PAUSE).await;
        }

        self.schemas_agree(live_only).await
    }

    /// A node that has dropped the table has also flushed all tables and emptied its commit log.
    pub async fn drop_table(
        &self,
        table: &TableName,
        live_only: bool,
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let cql = format!("DROP TABLE IF EXISTS {}", table.cql());
        self.alter(&cql, live_only, retry).await
    }

    /// The TRUNCATE is sent exactly once, since a second could take effect after the rows are back.
    pub async fn truncate(
        &self,
        table: &TableName,
        server_timeout: Duration,
    ) -> Result<(), CqlError> {
        self.query(format!("TRUNCATE {}", table.cql()))
            .at(Consistency::All)
            .once()
            .within(server_timeout + TRUNCATE_MARGIN)
            .run()
            .await?;
        Ok(())
    }

    /// The keyspace's definitions, in an order in which they can be created.
    pub async fn definitions(&self, keyspace: &str) -> Result<Vec<Definition>, CqlError> {
        let cql = format!("DESCRIBE KEYSPACE {}", quote(keyspace));
        let rows = self.query(cql).run().await?;

        let definitions = rows.iter().map(|row| Definition {
            kind: row.text("type"),
            name: name::parse(&row.text("name")).unwrap_or_default(),
            cql: row.text("create_statement"),
        });
        Ok(definitions.collect())
    }

    /// Runs a CREATE, or any other statement on the schema that is safe to repeat.
    pub async fn change_schema(&self, cql: &str, retry: &Retry) -> Result<(), CqlError> {
        match self.alter(cql, false, retry).await {
            // A first attempt got through, and its reply did not.
            Err(CqlError::Invalid(words)) if words.contains("already exist") => Ok(()),
            result => result,
        }
    }
}
