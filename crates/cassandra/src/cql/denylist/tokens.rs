//! Finds the tokens of a table's denied partitions, which a scan must leave out.

use std::time::Instant;

use cassmask_model::{
    cql::TableSchema,
    token::{self, Range},
};

use crate::cql::{
    Cluster, CqlError, Node,
    bound::Bound,
    query::{Query, REQUEST_TIMEOUT},
    scan::{in_range, key_list},
};

impl Cluster {
    /// The tokens, in order. The nodes are searched for those that the list does not show, and for
    /// all of them if the list is not trusted or is closed to us. Fails if a node that we are
    /// connected to leaves it unknown what it refuses.
    pub async fn denied_tokens(
        &self,
        schema: &TableSchema,
        trusts_list: bool,
    ) -> Result<Vec<i64>, CqlError> {
        let listed = match self.denylist("ONE").keys(&schema.name).await {
            Ok(keys) if trusts_list => keys,
            _ => Vec::new(),
        };
        let mut tokens: Vec<i64> = listed.iter().map(|key| token::of(key)).collect();

        for node in self.reachable_nodes() {
            if node.datacenter == self.datacenter {
                let found = self.search_denied_tokens(&node, schema, &tokens).await?;
                tokens.extend(found);
            }
        }

        tokens.sort_unstable();
        Ok(tokens)
    }

    /// Halves each range between the `known` tokens that the node refuses, down to single tokens.
    async fn search_denied_tokens(
        &self,
        node: &Node,
        schema: &TableSchema,
        known: &[i64],
    ) -> Result<Vec<i64>, CqlError> {
        let cql = format!(
            "SELECT {} FROM {} WHERE {} LIMIT 1",
            key_list(schema.partition_key()),
            schema.name.cql(),
            in_range(schema)
        );
        let mut ranges = if known.is_empty() {
            vec![Range::WHOLE]
        } else {
            Range::split(1, &[], known)
        };

        let mut found = Vec::new();
        while let Some(range) = ranges.pop() {
            let query = self
                .query_node(node, &cql)
                .bind([Bound::Long(range.after), Bound::Long(range.last)])
                .at(self.quorum(&schema.name.keyspace));

            if is_refused(query).await? {
                match range.halves() {
                    Some(halves) => ranges.extend(halves),
                    None => found.push(range.last),
                }
            }
        }
        Ok(found)
    }
}

/// A node consults the denylist before it reads, so a read that fails in the node was not refused.
async fn is_refused(query: Query<'_>) -> Result<bool, CqlError> {
    let sent_at = Instant::now();

    match query.within(REQUEST_TIMEOUT).run().await {
        Err(CqlError::Denylisted(_)) => Ok(true),
        // Only the node's own timeout comes sooner than ours.
        Err(CqlError::Timeout) if sent_at.elapsed() < REQUEST_TIMEOUT => Ok(false),
        Err(error @ (CqlError::Timeout | CqlError::Broken | CqlError::Overloaded)) => Err(error),
        Ok(_) | Err(_) => Ok(false),
    }
}
