//! Converts between a partition as the API names it, and its table and key bytes.

use cassmask_model::{
    cql::{TableName, TableSchema, key},
    token,
};
use cassmask_schemas::{
    Code, Error,
    denylist::{Key, Partition},
};

pub fn describe_partition(
    table: &TableName,
    schema: Option<&TableSchema>,
    bytes: &[u8],
) -> Partition {
    let parts = schema.and_then(|schema| key::print(schema.partition_key(), bytes));
    Partition {
        keyspace: table.keyspace.clone(),
        table: table.table.clone(),
        name: table.to_string(),
        key: parts.unwrap_or_default(),
        hex: hex::encode(bytes),
        token: token::of(bytes).to_string(),
    }
}

pub fn table_of(partition: &Partition) -> TableName {
    TableName::new(&partition.keyspace, &partition.table)
}

pub fn key_of(partition: &Partition) -> Vec<u8> {
    key::parse_hex(&partition.hex).unwrap_or_default()
}

/// Rows that others wrote may hold any bytes, and only a whole key can be probed.
pub fn is_whole_key(schema: &TableSchema, bytes: &[u8]) -> bool {
    key::print(schema.partition_key(), bytes).is_some()
}

pub fn parse_key(schema: &TableSchema, key: &Key) -> Result<Vec<u8>, Error> {
    key::parse(schema.partition_key(), &key.clone().into()).map_err(|error| {
        Error::new(Code::Usage, format!("{}: {error}", schema.name)).hint(
            "give one value per partition key column, or the whole key as --key-string or --hex",
        )
    })
}
