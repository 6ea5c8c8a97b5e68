//! What is wrong with a denylist as it was last seen, without asking the cluster.

use cassmask_model::system::lock;
use cassmask_schemas::{Code, Finding, Severity, denylist::Standing};

use super::errors::LoadError;
use super::state::Denylist;

pub struct Health {
    /// None before the first load.
    pub keys: Option<usize>,
    pub nodes_out_of_step: usize,
    pub problems: Vec<Finding>,
}

impl Denylist {
    pub fn health(&self) -> Health {
        let snapshot = self.cache.snapshot();
        let keys = snapshot.as_ref().map(|snapshot| snapshot.len());
        let has_keys = keys.is_some_and(|keys| keys > 0);

        let mut problems = self.node_problems(has_keys);
        let nodes_out_of_step = problems.len();

        if let Some(snapshot) = &snapshot {
            problems.extend(snapshot.warnings());
        }
        problems.extend(self.overdue_problems());
        if let Some(problem) = self.load_problem() {
            problems.push(problem);
        }

        Health {
            keys,
            nodes_out_of_step,
            problems,
        }
    }

    fn node_problems(&self, has_keys: bool) -> Vec<Finding> {
        let mut problems = Vec::new();
        for node in lock(&self.last_audit).iter() {
            let is_problem = match node.standing {
                Standing::OutOfStep => true,
                Standing::Off | Standing::Unreachable => has_keys,
                Standing::InStep | Standing::Down => false,
            };
            if !is_problem {
                continue;
            }

            let message = format!(
                "in cluster {}, the denylist is not in force on {}: {}",
                self.name,
                node.address,
                node.detail.as_deref().unwrap_or_default()
            );
            problems
                .push(Finding::error(message).hint("`cassmaskctl denylist status` probes again"));
        }
        problems
    }

    fn overdue_problems(&self) -> Vec<Finding> {
        let mut problems = Vec::new();
        for block in self.change_log.blocks().unwrap_or_default() {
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
        if failure.code == Code::NotAllowed {
            return None;
        }
        Some(Finding {
            severity: Severity::Warning,
            ..failure.into_finding()
        })
    }
}
