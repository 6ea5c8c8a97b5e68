//! Asks the nodes for their figures about a table: by CQL where the role may, and else by JMX.

use cassmask_cassandra::cql::{CqlError, Node, figures::Figure};
use cassmask_model::cql::{TableName, TableSchema};
use futures::future::{join_all, try_join_all};

use super::handle::ClusterHandle;
use crate::{
    evidence::{
        receipt::TableState,
        write_counts::{WriteCount, WriteCounts},
    },
    failure::{During, Failure},
};

/// What messages call these requests.
const ASKING: &str = "ask every node about";

impl ClusterHandle {
    /// Returns nothing if neither CQL nor JMX is open to us.
    pub async fn figure(
        &self,
        node: &Node,
        table: &TableName,
        figure: Figure,
    ) -> Result<Option<u64>, Failure> {
        // CQL rounds sizes up to a MiB. nodetool does not, but takes seconds.
        let has_cheap_jmx = self.jmx_of(node).is_some_and(|jmx| jmx.has_cheap_calls());
        let prefers_jmx = has_cheap_jmx && figure != Figure::Writes;

        if node.is_reachable && !prefers_jmx {
            match self.cluster.figure(node, table, figure).await {
                Err(CqlError::Unauthorized(_)) => {}
                answer => return answer.map(Some).during(ASKING, table),
            }
        }

        match self.jmx_of(node) {
            Some(jmx) => Ok(Some(jmx.figure(table, figure).await?)),
            None => Ok(None),
        }
    }

    /// The table's id, and when the nodes last truncated it.
    pub async fn table_state(&self, schema: &TableSchema) -> Result<TableState, Failure> {
        let request = || self.cluster.truncated_at(schema.id);
        let truncations = self.ask(ASKING, &schema.name, request).await?;
        Ok(TableState::new(schema.id, truncations.into_values()))
    }

    /// The table's count of writes, on each node where that can be read.
    pub async fn write_counts(&self, table: &TableName) -> Result<WriteCounts, Failure> {
        let nodes = self.cluster.nodes();
        let reads = nodes.iter().map(|node| self.write_count(node, table));
        let counts = try_join_all(reads).await?;

        let by_node = nodes
            .iter()
            .zip(counts)
            .filter_map(|(node, count)| Some((node.id, count?)));
        Ok(WriteCounts(by_node.collect()))
    }

    async fn write_count(
        &self,
        node: &Node,
        table: &TableName,
    ) -> Result<Option<WriteCount>, Failure> {
        let Some(writes) = self.figure_with_retry(node, table, Figure::Writes).await? else {
            return Ok(None);
        };

        let generation = match self.jmx_of(node) {
            Some(jmx) if !node.is_reachable => jmx.generation().await?,
            _ => {
                let request = || self.cluster.generation(node);
                self.ask(ASKING, table, request).await?
            }
        };
        Ok(Some(WriteCount { generation, writes }))
    }

    /// Waits for a node that is slow or restarting, as the other requests of a run do.
    async fn figure_with_retry(
        &self,
        node: &Node,
        table: &TableName,
        figure: Figure,
    ) -> Result<Option<u64>, Failure> {
        if let Ok(value) = self.figure(node, table, figure).await {
            return Ok(value);
        }

        if node.is_reachable {
            // This request is repeated until the node is back.
            let request = || self.cluster.generation(node);
            self.ask(ASKING, table, request).await?;
        }
        self.figure(node, table, figure).await
    }

    /// The size of the table's files on each node. Only this shows streamed or imported files.
    pub async fn disk_bytes(&self, table: &TableName) -> Vec<Option<u64>> {
        self.figure_of_each_node(table, Figure::DiskBytes).await
    }

    /// A bound on the size of any row in the table's files. It is known only if every node says.
    pub async fn largest_partition(&self, table: &TableName) -> Option<u64> {
        let figure = Figure::LargestPartition;
        let sizes = self.figure_of_each_node(table, figure).await;

        let sizes: Vec<u64> = sizes.into_iter().collect::<Option<_>>()?;
        sizes.into_iter().max()
    }

    async fn figure_of_each_node(&self, table: &TableName, figure: Figure) -> Vec<Option<u64>> {
        let nodes = self.cluster.nodes();
        let reads = nodes.iter().map(|node| self.figure(node, table, figure));

        let answers = join_all(reads).await;
        answers
            .into_iter()
            .map(|answer| answer.ok().flatten())
            .collect()
    }
}
