//! One node's settings, as `system_views.settings` shows them.

use std::{collections::BTreeMap, time::Duration};

use super::{Cluster, CqlError, Node};

#[derive(Debug, Clone, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// An empty setting counts as absent.
    pub fn text(&self, name: &str) -> Option<&str> {
        let text = self.0.get(name).map(String::as_str);
        text.filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.text(name)?.parse().ok()
    }

    /// The -1 that turns a threshold off reads as `None`.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.text(name)?.parse().ok()
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        humantime::parse_duration(self.text(name)?).ok()
    }

    /// Reads a size such as `50KiB`.
    pub fn bytes(&self, name: &str) -> Option<usize> {
        let text = self.text(name)?;
        let unit_start = text.find(|c: char| !c.is_ascii_digit())?;
        let (number, unit) = text.split_at(unit_start);

        let unit_bytes = match unit {
            "B" => 1,
            "KiB" => 1 << 10,
            "MiB" => 1 << 20,
            "GiB" => 1 << 30,
            _ => return None,
        };
        number.parse::<usize>().ok()?.checked_mul(unit_bytes)
    }
}

impl Cluster {
    /// The named settings, or without names all of them. Fails with `Unauthorized` for a role that
    /// may not read them.
    pub async fn settings(
        &self,
        node: &Node,
        names: &[&'static str],
    ) -> Result<Settings, CqlError> {
        let mut cql = "SELECT name, value FROM system_views.settings".to_owned();
        if !names.is_empty() {
            cql += &format!(" WHERE name IN ('{}')", names.join("', '"));
        }

        let rows = self.query_node(node, cql).often().run().await?;
        let values = rows.iter().map(|row| (row.text("name"), row.text("value")));
        Ok(Settings(values.collect()))
    }
}
