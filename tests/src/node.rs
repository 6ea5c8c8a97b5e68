//! One Cassandra process.

use std::{fs::File, net::TcpStream, path::PathBuf, sync::Mutex};

use serde_json::{Value, json};

use crate::{
    RUNTIME,
    process::{self, Process, Signal},
    tools::{self, JDK, Version},
    wait_until,
};

const EXPORTS: &str = "java.base/jdk.internal.misc java.base/jdk.internal.ref java.base/sun.nio.ch java.base/java.lang.ref \
    java.management.rmi/com.sun.jmx.remote.internal.rmi java.management/com.sun.jmx.remote.security java.rmi/sun.rmi.registry \
    java.rmi/sun.rmi.server java.sql/java.sql jdk.unsupported/sun.misc";
const OPENS_IN_BASE: &str = "java.io java.lang java.lang.module java.lang.reflect java.nio java.util java.util.concurrent \
    java.util.concurrent.atomic jdk.internal.loader jdk.internal.math jdk.internal.module jdk.internal.ref jdk.internal.reflect \
    jdk.internal.util.jar sun.nio.ch sun.nio.cs java.nio.charset java.math java.net java.util.concurrent.locks";
const LOGBACK: &str = r#"<configuration><appender name="OUT" class="ch.qos.logback.core.ConsoleAppender"><encoder>
<pattern>%date %level %msg%n</pattern></encoder></appender><root level="INFO"><appender-ref ref="OUT"/></root></configuration>"#;

pub struct Node {
    pub address: String,
    pub folder: PathBuf,
    pub port: u16,
    pub jolokia_port: u16,
    jmx_port: u16,
    version: Version,
    options: Vec<String>,
    process: Mutex<Option<Process>>,
}

impl Node {
    /// `yaml` is its cassandra.yaml, and `options` go to the JVM.
    pub fn new(version: Version, yaml: &Value, jolokia_port: u16, options: Vec<String>) -> Self {
        let folder = process::folder("node");
        std::fs::write(folder.join("cassandra.yaml"), format!("{yaml:#}")).unwrap();
        std::fs::write(folder.join("logback.xml"), LOGBACK).unwrap();
        let (address, port) = (
            yaml["listen_address"].as_str().unwrap().into(),
            yaml["native_transport_port"].as_u64().unwrap() as u16,
        );
        Self {
            address,
            folder,
            port,
            jolokia_port,
            jmx_port: process::free_port(),
            version,
            options,
            process: Mutex::default(),
        }
    }

    /// For GossipingPropertyFileSnitch, before the node first starts.
    pub fn place_in(&mut self, datacenter: &str) {
        let file = self.folder.join("cassandra-rackdc.properties");
        std::fs::write(&file, format!("dc={datacenter}\nrack=rack1\n")).unwrap();
        self.options.push(format!(
            "-Dcassandra-rackdc.properties=file://{}",
            file.display()
        ));
    }

    fn java(&self) -> Vec<String> {
        let exports = EXPORTS
            .split_whitespace()
            .map(|package| format!("--add-exports={package}=ALL-UNNAMED"));
        let opens = OPENS_IN_BASE
            .split_whitespace()
            .map(|it| format!("java.base/{it}"))
            .chain(["jdk.management/com.sun.management.internal".into()]);
        let jars = tools::cassandra(self.version);
        let fixed = [
            JDK.join("bin/java").display().to_string(),
            "-cp".into(),
            format!("{}/*", jars.display()),
            "-XX:-UsePerfData".into(),
        ];
        fixed
            .into_iter()
            .chain(exports)
            .chain(opens.map(|package| format!("--add-opens={package}=ALL-UNNAMED")))
            .collect()
    }

    /// The words of a command that runs nodetool against this node.
    pub fn nodetool(&self) -> Vec<String> {
        std::fs::write(
            self.folder.join("quiet.xml"),
            r#"<configuration><root level="OFF"/></configuration>"#,
        )
        .unwrap();
        let rest = format!(
            "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home={0} -Dlogback.configurationFile={0}/quiet.xml org.apache.cassandra.tools.NodeTool -p {1}",
            self.folder.display(),
            self.jmx_port
        );
        self.java()
            .into_iter()
            .chain(rest.split(' ').map(str::to_owned))
            .collect()
    }

