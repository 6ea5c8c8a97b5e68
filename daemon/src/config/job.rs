//! A job's settings, with its ruleset read.

use std::{sync::Arc, time::Duration};

use cassmask_engine::job::{self, Input, Job, Rules};
use cassmask_model::{Finding, cql::name};
use cassmask_rules::yaml::Node;
use jiff::{Timestamp, tz::TimeZone};

use super::{
    backup::{self, OutputConfig},
    file,
    reader::{Reader, place_of},
    rules,
};
use crate::schedule::Schedule;

const DEFAULT_GRACE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub struct JobConfig {
    pub name: String,
    /// Empty for a job with an `output`.
    pub cluster: String,
    pub keyspace: String,
    pub source: Option<job::Source>,
    pub output: Option<OutputConfig>,
    /// The settings as written, but with `on_finish` resolved.
    pub file: file::Job,
    pub schedule: Option<Schedule>,
    pub rules: Arc<Rules>,
}

impl JobConfig {
    pub fn resolve(
        name: &str,
        mut file: file::Job,
        node: &Node,
        reader: &mut Reader,
    ) -> Result<Self, Finding> {
        // The time zone is checked even for a job without a schedule.
        let zone = match &file.timezone {
            Some(name) => find_zone(name, place_of(node, "timezone"))?,
            None => TimeZone::system(),
        };
        let output = OutputConfig::resolve(&file, &zone, node, reader)?;
        let (cluster, keyspace) = written_place(&file, node)?;
        let source = resolve_source(&file, &cluster, &keyspace, place_of(node, "source"), reader)?;

        let schedule = parse_schedule(&file, zone, node)?;
        file.on_finish = reader.command(file.on_finish);

        let ruleset_node = place_of(node, "ruleset");
        let rules = rules::read(&file.ruleset, &keyspace, ruleset_node, reader);

        Ok(Self {
            name: name.into(),
            cluster,
            keyspace,
            source,
            output,
            file,
            schedule,
            rules: Arc::new(rules),
        })
    }

    /// What the engine needs to know of the job, as a run would have it that started now.
    pub fn for_engine(&self) -> Job {
        self.for_run(Timestamp::now())
    }

    pub fn for_run(&self, started_at: Timestamp) -> Job {
        let file = &self.file;

        Job {
            name: self.name.clone(),
            cluster: self.cluster.clone(),
            keyspace: self.keyspace.clone(),
            source: self.source.clone(),
            output: self
                .output
                .as_ref()
                .map(|output| output.for_run(started_at)),
            rules: self.rules.clone(),
            unlisted: match file.unlisted {
                file::Unlisted::Refuse => job::Unlisted::Refuse,
                file::Unlisted::Keep => job::Unlisted::Keep,
            },
            snapshots: match file.snapshots {
                file::Snapshots::Erase => job::Snapshots::Erase,
                file::Snapshots::Keep => job::Snapshots::Keep,
            },
            on_changed: match file.on_changed {
                file::OnChanged::Refuse => job::OnChanged::Refuse,
                file::OnChanged::Keep => job::OnChanged::Keep,
                file::OnChanged::Mask => job::OnChanged::Mask,
            },
            on_denylisted: match file.on_denylisted {
                file::OnDenylisted::Refuse => job::OnDenylisted::Refuse,
                file::OnDenylisted::Drop => job::OnDenylisted::Drop,
            },
            on_leak: match file.on_leak {
                file::OnLeak::Refuse => job::OnLeak::Refuse,
                file::OnLeak::Warn => job::OnLeak::Warn,
            },
            max_rows_per_second: file.max_rows_per_second,
            page_rows: file.page_rows,
        }
    }

    pub fn grace(&self) -> Duration {
        self.file.grace.map_or(DEFAULT_GRACE, |grace| grace.0)
    }

    /// The cluster and the keyspace that a copy of a live cluster reads.
    pub fn live_source(&self) -> Option<(&str, &str)> {
        let source = self.source.as_ref()?;
        match &source.input {
            Input::Cluster { name, .. } => Some((name, &source.keyspace)),
            Input::Backup(_) => None,
        }
    }
}

/// The cluster and the keyspace.
fn written_place(file: &file::Job, node: &Node) -> Result<(String, String), Finding> {
    let cluster = match (&file.cluster, &file.output) {
        (Some(cluster), _) => cluster.clone(),
        (None, Some(_)) => String::new(),
        (None, None) => {
            let hint =
                "name the cluster that is written; a masked backup can go to `output` instead";
            return Err(node.error("`cluster` is missing").hint(hint));
        }
    };

    let of_source = file
        .source
        .as_ref()
        .and_then(|source| source.keyspace.as_ref());
    let keyspace = match (&file.keyspace, of_source) {
        (Some(keyspace), _) => parse_keyspace(keyspace, node)?,
        (None, Some(keyspace)) if file.output.is_some() => {
            parse_keyspace(keyspace, place_of(node, "source"))?
        }
        (None, _) => {
            let hint = "name the keyspace that is written";
            return Err(node.error("`keyspace` is missing").hint(hint));
        }
    };
    Ok((cluster, keyspace))
}

/// `node` is the job's `source`, whose defaults are the job's own `cluster` and `keyspace`.
fn resolve_source(
    file: &file::Job,
    cluster: &str,
    keyspace: &str,
    node: &Node,
    reader: &Reader,
) -> Result<Option<job::Source>, Finding> {
    let Some(source) = &file.source else {
        return Ok(None);
    };

    let input = match backup::settings(source, node, reader)? {
        Some(settings) => Input::Backup(settings),
        None => Input::Cluster {
            name: source.cluster.as_deref().unwrap_or(cluster).to_owned(),
            max_rows_per_second: source.max_rows_per_second,
        },
    };
    let keyspace = match &source.keyspace {
        Some(text) => parse_keyspace(text, node)?,
        None => keyspace.to_owned(),
    };
    Ok(Some(job::Source { input, keyspace }))
}

/// Reads the name as CQL would. `node` is the map that holds `keyspace`.
pub(super) fn parse_keyspace(text: &str, node: &Node) -> Result<String, Finding> {
    let place = place_of(node, "keyspace");
    let keyspace = name::parse(text).map_err(|error| place.error(error.to_string()))?;

    if name::is_system_keyspace(&keyspace) {
        return Err(place.error(format!("{keyspace} is a system keyspace")));
    }
    Ok(keyspace)
}

fn parse_schedule(
    file: &file::Job,
    zone: TimeZone,
    node: &Node,
) -> Result<Option<Schedule>, Finding> {
    let Some(text) = &file.schedule else {
        return Ok(None);
    };

    match Schedule::parse(text, zone) {
        Ok(schedule) => Ok(Some(schedule)),
        Err(error) => Err(place_of(node, "schedule")
            .error(error.to_string())
            .hint("\"30 2 * * *\" is every night at 02:30")),
    }
}

fn find_zone(name: &str, node: &Node) -> Result<TimeZone, Finding> {
    TimeZone::get(name).map_err(|_| {
        node.error(format!("unknown time zone `{name}`"))
            .hint("use a name like Europe/Berlin or UTC")
    })
}
