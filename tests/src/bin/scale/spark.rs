//! A real standalone Spark cluster on loopback.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use cassmask_tests::{
    process::{self, Process, free_port},
    tools::{self, JDK},
    wait_until,
};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

pub struct Spark {
    /// The variables of every process. The executors inherit them from their worker.
    env: Vec<(&'static str, OsString)>,
    folder: PathBuf,
    pub workers: Vec<Server>,
    _master: Server,
}

/// A process that is killed with all that it has started, as if its machine were gone.
pub struct Server(Process);

impl Drop for Server {
    fn drop(&mut self) {
        _ = killpg(Pid::from_raw(self.0.pid() as i32), Signal::SIGKILL);
    }
}

impl Spark {
    /// `store` holds the variables by which the executors reach the S3 server.
    pub fn start(workers: usize, store: Vec<(&'static str, String)>) -> Self {
        let folder = process::folder("spark");
        let port = free_port();
        let url = format!("spark://127.0.0.1:{port}");
        fs::write(folder.join("spark-defaults.conf"), settings(&url)).unwrap();

        let mut env = environment(&folder);
        env.extend(store.into_iter().map(|(name, value)| (name, value.into())));

        let port_option = ["--port", &port.to_string()];
        let master = start_server(&env, &folder, "master.Master", &port_option);
        let start_worker = |_| {
            let work_folder = process::folder("worker").display().to_string();
            let options = [
                "--cores",
                "2",
                "--memory",
                "1g",
                "--work-dir",
                &work_folder,
                &url,
            ];
            start_server(&env, &folder, "worker.Worker", &options)
        };
        let started = (0..workers).map(start_worker).collect();

        wait_until("the workers to register", || {
            let log = fs::read_to_string(folder.join("log")).unwrap();
            log.matches("Registering worker").count() >= workers
        });
        Self {
            env,
            folder,
            workers: started,
            _master: master,
        }
    }

    /// A shell in the repository that finds `spark-submit`, this cluster and `cassmask`.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = process::tethered("bash");
        shell.current_dir(tools::root()).envs(self.env.clone());
        shell.env("TMPDIR", &self.folder).args(["-c", script]);
        shell
    }
}

fn bin() -> PathBuf {
    let requirements = tools::root().join("deploy/spark/requirements.txt");
    tools::python("spark", &["--requirement", &requirements.to_string_lossy()])
}

fn environment(folder: &Path) -> Vec<(&'static str, OsString)> {
    let path = [bin(), tools::program(""), "/usr/bin".into(), "/bin".into()];
    vec![
        ("PATH", env::join_paths(path).unwrap()),
        ("JAVA_HOME", JDK.as_os_str().into()),
        ("PYSPARK_PYTHON", bin().join("python").into()),
        ("PYTHONDONTWRITEBYTECODE", "1".into()),
        ("SPARK_CONF_DIR", folder.into()),
        ("SPARK_LOCAL_DIRS", folder.into()),
        ("SPARK_LOCAL_IP", "127.0.0.1".into()),
        ("SPARK_LOCAL_HOSTNAME", "127.0.0.1".into()),
    ]
}

fn settings(master_url: &str) -> String {
    format!(
        "spark.master {master_url}\n\
         spark.master.rest.enabled false\n\
         spark.ui.enabled false\n\
         spark.driver.host 127.0.0.1\n\
         spark.scheduler.minRegisteredResourcesRatio 1\n\
         spark.cores.max 4\n"
    )
}

fn start_server(
    env: &[(&'static str, OsString)],
    folder: &Path,
    class: &str,
    options: &[&str],
) -> Server {
    let mut command = process::tethered(bin().join("spark-class"));
    command.arg(format!("org.apache.spark.deploy.{class}"));
    command.args([
        "--host",
        "127.0.0.1",
        "--webui-port",
        &free_port().to_string(),
    ]);
    command.args(options).envs(env.to_vec());

    let log = process::open_log(folder);
    command.stdout(log.try_clone().unwrap()).stderr(log);
    command.current_dir(folder).process_group(0);
    Server(Process::spawn(command))
}
