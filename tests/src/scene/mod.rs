//! One test's own keyspace and daemon. In every text given to a scene, `$ks` stands for the keyspace.

mod keep;

use std::{fs, os::unix::net::UnixStream, path::PathBuf, process::Command, thread};

use serde_json::{Value, json};

use crate::{
    cluster::{self, Cluster},
    cql::Cql,
    process::{self, Process, Signal},
    proxy::Proxy,
    reply::Reply,
    tools::{FAKETIME, program},
    wait::{wait_for, wait_until},
};

pub const SECRET: &str = "a secret that is long enough for the tests";

pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub cql: Cql,
    pub keyspace: String,
    /// Holds the daemon's configuration, state, socket and log.
    pub folder: PathBuf,
    /// The configuration starts with a cluster `c`, and a job `j` with the ruleset `rules.yaml`.
    config: Value,
    /// Variables for the daemon's next start.
    pub env: Vec<(&'static str, String)>,
    daemon: Option<Process>,
}

/// A cluster's entry in the configuration.
pub fn entry(cluster: &Cluster) -> Value {
    let node = &cluster.nodes[0];
    let mut entry = json!({
        "hosts": ["127.0.0.1"],
        "port": node.port,
        "maskable": true,
        "cluster_name": cluster::NAME,
        "jmx": {"port": node.jmx_port},
    });

    if cluster.has_logins {
        entry["username"] = json!("cassandra");
        entry["password_file"] = json!("password");
    }
    entry
}

