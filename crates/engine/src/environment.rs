//! What the engine is given to work with.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::config::ClusterConfig;
use cassmask_model::{Code, Error, secret::Secret, suggest};

use crate::run::{report::Run, state::LocalState};

pub struct Environment {
    pub clusters: BTreeMap<String, Arc<ClusterConfig>>,
    pub state: Arc<dyn LocalState>,
    /// Recovery needs no secret, so a missing one is an error only for work that masks.
    pub secret: Result<Secret, Error>,
    /// Makes the page that a masked backup holds as `report.html`.
    pub render_report: fn(Run) -> String,
}

impl Environment {
    pub fn cluster(&self, name: &str) -> Result<&Arc<ClusterConfig>, Error> {
        self.clusters.get(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.clusters.keys().map(String::as_str));
            Error::new(Code::Usage, format!("no cluster is named `{name}`")).hint(hint)
        })
    }
}
