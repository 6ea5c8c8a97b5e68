//! The manifests: a real API server takes them, and their containers do the work.

use std::{fs, process::Command};

use cassmask_tests::{
    Cluster, Reply, Scene,
    backups::{self, Masked, Medusa, S3, shop},
    json, manual,
    process::{self, Process},
    tools::root,
    wait_until,
};

use crate::{api_server::ApiServer, image::Image, kubelet::Pod};

const PAGE: &str = include_str!("../../../../docs/shards.md");

struct Deployment<'a> {
    server: ApiServer,
    image: Image,
    scene: Scene<'a>,
    bucket: String,
    /// What one process makes of the backup.
    expected: Vec<String>,
}

pub fn kubernetes(cluster: &Cluster) {
    let scene = Scene::on(cluster);
    shop::load_shop(&scene, 400);
    let bucket = S3::shared().bucket();
    let medusa = Medusa::on_s3(cluster, S3::shared(), &bucket, "prod");
    medusa.run("backup --backup-name monday").exits(0);

    let expected = Scene::on(cluster);
    backups::snapshot_and_mask(&scene, "").load_into(&expected);

    let deployment = Deployment {
        server: ApiServer::start(),
        image: Image::unpack(),
        scene,
        bucket,
        expected: shop::cells(&expected),
    };
    deployment.create_settings();
    deployment.refuses_a_bad_manifest();
    deployment.run_shards();
    deployment.run_nightly();
    deployment.run_daemon();
}

impl Deployment<'_> {
    fn create_settings(&self) {
        let Self { scene, bucket, .. } = self;
        let variables = S3::shared().env().into_iter();
        let variables: String = variables
            .map(|(name, value)| format!("{name}={value}\n"))
            .collect();
        scene.write("store.env", &variables);

        let job = json!({
            "source": {"backup": [format!("s3://{bucket}/prod")], "keyspace": "$ks"},
            "output": format!("s3://{bucket}/by-daemon"),
            "ruleset": "ruleset.yaml",
            "schedule": "@yearly",
            "timezone": "Europe/Berlin",
        });
        let config = json!({
            "metrics": "127.0.0.1:9464",
            "secret_file": "/etc/cassmask-secret/secret",
            "jobs": {"j": job},
        });
        scene.write("config.yaml", &config.to_string());

        let script = manual::blocks(PAGE, "On Kubernetes")[0]
            .replace("=cassmask.secret", "=secret")
            .replace("=shop.yaml", "=rules.yaml")
            .replace("=shop", &scene.fill("=$ks"))
            .replace("s3://backups", &format!("s3://{bucket}"));
        Reply::of(self.server.shell(&script).current_dir(&scene.folder)).exits(0);
    }

    /// Shows that the server does check what it is given.
    fn refuses_a_bad_manifest(&self) {
        let manifest = fs::read_to_string(root().join("deploy/kubernetes/nightly.yaml")).unwrap();
        let file = self.scene.folder.join("bad.yaml").display().to_string();

        for (good, bad, cause) in [
            ("concurrencyPolicy", "concurrency", "unknown field"),
            ("runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"),
        ] {
            self.scene.write("bad.yaml", &manifest.replace(good, bad));
            self.server
                .apply(&file, "--dry-run=server")
                .exits(1)
                .says(cause);
        }
    }

    fn run_shards(&self) {
        for step in ["prepare", "gather", "mask", "finish"] {
            let label = format!("-l cassmask/step={step}");
            self.server
                .apply("deploy/kubernetes/shards.yaml", &label)
                .exits(0);

            let job = &self.server.get(&format!("job/cassmask-{step}"))["spec"];
            let mut pod = Pod::new(&self.server, &self.image, &job["template"]);
            for index in 0..job["completions"].as_u64().unwrap() {
                if job["completionMode"] == "Indexed" {
                    pod.env
                        .insert("JOB_COMPLETION_INDEX".into(), index.to_string());
                }
                Reply::of(&mut pod.command()).exits(0);
            }
            self.server.complete(&format!("job/cassmask-{step}"));
        }
        self.assert_holds_the_result("masked/2027-01-01");

        let script = manual::blocks(PAGE, "On Kubernetes")[1];
        Reply::of(&mut self.server.shell(script))
            .exits(0)
            .says("cassmask-finish condition met");
    }

    fn run_nightly(&self) {
        self.server
            .apply("deploy/kubernetes/nightly.yaml", "")
            .exits(0);
        let cron_job = self.server.get("cronjob/cassmask-nightly");

        let template = &cron_job["spec"]["jobTemplate"]["spec"]["template"];
        let mut pod = Pod::new(&self.server, &self.image, template);
        pod.env
            .insert("TO".into(), format!("s3://{}/nightly", self.bucket));
        Reply::of(&mut pod.command()).exits(0);

        let key = &S3::shared().keys(&self.bucket, "nightly/")[0];
        self.assert_holds_the_result(&key[.."nightly/2027-01-01".len()]);
    }

    fn run_daemon(&self) {
        self.server
            .apply("deploy/kubernetes/daemon.yaml", "")
            .exits(0);
        let stateful_set = self.server.get("statefulset/cassmaskd");
        let pod = Pod::new(&self.server, &self.image, &stateful_set["spec"]["template"]);

        let mut command = pod.command();
        command.stderr(process::open_log(&self.scene.folder));
        let _daemon = Process::spawn(command);

        let container = pod.container();
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let port = &container["ports"][0]["containerPort"];
            let path = container[probe]["httpGet"]["path"].as_str().unwrap();
            let mut curl = Command::new("curl");
            curl.args([
                "--fail",
                "--noproxy",
                "*",
                &format!("http://127.0.0.1:{port}{path}"),
            ]);
            wait_until(probe, || Reply::of(&mut curl).code == 0);
        }

        Reply::of(&mut pod.exec(&["cassmaskctl", "job", "run", "j"])).exits(0);
        Reply::of(&mut pod.exec(&["cassmaskctl", "status"])).exits(0);
        self.assert_holds_the_result("by-daemon");
    }

    fn assert_holds_the_result(&self, prefix: &str) {
        let masked = Masked::at(&self.scene, prefix);
        S3::shared().download(&self.bucket, &format!("{prefix}/"), &masked.path);

        let target = Scene::on(self.scene.cluster);
        masked.load_into(&target);
        assert!(shop::cells(&target) == self.expected, "{prefix} differs");
    }
}
