//! `denylist top`: samples the busiest partitions on all nodes.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use cassmask_cassandra::{admin::Sampled, cql::Cluster};
use cassmask_model::{
    cql::{TableName, key},
    text::shell_word,
};
use cassmask_schemas::{
    Error, Finding,
    denylist::{HotPartition, HotPartitions, Key, Partition},
};
use futures::future::join_all;

use super::{
    errors::{jmx_error, unreadable_schema},
    nodes::{jmx_of, live_nodes, require_jmx},
    partition::describe_partition,
    request::is_internal_table,
    state::Denylist,
};

/// Each node's sample also has its busiest system partitions in it, so it is asked for this many more.
const EXTRA_SAMPLES: usize = 100;

/// A table, and a key in the MBean's syntax.
type SampledKey = (TableName, String);

#[derive(Default)]
struct Traffic {
    reads: u64,
    writes: u64,
}

impl Denylist {
    /// `names_cluster` says whether a command needs `--cluster`.
    pub async fn top(
        &self,
        duration: Duration,
        limit: usize,
        names_cluster: bool,
    ) -> Result<HotPartitions, Error> {
        let cluster = self.cluster().await?;
        let (samples, mut warnings) =
            sample_nodes(&cluster, duration, limit + EXTRA_SAMPLES).await?;

        let mut partitions = Vec::new();
        for ((table, text), traffic) in busiest_first(samples).into_iter().take(limit) {
            let Some(schema) = cluster.outline(&table).await.map_err(unreadable_schema)? else {
                continue;
            };
            let Ok(bytes) = key::parse(schema.partition_key(), &Key::KeyString(text).into()) else {
                warnings.push(Finding::warning(format!(
                    "a busy key of {table} is printed by the node in a form that cannot be read"
                )));
                continue;
            };

            let partition = describe_partition(&table, Some(&schema), &bytes);
            partitions.push(HotPartition {
                command: self.command_to_block(&partition, names_cluster),
                partition,
                reads: traffic.reads,
                writes: traffic.writes,
            });
        }
        Ok(HotPartitions {
            partitions,
            warnings,
        })
    }

    fn command_to_block(&self, partition: &Partition, names_cluster: bool) -> String {
        let arguments = partition.arguments();
        if names_cluster {
            let cluster = shell_word(&self.name);
            format!("cassmaskctl --cluster {cluster} denylist add {arguments}")
        } else {
            format!("cassmaskctl denylist add {arguments}")
        }
    }
}

/// A node that cannot be sampled gives a warning, unless none can.
async fn sample_nodes(
    cluster: &Cluster,
    duration: Duration,
    limit: usize,
) -> Result<(Vec<Sampled>, Vec<Finding>), Error> {
    let config = require_jmx(cluster)?;
    let nodes = live_nodes(cluster).await;
    let sample = |node| jmx_of(config, &node).sample(duration, limit);
    let answers = join_all(nodes.into_iter().map(sample)).await;

    if let Some(Err(error)) = answers.first()
        && answers.iter().all(Result::is_err)
    {
        return Err(jmx_error(error.clone()));
    }

    let mut samples = Vec::new();
    let mut warnings = Vec::new();
    for answer in answers {
        match answer {
            Ok(of_node) => samples.extend(of_node),
            Err(error) => warnings.push(Finding::warning(error.to_string())),
        }
    }
    Ok((samples, warnings))
}

/// Sums the samples of each partition over the nodes, and leaves out tables that cannot be denylisted.
fn busiest_first(samples: Vec<Sampled>) -> Vec<(SampledKey, Traffic)> {
    let mut by_key = BTreeMap::<SampledKey, Traffic>::new();
    for sample in samples {
        let Some((keyspace, table)) = sample.table.split_once('.') else {
            continue;
        };
        if is_internal_table(keyspace, table) {
            continue;
        }

        let key = (TableName::new(keyspace, table), sample.key);
        let traffic = by_key.entry(key).or_default();
        if sample.is_write {
            traffic.writes += sample.count;
        } else {
            traffic.reads += sample.count;
        }
    }

    let mut busiest: Vec<_> = by_key.into_iter().collect();
    busiest.sort_by_key(|(_, traffic)| Reverse(traffic.reads + traffic.writes));
    busiest
}
