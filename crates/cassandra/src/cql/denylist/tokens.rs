//! Finds the tokens of a table's denied partitions, which a scan must leave out.

use cassmask_model::{
    cql::TableSchema,
    token::{self, Range},
};

use crate::cql::{
    Cluster, CqlError, Node,
    bound::Bound,
    scan::{in_range, key_list},
};

impl Cluster {
    /// The tokens, in order. The nodes are searched for those that the list does not show, and for
    /// all of them if the list is not trusted or is closed to us.
    pub async fn denied_tokens(&self, schema: &TableSchema, trusts_list: bool) -> Vec<i64> {
        let listed = match self.denylist("ONE").keys(&schema.name).await {
            Ok(keys) if trusts_list => keys,
            _ => Vec::new(),
        };
        let mut tokens: Vec<i64> = listed.iter().map(|key| token::of(key)).collect();

        for node in self.reachable_nodes() {
            if node.datacenter == self.datacenter {
                let found = self.search_denied_tokens(&node, schema, &tokens).await;
                tokens.extend(found);
            }
        }

        tokens.sort_unstable();
        tokens
    }

    /// Halves each range between the `known` tokens that the node refuses, down to single tokens.
    async fn search_denied_tokens(
        &self,
        node: &Node,
        schema: &TableSchema,
        known: &[i64],
    ) -> Vec<i64> {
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

            if let Err(CqlError::Denylisted(_)) = query.run().await {
                match range.halves() {
                    Some(halves) => ranges.extend(halves),
                    None => found.push(range.last),
                }
            }
        }
        found
    }
}
