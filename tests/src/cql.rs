//! A blocking session, independent of the product's code.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use scylla::{
    client::{
        execution_profile::ExecutionProfile, session::Session, session_builder::SessionBuilder,
    },
    deserialize::row::ColumnIterator,
    policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy},
    statement::{Consistency, Statement},
};
use serde_json::Value;

use crate::{RUNTIME, node::Node};

pub struct Cql {
    pub session: Session,
}

impl Cql {
    pub fn connect(node: &Node, login: Option<(&str, &str)>, nodes: usize) -> Option<Self> {
        let profile = ExecutionProfile::builder()
            .consistency(Consistency::All)
            .request_timeout(Some(Duration::from_secs(120)))
            .build();
        let mut builder = SessionBuilder::new()
            .known_node(format!("{}:{}", node.address, node.port))
            .default_execution_profile_handle(profile.into_handle());
        builder = builder
            .fetch_full_schema_metadata(false)
            .refresh_metadata_on_auto_schema_agreement(false)
            .schema_agreement_interval(Duration::from_millis(30));
        if let Some((role, password)) = login {
            builder = builder.user(role, password);
        }
        let session = RUNTIME.block_on(builder.build()).ok()?;
        let connected = session
            .get_cluster_state()
            .get_nodes_info()
            .iter()
            .filter(|node| node.is_connected())
            .count();
        (connected >= nodes).then_some(Self { session })
    }

    /// Runs statements that are set apart by `;` at a line's end.
    #[track_caller]
    pub fn run(&self, statements: &str) {
        for statement in statements
            .split(";\n")
            .map(str::trim)
            .filter(|it| !it.is_empty())
        {
            if let Err(error) = self.attempt(statement) {
                panic!(
                    "{}: {error}",
                    &statement[..statement.floor_char_boundary(400)]
                );
            }
        }
    }

    pub fn attempt(&self, statement: &str) -> Result<(), String> {
        RUNTIME
            .block_on(self.session.query_unpaged(statement, ()))
            .map(drop)
            .map_err(|error| error.to_string())
    }

    /// Through this node alone, at ONE.
    pub fn attempt_on(&self, node: &Node, statement: &str) -> Result<(), String> {
        let mut statement = Statement::new(statement);
        let address = format!("{}:{}", node.address, node.port).parse().unwrap();
        statement.set_load_balancing_policy(Some(SingleTargetLoadBalancingPolicy::new(
            NodeIdentifier::NodeAddress(address),
            None,
        )));
        statement.set_consistency(Consistency::One);
        RUNTIME
            .block_on(self.session.query_unpaged(statement, ()))
            .map(drop)
            .map_err(|error| error.to_string())
    }

    /// Many at once.
    pub fn run_all(&self, statements: impl Iterator<Item = String>) {
        let run = async |statement: String| {
            for _ in 0..5 {
                if self
                    .session
                    .query_unpaged(statement.as_str(), ())
                    .await
                    .is_ok()
                {
                    return;
                }
            }
            self.session.query_unpaged(statement, ()).await.unwrap();
        };
        RUNTIME.block_on(futures::stream::iter(statements).for_each_concurrent(16, run));
    }

    /// The rows of `SELECT JSON {query}`, as the server prints them.
    #[track_caller]
    pub fn select(&self, query: &str) -> Vec<Value> {
        let read = async {
            self.session
                .query_iter(format!("SELECT JSON {query}"), ())
                .await
                .map_err(|it| it.to_string())?
                .rows_stream::<(String,)>()
                .unwrap()
                .try_collect::<Vec<_>>()
                .await
                .map_err(|it| it.to_string())
        };
        match RUNTIME.block_on(read) {
            Ok(rows) => rows
                .into_iter()
                .map(|(json,)| serde_json::from_str(&json).unwrap())
                .collect(),
            Err(error) => panic!("{query}: {error}"),
        }
    }

    /// The same as one JSON list per row, sorted.
    #[track_caller]
    pub fn lines(&self, query: &str) -> Vec<String> {
        let mut lines: Vec<_> = self
            .select(query)
            .iter()
            .map(|row| Value::from_iter(row.as_object().unwrap().values().cloned()).to_string())
            .collect();
        lines.sort();
        lines
    }

    /// The cells of `SELECT {query}`, in hex.
    pub fn bytes(&self, query: &str) -> Vec<Vec<Option<String>>> {
        let rows = RUNTIME
            .block_on(self.session.query_unpaged(format!("SELECT {query}"), ()))
            .unwrap()
            .into_rows_result()
            .unwrap();
        let cells = |row: ColumnIterator<'_, '_>| {
            row.map(|cell| {
                cell.unwrap()
                    .slice
                    .map(|slice| hex::encode(slice.as_slice()))
            })
            .collect()
        };
        rows.rows::<ColumnIterator>()
            .unwrap()
            .map(|row| cells(row.unwrap()))
            .collect()
    }
}
