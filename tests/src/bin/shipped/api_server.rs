//! A real kube-apiserver with its etcd, on loopback. It has no controllers and no nodes.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use cassmask_tests::{
    Reply, Value, certs, json,
    process::{self, Process, free_port, tethered},
    tools, wait_until,
};
use jiff::Timestamp;

const TOKEN: &str = "the-token-of-the-tests";

pub struct ApiServer {
    folder: PathBuf,
    _processes: [Process; 2],
}

impl ApiServer {
    /// Its namespace `default` holds pods to the `restricted` standard.
    pub fn start() -> Self {
        let folder = process::folder("kubernetes");
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let port = free_port();
        write_access_files(&folder, port);

        let commands = [etcd(&etcd_url), api_server(&etcd_url, port)];
        let processes = commands.map(|mut command| {
            let log = process::open_log(&folder);
            command.current_dir(&folder);
            command.stdout(log.try_clone().unwrap()).stderr(log);
            Process::spawn(command)
        });
        let server = Self {
            folder,
            _processes: processes,
        };

        let labels = "pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted";
        wait_until("the API server", || {
            server
                .kubectl(&format!("label namespace default {labels}"))
                .code
                == 0
        });
        server
    }

    /// A shell that finds `kubectl`, and this server.
    pub fn shell(&self, script: &str) -> Command {
        let path = [
            tools::conda("kubernetes-client"),
            "/usr/bin".into(),
            "/bin".into(),
        ];

        let mut shell = Command::new("bash");
        shell.env_clear().env("HOME", &self.folder);
        shell.env("PATH", env::join_paths(path).unwrap());
        shell.env("KUBECONFIG", self.folder.join("kubeconfig"));
        shell.current_dir(tools::root()).args(["-e", "-c", script]);
        shell
    }

    pub fn kubectl(&self, words: &str) -> Reply {
        Reply::of(&mut self.shell(&format!("kubectl {words}")))
    }

    /// Fails for an unknown field, and for any warning.
    pub fn apply(&self, file: &str, options: &str) -> Reply {
        let strictly = "--validate=strict --warnings-as-errors";
        self.kubectl(&format!("apply {strictly} -f {file} {options}"))
    }

    pub fn get(&self, object: &str) -> Value {
        self.kubectl(&format!("get {object} -o json"))
            .exits(0)
            .json()
    }

    /// Gives a Job the status that its controller gives it when all pods have succeeded.
    pub fn complete(&self, job: &str) {
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let conditions =
            ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
        let patch =
            json!({"status": {"startTime": now, "completionTime": now, "conditions": conditions}});

        self.kubectl(&format!(
            "patch {job} --subresource=status --type=merge --patch '{patch}'"
        ))
        .exits(0);
    }

    /// The entries of a ConfigMap or a Secret. `decoding` is a filter of Go's templates.
    pub fn data(&self, kind: &str, name: &str, decoding: &str) -> BTreeMap<String, String> {
        let object = self.get(&format!("{kind}/{name}"));
        let entry = |key: &String| {
            let template = format!("{{{{index .data \"{key}\" {decoding}}}}}");
            let value = self.kubectl(&format!("get {kind}/{name} -o go-template='{template}'"));
            (key.clone(), value.exits(0).out)
        };
        object["data"]
            .as_object()
            .unwrap()
            .keys()
            .map(entry)
            .collect()
    }
}

fn write_access_files(folder: &Path, port: u16) {
    fs::write(
        folder.join("tokens"),
        format!("{TOKEN},tests,1,system:masters\n"),
    )
    .unwrap();

    let server = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority": certs::path("ca.pem"),
    });
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "tests", "cluster": server}],
        "users": [{"name": "tests", "user": {"token": TOKEN}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    });
    fs::write(folder.join("kubeconfig"), config.to_string()).unwrap();
}

fn etcd(url: &str) -> Command {
    let peer_url = format!("http://127.0.0.1:{}", free_port());

    let mut etcd = tethered(tools::conda("etcd").join("etcd"));
    etcd.args(["--listen-client-urls", url, "--advertise-client-urls", url]);
    etcd.args(["--listen-peer-urls", &peer_url]);
    etcd.args(["--initial-advertise-peer-urls", &peer_url]);
    etcd.arg(format!("--initial-cluster=default={peer_url}"));
    etcd
}

fn api_server(etcd_url: &str, port: u16) -> Command {
    let key = certs::path("named.key");

    let mut server = tethered(tools::conda("kubernetes-server").join("kube-apiserver"));
    server.args(["--etcd-servers", etcd_url, "--token-auth-file=tokens"]);
    server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]);
    server.arg(format!("--secure-port={port}"));
    server.args([
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]);
    server.arg("--tls-cert-file").arg(certs::path("named.pem"));
    server.arg("--tls-private-key-file").arg(&key);
    server.arg("--service-account-issuer=https://127.0.0.1");
    server
        .arg("--service-account-key-file")
        .arg(certs::path("named.pem"));
    server.arg("--service-account-signing-key-file").arg(&key);
    server
}
