//! `--host` and the options that go with it, which stand for a configuration of one cluster.

use std::fs;

use cassmask_model::text::shell_word;
use cassmask_schemas::{Code, Error};
use clap::Args;
use serde_json::{Value, json};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Connection options, for `denylist` with no configuration")]
pub struct Connection {
    /// A node's name or address. Several may be given
    #[arg(long, global = true, value_name = "ADDRESS", value_delimiter = ',')]
    pub host: Vec<String>,
    /// The CQL port. Default: 9042
    #[arg(long, global = true)]
    port: Option<u16>,
    /// The role to log in as
    #[arg(long, global = true, value_name = "ROLE")]
    username: Option<String>,
    /// Holds its password
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<String>,
    /// Where requests go. Default: the host's datacenter
    #[arg(long, global = true, value_name = "NAME")]
    local_datacenter: Option<String>,
    /// Send every CQL request to the one host, for nodes behind NAT
    #[arg(long, global = true)]
    direct_connection: bool,

    /// Encrypt CQL. --ca-file and --cert-file do so too
    #[arg(long, global = true)]
    tls: bool,
    /// The certificates to trust. Default: the system's roots
    #[arg(long, global = true, value_name = "FILE")]
    ca_file: Option<String>,
    /// A client certificate chain, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    cert_file: Option<String>,
    /// Its unencrypted key, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    key_file: Option<String>,
    /// A name that the nodes' certificates share, for CQL and JMX
    #[arg(long, global = true, value_name = "NAME")]
    server_name: Option<String>,
    /// Let any trusted certificate pass for any node, for CQL and JMX
    #[arg(long, global = true)]
    no_verify_name: bool,

    /// Where JMX listens. Default: each node's address
    #[arg(long, global = true, value_name = "ADDRESS")]
    jmx_host: Option<String>,
    /// The JMX port. Default: 7199
    #[arg(long, global = true, value_name = "PORT")]
    jmx_port: Option<u16>,
    /// The JMX login
    #[arg(long, global = true, value_name = "NAME")]
    jmx_username: Option<String>,
    /// Holds its password
    #[arg(long, global = true, value_name = "FILE")]
    jmx_password_file: Option<String>,
    /// Encrypt JMX. --jmx-ca-file and --jmx-cert-file do so too
    #[arg(long, global = true)]
    jmx_tls: bool,
    /// The certificates to trust. Default: those for CQL
    #[arg(long, global = true, value_name = "FILE")]
    jmx_ca_file: Option<String>,
    /// A client certificate chain. Default: that for CQL
    #[arg(long, global = true, value_name = "FILE")]
    jmx_cert_file: Option<String>,
    /// Its unencrypted key. Default: that for CQL
    #[arg(long, global = true, value_name = "FILE")]
    jmx_key_file: Option<String>,
    /// Reach JMX through this command, such as 'ssh -W localhost:{port} {address}'
    #[arg(long, global = true, value_name = "COMMAND")]
    tunnel: Option<String>,
    /// Use a Jolokia agent instead, such as 'http://{address}:8778/jolokia'
    #[arg(long, global = true, value_name = "URL")]
    jolokia: Option<String>,
    /// Use nodetool instead, such as 'ssh {address} nodetool'
    #[arg(long, global = true, value_name = "COMMAND")]
    nodetool: Option<String>,
    /// Use no JMX, and wait for each node to load the list by itself
    #[arg(long, global = true)]
    no_jmx: bool,
}

impl Connection {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// The options as a person would type them again.
    pub fn words(&self) -> String {
        let number = |port: Option<u16>| port.map(|port| port.to_string());
        let values = [
            ("--host", &Some(self.host.join(","))),
            ("--port", &number(self.port)),
            ("--username", &self.username),
            ("--password-file", &self.password_file),
            ("--local-datacenter", &self.local_datacenter),
            ("--ca-file", &self.ca_file),
            ("--cert-file", &self.cert_file),
            ("--key-file", &self.key_file),
            ("--server-name", &self.server_name),
            ("--jmx-host", &self.jmx_host),
            ("--jmx-port", &number(self.jmx_port)),
            ("--jmx-username", &self.jmx_username),
            ("--jmx-password-file", &self.jmx_password_file),
            ("--jmx-ca-file", &self.jmx_ca_file),
            ("--jmx-cert-file", &self.jmx_cert_file),
            ("--jmx-key-file", &self.jmx_key_file),
            ("--tunnel", &self.tunnel),
            ("--jolokia", &self.jolokia),
            ("--nodetool", &self.nodetool),
        ];
        let flags = [
            ("--direct-connection", self.direct_connection),
            ("--tls", self.tls),
            ("--no-verify-name", self.no_verify_name),
            ("--jmx-tls", self.jmx_tls),
            ("--no-jmx", self.no_jmx),
        ];

        let mut words = Vec::new();
        for (option, value) in values {
            if let Some(value) = value {
                words.push(format!("{option} {}", shell_word(value)));
            }
        }
        for (flag, is_set) in flags {
            if is_set {
                words.push(flag.to_owned());
            }
        }
        words.join(" ")
    }