impl<'a> Scene<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        Self::named(cluster, &format!("k{}", process::serial()))
    }

    pub fn named(cluster: &'a Cluster, keyspace: &str) -> Self {
        let config = json!({
            "state_dir": "state",
            "socket": "sock",
            "secret_file": "secret",
            "clusters": {"c": entry(cluster)},
            "jobs": {"j": {"cluster": "c", "keyspace": keyspace, "ruleset": "rules.yaml"}},
        });
        let scene = Self::in_new_folder(cluster, keyspace, config);

        scene.create_keyspace("$ks");
        scene.write("secret", SECRET);
        scene.write("password", "cassandra\n");
        scene.save_config();
        scene.rules("tasks: []");
        scene
    }

    /// A second daemon for the same keyspace, with a state of its own.
    pub fn twin(&self) -> Self {
        let twin = Self::in_new_folder(self.cluster, &self.keyspace, self.config.clone());
        for file in ["secret", "password", "config.yaml", "rules.yaml"] {
            fs::copy(self.folder.join(file), twin.folder.join(file)).unwrap();
        }
        twin
    }

    fn in_new_folder(cluster: &'a Cluster, keyspace: &str, config: Value) -> Self {
        Self {
            cluster,
            cql: cluster.cql(),
            keyspace: keyspace.into(),
            folder: process::folder("scene"),
            config,
            env: Vec::new(),
            daemon: None,
        }
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("$ks", &self.keyspace)
    }

    // The keyspace.

    pub fn create_keyspace(&self, name: &str) {
        let replicas = self.cluster.nodes.len();
        self.cql(&format!(
            "CREATE KEYSPACE {name} \
             WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}"
        ));
    }

    #[track_caller]
    pub fn cql(&self, statements: &str) {
        self.cql.run(&self.fill(statements));
    }

    /// Runs many statements at once, in no order.
    pub fn cql_all(&self, statements: impl Iterator<Item = String>) {
        self.cql.run_all(statements.map(|text| self.fill(&text)));
    }

    #[track_caller]
    pub fn select(&self, query: &str) -> Vec<Value> {
        self.cql.select(&self.fill(query))
    }

    #[track_caller]
    pub fn lines(&self, query: &str) -> Vec<String> {
        self.cql.lines(&self.fill(query))
    }

    /// The keyspace's tables, the daemon's included.
    pub fn tables(&self) -> Vec<String> {
        self.select("table_name FROM system_schema.tables WHERE keyspace_name = '$ks'")
            .iter()
            .map(|row| row["table_name"].as_str().unwrap().into())
            .collect()
    }

    pub fn has_staging(&self) -> bool {
        let tables = self.tables();
        tables.iter().any(|table| table.starts_with("dm_stage_"))
    }

    // The files and the configuration.

    /// Saves as an editor does, by renaming.
    pub fn write(&self, file: &str, text: &str) {
        let draft = self.folder.join("draft");
        let path = self.folder.join(file);

        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, self.fill(text)).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// The text of a file in the folder, or nothing if there is no such file yet.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap_or_default()
    }

    /// The files of the nodes and of the daemon that hold the text.
    pub fn files_with(&self, text: &str) -> Vec<String> {
        let text = self.fill(text);
        let mut files = self.cluster.files_with(&text);
        files.extend(process::files_with(&self.folder, &text));
        files
    }

    pub fn rules(&self, text: &str) {
        self.write("rules.yaml", &self.ruleset(text));
    }

    /// A whole ruleset for this keyspace. Unless the text has a `keep` of its own, the ruleset
    /// keeps each column that there is now and that no rule names.
    pub fn ruleset(&self, text: &str) -> String {
        if text.lines().any(|line| line.starts_with("keep:")) {
            return format!("version: '1.0'\n{text}\n");
        }

        let tables = self.tables();
        let columns = self.select(
            "table_name, column_name FROM system_schema.columns WHERE keyspace_name = '$ks'",
        );
        let keep = keep::unmasked_columns(text, &tables, &columns);
        format!("version: '1.0'\n{text}\nkeep: {keep}\n")
    }

    /// Sets a key such as `jobs.j.on_changed`. Null removes the key.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> &mut Self {
        let mut keys = path.split('.');
        let last_key = keys.next_back().unwrap();
        let parent = keys.fold(&mut self.config, |map, key| &mut map[key]);

        parent[last_key] = value.into();
        let siblings = parent.as_object_mut().unwrap();
        siblings.retain(|_, value| !value.is_null());

        self.save_config();
        self
    }

    pub fn get(&self, path: &str) -> Value {
        let value = path.split('.').fold(&self.config, |map, key| &map[key]);
        value.clone()
    }

    fn save_config(&self) {
        self.write("config.yaml", &format!("{:#}", self.config));
    }

    /// Has the daemon log in as a new role with these permissions on the keyspace.
    pub fn use_role(&mut self, permissions: &[&str]) {
        self.cql("CREATE ROLE $ks WITH PASSWORD = 'pass word' AND LOGIN = true");
        for permission in permissions {
            self.cql(&format!("GRANT {permission} ON KEYSPACE $ks TO $ks"));
        }

        self.write("role.password", "pass word\r\n");
        self.set("clusters.c.username", "$ks");
        self.set("clusters.c.password_file", "role.password");
    }

    /// Puts a proxy between the daemon and every node.
    pub fn proxy(&mut self) -> Proxy {
        let proxy = Proxy::before(self.cluster);
        self.set("clusters.c.port", proxy.port);
        proxy
    }

    /// From its next start, the daemon's wall clock is off by `offset`, such as `+10m`.
    pub fn use_fake_clock(&mut self, offset: &str) {
        self.set_clock_offset(offset);

        let file = self.folder.join("offset");
        self.env.extend([
            ("LD_PRELOAD", FAKETIME.display().to_string()),
            ("FAKETIME_TIMESTAMP_FILE", file.display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ]);
    }

    /// Moves the fake clock, even while the daemon runs.
    pub fn set_clock_offset(&self, offset: &str) {
        self.write("offset", offset);
    }

    // The daemon.

    pub fn daemon(&self) -> Command {
        let mut command = process::tethered(program("cassmaskd"));
        command.arg("--config").arg(self.folder.join("config.yaml"));
        command.envs(self.env.clone());
        command
    }

    /// Starts the daemon, after killing the one that is running.
    pub fn start(&mut self) -> &mut Self {
        let mut command = self.daemon();
        command.stderr(process::open_log(&self.folder));
        self.start_with(command)
    }

    pub fn start_with(&mut self, command: Command) -> &mut Self {
        self.kill();

        let mut daemon = Process::spawn(command);
        wait_until("the daemon to listen", || {
            assert!(!daemon.has_ended(), "the daemon ended:\n{}", self.log());
            UnixStream::connect(self.socket()).is_ok()
        });

        self.daemon = Some(daemon);
        self
    }

    pub fn kill(&mut self) {
        self.daemon = None;
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn stop(&mut self) -> Option<i32> {
        let mut daemon = self.daemon.take().unwrap();
        daemon.signal(Signal::SIGTERM);
        daemon.wait()
    }

    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().unwrap().pid()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("sock")
    }

    pub fn log(&self) -> String {
        self.read("log")
    }

    // The daemon's clients.

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(program("cassmaskctl"));
        command.env("CASSMASK_SOCKET", self.socket());
        command.current_dir(&self.folder);
        command.args(words.iter().map(|word| self.fill(word)));
        command
    }

    pub fn ctl_words(&self, words: &[&str]) -> Reply {
        Reply::of(&mut self.command(words))
    }

    pub fn ctl(&self, line: &str) -> Reply {
        let words: Vec<&str> = line.split_whitespace().collect();
        self.ctl_words(&words)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Reply {
        self.ctl(line).exits(0)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// Runs the job `j`, which must end in this state.
    #[track_caller]
    pub fn run(&self, state: &str) -> Value {
        let run = self.ctl("--json job run j").json();
        assert_eq!(run["state"], state, "{run:#}\n{}", self.log());
        run
    }

    #[track_caller]
    pub fn wait_for_state(&self, id: &str, state: &str) -> Value {
        wait_for(&format!("run {id} to be {state}"), || {
            let run = self.json(&format!("run show {id}"));
            (run["state"] == state).then_some(run)
        })
    }

    /// Repeats a command, which must succeed, until its standard output has the words.
    #[track_caller]
    pub fn wait_for_output(&self, line: &str, words: &str) {
        wait_until(&format!("`{line}` to say `{words}`"), || {
            self.ok(line).out.contains(words)
        });
    }

    pub fn curl(&self, path: &str, options: &[&str]) -> Reply {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--noproxy", "*"]);
        curl.args(["-H", "Content-Type: application/json"]);
        curl.arg("--unix-socket").arg(self.socket());
        curl.args(options).arg(format!("http://localhost{path}"));
        Reply::of(&mut curl)
    }

    /// The whole JSON-RPC response.
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let body = self.fill(&request.to_string());
        self.curl("/", &["-d", &body]).json()
    }

    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        let response = self.rpc(method, params);
        match response.get("result") {
            Some(result) => result.clone(),
            None => panic!("{method}: {response:#}"),
        }
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        self.kill();

        if thread::panicking() {
            let folder = self.folder.display();
            eprintln!("The daemon's log, in {folder}:\n{}", self.log());
        }
    }
}
