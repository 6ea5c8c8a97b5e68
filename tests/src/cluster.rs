//! Clusters on 127.0.0.x, started when a test first needs one.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde_json::{Value, json};

use crate::{
    certs,
    cql::Cql,
    node::Node,
    process::free_port,
    tools::{self, Version},
    wait_for, wait_until,
};

pub const NAME: &str = "Test Cluster";
const SMALL: [&str; 4] = [
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dcassandra.available_processors=2",
];

pub struct Cluster {
    pub version: Version,
    pub nodes: Vec<Node>,
    pub has_logins: bool,
    /// A second Jolokia agent, with TLS and the login `jmx`, `secret`.
    pub secure_jolokia_port: u16,
    turn: Mutex<()>,
}

/// A cluster that is one test's alone, with every node up.
pub struct Lease {
    pub cluster: &'static Cluster,
    _turn: MutexGuard<'static, ()>,
}

impl std::ops::Deref for Lease {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

/// `client_encryption_options` under which a client may use TLS, and need not.
pub fn tls(certificate: &str, wants_client: bool) -> Value {
    json!({
        "enabled": true, "optional": true, "keystore": certs::path(&format!("{certificate}.both")), "require_client_auth": wants_client,
        "ssl_context_factory": {"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"},
        "truststore": certs::path("ca.pem"),
    })
}

fn with_logins_and_tls(certificate: &str, wants_client: bool) -> Value {
    let tls = tls(certificate, wants_client);
    json!({"authenticator": "PasswordAuthenticator", "authorizer": "CassandraAuthorizer", "permissions_validity": "100ms", "client_encryption_options": tls})
}

impl Cluster {
    /// One node that many tests use at once. On 5.0 its certificate names no address; on 4.1 it does, and clients need one.
    pub fn shared(version: Version) -> &'static Self {
        static SHARED: [OnceLock<Cluster>; 2] = [const { OnceLock::new() }; 2];
        let settings = || {
            with_logins_and_tls(
                if version == Version::V5 {
                    "unnamed"
                } else {
                    "named"
                },
                version == Version::V4,
            )
        };
        SHARED[version as usize].get_or_init(|| {
            Self::start(
                version,
                1,
                settings(),
                &[&SMALL[..], &["-Dcassandra.unsafesystem=true"]].concat(),
            )
        })
    }

    /// One node to kill or reconfigure. Its certificate is self-signed.
    pub fn lone(version: Version) -> Lease {
        static LONE: [OnceLock<Cluster>; 2] = [const { OnceLock::new() }; 2];
        LONE[version as usize]
            .get_or_init(|| Self::start(version, 1, with_logins_and_tls("other", false), &SMALL))
            .lease()
    }

    pub fn trio(version: Version) -> Lease {
        static TRIO: [OnceLock<Cluster>; 2] = [const { OnceLock::new() }; 2];
        TRIO[version as usize]
            .get_or_init(|| Self::start(version, 3, json!({"denylist_refresh": "600s"}), &SMALL))
            .lease()
    }

    pub fn small(version: Version, settings: Value) -> Self {
        Self::start(version, 1, settings, &SMALL)
    }

    /// One small node in each of these datacenters.
    pub fn in_datacenters(version: Version, datacenters: &[&str], mut settings: Value) -> Self {
        settings["endpoint_snitch"] = json!("GossipingPropertyFileSnitch");
        let mut cluster = Self::lay_out(version, datacenters.len(), settings, &SMALL);
        for (node, datacenter) in cluster.nodes.iter_mut().zip(datacenters) {
            node.place_in(datacenter);
        }
        cluster.launch()
    }

    /// `settings` go into cassandra.yaml, where null brings back the server's default.
    pub fn start(version: Version, count: usize, settings: Value, options: &[&str]) -> Self {
        Self::lay_out(version, count, settings, options).launch()
    }

