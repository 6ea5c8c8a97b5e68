//! Prometheus metrics, read from the daemon's state at each scrape.

use std::sync::atomic::AtomicU64;

use cassmask_engine::run::report::State;
use cassmask_schemas::{Code, Error};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::app::App;

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

pub fn render(app: &App) -> Result<String, Error> {
    let mut registry = Registry::with_prefix("cassmask");
    let mut gauges = |name: &str, help: &str| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        move |labels: &[(&'static str, &str)], value: f64| {
            family
                .get_or_create(
                    &labels
                        .iter()
                        .map(|(name, text)| (*name, (*text).to_owned()))
                        .collect(),
                )
                .set(value);
        }
    };
    let config_ok = gauges(
        "config_ok",
        "1 if the configuration and every ruleset on disk are free of errors",
    );
    let success = gauges(
        "job_last_success_timestamp_seconds",
        "When a run last left or found every table masked; 0 for never",
    );
    let next = gauges(
        "job_next_run_timestamp_seconds",
        "When the schedule fires next",
    );
    let paused = gauges("job_paused", "1 if the schedule is paused");
    let state = gauges(
        "run_state",
        "1 for the state of the job's current or last run",
    );
    let progress = gauges("run_progress_ratio", "How much of the current step is done");
    let rows = gauges("run_rows", "Rows in the tables of the current or last run");
    let masked = gauges(
        "run_rows_masked",
        "Rows that the current or last run masked",
    );
    let loaded = gauges("denylist_loaded", "1 once the denylist has been read");
    let keys = gauges("denylist_keys", "Denied partitions");
    let behind = gauges(
        "denylist_nodes_out_of_step",
        "Nodes on which the denylist was not in force at the last probe",
    );
    let config = app.config.get();
    config_ok(
        &[],
        f64::from(
            !app.config.problems().iter().any(|it| it.is_error())
                && config.jobs.values().all(|job| job.rules.is_sound()),
        ),
    );
    for job in app.scheduler.jobs()? {
        // Prometheus has a `job` label of its own.
        let name = ("name", job.name.as_str());
        success(
            &[name],
            app.store
                .last_masked(&job.name)?
                .and_then(|it| it.run.finished_at)
                .map_or(0.0, |at| at.as_second() as f64),
        );
        job.next_run
            .inspect(|at| next(&[name], at.as_second() as f64));
        paused(&[name], job.paused.into());
        let Some(run) = job
            .last_run
            .as_ref()
            .map(|run| app.runs.show(&run.id))
            .transpose()?
        else {
            continue;
        };
        State::ALL.iter().for_each(|it| {
            state(
                &[name, ("state", &it.to_string())],
                f64::from(*it == run.state),
            )
        });
        run.progress
            .inspect(|it| progress(&[name, ("step", &it.step.to_string())], it.fraction));
        rows(
            &[name],
            run.tables
                .iter()
                .map(|table| table.rows as f64)
                .fold(0.0, |a, b| a + b),
        );
        masked(
            &[name],
            run.tables
                .iter()
                .map(|table| table.rows_masked as f64)
                .fold(0.0, |a, b| a + b),
        );
    }
    for name in config.clusters.keys() {
        let (health, labels) = (
            app.denylists.get(Some(name))?.health(),
            [("cluster", name.as_str())],
        );
        loaded(&labels, health.keys.is_some().into());
        health.keys.inspect(|count| keys(&labels, *count as f64));
        behind(&labels, health.nodes_out_of_step as f64);
    }
    let mut text = String::new();
    prometheus_client::encoding::prometheus_text::encode(&mut text, &registry)
        .map_err(|error| Error::new(Code::Internal, error.to_string()))?;
    Ok(text)
}
