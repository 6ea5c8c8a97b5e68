//! Prometheus metrics, read from the daemon's state at each scrape.

use std::sync::atomic::AtomicU64;

use cassmask_engine::run::report::{Run, State};
use cassmask_schemas::{Code, Error, job::Job};
use futures::future::join_all;
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{denylist_metrics::DenylistMetrics, jobs, probes};
use crate::services::Services;

/// The label that holds a job's name. Prometheus keeps `job` for a label of its own.
const JOB_LABEL: &str = "name";

pub async fn render(services: &Services) -> Result<String, Error> {
    let config = services.config.get();
    let mut denylists = Vec::new();
    for cluster in config.clusters.keys() {
        denylists.push(services.denylists.get(Some(cluster))?);
    }
    join_all(
        denylists
            .iter()
            .map(|denylist| denylist.clone().survey_for_scrape()),
    )
    .await;

    let mut registry = Registry::with_prefix("cassmask");
    let metrics = Metrics::register(&mut registry);
    let denylist_metrics = DenylistMetrics::register(&mut registry);

    let is_sound = probes::is_configuration_sound(services);
    metrics.config_ok.set_flag(&[], is_sound);
    for job in jobs::describe_all(services)? {
        metrics.record_job(services, &job)?;
    }
    for (cluster, denylist) in config.clusters.keys().zip(&denylists) {
        denylist_metrics.record(cluster, &denylist.health());
    }

    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)
        .map_err(|error| Error::new(Code::Internal, error.to_string()))?;
    Ok(text)
}

type Labels = Vec<(&'static str, String)>;

/// A gauge for each set of labels.
struct Metric(Family<Labels, Gauge<f64, AtomicU64>>);

impl Metric {
    fn set(&self, labels: &[(&'static str, &str)], value: f64) {
        let labels: Labels = labels
            .iter()
            .map(|&(name, text)| (name, text.to_owned()))
            .collect();
        self.0.get_or_create(&labels).set(value);
    }

    fn set_flag(&self, labels: &[(&'static str, &str)], is_set: bool) {
        self.set(labels, if is_set { 1.0 } else { 0.0 });
    }
}

struct Metrics {
    config_ok: Metric,
    job_last_success: Metric,
    job_next_run: Metric,
    job_paused: Metric,
    run_state: Metric,
    run_progress: Metric,
    run_rows: Metric,
    run_rows_masked: Metric,
}

impl Metrics {
    fn register(registry: &mut Registry) -> Self {
        let mut add = |name: &str, help: &str| {
            let metric = Metric(Family::default());
            registry.register(name, help, metric.0.clone());
            metric
        };

        Self {
            config_ok: add(
                "config_ok",
                "1 if the configuration and every ruleset on disk are free of errors",
            ),
            job_last_success: add(
                "job_last_success_timestamp_seconds",
                "When a run last left or found every table masked; 0 for never",
            ),
            job_next_run: add(
                "job_next_run_timestamp_seconds",
                "When the schedule fires next",
            ),
            job_paused: add("job_paused", "1 if the schedule is paused"),
            run_state: add(
                "run_state",
                "1 for the state of the job's current or last run",
            ),
            run_progress: add("run_progress_ratio", "How much of the current step is done"),
            run_rows: add("run_rows", "Rows in the tables of the current or last run"),
            run_rows_masked: add(
                "run_rows_masked",
                "Rows that the current or last run masked",
            ),
        }
    }

    fn record_job(&self, services: &Services, job: &Job) -> Result<(), Error> {
        let labels = [(JOB_LABEL, job.name.as_str())];

        let last_success = services.store.last_masked(&job.name)?;
        let finished_at = last_success.and_then(|record| record.run.finished_at);
        let seconds = finished_at.map_or(0, |time| time.as_second());
        self.job_last_success.set(&labels, seconds as f64);

        if let Some(next_run) = job.next_run {
            self.job_next_run.set(&labels, next_run.as_second() as f64);
        }
        self.job_paused.set_flag(&labels, job.paused);

        if let Some(last_run) = &job.last_run {
            // The job's own copy of the run has no tables.
            let run = services.runs.show(&last_run.id)?;
            self.record_run(&job.name, &run);
        }
        Ok(())
    }

    fn record_run(&self, job: &str, run: &Run) {
        let job_label = (JOB_LABEL, job);

        for state in State::ALL.iter() {
            let state_name = state.to_string();
            let labels = [job_label, ("state", state_name.as_str())];
            self.run_state.set_flag(&labels, *state == run.state);
        }

        if let Some(progress) = &run.progress {
            let step = progress.step.to_string();
            let labels = [job_label, ("step", step.as_str())];
            self.run_progress.set(&labels, progress.fraction);
        }

        let rows: u64 = run.tables.iter().map(|table| table.rows).sum();
        let rows_masked: u64 = run.tables.iter().map(|table| table.rows_masked).sum();
        self.run_rows.set(&[job_label], rows as f64);
        self.run_rows_masked.set(&[job_label], rows_masked as f64);
    }
}