    fn lay_out(version: Version, count: usize, settings: Value, options: &[&str]) -> Self {
        let mut yaml = json!({
            "cluster_name": NAME, "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner", "endpoint_snitch": "SimpleSnitch",
            "commitlog_sync": "periodic", "commitlog_sync_period": "10000ms", "num_tokens": 1, "auto_bootstrap": false,
            "seed_provider": [{"class_name": "org.apache.cassandra.locator.SimpleSeedProvider", "parameters": [{"seeds": "127.0.0.1"}]}],
            "storage_port": free_port(), "native_transport_port": free_port(), "materialized_views_enabled": true,
            "partition_denylist_enabled": true, "denylist_refresh": "2s", "denylist_initial_load_retry": "1s",
            "truncate_request_timeout": "10s", "phi_convict_threshold": 6, "file_cache_size": "32MiB", "networking_cache_size": "16MiB",
        });
        let own = (version == Version::V5).then(|| json!({"dynamic_data_masking_enabled": true}));
        yaml.as_object_mut().unwrap().extend(
            own.iter()
                .chain([&settings])
                .flat_map(|it| it.as_object().unwrap().clone()),
        );
        yaml.as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        let (jolokia_port, secure_jolokia_port, has_logins) = (
            free_port(),
            free_port(),
            settings["authenticator"].is_string(),
        );
        let node = |at: usize| {
            let (mut yaml, address) = (yaml.clone(), format!("127.0.0.{}", at + 1));
            (yaml["listen_address"], yaml["rpc_address"]) = (json!(address), json!(address));
            if yaml["initial_token"].is_null() {
                yaml["initial_token"] = json!(((at as i64 - 1) * (i64::MAX / 3 * 2)).to_string());
            }
            let secure = format!(
                "-javaagent:{}=host={address},port={secure_jolokia_port},discoveryEnabled=false,user=jmx,password=secret,protocol=https,serverKeyAlgorithm=EC,serverCert={},serverKey={}",
                tools::jar(&tools::cassandra(version), "jolokia-").display(),
                certs::path("unnamed.pem").display(),
                certs::path("unnamed.key").display(),
            );
            let replicas = format!("-Dcassandra.system_distributed.default_rf={count}");
            Node::new(
                version,
                &yaml,
                jolokia_port,
                options
                    .iter()
                    .map(|it| it.to_string())
                    .chain([replicas])
                    .chain(has_logins.then_some(secure))
                    .collect(),
            )
        };
        Self {
            version,
            nodes: (0..count).map(node).collect(),
            has_logins,
            secure_jolokia_port,
            turn: Mutex::default(),
        }
    }

    fn launch(self) -> Self {
        self.nodes[0].launch();
        self.nodes[0].wait_until_listening();
        self.heal();
        self
    }

    fn lease(&'static self) -> Lease {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.heal();
        Lease {
            cluster: self,
            _turn,
        }
    }

    /// Starts or wakes every node, and waits until each sees all the others.
    pub fn heal(&self) {
        self.nodes.iter().for_each(Node::launch);
        self.nodes.iter().for_each(Node::wait_until_listening);
        for node in &self.nodes {
            let count = |attribute| {
                node.get("StorageService", attribute)
                    .as_array()
                    .map(Vec::len)
            };
            wait_until("the nodes to see each other", || {
                count("LiveNodes") == Some(self.nodes.len())
                    && node
                        .get("StorageProxy", "SchemaVersions")
                        .as_object()
                        .unwrap()
                        .len()
                        == 1
            });
        }
        self.cql();
    }

    pub fn wait_until_seen_down(&self, dead: usize, by: usize) {
        wait_until("gossip to notice", || {
            self.nodes[by]
                .get("StorageService", "UnreachableNodes")
                .to_string()
                .contains(&self.nodes[dead].address)
        });
    }

    /// A new session, as the superuser.
    pub fn cql(&self) -> Cql {
        wait_for("a session", || {
            Cql::connect(
                &self.nodes[0],
                self.has_logins.then_some(("cassandra", "cassandra")),
                self.nodes.len(),
            )
        })
    }

    pub fn files_with(&self, text: &str) -> Vec<String> {
        self.nodes
            .iter()
            .flat_map(|node| crate::process::files_with(&node.folder, text))
            .collect()
    }
}
