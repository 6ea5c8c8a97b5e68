//! What can be said about a job or a keyspace by reading alone.

use cassmask_engine::preflight::preview::{self, JobPlan, PlanOptions};
use cassmask_model::{Code, Error, Finding, cql::name};
use cassmask_rules::discover::Discovery;
use cassmask_schemas::job::Discover;

use super::Runs;
use crate::config::JobConfig;

impl Runs {
    /// A job's checks, without reading its rows.
    pub async fn examine(&self, job: &JobConfig) -> Result<Vec<Finding>, Error> {
        preview::examine(&self.environment(&self.config.get()), &job.for_engine()).await
    }

    pub async fn plan(&self, job: &str, shows_originals: bool) -> Result<JobPlan, Error> {
        let config = self.config.refresh();
        let job = config.job(job)?;
        let is_busy = self
            .unfinished()?
            .iter()
            .any(|run| run.cluster == job.file.cluster && run.job == job.name);

        let options = PlanOptions {
            surveys: !is_busy,
            shows_originals,
        };
        let mut plan =
            preview::plan(&self.environment(&config), &job.for_engine(), options).await?;
        plan.findings.splice(0..0, self.config.unloaded_edits());
        Ok(plan)
    }

    pub async fn discover(&self, request: Discover) -> Result<Discovery, Error> {
        let config = self.config.refresh();
        let keyspace = name::parse(&request.keyspace)
            .map_err(|error| Error::new(Code::Usage, error.to_string()))?;
        let job = request
            .job
            .as_deref()
            .map(|job| config.job(job))
            .transpose()?;
        let cluster_of_job = job.map(|job| {
            job.source()
                .map_or(job.file.cluster.as_str(), |(cluster, _)| cluster)
        });
        let cluster = config.cluster(request.cluster.as_deref().or(cluster_of_job))?;

        let environment = self.environment(&config);
        let job = job.map(JobConfig::for_engine);
        preview::discover(
            &environment,
            &cluster.name,
            &keyspace,
            request.ruleset.as_deref(),
            job.as_ref(),
        )
        .await
    }
}
