//! One Cassandra process.

use std::{
    fs,
    net::TcpStream,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
    sync::{LazyLock, Mutex},
};

use reqwest::Client;
use serde_json::{Value, json};

use crate::{
    listeners::Listeners,
    process::{self, Process, Signal, entries},
    tools::{self, JDK, Version},
    wait::{RUNTIME, wait_until},
};

/// The JDK's packages that Cassandra needs exported to it.
const EXPORTS: &str = "java.base/jdk.internal.misc java.base/jdk.internal.ref \
    java.base/sun.nio.ch java.base/java.lang.ref \
    java.management.rmi/com.sun.jmx.remote.internal.rmi \
    java.management/com.sun.jmx.remote.security java.rmi/sun.rmi.registry \
    java.rmi/sun.rmi.server java.sql/java.sql jdk.unsupported/sun.misc";

/// The packages of `java.base` that Cassandra reaches by reflection.
const OPENS_IN_BASE: &str = "java.io java.lang java.lang.module java.lang.reflect java.nio \
    java.util java.util.concurrent java.util.concurrent.atomic jdk.internal.loader \
    jdk.internal.math jdk.internal.module jdk.internal.ref jdk.internal.reflect \
    jdk.internal.util.jar sun.nio.ch sun.nio.cs java.nio.charset java.math java.net \
    java.util.concurrent.locks";

/// The system properties that every node has.
const PROPERTIES: [&str; 10] = [
    "-Dcassandra-foreground=yes",
    "-Djava.net.preferIPv4Stack=true",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dchronicle.analytics.disable=true",
    "-Dcassandra.ring_delay_ms=1000",
    "-Dcassandra.skip_wait_for_gossip_to_settle=0",
    "-Dcassandra.superuser_setup_delay_ms=0",
    "-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4",
    "-Dcassandra.ignore_corrupted_schema_tables=true",
];

const LOGBACK: &str = r#"<configuration>
  <appender name="OUT" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %level %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="OUT"/></root>
</configuration>"#;
const QUIET_LOGBACK: &str = r#"<configuration><root level="OFF"/></configuration>"#;

static HTTP: LazyLock<Client> = LazyLock::new(|| {
    let builder = Client::builder().no_proxy().tls_certs_only([]);
    builder.build().unwrap()
});

pub struct Node {
    pub address: String,
    pub folder: PathBuf,
    pub port: u16,
    pub jolokia_port: u16,
    /// JMX with no login, on the node's address. All nodes of a cluster have the same port.
    pub jmx_port: u16,
    pub listeners: Listeners,
    version: Version,
    options: Vec<String>,
    process: Mutex<Option<Process>>,
}

impl Node {
    /// `yaml` is the node's cassandra.yaml, and `options` go to the JVM.
    pub fn new(version: Version, yaml: &Value, listeners: Listeners, options: Vec<String>) -> Self {
        let folder = process::folder("node");
        fs::write(folder.join("cassandra.yaml"), format!("{yaml:#}")).unwrap();
        fs::write(folder.join("logback.xml"), LOGBACK).unwrap();

        Self {
            address: yaml["listen_address"].as_str().unwrap().into(),
            folder,
            port: yaml["native_transport_port"].as_u64().unwrap() as u16,
            jolokia_port: listeners.jolokia,
            jmx_port: listeners.open.unwrap_or(listeners.own),
            listeners,
            version,
            options,
            process: Mutex::default(),
        }
    }

    pub fn cql_address(&self) -> String {
        format!("{}:{}", self.address, self.port)
    }

    /// Tells GossipingPropertyFileSnitch the datacenter. Call this before the node first starts.
    pub fn place_in(&mut self, datacenter: &str) {
        let file = self.folder.join("cassandra-rackdc.properties");
        fs::write(&file, format!("dc={datacenter}\nrack=rack1\n")).unwrap();

        let option = format!("-Dcassandra-rackdc.properties=file://{}", file.display());
        self.options.push(option);
    }

