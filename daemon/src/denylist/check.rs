//! `denylist check`: whether one key is denied, by the snapshot or by a probe of every node.

use std::sync::Arc;

use cassmask_model::{
    cql::{TableName, TableSchema},
    text::list,
};
use cassmask_schemas::{
    Error,
    denylist::{Answer, Key, NodeAnswer, NodeStanding, Standing},
};

use super::{
    errors::{STALE, no_such_table, unreadable_schema},
    expectation::{Expectation, ExpectedKey},
    load::Counted,
    partition::{describe_partition, parse_key},
    snapshot::Snapshot,
    state::Denylist,
};

impl Denylist {
    /// The answer is yes only if the key is listed, and every live node is seen to refuse it.
    pub async fn check(&self, table: &TableName, key: &Key) -> Result<Answer, Error> {
        let loaded = self.load_or_last_known(Counted::No).await?;
        let snapshot = &loaded.snapshot;
        let Some(schema) = self.schema(snapshot, table).await? else {
            return Err(no_such_table(&loaded.cluster, table).await);
        };
        let bytes = parse_key(&schema, key)?;
        let partition = describe_partition(table, Some(&schema), &bytes);

        let expectation = Expectation::new(schema, vec![ExpectedKey::denied(bytes.clone())]);
        let expectations = || vec![expectation.clone()];
        let nodes = self
            .round(&loaded.cluster, &loaded.poll, &expectations)
            .run()
            .await;
        self.see_generations(&loaded.cluster, &loaded.poll).await;
        self.change_log.save();

        let should_deny = snapshot.denies(table, &bytes);
        let disagreement = disagreement(should_deny, &nodes);
        if disagreement.is_some() {
            self.doubt(&partition);
        }

        let is_any_refusing = nodes.iter().any(|node| node.standing == Standing::InStep);
        let denied = should_deny && is_any_refusing && disagreement.is_none();
        let mut detail = why_listed_in_vain(snapshot, table, &bytes).or(disagreement);
        if detail.is_none() && loaded.stale_because.is_some() {
            detail = Some(STALE.into());
        }

        Ok(Answer {
            denied,
            partition,
            detail,
            nodes: nodes.into_iter().map(node_answer).collect(),
            refusals: self.cluster_refusals(&loaded.cluster, &loaded.poll).await,
        })
    }

    /// Answers from the snapshot, without a probe. In a table that does not exist, no key is denied.
    pub async fn is_denied(&self, table: &TableName, key: &Key) -> Result<bool, Error> {
        let snapshot = self.snapshot().await?;
        let Some(schema) = self.schema(&snapshot, table).await? else {
            return Ok(false);
        };

        let bytes = parse_key(&schema, key)?;
        Ok(snapshot.denies(table, &bytes))
    }

    async fn schema(
        &self,
        snapshot: &Snapshot,
        table: &TableName,
    ) -> Result<Option<Arc<TableSchema>>, Error> {
        if let Some(schema) = snapshot.schema(table) {
            return Ok(Some(schema));
        }

        let cluster = self.cluster().await?;
        let schema = cluster.outline(table).await.map_err(unreadable_schema)?;
        Ok(schema.map(Arc::new))
    }
}

fn why_listed_in_vain(snapshot: &Snapshot, table: &TableName, key: &[u8]) -> Option<String> {
    if !snapshot.lists(table, key) {
        return None;
    }
    let problem = snapshot.problem(table, key)?;
    Some(format!("it is listed, but {problem}"))
}

/// Names the nodes that are not seen to do what the list says. A node that is in step has refused the key.
fn disagreement(should_deny: bool, nodes: &[NodeStanding]) -> Option<String> {
    let addresses = |standings: &[Standing]| {
        let matching = nodes
            .iter()
            .filter(|node| standings.contains(&node.standing));
        list(matching.map(|node| &node.address))
    };

    if !should_deny {
        let refusing = addresses(&[Standing::InStep]);
        if refusing.is_empty() {
            return None;
        }
        return Some(format!(
            "it is not listed, but is still in force on {refusing}"
        ));
    }

    let mut faults = Vec::new();
    let serving = addresses(&[Standing::OutOfStep, Standing::Off]);
    if !serving.is_empty() {
        faults.push(format!("not in force on {serving}"));
    }
    let unknown = addresses(&[Standing::Unreachable]);
    if !unknown.is_empty() {
        faults.push(format!("not known to be in force on {unknown}"));
    }

    if faults.is_empty() {
        return None;
    }
    Some(format!("it is listed, but {}", faults.join(", and ")))
}

fn node_answer(node: NodeStanding) -> NodeAnswer {
    let (refuses, detail) = match node.standing {
        Standing::InStep => (Some(true), node.detail),
        Standing::OutOfStep => (Some(false), None),
        Standing::Off => (Some(false), node.detail),
        Standing::Down => (None, Some("it is down".into())),
        Standing::Unreachable => (None, node.detail),
    };
    NodeAnswer {
        address: node.address,
        refuses,
        detail,
    }
}
