//! Child processes that cannot outlive this one, and the folders and ports that they use.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{self, Child, Command},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc::{self, Sender},
    },
    thread,
};

pub use nix::sys::signal::Signal;
use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::kill,
    },
    unistd::Pid,
};
use tokio::net::TcpSocket;

use crate::reply::Reply;

/// The folder of each test process has this name, followed by its process id.
const ROOT_PREFIX: &str = "cassmask-tests-";

/// A command whose process the kernel kills when this one dies, however it does.
pub fn tethered(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(program);
    command
}

/// A child that is killed when this value is dropped.
pub struct Process(pub Child);

struct SpawnRequest {
    command: Command,
    reply: Sender<Child>,
}

/// The kernel kills a tethered child when the thread that spawned it ends, so one thread that never
/// ends spawns them all.
static SPAWNER: LazyLock<Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<SpawnRequest>();
    thread::spawn(move || {
        for mut request in requests {
            if let Ok(child) = request.command.spawn() {
                _ = request.reply.send(child);
            }
        }
    });
    sender
});

impl Process {
    pub fn spawn(command: Command) -> Self {
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send(SpawnRequest { command, reply }).unwrap();

        let child = spawned.recv();
        Self(child.expect("setpriv, from util-linux, is installed"))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: Signal) {
        send(self.pid(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Returns the exit code, unless a signal ended the process.
    pub fn wait(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn send(pid: u32, signal: Signal) {
    _ = kill(Pid::from_raw(pid as i32), signal);
}

/// The first word of a field in `/proc/PID/status`.
pub fn status_field(pid: u32, field: &str) -> String {
    try_status_field(pid, field).unwrap()
}

fn try_status_field(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let (_, rest) = status.split_once(&format!("{field}:"))?;
    Some(rest.split_whitespace().next()?.into())
}

pub fn peak_memory_kib(pid: u32) -> usize {
    try_peak_memory_kib(pid).unwrap()
}

/// None once the process has ended.
pub fn try_peak_memory_kib(pid: u32) -> Option<usize> {
    try_status_field(pid, "VmHWM")?.parse().ok()
}

/// Lets this process hold thousands of connections.
pub fn raise_open_file_limit() {
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, hard_limit.min(1 << 16), hard_limit).unwrap();
}

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    remove_folders_of_ended_processes();

    let root = env::temp_dir().join(format!("{ROOT_PREFIX}{}", process::id()));
    _ = fs::remove_dir_all(&root);
    root
});

fn remove_folders_of_ended_processes() {
    for path in entries(&env::temp_dir()) {
        let name = path.file_name().unwrap().to_string_lossy();
        if let Some(pid) = name.strip_prefix(ROOT_PREFIX)
            && !Path::new("/proc").join(pid).exists()
        {
            _ = fs::remove_dir_all(&path);
        }
    }
}

/// Removes every folder that `folder` has made.
pub fn clean_up() {
    _ = fs::remove_dir_all(&*ROOT);
}

/// A new, empty folder.
pub fn folder(kind: &str) -> PathBuf {
    let folder = ROOT.join(format!("{kind}-{}", serial()));
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The paths in a folder, or none if there is no such folder.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    match folder.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => Vec::new(),
    }
}

/// Opens the file `log` in a folder, to append to it.
pub fn open_log(folder: &Path) -> File {
    let path = folder.join("log");
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
}

/// A number that this process has not used before.
pub fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// A port below the range from which the kernel picks, so that nothing takes it while a node is down.
pub fn free_port() -> u16 {
    // Test processes that run side by side start at different ports.
    let start = process::id() % 20 * 1000;
    loop {
        let port = (10_000 + (start + serial()) % 20_000) as u16;
        if is_free(port) {
            return port;
        }
    }
}

/// The socket never listens. A child that another thread is starting holds a copy of it until its program runs, and a
/// copy that listened would keep the port from the caller.
fn is_free(port: u16) -> bool {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, port).into()).is_ok()
}

/// The files under `folder` that hold the text.
pub fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let mut grep = Command::new("grep");
    grep.args(["-rlaFs", "--", text]).arg(folder);

    let found = Reply::of(&mut grep).out;
    found.lines().map(str::to_owned).collect()
}