    /// Does nothing to a node that is running, but to wake it.
    pub fn launch(&self) {
        let mut slot = self.process.lock().unwrap();
        if let Some(running) = slot.as_ref() {
            return running.signal(Signal::SIGCONT);
        }
        let (java, jars, folder) = (
            self.java(),
            tools::cassandra(self.version),
            self.folder.display(),
        );
        let properties = format!(
            "cassandra.config=file://{folder}/cassandra.yaml cassandra.storagedir={folder} cassandra.logdir={folder} java.io.tmpdir={folder} \
             logback.configurationFile={folder}/logback.xml cassandra.jmx.local.port={} cassandra-foreground=yes java.net.preferIPv4Stack=true \
             jdk.attach.allowAttachSelf=true io.netty.tryReflectionSetAccessible=true chronicle.analytics.disable=true cassandra.ring_delay_ms=1000 \
             cassandra.skip_wait_for_gossip_to_settle=0 cassandra.superuser_setup_delay_ms=0 cassandra.auth_bcrypt_gensalt_log2_rounds=4",
            self.jmx_port
        );
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("log"))
            .unwrap();
        let mut command = process::tethered(&java[0]);
        command
            .args(&java[1..])
            .args(
                properties
                    .split_whitespace()
                    .map(|property| format!("-D{property}")),
            )
            .args(&self.options);
        command.arg(format!(
            "-javaagent:{}",
            tools::jar(&jars, "jamm-").display()
        ));
        command.arg(format!(
            "-javaagent:{}=host={},port={},discoveryEnabled=false",
            tools::jar(&jars, "jolokia-").display(),
            self.address,
            self.jolokia_port
        ));
        command
            .arg("org.apache.cassandra.service.CassandraDaemon")
            .current_dir(&self.folder)
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        *slot = Some(Process::spawn(command));
    }

    pub fn wait_until_listening(&self) {
        wait_until("a node to start", || {
            let has_died = self.process.lock().unwrap().as_mut().unwrap().has_ended();
            assert!(
                !has_died,
                "a node died:\n{}",
                std::fs::read_to_string(self.folder.join("log")).unwrap()
            );
            TcpStream::connect((self.address.as_str(), self.port)).is_ok()
        });
    }

    pub fn kill(&self) {
        self.process.lock().unwrap().take();
    }

    /// As after a power cut, with what the commit log held not yet on disk.
    pub fn kill_and_lose_commit_log(&self) {
        self.kill();
        _ = std::fs::remove_dir_all(self.folder.join("commitlog"));
    }

    pub fn pause(&self) {
        self.process
            .lock()
            .unwrap()
            .as_ref()
            .unwrap()
            .signal(Signal::SIGSTOP);
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().as_ref().unwrap().0.id()
    }

    /// `bean` follows `org.apache.cassandra.`.
    pub fn jolokia(&self, bean: &str, mut request: Value) -> Value {
        static CLIENT: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(|| {
            reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap()
        });
        request["mbean"] = json!(format!("org.apache.cassandra.{bean}"));
        let post = CLIENT
            .post(format!(
                "http://{}:{}/jolokia/",
                self.address, self.jolokia_port
            ))
            .json(&request);
        let mut reply: Value =
            RUNTIME.block_on(async { post.send().await.unwrap().json().await.unwrap() });
        assert_eq!(reply["status"], 200, "{request}: {}", reply["error"]);
        reply["value"].take()
    }

    pub fn call(&self, kind: &str, operation: &str, arguments: Value) -> Value {
        self.jolokia(
            &format!("db:type={kind}"),
            json!({"type": "exec", "operation": operation, "arguments": arguments}),
        )
    }

    pub fn get(&self, kind: &str, attribute: &str) -> Value {
        self.jolokia(
            &format!("db:type={kind}"),
            json!({"type": "read", "attribute": attribute}),
        )
    }

    pub fn set(&self, kind: &str, attribute: &str, value: impl Into<Value>) {
        self.jolokia(
            &format!("db:type={kind}"),
            json!({"type": "write", "attribute": attribute, "value": value.into()}),
        );
    }

    pub fn flush(&self, keyspace: &str) {
        self.call(
            "StorageService",
            "forceKeyspaceFlush(java.lang.String,[Ljava.lang.String;)",
            json!([keyspace, []]),
        );
    }

    /// The tags of the snapshots on its disk.
    pub fn snapshots(&self, keyspace: &str) -> Vec<String> {
        let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
        let tables = entries(self.folder.join("data").join(keyspace));
        tables
            .flat_map(|table| entries(table.path().join("snapshots")))
            .map(|it| it.file_name().to_string_lossy().into())
            .collect()
    }
}
