//! The configuration: read, checked, and with every file that it names loaded.

mod cluster;
pub mod file;
mod job;
pub mod live;
mod reader;
pub mod reference;
mod tls;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cassmask_model::{
    Code, Error, Finding,
    secret::{MIN_SECRET_CHARS, Secret},
    suggest,
};
use cassmask_rules::yaml::{self, Node};
use reader::{Reader, at};
use secrecy::{ExposeSecret, SecretString};

use cassmask_cassandra::config::ClusterConfig;
pub use job::JobConfig;

pub struct Config {
    pub listening: Listening,
    pub secret: Option<Secret>,
    pub keep_history: Duration,
    pub tcp: Option<TcpAccess>,
    pub clusters: BTreeMap<String, Arc<ClusterConfig>>,
    pub jobs: BTreeMap<String, JobConfig>,
}

/// What only a restart changes.
#[derive(Clone, PartialEq)]
pub struct Listening {
    pub state_dir: PathBuf,
    pub socket: PathBuf,
    pub read_group: Option<nix::unistd::Gid>,
    pub metrics: Option<SocketAddr>,
    pub tcp: Option<SocketAddr>,
}

pub struct TcpAccess {
    pub tls: Arc<rustls::ServerConfig>,
    pub token: SecretString,
}

/// Each file that was read, with its hash if it could be.
pub type Files = BTreeMap<PathBuf, Option<blake3::Hash>>;

impl Config {
    /// A ruleset's mistakes are its job's alone, and are not among these.
    pub fn load(path: &Path) -> (Result<Self, Vec<Finding>>, Files) {
        let absolute = std::path::absolute(path).unwrap_or(path.into());
        let mut reader = Reader::new(absolute.parent().unwrap_or(Path::new("/")));
        let unreadable = |error| {
            Finding::error(format!("cannot read {}: {error}", path.display()))
                .hint("name the configuration with --config FILE")
        };
        let root = reader
            .read(&absolute)
            .map_err(unreadable)
            .and_then(|bytes| yaml::parse(&path.to_string_lossy(), &bytes));
        (
            root.map_err(|finding| vec![finding])
                .and_then(|root| Self::resolve(&root, &mut reader)),
            reader.seen,
        )
    }

    fn resolve(root: &Node, reader: &mut Reader) -> Result<Self, Vec<Finding>> {
        if root.is_null() {
            return Err(vec![
                root.error("the configuration is empty")
                    .hint("it needs `clusters`; `clusters: {}` will do for a start"),
            ]);
        }
        let file: file::File = yaml::deserialize(root).map_err(|finding| vec![finding])?;
        let mut findings = Vec::new();
        let listening =
            Listening::resolve(&file, root, reader).map_err(|finding| findings.push(finding));
        let mut long_secret = |path: &Path, node: &Node, text: Result<SecretString, Finding>| {
            let too_short = || {
                node.error(format!(
                    "{} has fewer than {MIN_SECRET_CHARS} characters",
                    path.display()
                ))
                .hint("make one with `openssl rand -hex 32`")
            };
            let text = text.and_then(|text| {
                Ok((
                    Secret::new(text.expose_secret()).ok_or_else(too_short)?,
                    text,
                ))
            });
            text.map_err(|finding| findings.push(finding)).ok()
        };
        // The masking secret may have several lines, and all of them are part of it.
        let secret = file.secret_file.as_ref().and_then(|path| {
            let node = at(root, "secret_file");
            long_secret(path, node, reader.text(path, node)).map(|(secret, _)| secret)
        });
        let token = file.tcp.as_ref().and_then(|tcp| {
            let node = at(at(root, "tcp"), "token_file");
            // An HTTP header cannot carry spaces around its value.
            let token = reader
                .secret(&tcp.token_file, node)
                .map(|line| line.expose_secret().trim().into());
            long_secret(&tcp.token_file, node, token)
        });
        let tcp = file.tcp.as_ref().zip(token).and_then(|(tcp, (_, token))| {
            let tls = tls::server(tcp, at(root, "tcp"), reader)
                .map_err(|finding| findings.push(finding))
                .ok()?;
            Some(TcpAccess {
                tls: tls.into(),
                token,
            })
        });
        let mut jobs = BTreeMap::new();
        for (name, job) in file.jobs {
            let node = at(at(root, "jobs"), &name);
            let source = job
                .source
                .as_ref()
                .and_then(|source| Some((source.cluster.as_ref()?, at(node, "source"))));
            for (cluster, node) in [(&job.cluster, node)]
                .into_iter()
                .chain(source)
                .filter(|(it, _)| !file.clusters.contains_key(*it))
            {
                let hint = suggest::hint(cluster, file.clusters.keys().map(String::as_str));
                findings.push(
                    at(node, "cluster")
                        .error(format!("no cluster is named `{cluster}`"))
                        .hint(hint),
                );
            }
            jobs.extend(
                JobConfig::resolve(&name, job, node, reader)
                    .map(|job| (name, job))
                    .map_err(|finding| findings.push(finding)),
            );
        }
        let mut clusters = BTreeMap::new();
        for (name, cluster) in file.clusters {
            let cluster = cluster::resolve(&name, cluster, at(at(root, "clusters"), &name), reader);
            clusters.extend(
                cluster
                    .map(|cluster| (name, Arc::new(cluster)))
                    .map_err(|finding| findings.push(finding)),
            );
        }
        let keep_history = file
            .keep_history
            .map_or(Duration::from_secs(90 * 86_400), |it| it.0);
        match listening {
            Ok(listening) if findings.is_empty() => Ok(Self {
                listening,
                secret,
                keep_history,
                tcp,
                clusters,
                jobs,
            }),
            _ => Err(findings),
        }
    }

