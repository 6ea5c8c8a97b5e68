//! A job's settings, with its ruleset read.

use std::{sync::Arc, time::Duration};

use cassmask_engine::job::{self, Job, Rules};
use cassmask_model::{Finding, cql::name};
use cassmask_rules::yaml::Node;
use jiff::tz::TimeZone;

use super::{
    file,
    reader::{Reader, place_of},
    rules,
};
use crate::schedule::Schedule;

const DEFAULT_GRACE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub struct JobConfig {
    pub name: String,
    /// The settings as written, but with keyspace names parsed and `on_finish` resolved.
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
        file.keyspace = parse_keyspace(&file.keyspace, node)?;
        if let Some(source) = &mut file.source
            && let Some(keyspace) = &mut source.keyspace
        {
            *keyspace = parse_keyspace(keyspace, place_of(node, "source"))?;
        }

        let schedule = parse_schedule(&file, node)?;
        file.on_finish = reader.command(file.on_finish);

        let ruleset_node = place_of(node, "ruleset");
        let rules = rules::read(&file.ruleset, &file.keyspace, ruleset_node, reader);

        Ok(Self {
            name: name.into(),
            file,
            schedule,
            rules: Arc::new(rules),
        })
    }

    /// What the engine needs to know of the job.
    pub fn for_engine(&self) -> Job {
        let file = &self.file;
        let source = self.source().map(|(cluster, keyspace)| job::Source {
            cluster: cluster.into(),
            keyspace: keyspace.into(),
            max_rows_per_second: file
                .source
                .as_ref()
                .and_then(|source| source.max_rows_per_second),
        });

        Job {
            name: self.name.clone(),
            cluster: file.cluster.clone(),
            keyspace: file.keyspace.clone(),
            source,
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

    /// The cluster and the keyspace that a copy job reads.
    pub fn source(&self) -> Option<(&str, &str)> {
        let source = self.file.source.as_ref()?;
        let cluster = source.cluster.as_ref().unwrap_or(&self.file.cluster);
        let keyspace = source.keyspace.as_ref().unwrap_or(&self.file.keyspace);

        Some((cluster, keyspace))
    }
}

/// Reads the name as CQL would. `node` is the map that holds `keyspace`.
fn parse_keyspace(text: &str, node: &Node) -> Result<String, Finding> {
    let place = place_of(node, "keyspace");
    let keyspace = name::parse(text).map_err(|error| place.error(error.to_string()))?;

    if name::is_system_keyspace(&keyspace) {
        return Err(place.error(format!("{keyspace} is a system keyspace")));
    }
    Ok(keyspace)
}

/// The time zone is checked even for a job without a schedule.
fn parse_schedule(file: &file::Job, node: &Node) -> Result<Option<Schedule>, Finding> {
    let zone = match &file.timezone {
        Some(name) => find_zone(name, place_of(node, "timezone"))?,
        None => TimeZone::system(),
    };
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
