//! Child processes that cannot outlive us, and the folder and ports that they use.

use std::{
    ffi::OsStr,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc,
    },
};

use nix::{sys::signal::kill, unistd::Pid};

pub use nix::sys::signal::Signal;

/// The kernel kills it when we die, however we do.
pub fn tethered(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(program);
    command
}

pub struct Process(pub Child);

impl Process {
    /// The signal comes when the thread that spawned it ends, so one thread that never does spawns them all.
    pub fn spawn(command: Command) -> Self {
        static PARENT: LazyLock<mpsc::Sender<(Command, mpsc::Sender<Child>)>> =
            LazyLock::new(|| {
                let (sender, orders) = mpsc::channel::<(Command, mpsc::Sender<Child>)>();
                std::thread::spawn(move || {
                    orders.into_iter().for_each(|(mut command, reply)| {
                        _ = command.spawn().map(|child| reply.send(child))
                    })
                });
                sender
            });
        let (reply, child) = mpsc::channel();
        PARENT.send((command, reply)).unwrap();
        Self(
            child
                .recv()
                .expect("setpriv, from util-linux, is installed"),
        )
    }

    pub fn signal(&self, signal: Signal) {
        send(self.0.id(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }
}

pub fn send(pid: u32, signal: Signal) {
    _ = kill(Pid::from_raw(pid as i32), signal);
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn root() -> &'static Path {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        for entry in std::env::temp_dir().read_dir().unwrap().flatten() {
            let pid = entry
                .file_name()
                .to_string_lossy()
                .strip_prefix("cassmask-tests-")
                .map(str::to_owned);
            if pid.is_some_and(|pid| !Path::new("/proc").join(pid).exists()) {
                _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let root = std::env::temp_dir().join(format!("cassmask-tests-{}", std::process::id()));
        _ = std::fs::remove_dir_all(&root);
        root
    });
    &ROOT
}

pub fn clean_up() {
    _ = std::fs::remove_dir_all(root());
}

/// A new folder. Those of earlier processes that have ended are removed.
pub fn folder(kind: &str) -> PathBuf {
    let folder = root().join(format!("{kind}-{}", serial()));
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Below the range from which the kernel picks, so that nothing takes it while a node is down.
pub fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| {
        (10_000 + (std::process::id() % 20 * 1000 + serial()) % 20_000) as u16
    });
    candidates
        .into_iter()
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The files under `folder` that hold the text.
pub fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let found = Command::new("grep")
        .args(["-rlaFs", "--", text])
        .arg(folder)
        .output()
        .unwrap();
    String::from_utf8_lossy(&found.stdout)
        .lines()
        .map(str::to_owned)
        .collect()
}
