//! The settings of a job that reads a backup, and of the place that it writes one to.

use std::path::{self, Path, PathBuf};

use cassmask_engine::{
    job::{BackupSettings, Format, Output, Part},
    storage::Location,
};
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use jiff::{Timestamp, tz::TimeZone};

use super::{
    file,
    job::parse_keyspace,
    reader::{Reader, place_of},
};

/// Where each run of a job writes.
#[derive(Clone)]
pub struct OutputConfig {
    /// The location as it is written, with its placeholders.
    pub pattern: String,
    pub part: Part,
    base: PathBuf,
    zone: TimeZone,
    format: Format,
    other_keyspaces: Vec<String>,
    /// The place of a run at the start of 1970, which proves that the pattern is sound.
    example: Location,
}

/// `node` is the job's `source`.
pub fn settings(
    source: &file::Source,
    node: &Node,
    reader: &Reader,
) -> Result<Option<BackupSettings>, Finding> {
    let Some(texts) = &source.backup else {
        refuse_keys(
            node,
            &["name", "partial", "other_keyspaces"],
            "goes only with `backup`",
        )?;
        return Ok(None);
    };
    refuse_keys(
        node,
        &["cluster", "max_rows_per_second"],
        "does not go with `backup`, which reads no cluster",
    )?;

    let place = place_of(node, "backup");
    if texts.is_empty() {
        let hint = "list each node's data directory, or one store of Medusa";
        return Err(place.error("`backup` names no location").hint(hint));
    }

    let base = base_of(reader);
    let locations: Result<_, _> = texts
        .iter()
        .map(|text| Location::parse(text, &base))
        .collect();
    Ok(Some(BackupSettings {
        locations: locations.map_err(|error| place.error(error.to_string()))?,
        name: source.name.clone().filter(|name| name != "latest"),
        is_partial: source.partial,
    }))
}

impl OutputConfig {
    /// `node` is the job's.
    pub fn resolve(
        job: &file::Job,
        zone: &TimeZone,
        node: &Node,
        reader: &Reader,
    ) -> Result<Option<Self>, Finding> {
        let source_node = place_of(node, "source");
        let Some(pattern) = &job.output else {
            refuse_keys(node, &["format"], "goes only with `output`")?;
            refuse_keys(source_node, &["other_keyspaces"], "goes only with `output`")?;
            return Ok(None);
        };

        let place = place_of(node, "output");
        let Some(source) = job.source.as_ref().filter(|source| source.backup.is_some()) else {
            let hint = "add `source: {backup: [LOCATION], keyspace: KEYSPACE}`";
            return Err(place
                .error("only a backup can be masked into `output`")
                .hint(hint));
        };
        let of_clusters = [
            "cluster",
            "snapshots",
            "on_changed",
            "on_denylisted",
            "max_rows_per_second",
            "page_rows",
        ];
        refuse_keys(
            node,
            &of_clusters,
            "does not go with `output`, which writes to no cluster",
        )?;

        let example = fill(pattern, Timestamp::UNIX_EPOCH, zone);
        if example.contains(['{', '}']) {
            let hint = "the placeholders are {date} and {time}";
            return Err(place
                .error("the location has an unknown placeholder")
                .hint(hint));
        }

        let base = base_of(reader);
        let others = source.other_keyspaces.iter();
        Ok(Some(Self {
            example: Location::parse(&example, &base)
                .map_err(|error| place.error(error.to_string()))?,
            pattern: pattern.clone(),
            part: Part::Whole,
            base,
            zone: zone.clone(),
            format: match job.format {
                file::Format::Folders => Format::Folders,
                file::Format::Medusa => Format::Medusa,
            },
            other_keyspaces: others
                .map(|name| parse_keyspace(name, source_node))
                .collect::<Result<_, _>>()?,
        }))
    }

    pub fn for_run(&self, started_at: Timestamp) -> Output {
        let text = fill(&self.pattern, started_at, &self.zone);
        Output {
            location: Location::parse(&text, &self.base).unwrap_or_else(|_| self.example.clone()),
            format: self.format,
            other_keyspaces: self.other_keyspaces.clone(),
            part: self.part,
        }
    }
}

fn fill(pattern: &str, started_at: Timestamp, zone: &TimeZone) -> String {
    let local = started_at.to_zoned_datetime(zone.clone());
    pattern
        .replace("{date}", &local.strftime("%F").to_string())
        .replace("{time}", &local.strftime("%H%M%S").to_string())
}

fn base_of(reader: &Reader) -> PathBuf {
    let folder = reader.resolve(Path::new("."));
    path::absolute(&folder).unwrap_or(folder)
}

/// A setting that would have no effect is a mistake.
fn refuse_keys(map: &Node, keys: &[&str], reason: &str) -> Result<(), Finding> {
    for key in keys {
        if let Some(value) = map.get(key).filter(|value| !value.is_null()) {
            return Err(value.error(format!("`{key}` {reason}")).hint("remove it"));
        }
    }
    Ok(())
}
