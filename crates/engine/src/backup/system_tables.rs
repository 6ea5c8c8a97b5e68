//! Reads some columns of a small system table from its files.

use cassmask_model::{Code, Error, cql::script::Script, row::Row};
use cassmask_sstable::{Components, InputFile, Merge, ReadOptions, SsTable};

use crate::failure::Failure;

/// `create_table` names the key and the wanted columns. A row has the key's cells first, and then the others by name.
pub fn rows(create_table: &str, files: Vec<InputFile>) -> Result<Vec<Row>, Failure> {
    let mut script = Script::default();
    let read = script.read("system table", create_table);
    read.map_err(|finding| Error::new(Code::Internal, finding.message))?;

    let mut rows = Vec::new();
    let groups = Components::group(files);
    for keyspace in script.keyspaces.values() {
        for schema in keyspace.schema().tables.values() {
            let open = |components: &Components| SsTable::open_partly(components.clone(), schema);
            let sstables: Vec<_> = groups.iter().map(open).collect::<Result<_, _>>()?;

            for row in Merge::new(schema, &sstables, &ReadOptions::at(0))? {
                rows.push(row?);
            }
        }
    }
    Ok(rows)
}
