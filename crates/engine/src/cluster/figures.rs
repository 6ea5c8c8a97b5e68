//! The nodes' figures about a table, by CQL where the role may read them, and else by JMX.

use cassmask_cassandra::cql::{CqlError, Node, figures::Figure};
use cassmask_model::cql::TableName;
use futures::future::{join_all, try_join_all};

use super::ClusterHandle;
use crate::{
    evidence::write_counts::{WriteCount, WriteCounts},
    failure::{During, Failure},
};

impl ClusterHandle {
    /// None if neither way is open to us.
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
                answer => return answer.map(Some).during("ask every node about", table),
            }
        }
        match self.jmx_of(node) {
            Some(jmx) => Ok(Some(jmx.figure(table, figure).await?)),
            None => Ok(None),
        }
    }

    /// Of each node whose count can be read.
    pub async fn write_counts(&self, table: &TableName) -> Result<WriteCounts, Failure> {
        let count = async |node: Node| -> Result<_, Failure> {
            let Some(writes) = self.patient_figure(&node, table, Figure::Writes).await? else {
                return Ok(None);
            };
            let generation = match self.jmx_of(&node).filter(|_| !node.is_reachable) {
                Some(jmx) => jmx.generation().await?,
                None => {
                    self.ask("ask every node about", table, || {
                        self.cluster.generation(&node)
                    })
                    .await?
                }
            };
            Ok(Some((node.id, WriteCount { generation, writes })))
        };

        let counts = try_join_all(self.cluster.nodes().into_iter().map(count)).await?;
        Ok(WriteCounts(counts.into_iter().flatten().collect()))
    }

    /// Waits for a node that is slow or restarting, as other requests of a run do.
    async fn patient_figure(
        &self,
        node: &Node,
        table: &TableName,
        figure: Figure,
    ) -> Result<Option<u64>, Failure> {
        if let Ok(figure) = self.figure(node, table, figure).await {
            return Ok(figure);
        }
        if node.is_reachable {
            self.ask("ask every node about", table, || {
                self.cluster.generation(node)
            })
            .await?;
        }
        self.figure(node, table, figure).await
    }

    /// Per node that says, what the table's files take. Files that are streamed or imported count as no write.
    pub async fn disk_bytes(&self, table: &TableName) -> Vec<Option<u64>> {
        let nodes = self.cluster.nodes();
        let sizes = join_all(
            nodes
                .iter()
                .map(|node| self.figure(node, table, Figure::DiskBytes)),
        )
        .await;
        sizes.into_iter().map(|size| size.ok().flatten()).collect()
    }

    /// No row of the table's files is larger. None unless every node says.
    pub async fn largest_partition(&self, table: &TableName) -> Option<u64> {
        let nodes = self.cluster.nodes();
        let sizes = join_all(
            nodes
                .iter()
                .map(|node| self.figure(node, table, Figure::LargestPartition)),
        )
        .await;

        let sizes: Option<Vec<u64>> = sizes.into_iter().map(|size| size.ok().flatten()).collect();
        sizes?.into_iter().max()
    }
}
