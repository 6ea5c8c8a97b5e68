//! `denylist top`: samples the busiest partitions on all nodes.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use cassmask_cassandra::{admin::Sampled, cql::Cluster};
use cassmask_model::cql::{TableName, key};
use cassmask_schemas::{
    Error, Finding,
    denylist::{HotPartition, HotPartitions, Key},
};
use futures::future::join_all;

use super::{
    errors::{jmx_error, no_such_table, unreadable_schema},
    nodes::{jmx_of, live_nodes, require_jmx},
    partition::describe_partition,
    request::is_internal_table,
    state::Denylist,
};

/// Each node's sample also has its busiest system partitions in it, so it is asked for this many more.
const EXTRA_SAMPLES: usize = 100;
/// A node samples all tables together, so one table's partitions are picked from nearly as many as it counts.
const SAMPLES_FOR_ONE_TABLE: usize = 1000;

/// A table, and a key in the MBean's syntax.
type SampledKey = (TableName, String);

#[derive(Default)]
struct Traffic {
    reads: u64,
    writes: u64,
}

impl Denylist {
    pub async fn top(
        &self,
        duration: Duration,
        limit: usize,
        only: Option<TableName>,
    ) -> Result<HotPartitions, Error> {
        let cluster = self.cluster().await?;
        let mut samples_per_node = limit + EXTRA_SAMPLES;
        if let Some(table) = &only {
            if cluster
                .outline(table)
                .await
                .map_err(unreadable_schema)?
                .is_none()
            {
                return Err(no_such_table(&cluster, table).await);
            }
            samples_per_node = SAMPLES_FOR_ONE_TABLE;
        }

        let (samples, mut warnings) = sample_nodes(&cluster, duration, samples_per_node).await?;
        let mut busiest = busiest_first(samples);
        if let Some(only) = &only {
            busiest.retain(|((table, _), _)| table == only);
        }

        let mut partitions = Vec::new();
        for ((table, text), traffic) in busiest.into_iter().take(limit) {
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
                command: self.command(&format!("add {}", partition.arguments())),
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
}

/// A node that cannot be sampled gives a warning, unless none can.
async fn sample_nodes(
    cluster: &Cluster,
    duration: Duration,
    limit: usize,
) -> Result<(Vec<Sampled>, Vec<Finding>), Error> {
    let config = require_jmx(cluster)?;
    config.end_backoff();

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
            Err(error) => warnings.push(Finding::warning(error.to_string()).hint(error.fix())),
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
