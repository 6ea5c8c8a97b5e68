//! A job's clusters, connected.

use cassmask_model::secret::Secret;

use super::checks::Checks;
use crate::{
    cluster::ClusterHandle, environment::Environment, failure::Failure, job::Job, preflight,
};

pub struct Clusters {
    pub target: ClusterHandle,
    pub source: Option<ClusterHandle>,
}

impl Clusters {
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

    /// Every check, with the plan that they were made on.
    pub async fn check(
        &self,
        checks: &mut Checks<'_>,
        secret: &Secret,
        surveys: bool,
    ) -> Result<
        (
            preflight::in_place::Checked,
            Option<preflight::copy::Origins>,
        ),
        Failure,
    > {
        match &self.source {
            Some(source) => preflight::copy::check(checks, source, secret)
                .await
                .map(|(checked, origins)| (checked, Some(origins))),
            None => preflight::in_place::check(checks, secret, surveys)
                .await
                .map(|checked| (checked, None)),
        }
    }
}
