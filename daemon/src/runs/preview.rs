//! What can be said about a job or a keyspace by reading alone.

use cassmask_engine::{
    job::Input,
    preflight::preview::{self, DiscoverOptions, JobPlan, PlanOptions, Sampled},
};
use cassmask_model::{Code, Error, Finding, cql::name, text};
use cassmask_rules::discover::Discovery;
use cassmask_schemas::job::{Discover, RulesetUpdate};

use super::service::Runs;
use crate::config::JobConfig;

/// Makes a job's checks, without reading its rows.
pub async fn examine(runs: &Runs, job: &JobConfig) -> Result<Vec<Finding>, Error> {
    let config = runs.runner.config.get();
    let environment = runs.runner.environment(&config);
    preview::examine(&environment, &job.for_engine()).await
}

pub async fn plan(runs: &Runs, job: &str, shows_originals: bool) -> Result<JobPlan, Error> {
    let runner = &runs.runner;
    let config = runner.config.refresh();
    let job = config.job(job)?;

    let has_unfinished_run = runs
        .unfinished()?
        .iter()
        .any(|run| run.cluster == job.cluster && run.job == job.name);
    let options = PlanOptions {
        scans_tables: !has_unfinished_run,
        shows_originals,
    };

    let environment = runner.environment(&config);
    let mut plan = preview::plan(&environment, &job.for_engine(), options).await?;
    if let Some(unloaded_edits) = runner.config.unloaded_edits() {
        plan.findings.insert(0, unloaded_edits);
    }
    Ok(plan)
}

pub async fn discover(
    runs: &Runs,
    request: Discover,
) -> Result<(Discovery, Option<RulesetUpdate>), Error> {
    let config = runs.runner.config.refresh();
    let job = match &request.job {
        Some(name) => Some(config.job(name)?),
        None => None,
    };
    let from = match (request.cluster.as_deref(), job, &config.backup) {
        (None, Some(job), _) => read_by(job),
        (None, None, Some(backup)) => Sampled::Backup(backup),
        (cluster, ..) => Sampled::Cluster(&config.cluster(cluster)?.name),
    };

    let mut keyspaces = Vec::new();
    for typed in request
        .keyspace
        .iter()
        .chain(request.keyspaces.iter().flatten())
    {
        let parsed =
            name::parse(typed).map_err(|error| Error::new(Code::Usage, error.to_string()))?;
        keyspaces.push(parsed);
    }
    // A job's own keyspace comes first wherever it is named, since its ruleset leaves that name out.
    let of_job = job.map(keyspace_read_by);
    let own = of_job.filter(|own| keyspaces.is_empty() || keyspaces.iter().any(|name| name == own));
    let Some(keyspace) = own.or(keyspaces.first().map(String::as_str)) else {
        return Err(Error::new(Code::Usage, "name a keyspace or a job"));
    };

    let updates = request.update.unwrap_or(false);
    let (file, text) = match (request.ruleset, job) {
        (None, Some(job)) if updates => {
            if own.is_none() {
                let message = format!("job {} does not read the keyspace {keyspace}", job.name);
                let hint = format!("name {} too", keyspace_read_by(job));
                return Err(Error::new(Code::Usage, message).hint(hint));
            }
            let (file, text) = read_ruleset_of(job)?;
            (Some(file), Some(text))
        }
        (None, None) if updates => {
            return Err(Error::new(Code::Usage, "`update` needs a job or a ruleset"));
        }
        (text, _) => (None, text),
    };

    let environment = runs.runner.environment(&config);
    let job = job.map(JobConfig::for_engine);
    let options = DiscoverOptions {
        from,
        keyspace,
        other_keyspaces: &keyspaces,
        text: text.as_deref(),
        job: job.as_ref(),
        updates,
    };
    let found = preview::discover(&environment, &options).await?;

    let update = text
        .zip(found.updated_text)
        .map(|(before, after)| RulesetUpdate {
            file,
            before,
            after,
        });
    Ok((found.discovery, update))
}

/// The path and the text of the job's ruleset.
fn read_ruleset_of(job: &JobConfig) -> Result<(String, String), Error> {
    let file_name = job.file.ruleset.file_name().unwrap_or_default();
    let path = job.rules.folder.join(file_name);
    let path = std::path::absolute(&path).unwrap_or(path);
    let shown = path.to_string_lossy().into_owned();

    let bytes = text::read_file(&path)
        .map_err(|error| Error::new(Code::Refused, format!("cannot read {shown}: {error}")))?;
    let text = text::decode(&shown, &bytes)
        .map_err(|finding| Error::new(Code::Refused, finding.message))?;
    Ok((shown, text))
}

fn keyspace_read_by(job: &JobConfig) -> &str {
    match &job.source {
        Some(source) => &source.keyspace,
        None => &job.keyspace,
    }
}

fn read_by(job: &JobConfig) -> Sampled<'_> {
    match job.source.as_ref().map(|source| &source.input) {
        Some(Input::Backup(backup)) => Sampled::Backup(backup),
        Some(Input::Cluster { name, .. }) => Sampled::Cluster(name),
        None => Sampled::Cluster(&job.cluster),
    }
}
