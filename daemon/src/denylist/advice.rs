//! The hints that say how to change a setting, in the way that works for this cluster.

use cassmask_cassandra::cql::Cluster;
use cassmask_model::text::shell_word;

use super::{
    settings::{ENABLED, how_to_set_without_jmx},
    state::Denylist,
};

impl Denylist {
    /// The start of a command, which names the cluster if there are several.
    pub(super) fn program(&self) -> String {
        if self.config.get().clusters.len() > 1 {
            format!("cassmaskctl --cluster {}", shell_word(&self.name))
        } else {
            "cassmaskctl".into()
        }
    }

    /// A whole `denylist` command.
    pub(super) fn command(&self, arguments: &str) -> String {
        format!("{} denylist {arguments}", self.program())
    }

    pub fn how_to_switch_on(&self) -> String {
        let config = self.config.get();
        let cluster = config.clusters.get(&self.name);

        if cluster.is_some_and(|cluster| cluster.jmx.is_some()) {
            format!("`{}` turns it on", self.command("set enabled true"))
        } else {
            how_to_set_without_jmx(ENABLED, true)
        }
    }

    /// `limit` is `max_keys_per_table` or `max_keys_total`.
    pub(super) fn how_to_make_room(&self, cluster: &Cluster, limit: &str) -> String {
        let raising = if cluster.config.jmx.is_some() {
            format!("`{}`", self.command(&format!("set {limit} N")))
        } else {
            how_to_set_without_jmx(&format!("denylist_{limit}"), "N")
        };
        format!("remove a key, or raise the limit: {raising}")
    }
}
