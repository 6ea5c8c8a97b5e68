//! The Prometheus metrics of each cluster's denylist.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::denylist::Health;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;
type Counters = Family<Labels, Counter>;

#[derive(Default)]
pub struct DenylistMetrics {
    loaded: Gauges,
    keys: Gauges,
    nodes_out_of_step: Gauges,
    nodes_off: Gauges,
    nodes_jmx_failing: Gauges,
    no_quorum: Gauges,
    overdue_blocks: Gauges,
    load_attempts: Counters,
    load_successes: Counters,
    node_load_attempts: Counters,
    node_load_successes: Counters,
    node_refusals: Counters,
}

impl DenylistMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("denylist");

        for (name, help, gauges) in [
            (
                "loaded",
                "1 once the denylist has been read",
                &metrics.loaded,
            ),
            ("keys", "Denied partitions", &metrics.keys),
            (
                "nodes_out_of_step",
                "Nodes on which the denylist was not in force at the last probe",
                &metrics.nodes_out_of_step,
            ),
            (
                "nodes_off",
                "Nodes that have the denylist switched off",
                &metrics.nodes_off,
            ),
            (
                "nodes_jmx_failing",
                "Nodes whose JMX fails, or allows no change",
                &metrics.nodes_jmx_failing,
            ),
            (
                "no_quorum",
                "1 if the denylist cannot be read at the nodes' consistency level",
                &metrics.no_quorum,
            ),
            (
                "overdue_blocks",
                "Timed blocks that have run out and cannot be lifted",
                &metrics.overdue_blocks,
            ),
        ] {
            registry.register(name, help, gauges.clone());
        }

        for (name, help, counters) in [
            (
                "load_attempts",
                "The daemon's tries to load the list",
                &metrics.load_attempts,
            ),
            (
                "load_successes",
                "The daemon's loads of the list",
                &metrics.load_successes,
            ),
            (
                "node_load_attempts",
                "A node's tries to load the list at its start",
                &metrics.node_load_attempts,
            ),
            (
                "node_load_successes",
                "A node's loads of the whole list",
                &metrics.node_load_successes,
            ),
            (
                "node_refusals",
                "Requests that a node has refused, less cassmask's probes",
                &metrics.node_refusals,
            ),
        ] {
            registry.register(name, help, counters.clone());
        }
        metrics
    }

    pub fn record(&self, cluster: &str, health: &Health) {
        let labels = vec![("cluster", cluster.to_owned())];
        let set = |gauges: &Gauges, value: usize| {
            gauges.get_or_create(&labels).set(value as i64);
        };
        let survey = &health.survey;

        set(&self.loaded, health.keys.is_some().into());
        if let Some(keys) = health.keys {
            set(&self.keys, keys);
        }
        set(&self.nodes_out_of_step, health.nodes_out_of_step);
        set(&self.nodes_off, survey.list.nodes_off.len());
        set(&self.nodes_jmx_failing, survey.jmx_failures.len());
        set(&self.no_quorum, survey.list.no_quorum.is_some().into());
        set(&self.overdue_blocks, health.overdue_blocks);
        count(&self.load_attempts, &labels, Some(health.load_attempts));
        count(&self.load_successes, &labels, Some(health.load_successes));

        for (address, counters) in &survey.counters {
            let mut labels = labels.clone();
            labels.push(("node", address.to_string()));

            count(&self.node_load_attempts, &labels, counters.load_attempts);
            count(&self.node_load_successes, &labels, counters.load_successes);
            count(&self.node_refusals, &labels, Some(counters.refusals.total));
        }
    }
}

/// Each scrape makes its counters anew, so they start at 0.
fn count(counters: &Counters, labels: &Labels, value: Option<u64>) {
    if let Some(value) = value {
        counters.get_or_create(labels).inc_by(value);
    }
}
