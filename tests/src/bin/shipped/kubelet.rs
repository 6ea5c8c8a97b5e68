//! Starts a pod's container from the image, as a kubelet would: with its user, volumes, variables and command.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use cassmask_tests::{Value, process};

use crate::{api_server::ApiServer, image::Image};

pub struct Pod<'a> {
    server: &'a ApiServer,
    image: &'a Image,
    spec: Value,
    volumes: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl<'a> Pod<'a> {
    /// `template` is a pod template as the server gives it back.
    pub fn new(server: &'a ApiServer, image: &'a Image, template: &Value) -> Self {
        let mut pod = Self {
            server,
            image,
            spec: template["spec"].clone(),
            volumes: process::folder("pod"),
            env: BTreeMap::new(),
        };

        let container = pod.container().clone();
        let version = image.config["Labels"]["org.opencontainers.image.version"].as_str();
        assert_eq!(container["image"], format!("cassmask:{}", version.unwrap()));
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

        for source in items(&container["envFrom"]) {
            let data = pod.data(
                &source["configMapRef"]["name"],
                &source["secretRef"]["name"],
            );
            pod.env.extend(data);
        }
        for mount in items(&container["volumeMounts"]) {
            pod.fill_volume(text(&mount["name"]));
        }
        pod
    }

    pub fn container(&self) -> &Value {
        &self.spec["containers"][0]
    }

    pub fn command(&self) -> Command {
        let words = items(&self.container()["command"]).iter();
        let words: Vec<String> = words.map(|word| self.expand(text(word))).collect();
        self.exec(&words)
    }

    /// As `kubectl exec` does.
    pub fn exec(&self, words: &[impl AsRef<str>]) -> Command {
        let user = self.spec["securityContext"]["runAsUser"].to_string();
        let mut command = self.image.container(&user);

        for mount in items(&self.container()["volumeMounts"]) {
            let is_read_only = mount["readOnly"] == true;
            command.arg(if is_read_only { "--ro-bind" } else { "--bind" });
            command.arg(self.volumes.join(text(&mount["name"])));
            command.arg(text(&mount["mountPath"]));
        }
        for (name, value) in &self.env {
            command.args(["--setenv", name, value]);
        }
        command.args(words.iter().map(AsRef::as_ref));
        command
    }

    fn expand(&self, word: &str) -> String {
        let mut word = word.to_owned();
        for (name, value) in &self.env {
            word = word.replace(&format!("$({name})"), value);
        }
        word
    }

    /// A volume that is not listed is a claim, which starts empty.
    fn fill_volume(&self, name: &str) {
        let folder = self.volumes.join(name);
        fs::create_dir(&folder).unwrap();

        let volumes = items(&self.spec["volumes"]);
        if let Some(volume) = volumes.iter().find(|volume| volume["name"] == name) {
            for (file, content) in self.data(
                &volume["configMap"]["name"],
                &volume["secret"]["secretName"],
            ) {
                fs::write(folder.join(file), content).unwrap();
            }
        }
    }

    /// The entries of the ConfigMap or the Secret that is named, if either is.
    fn data(&self, config_map: &Value, secret: &Value) -> BTreeMap<String, String> {
        match (config_map.as_str(), secret.as_str()) {
            (Some(name), _) => self.server.data("configmap", name, ""),
            (None, Some(name)) => self.server.data("secret", name, "| base64decode"),
            (None, None) => BTreeMap::new(),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
