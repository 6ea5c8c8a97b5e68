//! A blocking CQL session that shares no code with the product.

use std::{error::Error, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use scylla::{
    client::{
        execution_profile::ExecutionProfile, session::Session, session_builder::SessionBuilder,
    },
    deserialize::row::ColumnIterator,
    policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy},
    statement::{Consistency, Statement},
};
use serde_json::Value;

use crate::{node::Node, wait::RUNTIME};

pub struct Cql {
    pub session: Session,
}

impl Cql {
    /// Gives nothing unless the session reaches `node_count` nodes. `login` is a role and its password.
    pub fn connect(node: &Node, login: Option<(&str, &str)>, node_count: usize) -> Option<Self> {
        let profile = ExecutionProfile::builder()
            .consistency(Consistency::All)
            .request_timeout(Some(Duration::from_secs(120)))
            .build();
        let mut builder = SessionBuilder::new()
            .known_node(node.cql_address())
            .default_execution_profile_handle(profile.into_handle())
            .fetch_full_schema_metadata(false)
            .refresh_metadata_on_auto_schema_agreement(false)
            .schema_agreement_interval(Duration::from_millis(30));
        if let Some((role, password)) = login {
            builder = builder.user(role, password);
        }

        let session = RUNTIME.block_on(builder.build()).ok()?;

        let state = session.get_cluster_state();
        let nodes = state.get_nodes_info();
        let connected = nodes.iter().filter(|node| node.is_connected()).count();
        (connected >= node_count).then_some(Self { session })
    }

    /// Runs statements that are set apart by `;` at a line's end.
    #[track_caller]
    pub fn run(&self, statements: &str) {
        for statement in statements.split(";\n").map(str::trim) {
            if statement.is_empty() {
                continue;
            }
            if let Err(error) = self.attempt(statement) {
                let beginning = &statement[..statement.floor_char_boundary(400)];
                panic!("{beginning}: {error}");
            }
        }
    }

    pub fn attempt(&self, statement: &str) -> Result<(), String> {
        self.send(Statement::new(statement))
    }

    /// Sends the statement through this node alone, at consistency ONE.
    pub fn attempt_on(&self, node: &Node, statement: &str) -> Result<(), String> {
        let target = NodeIdentifier::NodeAddress(node.cql_address().parse().unwrap());
        let policy = SingleTargetLoadBalancingPolicy::new(target, None);

        let mut statement = Statement::new(statement);
        statement.set_load_balancing_policy(Some(policy));
        statement.set_consistency(Consistency::One);
        self.send(statement)
    }

    fn send(&self, statement: Statement) -> Result<(), String> {
        match RUNTIME.block_on(self.session.query_unpaged(statement, ())) {
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Runs many statements at once, in no order.
    pub fn run_all(&self, statements: impl Iterator<Item = String>) {
        let run = |statement| self.run_with_retries(statement);
        RUNTIME.block_on(stream::iter(statements).for_each_concurrent(16, run));
    }

    async fn run_with_retries(&self, statement: String) {
        for _ in 0..5 {
            let result = self.session.query_unpaged(statement.as_str(), ()).await;
            if result.is_ok() {
                return;
            }
        }
        self.session.query_unpaged(statement, ()).await.unwrap();
    }

    /// The rows of `SELECT JSON {query}`, as the server prints them.
    #[track_caller]
    pub fn select(&self, query: &str) -> Vec<Value> {
        match RUNTIME.block_on(self.read_json(query)) {
            Ok(rows) => rows,
            Err(error) => panic!("{query}: {error}"),
        }
    }

    async fn read_json(&self, query: &str) -> Result<Vec<Value>, Box<dyn Error>> {
        let statement = format!("SELECT JSON {query}");
        let pager = self.session.query_iter(statement, ()).await?;
        let mut texts = pager.rows_stream::<(String,)>()?;

        let mut rows = Vec::new();
        while let Some((text,)) = texts.try_next().await? {
            rows.push(serde_json::from_str(&text)?);
        }
        Ok(rows)
    }

    /// The rows of `select`, each as the text of a JSON list, sorted.
    #[track_caller]
    pub fn lines(&self, query: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for row in self.select(query) {
            let cells = row.as_object().unwrap().values().cloned();
            lines.push(Value::from_iter(cells).to_string());
        }
        lines.sort();
        lines
    }

    /// The cells of `SELECT {query}`, in hex.
    pub fn bytes(&self, query: &str) -> Vec<Vec<Option<String>>> {
        let request = self.session.query_unpaged(format!("SELECT {query}"), ());
        let response = RUNTIME.block_on(request).unwrap();
        let result = response.into_rows_result().unwrap();

        let rows = result.rows::<ColumnIterator>().unwrap();
        rows.map(|row| cells_in_hex(row.unwrap())).collect()
    }
}

fn cells_in_hex(row: ColumnIterator<'_, '_>) -> Vec<Option<String>> {
    row.map(|cell| cell.unwrap().slice)
        .map(|cell| cell.map(|bytes| hex::encode(bytes.as_slice())))
        .collect()
}
