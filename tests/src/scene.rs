//! A keyspace and a daemon of one's own. In every text given to it, `$ks` stands for the keyspace.

use std::{
    collections::BTreeMap,
    fs::File,
    os::unix::net::UnixStream,
    path::PathBuf,
    process::{Command, Output},
};

use cassmask_model::cql::name;
use serde_json::{Value, json};

use crate::{
    Cluster, cluster,
    cql::Cql,
    process::{self, Process, Signal},
    proxy::Proxy,
    tools::program,
    wait_for, wait_until,
};

pub const SECRET: &str = "a secret that is long enough for the tests";

pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub cql: Cql,
    pub keyspace: String,
    pub folder: PathBuf,
    /// It has a cluster `c`, and a job `j` with the ruleset `rules.yaml`.
    config: Value,
    pub env: Vec<(&'static str, String)>,
    daemon: Option<Process>,
}

pub struct Reply {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Reply {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            code: output.status.code().unwrap_or(-1),
            out,
            err,
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no `{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(
            !self.out.contains(words) && !self.err.contains(words),
            "`{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not JSON:\n{}{}", self.out, self.err))
    }
}

/// A cluster's entry in the configuration.
pub fn entry(cluster: &Cluster) -> Value {
    let jolokia = format!(
        "http://{{address}}:{}/jolokia",
        cluster.nodes[0].jolokia_port
    );
    let mut entry = json!({"hosts": ["127.0.0.1"], "port": cluster.nodes[0].port, "maskable": true, "cluster_name": cluster::NAME, "jmx": {"jolokia": jolokia}});
    if cluster.has_logins {
        (entry["username"], entry["password_file"]) = (json!("cassandra"), json!("password"));
    }
    entry
}

impl<'a> Scene<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        Self::named(cluster, &format!("k{}", process::serial()))
    }

    pub fn named(cluster: &'a Cluster, keyspace: &str) -> Self {
        let job = json!({"cluster": "c", "keyspace": keyspace, "ruleset": "rules.yaml"});
        let config = json!({"state_dir": "state", "socket": "sock", "secret_file": "secret", "clusters": {"c": entry(cluster)}, "jobs": {"j": job}});
        let scene = Self {
            cluster,
            cql: cluster.cql(),
            keyspace: keyspace.into(),
            folder: process::folder("scene"),
            config,
            env: Vec::new(),
            daemon: None,
        };
        scene.create_keyspace("$ks");
        scene.write("secret", SECRET);
        scene.write("password", "cassandra\n");
        scene.write("config.yaml", &format!("{:#}", scene.config));
        scene.rules("tasks: []");
        scene
    }

    /// A second daemon for the same keyspace, with a state of its own.
    pub fn twin(&self) -> Self {
        let twin = Self {
            cql: self.cluster.cql(),
            keyspace: self.keyspace.clone(),
            folder: process::folder("scene"),
            config: self.config.clone(),
            env: Vec::new(),
            daemon: None,
            ..*self
        };
        ["secret", "password", "config.yaml", "rules.yaml"]
            .iter()
            .for_each(|file| {
                _ = std::fs::copy(self.folder.join(file), twin.folder.join(file)).unwrap()
            });
        twin
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("$ks", &self.keyspace)
    }

    pub fn create_keyspace(&self, name: &str) {
        self.cql(&format!(
            "CREATE KEYSPACE {name} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': {}}}",
            self.cluster.nodes.len()
        ));
    }

    #[track_caller]
    pub fn cql(&self, statements: &str) {
        self.cql.run(&self.fill(statements));
    }

    #[track_caller]
    pub fn select(&self, query: &str) -> Vec<Value> {
        self.cql.select(&self.fill(query))
    }

    #[track_caller]
    pub fn lines(&self, query: &str) -> Vec<String> {
        self.cql.lines(&self.fill(query))
    }

    /// The keyspace's tables, ours included.
    pub fn tables(&self) -> Vec<String> {
        self.select("table_name FROM system_schema.tables WHERE keyspace_name = '$ks'")
            .iter()
            .map(|row| row["table_name"].as_str().unwrap().into())
            .collect()
    }

    pub fn has_staging(&self) -> bool {
        self.tables()
            .iter()
            .any(|table| table.starts_with("dm_stage_"))
    }

    /// Saves as an editor does, by renaming.
    pub fn write(&self, file: &str, text: &str) {
        let (draft, path) = (self.folder.join("draft"), self.folder.join(file));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&draft, self.fill(text)).unwrap();
        std::fs::rename(draft, path).unwrap();
    }

    pub fn rules(&self, text: &str) {
        self.write("rules.yaml", &self.ruleset(text));
    }

    /// A whole ruleset for this keyspace. Unless the text has a `keep` of its own, it gets one that lists each column
    /// that there is now and that no rule names.
    pub fn ruleset(&self, text: &str) -> String {
        if text.lines().any(|line| line.starts_with("keep:")) {
            return format!("version: '1.0'\n{text}\n");
        }

        let words_after = |key: &str| -> Vec<String> {
            let word = |rest: &str| {
                rest.chars()
                    .take_while(|c| c.is_alphanumeric() || *c == '_')
                    .collect()
            };
            text.split(key).skip(1).map(word).collect()
        };
        let tables_with_tasks = words_after("table: ");
        let masked_columns = words_after("column: ");

        let tables = self.tables();
        let mut keep = BTreeMap::<String, Vec<String>>::new();
        for row in self.select(
            "table_name, column_name FROM system_schema.columns WHERE keyspace_name = '$ks'",
        ) {
            let table = row["table_name"].as_str().unwrap().to_owned();
            let column = row["column_name"].as_str().unwrap().to_owned();
            let is_masked = tables_with_tasks.contains(&table) && masked_columns.contains(&column);
            if tables.contains(&table) && !name::is_our_table(&table) && !is_masked {
                keep.entry(name::show(&table))
                    .or_default()
                    .push(name::show(&column));
            }
        }
        format!("version: '1.0'\n{text}\nkeep: {}\n", json!(keep))
    }

    /// Sets a key such as `jobs.j.on_changed`; null removes it.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> &mut Self {
        let (parents, key) = path.rsplit_once('.').unwrap_or(("", path));
        let parent = parents
            .split('.')
            .filter(|it| !it.is_empty())
            .fold(&mut self.config, |map, key| &mut map[key]);
        parent[key] = value.into();
        parent
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        self.write("config.yaml", &format!("{:#}", self.config));
        self
    }

    pub fn get(&self, path: &str) -> Value {
        path.split('.')
            .fold(&self.config, |map, key| &map[key])
            .clone()
    }

    /// Has the daemon log in as a new role with these permissions on the keyspace.
    pub fn use_role(&mut self, permissions: &[&str]) {
        self.cql("CREATE ROLE $ks WITH PASSWORD = 'pass word' AND LOGIN = true");
        permissions
            .iter()
            .for_each(|permission| self.cql(&format!("GRANT {permission} ON KEYSPACE $ks TO $ks")));
        self.write("role.password", "pass word\r\n");
        self.set("clusters.c.username", "$ks")
            .set("clusters.c.password_file", "role.password");
    }

    /// Puts a proxy between the daemon and every node.
    pub fn proxy(&mut self) -> Proxy {
        let proxy = Proxy::before(self.cluster);
        self.set("clusters.c.port", proxy.port);
        proxy
    }

    pub fn daemon(&self) -> Command {
        let mut command = process::tethered(program("cassmaskd"));
        command
            .arg("--config")
            .arg(self.folder.join("config.yaml"))
            .envs(self.env.clone());
        command
    }

    pub fn start(&mut self) -> &mut Self {
        let mut command = self.daemon();
        command.stderr(
            File::options()
                .create(true)
                .append(true)
                .open(self.folder.join("log"))
                .unwrap(),
        );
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
        daemon.0.wait().unwrap().code()
    }

    pub fn pid(&self) -> u32 {
        self.daemon.as_ref().unwrap().0.id()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("sock")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(program("cassmaskctl"));
        command
            .env("CASSMASK_SOCKET", self.socket())
            .current_dir(&self.folder)
            .args(words.iter().map(|word| self.fill(word)));
        command
    }

    pub fn ctl_words(&self, words: &[&str]) -> Reply {
        self.command(words).output().unwrap().into()
    }

    pub fn ctl(&self, line: &str) -> Reply {
        self.ctl_words(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Reply {
        self.ctl(line).exits(0)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// Runs the job, which must end in this state.
    #[track_caller]
    pub fn run(&self, state: &str) -> Value {
        let run = self.ctl("--json job run j").json();
        assert_eq!(run["state"], state, "{run:#}\n{}", self.log());
        run
    }

    #[track_caller]
    pub fn wait_for_state(&self, run: &str, state: &str) -> Value {
        wait_for(&format!("run {run} to be {state}"), || {
            Some(self.json(&format!("run show {run}"))).filter(|it| it["state"] == state)
        })
    }

    pub fn curl(&self, path: &str, options: &[&str]) -> Reply {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "-H",
            "Content-Type: application/json",
            "--unix-socket",
        ])
        .arg(self.socket());
        curl.args(options)
            .arg(format!("http://localhost{path}"))
            .output()
            .unwrap()
            .into()
    }

    /// The whole JSON-RPC response.
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        self.curl(
            "/",
            &[
                "-d",
                &self.fill(
                    &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
                        .to_string(),
                ),
            ],
        )
        .json()
    }

    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        let response = self.rpc(method, params);
        response
            .get("result")
            .unwrap_or_else(|| panic!("{method}: {response:#}"))
            .clone()
    }

    /// The files of the nodes and of the daemon that hold the text.
    pub fn files_with(&self, text: &str) -> Vec<String> {
        [
            self.cluster.files_with(&self.fill(text)),
            process::files_with(&self.folder, &self.fill(text)),
        ]
        .concat()
    }
}

impl Drop for Scene<'_> {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!(
                "The daemon's log, in {}:\n{}",
                self.folder.display(),
                self.log()
            );
        }
    }
}
