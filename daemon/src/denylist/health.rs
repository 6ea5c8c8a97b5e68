//! What is wrong with a denylist as it was last seen, without asking the cluster.

use cassmask_model::{system::lock, text::list};
use cassmask_schemas::{Access, Code, Finding, Severity, denylist::Standing};

use super::{
    errors::{LoadError, jmx_error},
    findings::Survey,
    state::Denylist,
};

pub struct Health {
    /// None before the first load.
    pub keys: Option<usize>,
    pub load_attempts: u64,
    pub load_successes: u64,
    pub nodes_out_of_step: usize,
    pub overdue_blocks: usize,
    pub survey: Survey,
}

impl Denylist {
    pub fn health(&self) -> Health {
        let (load_attempts, load_successes) = self.load_counters.so_far();
        Health {
            keys: self.cache.snapshot().map(|snapshot| snapshot.len()),
            load_attempts,
            load_successes,
            nodes_out_of_step: self.node_problems().len(),
            overdue_blocks: self.overdue_problems().len(),
            survey: lock(&self.findings).clone(),
        }
    }

    /// What is wrong with the blocks that there are. Some hints name a key, which a reader may not see.
    pub fn problems(&self, access: Access) -> Vec<Finding> {
        let mut with_keys = self.overdue_problems();
        if let Some(snapshot) = self.cache.snapshot() {
            with_keys.extend(snapshot.warnings());
        }

        let mut problems = self.node_problems();
        problems.extend(hints_for(access, with_keys));
        problems.extend(self.save_warning());
        problems
    }

    /// What would keep a new block from being made, by the last survey.
    pub fn obstacles(&self) -> Vec<Finding> {
        let survey = lock(&self.findings).clone();
        let in_cluster = |finding: Finding| Finding {
            severity: Severity::Warning,
            message: format!("in cluster {}, {}", self.name, finding.message),
            ..finding
        };

        let mut obstacles = Vec::new();
        if !survey.list.nodes_off.is_empty() {
            let message = format!(
                "the denylist is switched off on {}",
                list(survey.list.nodes_off)
            );
            let hint = format!(
                "{}; if you block nothing here, set `denylist: false` on the cluster",
                self.how_to_switch_on()
            );
            obstacles.push(Finding::warning(message).hint(hint));
        }
        match survey.list.no_quorum {
            Some(error) => obstacles.push(error.into_finding()),
            None => obstacles.extend(self.load_problem()),
        }
        for error in survey.jmx_failures.into_values() {
            obstacles.push(jmx_error(error).into_finding());
        }
        obstacles.into_iter().map(in_cluster).collect()
    }

    pub(super) fn save_warning(&self) -> Option<Finding> {
        let failure = self.change_log.save_failure()?;
        let message = format!(
            "the denylist changes of cluster {} are not on disk ({failure}), \
             so a restart of the daemon would lose their log and their timers",
            self.name
        );
        let hint =
            "check the free space and the permissions of `state_dir`; the daemon keeps trying";
        Some(Finding::warning(message).hint(hint))
    }

    fn node_problems(&self) -> Vec<Finding> {
        let has_keys = self
            .cache
            .snapshot()
            .is_some_and(|snapshot| snapshot.len() > 0);

        let mut problems = Vec::new();
        for node in lock(&self.last_audit).iter() {
            let state = match node.standing {
                Standing::OutOfStep => "not in force",
                Standing::Off if has_keys => "not in force",
                Standing::Unreachable if has_keys => "not known to be in force",
                Standing::Off | Standing::Unreachable | Standing::InStep | Standing::Down => {
                    continue;
                }
            };

            let message = format!(
                "in cluster {}, the denylist is {state} on {}: {}",
                self.name,
                node.address,
                node.detail.as_deref().unwrap_or_default()
            );
            let hint = format!("`{}` probes again", self.command("status"));
            problems.push(Finding::error(message).hint(hint));
        }
        problems
    }

    fn overdue_problems(&self) -> Vec<Finding> {
        let mut problems = Vec::new();
        for block in self.change_log.timed_blocks() {
            let Some(cause) = self.overdue.cause(block.id) else {
                continue;
            };

            let message = format!(
                "in cluster {}, the timed block of change {} on {} has run out, \
                 but is not lifted: {}",
                self.name, block.id, block.change.partition.name, cause.message
            );
            problems.push(Finding {
                message,
                ..cause.into_finding()
            });
        }
        problems
    }

    fn load_problem(&self) -> Option<Finding> {
        // `status` reports a cluster that cannot be reached by itself.
        let LoadError::Read(failure) = lock(&self.load_error).clone()? else {
            return None;
        };

        // A role that only masks has no need to read the list.
        if failure.code == Code::NotAllowed || !self.is_wanted() {
            return None;
        }
        Some(failure.into_finding())
    }
}

/// Drops the hints for a caller who may only read, since they may name a key.
pub fn hints_for(access: Access, mut findings: Vec<Finding>) -> Vec<Finding> {
    if access == Access::Read {
        for finding in &mut findings {
            finding.hint = None;
        }
    }
    findings
}
