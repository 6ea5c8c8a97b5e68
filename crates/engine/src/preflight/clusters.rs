//! A job's clusters, connected.

use cassmask_model::secret::Secret;

use super::{
    checks::Checks,
    copy,
    in_place::{self, Checked},
    origins::Origins,
};
use crate::{
    cluster::ClusterHandle,
    environment::Environment,
    failure::Failure,
    identities::{LiveSources, Reading, Sources},
    job::{Input, Job},
};

pub struct Clusters {
    pub target: ClusterHandle,
    /// Only a copy of a live cluster has a source.
    pub source: Option<ClusterHandle>,
}

impl Clusters {
    /// Connects to the job's source, if it has one.
    pub async fn with_source(
        target: ClusterHandle,
        environment: &Environment,
        job: &Job,
    ) -> Result<Self, Failure> {
        let input = job.source.as_ref().map(|source| &source.input);
        let Some(Input::Cluster {
            name,
            max_rows_per_second,
        }) = input
        else {
            return Ok(Self {
                target,
                source: None,
            });
        };

        let mut handle = ClusterHandle::open(environment, name, &target.log, Some(job)).await?;
        handle.is_live = true;
        handle.rate = max_rows_per_second.or(job.max_rows_per_second);

        Ok(Self {
            target,
            source: Some(handle),
        })
    }

    /// Reads the tables that hold the job's original rows.
    pub fn reading<'a>(&'a self, origins: Option<&'a Origins>) -> Reading<'a> {
        let handle = self.source.as_ref().unwrap_or(&self.target);
        let sources: Box<dyn Sources> = match origins.and_then(|origins| origins.backup.as_ref()) {
            Some(backup) => Box::new(backup),
            None => Box::new(LiveSources {
                handle,
                origins: origins.map(|origins| &origins.tables),
            }),
        };

        Reading {
            sources,
            log: &handle.log,
            scratch: handle.state.scratch_folder(),
            clock: handle.clock,
        }
    }

    /// Makes every check of the job's route. Only a copy job has origins.
    pub async fn check(
        &self,
        checks: &mut Checks<'_>,
        secret: &Secret,
        scans_tables: bool,
    ) -> Result<(Checked, Option<Origins>), Failure> {
        match checks.job.source {
            Some(_) => {
                let (checked, origins) = copy::check(checks, self.source.as_ref(), secret).await?;
                Ok((checked, Some(origins)))
            }
            None => {
                let checked = in_place::check(checks, secret, scans_tables).await?;
                Ok((checked, None))
            }
        }
    }
}
