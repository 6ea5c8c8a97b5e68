//! A job's settings, with its ruleset read.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use cassmask_engine::job::{self, Job, Rules};
use cassmask_model::{Finding, cql::name};
use cassmask_rules::{plan, ruleset::Ruleset, yaml::Node};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    file,
    reader::{Reader, at},
};
use crate::schedule::Schedule;

#[derive(Clone)]
pub struct JobConfig {
    pub name: String,
    /// With names folded and paths resolved.
    pub file: file::Job,
    pub schedule: Option<Schedule>,
    pub rules: Arc<Rules>,
}

fn read_rules(path: &Path, keyspace: &str, node: &Node, reader: &mut Reader) -> Rules {
    let folder = reader
        .resolve(path)
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    let (text, mut files) = (reader.bytes(path, node), BTreeMap::new());
    let mut read = |name: &str| {
        let bytes = files
            .get(name)
            .cloned()
            .flatten()
            .map_or_else(|| reader.read(&folder.join(name)), Ok);
        files.insert(name.to_owned(), bytes.as_ref().ok().cloned());
        bytes
    };
    let ruleset = match &text {
        Ok(text) => Ruleset::parse(&path.to_string_lossy(), text, keyspace, &mut read),
        Err(finding) => Ruleset {
            keyspace: keyspace.into(),
            findings: vec![finding.clone()],
            is_partial: true,
            ..Ruleset::default()
        },
    };
    let findings = plan::check_offline(&ruleset, Timestamp::now().as_millisecond(), &mut read);
    let mut hash = blake3::Hasher::new();
    text.iter()
        .chain(files.values().flatten())
        .for_each(|bytes| _ = hash.update(bytes));
    Rules {
        ruleset,
        hash: hash.finalize().to_string(),
        findings,
        folder,
        files,
    }
}

impl JobConfig {
    pub fn resolve(
        job: &str,
        mut file: file::Job,
        node: &Node,
        reader: &mut Reader,
    ) -> Result<Self, Finding> {
        let fold = |text: &str, node: &Node| {
            let place = at(node, "keyspace");
            let keyspace = name::parse(text).map_err(|error| place.error(error.to_string()))?;
            if name::is_system_keyspace(&keyspace) {
                Err(place.error(format!("{keyspace} is a system keyspace")))
            } else {
                Ok(keyspace)
            }
        };
        file.keyspace = fold(&file.keyspace, node)?;
        if let Some(source) = &mut file.source {
            source.keyspace = source
                .keyspace
                .as_ref()
                .map(|text| fold(text, at(node, "source")))
                .transpose()?;
        }
        let zone = match &file.timezone {
            Some(zone) => TimeZone::get(zone).map_err(|_| {
                at(node, "timezone")
                    .error(format!("unknown time zone `{zone}`"))
                    .hint("use a name like Europe/Berlin or UTC")
            })?,
            None => TimeZone::system(),
        };
        let schedule = file
            .schedule
            .as_ref()
            .map(|text| Schedule::parse(text, zone))
            .transpose();
        let schedule = schedule.map_err(|error| {
            at(node, "schedule")
                .error(error.to_string())
                .hint("\"30 2 * * *\" is every night at 02:30")
        })?;
        file.on_finish = reader.command(file.on_finish);
        let rules = Arc::new(read_rules(
            &file.ruleset,
            &file.keyspace,
            at(node, "ruleset"),
            reader,
        ));
        Ok(Self {
            name: job.into(),
            file,
            schedule,
            rules,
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
            max_rows_per_second: file.max_rows_per_second,
            page_rows: file.page_rows,
        }
    }

    pub fn grace(&self) -> Duration {
        self.file
            .grace
            .map_or(Duration::from_secs(15 * 60), |it| it.0)
    }

    /// A copy job's source: its cluster and keyspace.
    pub fn source(&self) -> Option<(&str, &str)> {
        let source = self.file.source.as_ref()?;
        Some((
            source.cluster.as_ref().unwrap_or(&self.file.cluster),
            source.keyspace.as_ref().unwrap_or(&self.file.keyspace),
        ))
    }
}