    /// The cluster of this name; without a name, the only one.
    pub fn cluster(&self, name: Option<&str>) -> Result<&Arc<ClusterConfig>, Error> {
        let known = || self.clusters.keys().map(String::as_str);
        match (name, self.clusters.values().next()) {
            (Some(name), _) => self.clusters.get(name).ok_or_else(|| {
                Error::new(Code::Usage, format!("no cluster is named `{name}`"))
                    .hint(suggest::hint(name, known()))
            }),
            (None, Some(only)) if self.clusters.len() == 1 => Ok(only),
            (None, Some(_)) => Err(Error::new(Code::Usage, "there are several clusters").hint(
                format!(
                    "choose one with --cluster: {}",
                    cassmask_model::text::list(known())
                ),
            )),
            (None, None) => Err(Error::new(Code::Usage, "no cluster is configured")
                .hint("add one under `clusters` in the configuration")),
        }
    }

    pub fn job(&self, name: &str) -> Result<&JobConfig, Error> {
        let hint = || suggest::hint(name, self.jobs.keys().map(String::as_str));
        self.jobs.get(name).ok_or_else(|| {
            Error::new(Code::Usage, format!("no job is named `{name}`")).hint(hint())
        })
    }
}

impl Listening {
    fn resolve(file: &file::File, root: &Node, reader: &Reader) -> Result<Self, Finding> {
        let from_systemd = |variable, otherwise| {
            std::env::var_os(variable).map_or(PathBuf::from(otherwise), PathBuf::from)
        };
        let default_socket = std::env::var_os("RUNTIME_DIRECTORY")
            .map(|folder| Path::new(&folder).join("cassmask.sock"));
        let group = |name: &String| {
            let group = nix::unistd::Group::from_name(name).ok().flatten();
            group.map(|it| it.gid).ok_or_else(|| {
                at(root, "read_group")
                    .error(format!("there is no group `{name}`"))
                    .hint("create it with groupadd")
            })
        };
        Ok(Self {
            state_dir: reader.resolve(
                &file
                    .state_dir
                    .clone()
                    .unwrap_or_else(|| from_systemd("STATE_DIRECTORY", "/var/lib/cassmask")),
            ),
            socket: reader.resolve(
                &file
                    .socket
                    .clone()
                    .or(default_socket)
                    .unwrap_or(cassmask_schemas::DEFAULT_SOCKET.into()),
            ),
            read_group: file.read_group.as_ref().map(group).transpose()?,
            metrics: file.metrics,
            tcp: file.tcp.as_ref().map(|tcp| tcp.listen),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_has_the_servers_own_defaults() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "clusters: {c: {hosts: [127.0.0.1]}}").unwrap();
        let cluster = Config::load(file.path()).0.unwrap().clusters["c"].clone();
        assert_eq!(
            (cluster.port, cluster.denylist_refresh, cluster.maskable),
            (9042, Duration::from_secs(600), false)
        );
    }
}
