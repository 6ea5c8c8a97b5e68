//! A job's clusters, connected.

use cassmask_model::secret::Secret;

use super::{
    checks::Checks,
    copy,
    in_place::{self, Checked},
    origins::Origins,
};
use crate::{
    cluster::ClusterHandle, environment::Environment, failure::Failure, identities::LiveSources,
    job::Job,
};

pub struct Clusters {
    pub target: ClusterHandle,
    /// Only a copy job has a source.
    pub source: Option<ClusterHandle>,
}

impl Clusters {
    /// Connects to the job's source, if it has one.
    pub async fn with_source(
        target: ClusterHandle,
        environment: &Environment,
        job: &Job,
    ) -> Result<Self, Failure> {
        let Some(source) = &job.source else {
            return Ok(Self {
                target,
                source: None,
            });
        };

        let mut handle =
            ClusterHandle::open(environment, &source.cluster, &target.log, Some(job)).await?;
        handle.is_live = true;
        handle.rate = source.max_rows_per_second.or(job.max_rows_per_second);

        Ok(Self {
            target,
            source: Some(handle),
        })
    }

    /// The tables that hold the job's original rows.
    pub fn sources<'a>(&'a self, origins: Option<&'a Origins>) -> LiveSources<'a> {
        LiveSources {
            handle: self.source.as_ref().unwrap_or(&self.target),
            origins: origins.map(|origins| &origins.tables),
        }
    }

    /// Makes every check of the job's route. Only a copy job has origins.
    pub async fn check(
        &self,
        checks: &mut Checks<'_>,
        secret: &Secret,
        scans_tables: bool,
    ) -> Result<(Checked, Option<Origins>), Failure> {
        match &self.source {
            Some(source) => {
                let (checked, origins) = copy::check(checks, source, secret).await?;
                Ok((checked, Some(origins)))
            }
            None => {
                let checked = in_place::check(checks, secret, scans_tables).await?;
                Ok((checked, None))
            }
        }
    }
}
