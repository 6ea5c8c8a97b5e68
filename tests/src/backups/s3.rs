//! A real S3 server on loopback: SeaweedFS, with one key.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use serde_json::json;

use crate::{
    process::{self, Process, free_port},
    reply::Reply,
    tools,
    wait::wait_until,
};

pub const ACCESS_KEY: &str = "tests";
pub const SECRET_KEY: &str = "the-secret-key-of-the-tests";
pub const REGION: &str = "us-east-1";

pub struct S3 {
    pub port: u16,
    _server: Process,
}

impl S3 {
    /// One server that many tests use at once, each with buckets of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<S3> = LazyLock::new(S3::start);
        &SHARED
    }

    fn start() -> Self {
        let folder = process::folder("s3");
        let identity = json!({
            "name": "tests",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        let config = json!({"identities": [identity]});
        fs::write(folder.join("s3.json"), config.to_string()).unwrap();

        let port = free_port();
        let mut weed = process::tethered(tools::conda("seaweedfs").join("weed"));
        weed.current_dir(&folder).env("TMPDIR", &folder);
        weed.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]);
        weed.args(["-master.telemetry=false", "-master.peers=none"]);
        weed.args([
            "-master.volumeSizeLimitMB=256",
            "-volume.max=500",
            "-volume.minFreeSpace=0",
        ]);
        weed.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]);
        weed.arg(format!("-s3.port={port}"));
        weed.arg(format!("-s3.port.grpc={}", free_port()));
        for server in ["master", "volume", "filer"] {
            weed.arg(format!("-{server}.port={}", free_port()));
            weed.arg(format!("-{server}.port.grpc={}", free_port()));
        }

        let log = process::open_log(&folder);
        weed.stdout(log.try_clone().unwrap()).stderr(log);
        Self {
            port,
            _server: Process::spawn(weed),
        }
    }

    /// A new bucket that takes objects.
    pub fn bucket(&self) -> String {
        let bucket = format!("bucket{}", process::serial());
        let probe = format!("{bucket}/probe");

        wait_until("the S3 server to store an object", || {
            self.request("PUT", &bucket, &[]);
            self.request("PUT", &probe, &["--data", "x"]).code == 0
        });
        self.request("DELETE", &probe, &[]).exits(0);
        bucket
    }

    /// The variables by which a client finds this server and no other.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port)),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_REGION", REGION.into()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("NO_PROXY", "127.0.0.1".into()),
        ]
    }

    /// `path` is a bucket, and may go on to an object or a query.
    pub fn request(&self, method: &str, path: &str, options: &[&str]) -> Reply {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*"]);
        curl.args([
            "--request",
            method,
            "--user",
            &format!("{ACCESS_KEY}:{SECRET_KEY}"),
        ]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{REGION}:s3")]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(["--header", "content-type: application/octet-stream"]);
        curl.args(options)
            .arg(format!("http://127.0.0.1:{}/{path}", self.port));
        Reply::of(&mut curl)
    }

    /// The first thousand keys in the bucket that start with the prefix.
    pub fn keys(&self, bucket: &str, prefix: &str) -> Vec<String> {
        let query = format!("{bucket}?prefix={}", prefix.replace('/', "%2F"));
        let listing = self.request("GET", &query, &[]).exits(0).out;
        let entries = listing.split("<Key>").skip(1);
        entries
            .map(|entry| entry.split('<').next().unwrap().into())
            .collect()
    }

    /// Copies all objects under `prefix` into a new folder.
    pub fn download(&self, bucket: &str, prefix: &str, folder: &Path) {
        for key in self.keys(bucket, prefix) {
            let file = folder.join(&key[prefix.len()..]).display().to_string();
            let options = ["--create-dirs", "--output", &file];
            self.request("GET", &format!("{bucket}/{key}"), &options)
                .exits(0);
        }
    }
}
