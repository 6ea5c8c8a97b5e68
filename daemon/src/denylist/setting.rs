//! The switches and limits that can be changed while a node runs.

use cassmask_model::suggest;
use cassmask_schemas::{Code, Error};
use serde_json::Value;

use super::settings;

/// A setting that can be changed. A caller may use any of its three names.
pub struct Setting {
    /// The name of its field in `Settings`.
    pub name: &'static str,
    pub name_on_node: &'static str,
    pub mbean_attribute: &'static str,
    kind: Kind,
}

enum Kind {
    Switch,
    Limit,
}

pub const SETTINGS: &[Setting] = &[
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
    pub fn find(typed: &str) -> Result<&'static Self, Error> {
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

    pub fn parse(&self, typed: &str) -> Result<Value, Error> {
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

#[cfg(test)]
mod tests {
    use cassmask_schemas::denylist::SETTING_NAMES;

    use super::*;

    #[test]
    fn the_shell_completes_exactly_these_names() {
        let names: Vec<_> = SETTINGS.iter().map(|setting| setting.name).collect();
        assert_eq!(names, SETTING_NAMES);
    }
}
