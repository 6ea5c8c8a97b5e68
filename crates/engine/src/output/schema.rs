//! The statements that create a masked backup's keyspaces.

use cassmask_model::cql::{
    ddl::for_keyspace,
    name::{self, quote},
    script::definitions,
};

use super::checks::Checked;
use crate::job::Job;

#[derive(Default)]
pub struct Statements {
    /// Keyspaces, types, tables and indexes.
    pub schema: String,
    /// Views are created after the load, since `nodetool import` would leave them empty.
    pub views: String,
}

pub fn statements(job: &Job, checked: &Checked) -> Statements {
    let mut statements = Statements::default();

    for name in job.keyspaces() {
        let Some(keyspace) = checked.backup.keyspaces.get(job.source_name(&name)) else {
            continue;
        };
        statements.schema += &format!(
            "CREATE KEYSPACE IF NOT EXISTS {} WITH replication = \
             {{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}};\n\n",
            quote(&name)
        );

        // The options of 5.0 are left out even where a type needs 5.0, since they belong to the source's set-up.
        let tables = keyspace.tables.values();
        let tables = tables.filter(|table| !name::is_our_table(&table.name.table));
        for definition in definitions(keyspace, tables) {
            let file = if definition.kind == "materialized_view" {
                &mut statements.views
            } else {
                &mut statements.schema
            };
            *file += &for_keyspace(&definition.cql, &keyspace.name, &name, false);
            *file += "\n\n";
        }
    }
    statements
}
