//! A real sshd on 127.0.0.1, which lets this user in with one key and only forwards to loopback.

use std::{fs, net::TcpStream, path::PathBuf, process::Command};

use nix::unistd::Uid;

use crate::{
    process::{self, Process, free_port},
    reply::Reply,
    tools::SSHD,
    wait::wait_until,
};

pub struct Sshd {
    folder: PathBuf,
    port: u16,
    _process: Process,
}

impl Sshd {
    pub fn start() -> Self {
        let program = &*SSHD;
        let folder = process::folder("sshd");
        let port = free_port();

        for key in ["host", "client", "stranger"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]);
            Reply::of(keygen.arg(folder.join(key))).exits(0);
        }
        let host_key = fs::read_to_string(folder.join("host.pub")).unwrap();
        let known_host = format!("[127.0.0.1]:{port} {host_key}");
        fs::write(folder.join("known_hosts"), known_host).unwrap();

        let config = format!(
            "ListenAddress 127.0.0.1:{port}\n\
             HostKey {folder}/host\n\
             AuthorizedKeysFile {folder}/client.pub\n\
             AuthenticationMethods publickey\n\
             PermitOpen localhost:*\n\
             StrictModes no\n\
             PidFile none\n",
            folder = folder.display()
        );
        fs::write(folder.join("config"), config).unwrap();

        // An sshd that runs as root needs this folder, which its service would make.
        if Uid::effective().is_root() {
            fs::create_dir_all("/run/sshd").unwrap();
        }

        let mut command = process::tethered(program);
        command.args(["-D", "-e", "-f"]).arg(folder.join("config"));
        command.stderr(process::open_log(&folder));
        let mut process = Process::spawn(command);

        wait_until("sshd to listen", || {
            let log = fs::read_to_string(folder.join("log")).unwrap();
            assert!(!process.has_ended(), "sshd ended:\n{log}");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });

        Self {
            folder,
            port,
            _process: process,
        }
    }

    /// ssh and its options, with the key `client`, which is let in, or `stranger`, which is not.
    pub fn ssh(&self, key: &str) -> Vec<String> {
        let folder = self.folder.display();
        vec![
            "ssh".into(),
            "-Fnone".into(),
            format!("-p{}", self.port),
            format!("-i{folder}/{key}"),
            format!("-oUserKnownHostsFile={folder}/known_hosts"),
            "-oIdentitiesOnly=yes".into(),
            "-oBatchMode=yes".into(),
        ]
    }

    /// The words for `jmx.tunnel`.
    pub fn tunnel(&self) -> Vec<String> {
        self.tunnel_with("client")
    }

    pub fn tunnel_with(&self, key: &str) -> Vec<String> {
        let mut words = self.ssh(key);
        words.extend(["-W", "localhost:{port}", "{address}"].map(String::from));
        words
    }

    /// How many times sshd has let a client in.
    pub fn logins(&self) -> usize {
        self.log().matches("Accepted publickey").count()
    }

    /// How many clients have given up after their key was refused.
    pub fn refusals(&self) -> usize {
        self.log().matches("by authenticating user").count()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }
}
