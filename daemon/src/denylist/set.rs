//! `denylist set`: changes a setting on every node, and reads it back.

use cassmask_cassandra::{
    config::JmxConfig,
    cql::{Cluster, Node},
};
use cassmask_model::suggest;
use cassmask_schemas::{Code, Error};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    load::Counted,
    nodes::{jmx_of, live_nodes, require_every_node, require_jmx},
    round::Reload,
    settings,
    state::Denylist,
};

/// A setting that can be changed. A caller may use any of its three names.
struct Setting {
    /// The name of its field in `Settings`.
    name: &'static str,
    name_on_node: &'static str,
    mbean_attribute: &'static str,
    kind: Kind,
}

enum Kind {
    Switch,
    Limit,
}

const SETTINGS: &[Setting] = &[
    Setting {
        name: "enabled",
        name_on_node: settings::ENABLED,
        mbean_attribute: "EnablePartitionDenylist",
        kind: Kind::Switch,
    },
    Setting {
        name: "writes",
        name_on_node: settings::WRITES,
        mbean_attribute: "EnableDenylistWrites",
        kind: Kind::Switch,
    },
    Setting {
        name: "reads",
        name_on_node: settings::READS,
        mbean_attribute: "EnableDenylistReads",
        kind: Kind::Switch,
    },
    Setting {
        name: "range_reads",
        name_on_node: settings::RANGE_READS,
        mbean_attribute: "EnableDenylistRangeReads",
        kind: Kind::Switch,
    },
    Setting {
        name: "max_keys_per_table",
        name_on_node: settings::MAX_KEYS_PER_TABLE,
        mbean_attribute: "DenylistMaxKeysPerTable",
        kind: Kind::Limit,
    },
    Setting {
        name: "max_keys_total",
        name_on_node: settings::MAX_KEYS_TOTAL,
        mbean_attribute: "DenylistMaxKeysTotal",
        kind: Kind::Limit,
    },
];

impl Setting {
    fn find(typed: &str) -> Result<&'static Self, Error> {
        let name = typed.to_lowercase().replace('-', "_");
        if let Some(setting) = SETTINGS.iter().find(|setting| setting.is_called(&name)) {
            return Ok(setting);
        }

        let hint = suggest::hint(&name, SETTINGS.iter().map(|setting| setting.name));
        Err(Error::new(Code::Usage, format!("unknown setting `{typed}`")).hint(hint))
    }

    fn is_called(&self, name: &str) -> bool {
        name == self.name
            || name == self.name_on_node
            || name == self.mbean_attribute.to_lowercase()
    }

    fn parse(&self, typed: &str) -> Result<Value, Error> {
        let text = typed.trim().to_lowercase();
        let takes = |what| Error::new(Code::Usage, format!("`{}` takes {what}", self.name));

        match self.kind {
            Kind::Limit => match text.parse::<i32>() {
                Ok(limit) if limit > 0 => Ok(limit.into()),
                _ => Err(takes("a whole number above 0")),
            },
            Kind::Switch => match text.as_str() {
                "true" | "on" | "yes" => Ok(true.into()),
                "false" | "off" | "no" => Ok(false.into()),
                _ => Err(takes("true or false")),
            },
        }
    }
}

impl Denylist {
    pub async fn set(&self, setting: &str, value: &str) -> Result<(), Error> {
        let setting = Setting::find(setting)?;
        let value = setting.parse(value)?;
        let cluster = self.cluster().await?;
        let config = require_jmx(&cluster)?;

        let nodes = live_nodes(&cluster).await;
        let set = |node| set_on_node(&cluster, config, node, setting, &value);
        let results = join_all(nodes.into_iter().map(set)).await;

        // A node does not reload the list by itself when a setting changes.
        if let Ok(loaded) = self.load(Counted::No).await {
            self.audit(&loaded, Reload::BeforeProbing).await;
        }
        require_every_node(&format!("set {}", setting.name), results)
    }
}

async fn set_on_node(
    cluster: &Cluster,
    config: &JmxConfig,
    node: Node,
    setting: &Setting,
    value: &Value,
) -> Result<(), String> {
    jmx_of(config, &node)
        .set_denylist(setting.mbean_attribute, value)
        .await
        .map_err(|error| error.to_string())?;

    let address = node.address;
    let read_back = settings::of_node(cluster, &node)
        .await
        .map_err(|error| format!("it was set on {address}, but cannot be read back: {error}"))?;
    let Some(read_back) = read_back else {
        let grant = cluster.grant("SELECT", "system_views.settings");
        return Err(format!(
            "it was set on {address}, but reading it back needs {grant}"
        ));
    };

    let current = &json!(read_back)[setting.name];
    if current != value {
        return Err(format!("{address} still has {current}"));
    }
    Ok(())
}