    /// The first words of a command that runs one of Cassandra's classes.
    fn java(&self) -> Vec<String> {
        let mut words = vec![
            JDK.join("bin/java").display().to_string(),
            "-cp".into(),
            format!("{}/*", tools::cassandra(self.version).display()),
            "-XX:-UsePerfData".into(),
        ];
        for package in EXPORTS.split_whitespace() {
            words.push(format!("--add-exports={package}=ALL-UNNAMED"));
        }
        for package in OPENS_IN_BASE.split_whitespace() {
            words.push(format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
        }
        words.push("--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED".into());
        words
    }

    /// The words of a command that runs nodetool against this node.
    pub fn nodetool(&self) -> Vec<String> {
        let mut words = self.tool("NodeTool", &[]);
        words.extend(["-p".into(), self.nodetool_port().to_string()]);
        words
    }

    /// The first words of a command that runs sstableloader. Only the jars of 5.0 bring the driver that it needs.
    pub fn sstableloader(&self) -> Vec<String> {
        let folder = process::folder("loader");
        let properties = [
            format!(
                "-Dcassandra.config=file://{}/cassandra.yaml",
                self.folder.display()
            ),
            format!("-Dcassandra.storagedir={}", folder.display()),
        ];
        self.tool("BulkLoader", &properties)
    }

    /// The node's cassandra.yaml.
    pub fn settings(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join("cassandra.yaml")).unwrap()).unwrap()
    }

    fn tool(&self, class: &str, properties: &[String]) -> Vec<String> {
        let logback = self.folder.join("quiet.xml");
        fs::write(&logback, QUIET_LOGBACK).unwrap();

        let mut words = self.java();
        words.extend([
            "-XX:TieredStopAtLevel=1".into(),
            "-XX:+UseSerialGC".into(),
            format!("-Duser.home={}", self.folder.display()),
            format!("-Dlogback.configurationFile={}", logback.display()),
        ]);
        words.extend_from_slice(properties);
        words.push(format!("org.apache.cassandra.tools.{class}"));
        words
    }

    /// nodetool follows the host in a stub, which is 127.0.0.1 on every node.
    fn nodetool_port(&self) -> u16 {
        if self.listeners.own_asks_for_role {
            self.jmx_port
        } else {
            self.listeners.own
        }
    }

    /// A cluster's `jmx` that goes through the Jolokia agents.
    pub fn jolokia_jmx(&self) -> Value {
        json!({"jolokia": format!("http://{{address}}:{}/jolokia", self.jolokia_port)})
    }

    /// Starts the node, or wakes it if it is paused.
    pub fn launch(&self) {
        let mut process = self.process.lock().unwrap();
        match process.as_ref() {
            Some(running) => running.signal(Signal::SIGCONT),
            None => *process = Some(Process::spawn(self.server_command())),
        }
    }

    fn server_command(&self) -> Command {
        let java = self.java();
        let mut command = process::tethered(&java[0]);
        command.args(&java[1..]);
        command.args(self.own_properties()).args(PROPERTIES);
        command.args(&self.options).args(self.agents());
        command.args(self.listeners.jvm_options(&self.address, &self.folder));
        command.arg("org.apache.cassandra.service.CassandraDaemon");

        let log = process::open_log(&self.folder);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        command.current_dir(&self.folder).process_group(0);
        command
    }

    fn own_properties(&self) -> [String; 5] {
        let folder = self.folder.display();
        [
            format!("-Dcassandra.config=file://{folder}/cassandra.yaml"),
            format!("-Dcassandra.storagedir={folder}"),
            format!("-Dcassandra.logdir={folder}"),
            format!("-Djava.io.tmpdir={folder}"),
            format!("-Dlogback.configurationFile={folder}/logback.xml"),
        ]
    }

    fn agents(&self) -> [String; 2] {
        let jars = tools::cassandra(self.version);
        [
            format!("-javaagent:{}", tools::jar(&jars, "jamm-").display()),
            format!(
                "-javaagent:{}=host={},port={},discoveryEnabled=false",
                tools::jar(&jars, "jolokia-").display(),
                self.address,
                self.jolokia_port
            ),
        ]
    }

    pub fn wait_until_listening(&self) {
        wait_until("a node to start", || {
            let has_died = self.process.lock().unwrap().as_mut().unwrap().has_ended();
            assert!(!has_died, "a node died:\n{}", self.log());
            TcpStream::connect(self.cql_address()).is_ok()
        });
    }

    /// The statements that the node's log advises for tables whose DROP a kill has cut in two.
    /// Without `ignore_corrupted_schema_tables`, such a node would not start at all.
    pub fn advised_schema_repairs(&self) -> Vec<String> {
        let log = self.log();
        let advice = log
            .lines()
            .filter(|line| line.contains("No partition columns found for table"))
            .filter_map(|line| line.split('"').nth(1));

        let statements = advice.flat_map(|quoted| quoted.split_terminator(';'));
        statements.map(str::to_owned).collect()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }

    pub fn kill(&self) {
        *self.process.lock().unwrap() = None;
    }

    /// Acts as a power cut does when the commit log is not yet on disk.
    pub fn kill_and_lose_commit_log(&self) {
        self.kill();
        _ = fs::remove_dir_all(self.folder.join("commitlog"));
    }

    pub fn pause(&self) {
        process::send(self.pid(), Signal::SIGSTOP);
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().as_ref().unwrap().pid()
    }

    /// `bean` is the part of the MBean's name that follows `org.apache.cassandra.`.
    pub fn jolokia(&self, bean: &str, mut request: Value) -> Value {
        request["mbean"] = json!(format!("org.apache.cassandra.{bean}"));
        let url = format!("http://{}:{}/jolokia/", self.address, self.jolokia_port);

        let mut reply: Value = RUNTIME.block_on(async {
            let response = HTTP.post(url).json(&request).send().await.unwrap();
            response.json().await.unwrap()
        });

        assert_eq!(reply["status"], 200, "{request}: {}", reply["error"]);
        reply["value"].take()
    }

    pub fn call(&self, kind: &str, operation: &str, arguments: Value) -> Value {
        let request = json!({"type": "exec", "operation": operation, "arguments": arguments});
        self.jolokia(&format!("db:type={kind}"), request)
    }

    pub fn get(&self, kind: &str, attribute: &str) -> Value {
        let request = json!({"type": "read", "attribute": attribute});
        self.jolokia(&format!("db:type={kind}"), request)
    }

    pub fn set(&self, kind: &str, attribute: &str, value: impl Into<Value>) {
        let request = json!({"type": "write", "attribute": attribute, "value": value.into()});
        self.jolokia(&format!("db:type={kind}"), request);
    }

    pub fn flush(&self, keyspace: &str) {
        let operation = "forceKeyspaceFlush(java.lang.String,[Ljava.lang.String;)";
        self.call("StorageService", operation, json!([keyspace, []]));
    }

    /// `name` is `keyspace.table`.
    pub fn flush_table(&self, name: &str) {
        let (keyspace, table) = name.split_once('.').unwrap();
        let operation = "forceKeyspaceFlush(java.lang.String,[Ljava.lang.String;)";
        self.call("StorageService", operation, json!([keyspace, [table]]));
    }

    /// The tags of the snapshots on the node's disk.
    pub fn snapshots(&self, keyspace: &str) -> Vec<String> {
        let mut tags = Vec::new();
        for table in entries(&self.folder.join("data").join(keyspace)) {
            for snapshot in entries(&table.join("snapshots")) {
                tags.push(snapshot.file_name().unwrap().to_string_lossy().into());
            }
        }
        tags
    }
}
