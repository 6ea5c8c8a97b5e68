//! `denylist set` and `unset`: change a setting on every node, log it, and remember it for their restarts.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    config::JmxConfig,
    cql::{Cluster, Node, Retry},
};
use cassmask_schemas::{Code, Error};
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};
use tracing::info;

use super::{
    load::Counted,
    nodes::{jmx_of, live_nodes, require_every_node},
    request::check_reason,
    round::Reload,
    setting::Setting,
    settings,
    state::Denylist,
};
use crate::store::change::{SettingChange, Stage};

pub struct SettingRequest {
    /// Any of the setting's names.
    pub setting: String,
    pub author: String,
    pub reason: Option<String>,
}

impl Denylist {
    pub async fn set(&self, request: SettingRequest, value: &str) -> Result<(), Error> {
        let setting = Setting::find(&request.setting)?;
        let value = setting.parse(value)?;
        check_reason(request.reason.as_deref())?;

        let cluster = self.cluster().await?;
        let Some(config) = &cluster.config.jmx else {
            return Err(cannot_set_without_jmx(&cluster, setting, &value));
        };
        config.end_backoff();

        // Once the denylist is on, reading it takes a quorum. Without one, the nodes are probed against this snapshot.
        _ = self.snapshot().await;

        let being_set = self.settings_lock.write().await;
        let mut change = self.record_setting_change(request, setting, Some(value.clone()));
        let outcome = self.set_everywhere(&cluster, config, setting, value).await;
        self.finish_setting_change(&mut change, &outcome);
        drop(being_set);

        // A node does not reload the list by itself when a setting changes.
        if let Ok(loaded) = self.load(Counted::No).await {
            self.audit(&loaded, Reload::Since(Instant::now())).await;
        }
        outcome
    }

    /// The nodes keep the value until they restart.
    pub async fn unset(&self, request: SettingRequest) -> Result<(), Error> {
        let setting = Setting::find(&request.setting)?;
        check_reason(request.reason.as_deref())?;

        let _being_set = self.settings_lock.write().await;
        let mut change = self.record_setting_change(request, setting, None);
        self.remembered.forget(setting.name);
        self.finish_setting_change(&mut change, &Ok(()));
        Ok(())
    }

    /// The value is remembered if any node takes it. The others are then given it later, as after a restart.
    async fn set_everywhere(
        &self,
        cluster: &Cluster,
        config: &JmxConfig,
        setting: &Setting,
        value: Value,
    ) -> Result<(), Error> {
        let nodes = live_nodes(cluster).await;
        let set = |node| set_on_node(cluster, config, node, setting, &value);
        let answers = join_all(nodes.iter().map(set)).await;

        let mut set_in = BTreeMap::new();
        let mut results = Vec::new();
        for (node, answer) in nodes.iter().zip(answers) {
            if let Ok(generation) = answer {
                set_in.insert(node.id, generation);
            }
            results.push(answer.map(|_| ()));
        }

        if !set_in.is_empty() {
            self.remembered
                .remember(setting.name, value, &cluster.nodes(), &set_in);
            self.wake_watch.notify_one();
        }
        require_every_node(&format!("set {}", setting.name), results)
    }

    /// The change is saved before any node is called, so that it leaves a trace even if the daemon dies.
    fn record_setting_change(
        &self,
        request: SettingRequest,
        setting: &Setting,
        value: Option<Value>,
    ) -> SettingChange {
        let change = SettingChange {
            setting: setting.name.into(),
            value,
            author: request.author,
            reason: request.reason,
            made_at: Timestamp::now(),
            stage: Stage::Recorded,
            error: None,
        };
        self.change_log.note_setting_change(&change);
        self.change_log.save();
        change
    }

    fn finish_setting_change(&self, change: &mut SettingChange, outcome: &Result<(), Error>) {
        let result = match outcome {
            Ok(()) => {
                change.stage = Stage::Enforced;
                "done"
            }
            Err(error) => {
                change.stage = Stage::Failed;
                change.error = Some(error.clone().into());
                &error.message
            }
        };

        let what = match &change.value {
            Some(value) => format!("set {} {value}", change.setting),
            None => format!("unset {}", change.setting),
        };
        info!(
            "denylist {what} in cluster {}, by {}: {result}",
            self.name, change.author
        );

        self.change_log.note_setting_change(change);
        self.change_log.note_settings(self.remembered.record());
        self.change_log.save();
    }
}

/// A node that has restarted answers JMX a moment before the driver has connected to it again.
const READ_BACK_PATIENCE: Duration = Duration::from_secs(15);

/// Returns the generation in which the node has the value.
async fn set_on_node(
    cluster: &Cluster,
    config: &JmxConfig,
    node: &Node,
    setting: &Setting,
    value: &Value,
) -> Result<i64, String> {
    let address = node.address;
    let jmx = jmx_of(config, node);
    let setting_value = async {
        jmx.confirm_host_id(node.id).await?;
        let generation = match cluster.generation(node).await {
            Ok(generation) => generation,
            Err(_) => jmx.generation().await?,
        };
        jmx.set_denylist(setting.mbean_attribute, value)
            .await
            .map(|()| generation)
    };
    let generation = setting_value.await.map_err(|error| error.to_string())?;

    // A role that may not read the node's settings has only the node's word.
    let read_back = Retry::with_patience(READ_BACK_PATIENCE)
        .run("the node's settings", |_| settings::of_node(cluster, node))
        .await
        .map_err(|error| format!("it was set on {address}, but cannot be read back: {error}"))?;
    if let Some(read_back) = read_back {
        let current = &json!(read_back)[setting.name];
        if current != value {
            return Err(format!("{address} still has {current}"));
        }
    }
    Ok(generation)
}

fn cannot_set_without_jmx(cluster: &Cluster, setting: &Setting, value: &Value) -> Error {
    let message = format!(
        "this needs JMX, which cluster {} has not been given",
        cluster.config.name
    );
    let hint = settings::how_to_set_without_jmx(setting.name_on_node, value);
    Error::new(Code::Refused, message).hint(hint)
}
