//! Reads a ruleset's `identities`, `subset` and `exempt`, as far as that needs no schema.

use cassmask_model::{
    Finding,
    cql::{TableName, name},
    suggest,
};

use super::grammar;
use crate::yaml::{Fields, Node};

#[derive(Debug, Clone, Default)]
pub struct IdentityRules {
    pub list: Vec<DeclaredIdentity>,
    pub subset: Option<Subset>,
    pub exempt: Option<Exempt>,
}

#[derive(Debug, Clone)]
pub struct DeclaredIdentity {
    pub name: String,
    /// The map that holds `columns` and `masks`.
    pub node: Node,
    /// The first is the home.
    pub columns: Vec<DeclaredColumn>,
}

#[derive(Debug, Clone)]
pub struct DeclaredColumn {
    pub table: TableName,
    pub column: String,
    /// The names after the column's, which lead into a UDT, a tuple or a map.
    pub path: Vec<String>,
    pub node: Node,
}

#[derive(Debug, Clone)]
pub struct Subset {
    /// An index into the list of identities.
    pub identity: usize,
    pub size: SubsetSize,
    pub node: Node,
}

#[derive(Debug, Clone)]
pub enum SubsetSize {
    Percent(f64),
    Values(Vec<Node>),
}

#[derive(Debug, Clone)]
pub struct Exempt {
    /// An index into the list of identities.
    pub identity: usize,
    pub values: Vec<Node>,
    pub node: Node,
}

impl DeclaredIdentity {
    pub fn masks(&self) -> Option<&Node> {
        self.node.get("masks").filter(|node| !node.is_null())
    }
}

