//! Prepares statements, and sends those that are run only once.

use std::{future::pending, sync::Arc, time::Duration};

use cassmask_model::cql::TableName;
use futures::{
    FutureExt,
    future::{BoxFuture, select_ok},
};
use scylla::{
    policies::load_balancing::{
        LoadBalancingPolicy, NodeIdentifier, SingleTargetLoadBalancingPolicy,
    },
    statement::{Consistency, SerialConsistency, Statement, prepared::PreparedStatement},
};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{Cluster, CqlError, record::Record};
pub(super) use super::{
    bound::Bound,
    record::{each_row, number, records},
};

/// This is a little longer than the server's longest default, so that its own answer comes first.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(12);

/// How long one node has to answer before others are asked too.
const ASK_OTHERS_AFTER: Duration = Duration::from_millis(700);

/// The policy that sends a statement to this node and no other.
pub(super) fn pinned(node: Uuid) -> Option<Arc<dyn LoadBalancingPolicy>> {
    let node = NodeIdentifier::HostId(node);
    Some(SingleTargetLoadBalancingPolicy::new(node, None))
}

impl Cluster {
    pub(super) fn query(&self, cql: impl Into<String>) -> Query<'_> {
        let mut statement = Statement::new(cql);
        statement.set_is_idempotent(true);

        Query {
            cluster: self,
            statement,
            values: Vec::new(),
            is_sent_often: false,
        }
    }

    /// The statement comes set to the quorum of its keyspace.
    pub(super) async fn prepare(&self, cql: &str) -> Result<PreparedStatement, CqlError> {
        let preparing = self.session.prepare(cql).boxed();
        let Ok(answer) = timeout(REQUEST_TIMEOUT, preparing).await else {
            return Err(CqlError::Timeout);
        };
        let mut prepared = answer?;

        let keyspace = prepared.get_keyspace_name().unwrap_or_default();
        let level = self.quorum(keyspace);
        prepared.set_consistency(level);
        Ok(prepared)
    }
}

/// A statement that is sent unpaged, and that never waits for every node to prepare it.
pub(super) struct Query<'a> {
    cluster: &'a Cluster,
    statement: Statement,
    values: Vec<Bound<'a>>,
    is_sent_often: bool,
}

impl<'a> Query<'a> {
    /// Binds the next values.
    pub fn bind(mut self, values: impl IntoIterator<Item = Bound<'a>>) -> Self {
        self.values.extend(values);
        self
    }

    /// Binds the name of the table's keyspace, and then the table's own.
    pub fn bind_table(self, table: &'a TableName) -> Self {
        self.bind([Bound::from(&table.keyspace), Bound::from(&table.table)])
    }

    pub fn at(mut self, level: Consistency) -> Self {
        self.statement.set_consistency(level);
        self
    }

    /// Makes this node the coordinator.
    pub fn on(mut self, node: impl Into<Option<Uuid>>) -> Self {
        let policy = node.into().and_then(pinned);
        self.statement.set_load_balancing_policy(policy);
        self
    }

    pub fn within(mut self, timeout: Duration) -> Self {
        self.statement.set_request_timeout(Some(timeout));
        self
    }

    /// Keeps the statement from being sent to other nodes when the first is slow.
    pub fn once(mut self) -> Self {
        self.statement.set_is_idempotent(false);
        self.statement
            .set_serial_consistency(Some(SerialConsistency::Serial));
        self
    }

    /// Has the statement kept prepared. Otherwise the driver prepares one with values at each use.
    pub fn often(mut self) -> Self {
        self.is_sent_often = true;
        self
    }

    pub fn run(self) -> BoxFuture<'a, Result<Vec<Record>, CqlError>> {
        // Boxed, the driver's large futures are compiled once rather than into every caller.
        self.first_answer().boxed()
    }

    /// Runs a statement whose answer has one row.
    pub async fn one(self) -> Result<Record, CqlError> {
        let mut rows = self.run().await?;
        rows.pop().ok_or(CqlError::Malformed)
    }

    async fn first_answer(self) -> Result<Vec<Record>, CqlError> {
        let from_others = async {
            match self.ask_other_nodes().await {
                Some(rows) => rows,
                None => pending().await,
            }
        };

        tokio::select! {
            answer = self.send(self.statement.clone()) => answer,
            rows = from_others => Ok(rows),
        }
    }

    /// A stalled node must not hold up what any node can answer. So after a moment two nodes are
    /// asked, of which at least one is not the stalled one.
    async fn ask_other_nodes(&self) -> Option<Vec<Record>> {
        let is_pinned = self.statement.get_load_balancing_policy().is_some();
        if is_pinned || !self.statement.get_is_idempotent() {
            return None;
        }
        sleep(ASK_OTHERS_AFTER).await;

        let coordinators = self.two_coordinators()?;
        let requests = coordinators.map(|node| {
            let mut statement = self.statement.clone();
            statement.set_load_balancing_policy(pinned(node));
            Box::pin(self.send(statement))
        });

        let (rows, _) = select_ok(requests).await.ok()?;
        Some(rows)
    }

    fn two_coordinators(&self) -> Option<[Uuid; 2]> {
        let nodes = self.cluster.reachable_nodes();
        if nodes.len() < 2 {
            return None;
        }

        let ids: Vec<Uuid> = nodes.iter().map(|node| node.id).collect();
        let first = self.cluster.coordinator(&ids, 0)?;
        let second = self.cluster.coordinator(&ids, 1)?;
        Some([first, second])
    }

    async fn send(&self, statement: Statement) -> Result<Vec<Record>, CqlError> {
        let session = &self.cluster.session;
        if self.is_sent_often
            && let Some(prepared) = self.cluster.prepared.get(session, &statement)
        {
            let request = session.execute_unpaged(&prepared, &self.values);
            return records(request.boxed().await?);
        }

        let request = session.query_unpaged(statement, &self.values);
        records(request.boxed().await?)
    }
}
