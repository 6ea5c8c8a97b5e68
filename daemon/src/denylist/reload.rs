//! `denylist reload`: has the daemon and every node read the list again.

use std::time::Instant;

use cassmask_cassandra::{config::JmxConfig, cql::Node};
use cassmask_model::text::list;
use cassmask_schemas::{
    Access, Code, Error, Finding,
    denylist::{DenylistStatus, NodeStanding, Standing},
};
use futures::future::join_all;

use super::{
    audit::any_node_is,
    errors::reload_would_lift_blocks,
    load::{Counted, Loaded},
    nodes::{end_backoff, jmx_of, live_nodes, require_every_node},
    round::Reload,
    state::Denylist,
};

/// How often a reload reads the list anew before it blames a node.
const REREADS: usize = 4;

impl Denylist {
    pub async fn reload(&self, force: bool) -> Result<DenylistStatus, Error> {
        self.restore_settings_everywhere().await?;

        let mut loaded = self.load_or_last_known(Counted::Yes).await?;
        end_backoff(&loaded.cluster);
        let has_jmx = loaded.cluster.config.jmx.is_some();
        let mut load_error = loaded.stale_because.clone();
        if let Some(error) = &load_error
            && !force
        {
            return Err(would_lift_every_block(error));
        }

        let mut audited = self.reload_and_audit(&loaded, force).await?;

        // Others edit the list too, so it may be our reading that is behind the node's.
        for _ in 0..REREADS {
            if !any_node_is(Standing::OutOfStep, &audited) {
                break;
            }
            let Ok(newer) = self.load(Counted::No).await else {
                break;
            };
            audited = self.audit(&newer, Reload::IfOutOfStep).await;
            loaded = newer;
        }

        let behind = nodes_behind(&audited);
        if !behind.is_empty() {
            self.wake_upkeep.notify_one();
            if !force {
                let message = format!("the daemon has the current list, but not {}", list(behind));
                return Err(Error::new(Code::Incomplete, message));
            }
        }

        if let Some(error) = &mut load_error {
            error.message.push_str("; the nodes may now block nothing");
        }
        let mut status = self
            .status_after_audit(&loaded, audited, load_error, Access::Write)
            .await;
        if !has_jmx {
            let message = "without JMX no node was told to reload; the probes found them in step";
            status.findings.push(Finding::warning(message));
        }
        Ok(status)
    }

    async fn reload_and_audit(
        &self,
        loaded: &Loaded,
        force: bool,
    ) -> Result<Vec<NodeStanding>, Error> {
        // A row for a dropped table makes a whole reload throw, so then each table is reloaded by itself.
        if loaded.snapshot.has_orphans() {
            return Ok(self.audit(loaded, Reload::Since(Instant::now())).await);
        }

        if let Some(config) = &loaded.cluster.config.jmx {
            let nodes = live_nodes(&loaded.cluster).await;
            let reloads = nodes
                .into_iter()
                .map(|node| self.reload_node(loaded, config, node, force));
            require_every_node("reload", join_all(reloads).await)?;
        }
        Ok(self.audit(loaded, Reload::IfOutOfStep).await)
    }

    async fn reload_node(
        &self,
        loaded: &Loaded,
        config: &JmxConfig,
        node: Node,
        force: bool,
    ) -> Result<(), String> {
        let _reloading = self.reload_locks.lock(&node).await;

        let settings = &loaded.snapshot.settings;
        if !force && settings.enabled {
            let list = loaded.cluster.denylist(&settings.consistency);
            if let Err(error) = list.is_readable_on(&node).await {
                return Err(format!(
                    "{}: {}",
                    node.address,
                    reload_would_lift_blocks(&error)
                ));
            }
        }

        self.jmx_failures.allow_try(&node, Instant::now());
        let reloading = jmx_of(config, &node).load_denylist();
        let reloaded = self
            .jmx_failures
            .call(&loaded.cluster, &node, reloading)
            .await;
        reloaded.map_err(|error| error.to_string())
    }
}

fn nodes_behind(audited: &[NodeStanding]) -> Vec<String> {
    let describe = |node: &NodeStanding| {
        let detail = node.detail.as_deref().unwrap_or_default();
        format!("{} ({detail})", node.address)
    };
    audited
        .iter()
        .filter(|node| matches!(node.standing, Standing::OutOfStep | Standing::Unreachable))
        .map(describe)
        .collect()
}

fn would_lift_every_block(load_error: &Error) -> Error {
    let message = format!(
        "{}; a reload now would lift every block",
        load_error.message
    );
    Error::new(Code::Refused, message).hint(
        "to reload all the same, add --force: \
         a node that cannot read the list then blocks nothing",
    )
}