impl IdentityRules {
    /// `named` has the tables of the tasks and of `keep`. `keyspace` is the job's own.
    pub(super) fn read(
        root: &Node,
        keyspace: &str,
        named: Vec<TableName>,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let mut reader = Reader {
            keyspace,
            named,
            list: Vec::new(),
            findings,
        };
        if let Some(identities) = root.get("identities").filter(|node| !node.is_null()) {
            reader.read_identities(identities);
        }

        // A `subset` or `exempt` that is no map has been reported with the other top-level keys.
        let map = |key| root.get(key).filter(|node| node.entries().is_some());
        Self {
            subset: map("subset").and_then(|node| reader.read_subset(node)),
            exempt: map("exempt").and_then(|node| reader.read_exempt(node)),
            list: reader.list,
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &DeclaredColumn> {
        self.list.iter().flat_map(|identity| &identity.columns)
    }

    pub(super) fn tables_mut(&mut self) -> impl Iterator<Item = &mut TableName> {
        let columns = self.list.iter_mut().flat_map(|found| &mut found.columns);
        columns.map(|column| &mut column.table)
    }
}

struct Reader<'a> {
    keyspace: &'a str,
    /// The tables that the ruleset has named so far.
    named: Vec<TableName>,
    list: Vec<DeclaredIdentity>,
    findings: &'a mut Vec<Finding>,
}

impl Reader<'_> {
    fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.findings.push(finding);
        None
    }

    fn read_identities(&mut self, identities: &Node) {
        let Some(entries) = identities.entries() else {
            let hint = "a line per identity, like `user: {columns: [users.id, orders.user_id]}`";
            let finding = identities.error("`identities` must be a map");
            self.findings.push(finding.hint(hint));
            return;
        };

        for (key, node) in entries {
            let name = key.text().unwrap_or_default().to_owned();
            let columns = self.read_columns(&name, node).unwrap_or_default();
            self.list.push(DeclaredIdentity {
                name,
                node: node.clone(),
                columns,
            });
        }
    }

    fn read_columns(&mut self, name: &str, identity: &Node) -> Option<Vec<DeclaredColumn>> {
        let what = format!("identity `{name}`");
        let fields = Fields::check(identity, &what, grammar::IDENTITY, self.findings)?;

        let nodes = fields.items("columns");
        if nodes.is_empty() {
            let finding = fields.place("columns").error("`columns` is empty");
            return self
                .refuse(finding.hint("list the home first, like [users.id, orders.user_id]"));
        }
        if fields.get("masks").is_none() {
            let extras = ["fallback_masks", "write_time"].map(|key| fields.get(key));
            for extra in extras.into_iter().flatten() {
                let finding = extra.error(format!("this needs `masks` in {what}"));
                self.findings.push(finding.hint("add them, or remove this"));
            }
        }

        let mut columns = Vec::new();
        for node in nodes {
            match self.read_column(node) {
                Ok(column) => {
                    self.named.push(column.table.clone());
                    columns.push(column);
                }
                Err(finding) => self.findings.push(finding),
            }
        }
        Some(columns)
    }

    fn read_column(&self, node: &Node) -> Result<DeclaredColumn, Finding> {
        let malformed = || {
            node.error("an identity's column needs its table")
                .hint("write `table.column` or `keyspace.table.column`")
        };
        let text = node.text().ok_or_else(malformed)?;
        let names = name::parse_path(text).map_err(|error| node.error(error.to_string()))?;

        let (table, column, path) = match names.as_slice() {
            [keyspace, table, column, path @ ..] if self.is_keyspace(keyspace, table) => {
                (TableName::new(keyspace, table), column, path)
            }
            [table, column, path @ ..] => (TableName::new(self.keyspace, table), column, path),
            _ => return Err(malformed()),
        };
        if name::is_system_keyspace(&table.keyspace) || name::is_our_table(&table.table) {
            let finding = node.error(format!("{table} belongs to Cassandra or to cassmask"));
            return Err(finding.hint("remove it from the ruleset"));
        }

        Ok(DeclaredColumn {
            table,
            column: column.clone(),
            path: path.to_vec(),
            node: node.clone(),
        })
    }

    /// Tells `keyspace.table.column` from `table.column.field`, by the tables that are named
    /// elsewhere.
    fn is_keyspace(&self, first: &str, second: &str) -> bool {
        let is_named = |keyspace, table| self.named.contains(&TableName::new(keyspace, table));
        is_named(first, second) || !is_named(self.keyspace, first)
    }

    fn read_subset(&mut self, node: &Node) -> Option<Subset> {
        let fields = Fields::check(node, "`subset`", grammar::SUBSET, self.findings)?;
        let identity = self.identity_of(fields);

        let size = match (fields.get("percent"), fields.get("values")) {
            (Some(percent), None) => SubsetSize::Percent(self.read_percent(percent)?),
            (None, Some(values)) => SubsetSize::Values(self.read_values(values)?),
            _ => {
                let finding = node.error("`subset` needs either `percent` or `values`");
                let hint = "to keep some values on top of a percentage, list them under `exempt`, \
                    which also leaves them unmasked";
                return self.refuse(finding.hint(hint));
            }
        };
        Some(Subset {
            identity: identity?,
            size,
            node: node.clone(),
        })
    }

    fn read_percent(&mut self, node: &Node) -> Option<f64> {
        let percent = node.text().and_then(|text| text.trim().parse::<f64>().ok());
        match percent {
            Some(percent) if percent > 0.0 && percent <= 100.0 => Some(percent),
            _ => {
                let finding = node.error("`percent` must be above 0, and at most 100");
                self.refuse(finding.hint("write 5 for one value in twenty"))
            }
        }
    }

    fn read_exempt(&mut self, node: &Node) -> Option<Exempt> {
        let fields = Fields::check(node, "`exempt`", grammar::EXEMPT, self.findings)?;
        let identity = self.identity_of(fields);
        let values = self.read_values(fields.place("values"))?;

        Some(Exempt {
            identity: identity?,
            values,
            node: node.clone(),
        })
    }

    fn read_values(&mut self, node: &Node) -> Option<Vec<Node>> {
        if node.items().is_empty() {
            let finding = node.error("`values` is empty");
            return self.refuse(finding.hint("list values of the identity's first column"));
        }
        Some(node.items().to_vec())
    }

    fn identity_of(&mut self, fields: Fields<'_>) -> Option<usize> {
        let typed = fields.text("identity")?;
        let names = || self.list.iter().map(|identity| identity.name.as_str());
        if let Some(index) = names().position(|name| name == typed) {
            return Some(index);
        }

        let hint = if self.list.is_empty() {
            format!("declare it, like `identities: {{{typed}: {{columns: [users.id]}}}}`")
        } else {
            suggest::hint(typed, names())
        };
        let message = format!("`{typed}` is not under `identities`");
        self.refuse(fields.place("identity").error(message).hint(hint))
    }
}