    /// The cluster's entry in a configuration.
    pub fn cluster_settings(&self) -> Result<Value, Error> {
        self.check_pairs()?;
        self.check_files()?;

        Ok(without_nulls(json!({
            "hosts": self.host,
            "port": self.port,
            "username": self.username,
            "password_file": self.password_file,
            "local_datacenter": self.local_datacenter,
            "direct_connection": self.direct_connection,
            "tls": self.cql_tls_settings(),
            "jmx": self.jmx_settings()?,
        })))
    }

    fn cql_tls_settings(&self) -> Option<Value> {
        let has_files = self.ca_file.is_some() || self.cert_file.is_some();
        let has_name_rule = self.server_name.is_some() || self.no_verify_name;

        // A rule for names that JMX has a use for says nothing about CQL.
        let is_encrypted = self.tls || has_files || (has_name_rule && !self.is_jmx_encrypted());
        is_encrypted.then(|| self.tls_settings(&self.ca_file, &self.cert_file, &self.key_file))
    }

    fn is_jmx_encrypted(&self) -> bool {
        self.jmx_tls || self.jmx_ca_file.is_some() || self.jmx_cert_file.is_some()
    }

    fn tls_settings(
        &self,
        ca_file: &Option<String>,
        cert_file: &Option<String>,
        key_file: &Option<String>,
    ) -> Value {
        without_nulls(json!({
            "ca_file": ca_file.as_ref().or(self.ca_file.as_ref()),
            "cert_file": cert_file.as_ref().or(self.cert_file.as_ref()),
            "key_file": key_file.as_ref().or(self.key_file.as_ref()),
            "server_name": self.server_name,
            "verify_name": !self.no_verify_name,
        }))
    }

    fn jmx_settings(&self) -> Result<Option<Value>, Error> {
        let tls = self
            .is_jmx_encrypted()
            .then(|| self.tls_settings(&self.jmx_ca_file, &self.jmx_cert_file, &self.jmx_key_file));
        let settings = without_nulls(json!({
            "host": self.jmx_host,
            "port": self.jmx_port,
            "username": self.jmx_username,
            "password_file": self.jmx_password_file,
            "tls": tls,
            "tunnel": split_command("--tunnel", self.tunnel.as_deref())?,
            "jolokia": self.jolokia,
            "nodetool": split_command("--nodetool", self.nodetool.as_deref())?,
        }));

        if !self.no_jmx {
            return Ok(Some(settings));
        }
        if settings != json!({}) {
            return Err(Error::new(
                Code::Usage,
                "--no-jmx goes with no option for JMX",
            ));
        }
        Ok(None)
    }

    fn check_pairs(&self) -> Result<(), Error> {
        #[rustfmt::skip]
        let pairs = [
            (&self.username, &self.password_file, "--username and --password-file"),
            (&self.cert_file, &self.key_file, "--cert-file and --key-file"),
            (&self.jmx_username, &self.jmx_password_file, "--jmx-username and --jmx-password-file"),
            (&self.jmx_cert_file, &self.jmx_key_file, "--jmx-cert-file and --jmx-key-file"),
        ];

        for (first, second, options) in pairs {
            if first.is_some() != second.is_some() {
                let error = Error::new(Code::Usage, format!("{options} go together"));
                return Err(error.hint("give both, or neither"));
            }
        }
        Ok(())
    }

    /// The error names the option and not its value, in case a password was typed for a file.
    fn check_files(&self) -> Result<(), Error> {
        let files = [
            ("--password-file", &self.password_file),
            ("--ca-file", &self.ca_file),
            ("--cert-file", &self.cert_file),
            ("--key-file", &self.key_file),
            ("--jmx-password-file", &self.jmx_password_file),
            ("--jmx-ca-file", &self.jmx_ca_file),
            ("--jmx-cert-file", &self.jmx_cert_file),
            ("--jmx-key-file", &self.jmx_key_file),
        ];

        for (option, file) in files {
            if let Some(Err(error)) = file.as_ref().map(fs::metadata) {
                let message = format!("cannot read the file of {option}: {error}");
                return Err(Error::new(Code::Usage, message));
            }
        }
        Ok(())
    }
}

/// Splits a command into words at spaces outside quotes. No shell runs it.
fn split_command(option: &str, command: Option<&str>) -> Result<Option<Vec<String>>, Error> {
    let Some(command) = command else {
        return Ok(None);
    };

    match shlex::split(command) {
        Some(words) if !words.is_empty() => Ok(Some(words)),
        _ => {
            let message = format!("the command of {option} is empty, or leaves a quote open");
            Err(Error::new(Code::Usage, message))
        }
    }
}

fn without_nulls(mut settings: Value) -> Value {
    if let Some(fields) = settings.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    settings
}
