//! The configuration as a whole, put together from its parts.

use std::{
    collections::BTreeMap,
    path::{self, Path},
    sync::Arc,
    time::Duration,
};

use cassmask_cassandra::config::ClusterConfig;
use cassmask_engine::job::BackupSettings;
use cassmask_model::{Code, Error, Finding, secret::Secret, suggest, text::list};
use cassmask_rules::yaml::{self, Node};

use super::{
    JobConfig, Listening, cluster, file,
    reader::{Files, Reader, place_of},
    secrets::{TcpAccess, masking_secret},
};

const DEFAULT_KEEP_HISTORY: Duration = Duration::from_secs(90 * 86_400);

pub struct Config {
    pub listening: Listening,
    pub secret: Option<Secret>,
    pub keep_history: Duration,
    pub tcp: Option<TcpAccess>,
    pub clusters: BTreeMap<String, Arc<ClusterConfig>>,
    pub jobs: BTreeMap<String, JobConfig>,
    /// What `discover` samples in place of a cluster. Only a command line gives this.
    pub backup: Option<BackupSettings>,
}

impl Config {
    /// The configuration or its mistakes, and the files that were read either way. A ruleset's
    /// mistakes are its job's alone, and are not among these.
    pub fn load(path: &Path) -> (Result<Self, Vec<Finding>>, Files) {
        let absolute = path::absolute(path).unwrap_or(path.into());
        let folder = absolute.parent().unwrap_or(Path::new("/"));
        let mut reader = Reader::new(folder);

        let config = match parse(path, &absolute, &mut reader) {
            Ok((file, root)) => Self::resolve(file, &root, &mut reader),
            Err(finding) => Err(vec![finding]),
        };
        (config, reader.seen)
    }

    /// Goes on past a mistake in one part, so that the user sees those of all parts at once.
    pub(super) fn resolve(
        file: file::File,
        root: &Node,
        reader: &mut Reader,
    ) -> Result<Self, Vec<Finding>> {
        let mut findings = Vec::new();

        let listening = ok_or_report(Listening::resolve(&file, root, reader), &mut findings);
        let secret = file.secret_file.as_ref().and_then(|path| {
            let secret = masking_secret(path, place_of(root, "secret_file"), reader);
            ok_or_report(secret, &mut findings)
        });
        let tcp = file.tcp.as_ref().and_then(|tcp| {
            let access = TcpAccess::resolve(tcp, place_of(root, "tcp"), reader);
            ok_or_report(access, &mut findings)
        });

        let mut jobs = BTreeMap::new();
        for (name, job) in file.jobs {
            let node = place_of(place_of(root, "jobs"), &name);
            findings.extend(unknown_clusters(&job, node, &file.clusters));

            match JobConfig::resolve(&name, job, node, reader) {
                Ok(job) => {
                    jobs.insert(name, job);
                }
                Err(finding) => findings.push(finding),
            }
        }

        let mut clusters = BTreeMap::new();
        for (name, cluster) in file.clusters {
            let node = place_of(place_of(root, "clusters"), &name);

            match cluster::resolve(&name, cluster, node, reader) {
                Ok(cluster) => {
                    clusters.insert(name, Arc::new(cluster));
                }
                Err(finding) => findings.push(finding),
            }
        }

        match listening {
            Some(listening) if findings.is_empty() => Ok(Self {
                listening,
                secret,
                keep_history: file
                    .keep_history
                    .map_or(DEFAULT_KEEP_HISTORY, |duration| duration.0),
                tcp,
                clusters,
                jobs,
                backup: None,
            }),
            _ => Err(findings),
        }
    }

    /// The cluster of this name or, without a name, the only one.
    pub fn cluster(&self, name: Option<&str>) -> Result<&Arc<ClusterConfig>, Error> {
        let Some(name) = name else {
            return self.only_cluster();
        };

        self.clusters.get(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.clusters.keys().map(String::as_str));
            Error::new(Code::Usage, format!("no cluster is named `{name}`")).hint(hint)
        })
    }

    fn only_cluster(&self) -> Result<&Arc<ClusterConfig>, Error> {
        if self.clusters.len() > 1 {
            let hint = format!("choose one with --cluster: {}", list(self.clusters.keys()));
            return Err(Error::new(Code::Usage, "there are several clusters").hint(hint));
        }

        self.clusters.values().next().ok_or_else(|| {
            Error::new(Code::Usage, "no cluster is configured")
                .hint("add one under `clusters` in the configuration")
        })
    }

    pub fn job(&self, name: &str) -> Result<&JobConfig, Error> {
        self.jobs.get(name).ok_or_else(|| {
            let hint = suggest::hint(name, self.jobs.keys().map(String::as_str));
            Error::new(Code::Usage, format!("no job is named `{name}`")).hint(hint)
        })
    }
}

/// The file's settings, and its YAML, which knows where each of them is written. Messages name the
/// file by `path`, as the user gave it.
fn parse(path: &Path, absolute: &Path, reader: &mut Reader) -> Result<(file::File, Node), Finding> {
    let bytes = reader.read(absolute).map_err(|error| {
        Finding::error(format!("cannot read {}: {error}", path.display()))
            .hint("name the configuration with --config FILE")
    })?;

    let root = yaml::parse(&path.to_string_lossy(), &bytes)?;
    if root.is_null() {
        return Err(root
            .error("the configuration is empty")
            .hint("it needs `clusters`; `clusters: {}` will do for a start"));
    }

    let file = yaml::deserialize(&root)?;
    Ok((file, root))
}

fn ok_or_report<T>(result: Result<T, Finding>, findings: &mut Vec<Finding>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(finding) => {
            findings.push(finding);
            None
        }
    }
}

/// A finding for each cluster that the job names, and that is not configured.
fn unknown_clusters(
    job: &file::Job,
    node: &Node,
    clusters: &BTreeMap<String, file::Cluster>,
) -> Vec<Finding> {
    let mut mentions = Vec::new();
    if let Some(cluster) = &job.cluster {
        mentions.push((cluster, node));
    }
    if let Some(source) = &job.source
        && let Some(cluster) = &source.cluster
    {
        mentions.push((cluster, place_of(node, "source")));
    }

    let mut findings = Vec::new();
    for (cluster, node) in mentions {
        if !clusters.contains_key(cluster) {
            let message = format!("no cluster is named `{cluster}`");
            let hint = suggest::hint(cluster, clusters.keys().map(String::as_str));
            findings.push(place_of(node, "cluster").error(message).hint(hint));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::NamedTempFile;

    use super::*;

    #[test]
    fn a_cluster_has_the_servers_own_defaults() {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, "clusters: {c: {hosts: [127.0.0.1]}}").unwrap();

        let (config, _) = Config::load(file.path());
        let cluster = &config.unwrap().clusters["c"];

        assert_eq!(cluster.port, 9042);
        assert_eq!(cluster.denylist_refresh, Duration::from_secs(600));
        assert!(!cluster.maskable);
    }
}
