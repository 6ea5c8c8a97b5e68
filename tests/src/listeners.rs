//! The ports on which a node can be managed.
//!
//! Cassandra opens one JMX port, on 127.0.0.1 or on every address. `Listeners.java` opens more in
//! the same JVM, so that one node serves for each kind of login and three can share a port number.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::{
    certs,
    process::{self, free_port},
    reply::Reply,
    tools::{self, JDK},
};

const JOLOKIA_1: &str = "org.jolokia:jolokia-jvm:1.7.2";
const PASSWORDS: &str = "jmx secret\nreader secret\n";
const ACCESS: &str = "jmx readwrite\nreader readonly\n";
const ROLE_LOGIN: &str =
    "CassandraLogin { org.apache.cassandra.auth.CassandraLoginModule REQUIRED; };";

static AGENT: LazyLock<PathBuf> = LazyLock::new(build_agent);

/// What a cluster offers besides Jolokia 2, and JMX with no login.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    Nothing,
    PasswordAndTls,
    Roles,
    Jolokia1,
}

#[derive(Clone, Copy)]
pub struct Listeners {
    pub jolokia: u16,
    /// Cassandra's own local-only JMX, on 127.0.0.1, with a second port for its sessions.
    pub own: u16,
    pub own_asks_for_role: bool,
    /// One port with no login, on the node's address, for where `own` will not do. Its stubs
    /// advertise 127.0.0.1.
    pub open: Option<u16>,
    /// Cassandra's JMX with a password file. The user `jmx` may write, `reader` may only read, and
    /// the password of both is `secret`.
    pub password: Option<u16>,
    /// The same users, behind TLS with the certificate `named`. A client needs a certificate too.
    pub tls: Option<u16>,
    /// A registry without TLS, which leads to the sessions on `tls`.
    pub plain_registry: Option<u16>,
    pub jolokia_1: Option<u16>,
}

impl Listeners {
    pub fn new(nodes: usize, extra: Extra) -> Self {
        let own_asks_for_role = extra == Extra::Roles;
        let has_passwords = extra == Extra::PasswordAndTls;

        Self {
            jolokia: free_port(),
            own: free_port(),
            own_asks_for_role,
            open: (nodes > 1 || own_asks_for_role).then(free_port),
            password: has_passwords.then(free_port),
            tls: has_passwords.then(free_port),
            plain_registry: has_passwords.then(free_port),
            jolokia_1: (extra == Extra::Jolokia1).then(free_port),
        }
    }

    /// The nodes of a cluster share every port but Cassandra's own.
    pub fn for_another_node(self) -> Self {
        Self {
            own: free_port(),
            ..self
        }
    }

    /// Writes the files that the options name into the node's folder.
    pub fn jvm_options(&self, address: &str, folder: &Path) -> Vec<String> {
        let mut options = vec![format!("-Dcassandra.jmx.local.port={}", self.own)];

        if self.own_asks_for_role {
            let login = folder.join("jaas.config");
            fs::write(&login, ROLE_LOGIN).unwrap();
            options.extend([
                "-Dcom.sun.management.jmxremote.authenticate=true".into(),
                "-Dcassandra.jmx.remote.login.config=CassandraLogin".into(),
                format!("-Djava.security.auth.login.config={}", login.display()),
                "-Dcassandra.jmx.authorizer=org.apache.cassandra.auth.jmx.AuthorizationProxy"
                    .into(),
            ]);
        }

        if self.password.is_some() {
            fs::write(folder.join("jmxremote.password"), PASSWORDS).unwrap();
            fs::write(folder.join("jmxremote.access"), ACCESS).unwrap();
            options.push(format!("-Dlisteners.certs={}", certs::path("").display()));
        }

        if self.jolokia_1.is_some() {
            let jars = tools::jars("jolokia-1.7.2", &[JOLOKIA_1], false);
            let jar = tools::jar(&jars, "jolokia-");
            options.push(format!("-Dlisteners.jolokia_1_jar={}", jar.display()));
        }

        if self.open.or(self.password).or(self.jolokia_1).is_some() {
            options.push(format!("-javaagent:{}={address}", AGENT.display()));
        }
        for (name, port) in [
            ("open", self.open),
            ("password", self.password),
            ("tls", self.tls),
            ("plain_registry", self.plain_registry),
            ("jolokia_1", self.jolokia_1),
        ] {
            options.extend(port.map(|port| format!("-Dlisteners.{name}={port}")));
        }
        options
    }
}

fn build_agent() -> PathBuf {
    let folder = process::folder("agent");
    let source = include_str!("Listeners.java");
    fs::write(folder.join("Listeners.java"), source).unwrap();
    fs::write(folder.join("manifest"), "Premain-Class: Listeners\n").unwrap();

    let run = |tool: &str, arguments: &[&str]| {
        let mut command = Command::new(JDK.join("bin").join(tool));
        command.current_dir(&folder).args(arguments);
        Reply::of(&mut command).exits(0);
    };
    run(
        "javac",
        &[
            "-J-XX:TieredStopAtLevel=1",
            "-Xlint:all",
            "-Werror",
            "Listeners.java",
        ],
    );
    run("jar", &["cfm", "agent.jar", "manifest", "Listeners.class"]);

    folder.join("agent.jar")
}
