//! Reads a configuration or a ruleset that a command line gives, and no file.

use std::path::Path;

use cassmask_engine::job::{Part, Rules};
use cassmask_model::Finding;
use cassmask_rules::yaml::{self, Node};
use serde_json::{Value, json};

use super::{Config, backup, reader::Reader, rules};

impl Config {
    /// `settings` has the keys of a configuration file. Its paths start at the working directory.
    pub fn of_settings(settings: &Value) -> Result<Self, Vec<Finding>> {
        let root = to_node(settings).map_err(|finding| vec![finding])?;
        let file = yaml::deserialize(&root).map_err(|finding| vec![finding])?;
        Self::resolve(file, &root, &mut Reader::new(Path::new("")))
    }

    /// A configuration with nothing but a backup for `discover`.
    pub fn of_backup(locations: &[String], name: Option<String>) -> Result<Self, Vec<Finding>> {
        let read_source = || {
            let node = to_node(&json!({"backup": locations, "name": name}))?;
            backup::settings(
                &yaml::deserialize(&node)?,
                &node,
                &Reader::new(Path::new("")),
            )
        };

        Ok(Self {
            backup: read_source().map_err(|finding| vec![finding])?,
            ..Self::of_settings(&json!({}))?
        })
    }

    /// Has each job with an `output` make only this part of it.
    pub fn with_part(mut self, part: Part) -> Self {
        for output in self.jobs.values_mut().filter_map(|job| job.output.as_mut()) {
            output.part = part;
        }
        self
    }
}

/// Reads a ruleset that belongs to no job. Its mistakes are among its findings.
pub fn read_ruleset(path: &Path, keyspace: &str) -> Result<Rules, Finding> {
    let node = to_node(&json!({}))?;
    let mut reader = Reader::new(Path::new(""));
    Ok(rules::read(path, keyspace, &node, &mut reader))
}

fn to_node(settings: &Value) -> Result<Node, Finding> {
    yaml::parse("command line", settings.to_string().as_bytes())
}
