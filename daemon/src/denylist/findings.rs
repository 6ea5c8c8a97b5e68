//! What the last survey of a cluster found.

use std::{collections::BTreeMap, net::IpAddr, time::Instant};

use cassmask_cassandra::admin::JmxError;
use cassmask_schemas::{Error, denylist::Refusals};

#[derive(Clone, Default)]
pub struct Survey {
    pub list: ListSurvey,
    /// Why JMX could not make a change, on each node where it could not.
    pub jmx_failures: BTreeMap<IpAddr, JmxError>,
    pub counters: BTreeMap<IpAddr, NodeCounters>,
}

#[derive(Clone, Default)]
pub struct ListSurvey {
    /// Why the list cannot be read at the nodes' consistency level, if so.
    pub no_quorum: Option<Error>,
    /// The nodes that block neither reads nor writes.
    pub nodes_off: Vec<IpAddr>,
}

#[derive(Clone, Copy)]
pub struct NodeCounters {
    pub refusals: Refusals,
    pub load_attempts: Option<u64>,
    pub load_successes: Option<u64>,
}

/// When a scrape of the metrics last had the cluster surveyed.
#[derive(Default)]
pub struct LastScrape {
    pub of_list: Option<Instant>,
    pub of_jmx: Option<Instant>,
}
