//! The real Medusa, set up for one node and one store.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::s3::{self, S3};
use crate::{cluster::Cluster, node::Node, process, reply::Reply, tools};

pub struct Medusa {
    folder: PathBuf,
}

impl Medusa {
    /// The store is a bucket with a prefix.
    pub fn on_s3(cluster: &Cluster, server: &S3, bucket: &str, prefix: &str) -> Self {
        let folder = process::folder("medusa");
        let credentials = format!(
            "[default]\naws_access_key_id = {}\naws_secret_access_key = {}\n",
            s3::ACCESS_KEY,
            s3::SECRET_KEY
        );
        fs::write(folder.join("credentials"), credentials).unwrap();

        let storage = format!(
            "storage_provider = s3_compatible\nbucket_name = {bucket}\nprefix = {prefix}\n\
             key_file = {}/credentials\nhost = 127.0.0.1\nport = {}\nsecure = False\nregion = {}\n\
             s3_addressing_style = path\nconcurrent_transfers = 4",
            folder.display(),
            server.port,
            s3::REGION
        );
        Self::with_storage(cluster, folder, &storage)
    }

    pub fn in_folder(cluster: &Cluster, store: &Path) -> Self {
        let storage = format!(
            "storage_provider = local\nbase_path = {}\nbucket_name = {}",
            store.parent().unwrap().display(),
            store.file_name().unwrap().display()
        );
        Self::with_storage(cluster, process::folder("medusa"), &storage)
    }

    fn with_storage(cluster: &Cluster, folder: PathBuf, storage: &str) -> Self {
        let node = &cluster.nodes[0];
        write_script(&folder.join("nodetool"), &node.nodetool());
        write_script(&folder.join("sstableloader"), &node.sstableloader());
        write_node_settings(&folder, node);

        let path = folder.display();
        let ini = format!(
            "[cassandra]\nconfig_file = {path}/cassandra.yaml\nresolve_ip_addresses = False\nuse_sudo = False\n\
             cql_username = cassandra\ncql_password = cassandra\n\
             nodetool_executable = {path}/nodetool\nnodetool_flags =\nsstableloader_bin = {path}/sstableloader\n\n\
             [storage]\nfqdn = 127.0.0.1\nuse_sudo_for_restore = False\n{storage}\n"
        );
        fs::write(folder.join("medusa.ini"), ini).unwrap();
        Self { folder }
    }

    /// The words of `line` are set apart by spaces.
    pub fn run(&self, line: &str) -> Reply {
        let bin = tools::python("medusa", &["cassandra-medusa==0.31.0"]);

        let mut medusa = process::tethered(bin.join("medusa"));
        medusa.current_dir(&self.folder).env("TMPDIR", &self.folder);
        medusa
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("NO_PROXY", "127.0.0.1");
        medusa.args(["--config-file", "medusa.ini"]);
        Reply::of(medusa.args(line.split_whitespace()))
    }
}

/// Medusa wants each tool as one program.
fn write_script(path: &Path, words: &[String]) {
    let quoted: Vec<String> = words.iter().map(|word| format!("'{word}'")).collect();
    fs::write(
        path,
        format!("#!/bin/sh\nexec {} \"$@\"\n", quoted.join(" ")),
    )
    .unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// The node takes its folders from a property, which Medusa does not see.
fn write_node_settings(folder: &Path, node: &Node) {
    let mut settings = node.settings();
    settings["data_file_directories"] = json!([node.folder.join("data")]);
    settings["commitlog_directory"] = json!(node.folder.join("commitlog"));
    settings["saved_caches_directory"] = json!(node.folder.join("saved_caches"));
    settings
        .as_object_mut()
        .unwrap()
        .remove("client_encryption_options");
    fs::write(folder.join("cassandra.yaml"), format!("{settings:#}")).unwrap();
}
