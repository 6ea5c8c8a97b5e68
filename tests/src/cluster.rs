//! Clusters on 127.0.0.x, started when a test first needs one.

use std::{
    ops::Deref,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use serde_json::{Value, json};

use crate::{
    certs,
    cql::Cql,
    dice::Dice,
    listeners::{Extra, Listeners},
    node::Node,
    process::{self, free_port},
    tools::{self, Version},
    wait::{wait_for, wait_until},
};

pub const NAME: &str = "Test Cluster";

/// JVM options for a node that starts fast, takes little memory, and seldom wakes while it is idle.
const SMALL: [&str; 6] = [
    "-Xmx768m",
    "-Xverify:none",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dcassandra.available_processors=2",
    "-Dcassandra.approximate_time_precision_ms=20",
];

/// One cluster for each version.
type PerVersion = [OnceLock<Cluster>; 2];

pub struct Cluster {
    pub version: Version,
    pub nodes: Vec<Node>,
    pub has_logins: bool,
    /// A cluster with logins has a second Jolokia agent, with TLS and the login `jmx`, `secret`.
    pub secure_jolokia_port: u16,
    leased: Mutex<()>,
}

/// A cluster that is one test's alone, with every node up.
pub struct Lease {
    pub cluster: &'static Cluster,
    _guard: MutexGuard<'static, ()>,
}

impl Deref for Lease {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Cluster {
    /// One node that many tests use at once. On 5.0 its certificate names no address. On 4.1 the
    /// certificate does, and a client that uses TLS needs one too.
    pub fn shared(version: Version) -> &'static Self {
        static SHARED: PerVersion = [const { OnceLock::new() }; 2];

        SHARED[version as usize].get_or_init(|| {
            let settings = match version {
                Version::V4 => with_logins_and_tls("named", true),
                Version::V5 => with_logins_and_tls("unnamed", false),
            };
            let settings = with_long_timeouts(settings);
            let mut options = SMALL.to_vec();
            options.push("-Dcassandra.unsafesystem=true");
            Self::lay_out(version, 1, settings, &options, Extra::PasswordAndTls).launch()
        })
    }

    /// One node to kill or reconfigure. Its certificate is self-signed, and Cassandra's own JMX
    /// port asks for a role.
    pub fn lone(version: Version) -> Lease {
        static LONE: PerVersion = [const { OnceLock::new() }; 2];

        let start = || {
            let settings = with_logins_and_tls("other", false);
            Self::lay_out(version, 1, settings, &SMALL, Extra::Roles).launch()
        };
        LONE[version as usize].get_or_init(start).lease()
    }

    /// Three nodes that reload the denylist only when they are told to.
    pub fn trio(version: Version) -> Lease {
        static TRIO: PerVersion = [const { OnceLock::new() }; 2];

        let start = || Self::start(version, 3, json!({"denylist_refresh": "600s"}), &SMALL);
        TRIO[version as usize].get_or_init(start).lease()
    }

    /// Three nodes with vnodes and logins, whose roles outlive a node.
    pub fn like_production(version: Version) -> Self {
        let settings = json!({
            "num_tokens": 16,
            "authenticator": "PasswordAuthenticator",
            "authorizer": "CassandraAuthorizer",
        });
        let mut options = SMALL.to_vec();
        options.push("-Dcassandra.system_auth.default_rf=3");

        let cluster = Self::start(version, 3, settings, &options);
        for node in &cluster.nodes {
            node.flush("system_auth");
        }
        cluster
    }

    pub fn small(version: Version, settings: Value) -> Self {
        Self::start(version, 1, settings, &SMALL)
    }

    /// One small node that also has the agent of Jolokia 1.7.2.
    pub fn with_jolokia_1(version: Version) -> Self {
        Self::lay_out(version, 1, json!({}), &SMALL, Extra::Jolokia1).launch()
    }

    /// One small node in each of these datacenters.
    pub fn in_datacenters(version: Version, datacenters: &[&str], mut settings: Value) -> Self {
        settings["endpoint_snitch"] = json!("GossipingPropertyFileSnitch");

        let mut cluster =
            Self::lay_out(version, datacenters.len(), settings, &SMALL, Extra::Nothing);
        for (node, datacenter) in cluster.nodes.iter_mut().zip(datacenters) {
            node.place_in(datacenter);
        }
        cluster.launch()
    }

    /// `settings` go into cassandra.yaml, where null brings back the server's default.
    /// `options` go to the JVM.
    pub fn start(version: Version, count: usize, settings: Value, options: &[&str]) -> Self {
        Self::lay_out(version, count, settings, options, Extra::Nothing).launch()
    }

    /// Writes each node's files, and starts nothing.
    fn lay_out(
        version: Version,
        count: usize,
        settings: Value,
        options: &[&str],
        extra: Extra,
    ) -> Self {
        let common_yaml = cluster_yaml(version, &settings);
        let listeners = Listeners::new(count, extra);
        let secure_jolokia_port = free_port();
        let has_logins = settings["authenticator"].is_string();

        let mut nodes = Vec::new();
        for index in 0..count {
            let address = format!("127.0.0.{}", index + 1);
            let yaml = node_yaml(&common_yaml, index, &address);

            let mut options: Vec<String> = options.iter().map(ToString::to_string).collect();
            options.push(format!("-Dcassandra.system_distributed.default_rf={count}"));
            if has_logins {
                options.push(secure_jolokia_agent(version, &address, secure_jolokia_port));
            }

            nodes.push(Node::new(
                version,
                &yaml,
                listeners.for_another_node(),
                options,
            ));
        }

        Self {
            version,
            nodes,
            has_logins,
            secure_jolokia_port,
            leased: Mutex::default(),
        }
    }

    /// The first node is the seed, so it starts before the others.
    fn launch(self) -> Self {
        self.nodes[0].launch();
        self.nodes[0].wait_until_listening();
        self.heal();
        self
    }

    fn lease(&'static self) -> Lease {
        let guard = self.leased.lock().unwrap_or_else(PoisonError::into_inner);
        self.heal();
        Lease {
            cluster: self,
            _guard: guard,
        }
    }

    /// Starts or wakes every node, and waits until each sees all the others and takes a session.
    pub fn heal(&self) {
        self.nodes.iter().for_each(Node::launch);
        self.nodes.iter().for_each(Node::wait_until_listening);

        for node in &self.nodes {
            wait_until("the nodes to see each other", || self.is_whole_for(node));
        }

        let cql = self.cql();
        for node in &self.nodes {
            for statement in node.advised_schema_repairs() {
                cql.attempt_on(node, &statement).unwrap();
            }
        }
    }

    /// Whether the node sees every node up, and all with one schema.
    fn is_whole_for(&self, node: &Node) -> bool {
        let live_nodes = node.get("StorageService", "LiveNodes");
        if live_nodes.as_array().map(Vec::len) != Some(self.nodes.len()) {
            return false;
        }

        let schemas = node.get("StorageProxy", "SchemaVersions");
        schemas.as_object().unwrap().len() == 1
    }

    pub fn wait_until_seen_down(&self, dead: usize, observer: usize) {
        wait_until("gossip to notice", || {
            let unreachable = self.nodes[observer].get("StorageService", "UnreachableNodes");
            unreachable.to_string().contains(&self.nodes[dead].address)
        });
    }

    /// A new session, as the superuser.
    pub fn cql(&self) -> Cql {
        let login = self.has_logins.then_some(("cassandra", "cassandra"));
        wait_for("a session", || {
            Cql::connect(&self.nodes[0], login, self.nodes.len())
        })
    }

    pub fn files_with(&self, text: &str) -> Vec<String> {
        self.nodes
            .iter()
            .flat_map(|node| process::files_with(&node.folder, text))
            .collect()
    }
}

/// `client_encryption_options` under which a client may use TLS, and need not.
pub fn tls(certificate: &str, needs_client_certificate: bool) -> Value {
    json!({
        "enabled": true,
        "optional": true,
        "keystore": certs::path(&format!("{certificate}.both")),
        "require_client_auth": needs_client_certificate,
        "ssl_context_factory": {
            "class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory",
        },
        "truststore": certs::path("ca.pem"),
    })
}

fn with_logins_and_tls(certificate: &str, needs_client_certificate: bool) -> Value {
    json!({
        "authenticator": "PasswordAuthenticator",
        "authorizer": "CassandraAuthorizer",
        "permissions_validity": "100ms",
        "client_encryption_options": tls(certificate, needs_client_certificate),
    })
}

/// For a node that many tests use at once, whose garbage collections can outlast the default of two seconds.
pub fn with_long_timeouts(mut settings: Value) -> Value {
    for kind in ["read", "write", "counter_write"] {
        settings[format!("{kind}_request_timeout")] = json!("10s");
    }
    settings
}

/// The part of cassandra.yaml that all nodes share.
fn cluster_yaml(version: Version, settings: &Value) -> Value {
    let mut yaml = json!({
        "cluster_name": NAME,
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "commitlog_sync": "periodic",
        "commitlog_sync_period": "10000ms",
        "num_tokens": 1,
        "auto_bootstrap": false,
        "seed_provider": [{
            "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
            "parameters": [{"seeds": "127.0.0.1"}],
        }],
        "storage_port": free_port(),
        "native_transport_port": free_port(),
        "materialized_views_enabled": true,
        "user_defined_functions_enabled": true,
        "partition_denylist_enabled": true,
        "denylist_refresh": "2s",
        "denylist_initial_load_retry": "1s",
        "truncate_request_timeout": "10s",
        "phi_convict_threshold": 6,
        "file_cache_size": "32MiB",
        "networking_cache_size": "16MiB",
    });
    if version == Version::V5 {
        yaml["dynamic_data_masking_enabled"] = json!(true);
    }

    let keys = yaml.as_object_mut().unwrap();
    keys.extend(settings.as_object().unwrap().clone());
    keys.retain(|_, value| !value.is_null());
    yaml
}

fn node_yaml(common_yaml: &Value, index: usize, address: &str) -> Value {
    let mut yaml = common_yaml.clone();
    yaml["listen_address"] = json!(address);
    yaml["rpc_address"] = json!(address);
    if yaml["initial_token"].is_null() {
        let count = yaml["num_tokens"].as_u64().unwrap();
        yaml["initial_token"] = json!(tokens(index, count));
    }
    yaml
}

/// One token gives a node a third of the ring. Several are drawn at random, as a node with vnodes draws them.
fn tokens(index: usize, count: u64) -> String {
    const THIRD_OF_THE_RING: i64 = i64::MAX / 3 * 2;

    if count == 1 {
        return ((index as i64 - 1) * THIRD_OF_THE_RING).to_string();
    }
    let mut dice = Dice(index as u64);
    let draw = |_| (dice.below(usize::MAX) as i64).to_string();
    (0..count).map(draw).collect::<Vec<_>>().join(",")
}

fn secure_jolokia_agent(version: Version, address: &str, port: u16) -> String {
    format!(
        "-javaagent:{jar}=host={address},port={port},discoveryEnabled=false,\
         user=jmx,password=secret,\
         protocol=https,serverKeyAlgorithm=EC,serverCert={certificate},serverKey={key}",
        jar = tools::jar(&tools::cassandra(version), "jolokia-").display(),
        certificate = certs::path("unnamed.pem").display(),
        key = certs::path("unnamed.key").display(),
    )
}
