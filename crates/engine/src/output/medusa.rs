//! Describes masked files as a full backup of Medusa, taken of one node that has every row.

use cassmask_model::cql::TableSchema;
use serde_json::json;

use super::{manifest::Manifest, workspace::to_json};
use crate::{
    backup::medusa::{INDEX, Object, Section},
    storage::Location,
};

const NODE: &str = "masked";
pub const TOP_FOLDERS: [&str; 2] = [NODE, "index"];

pub fn table_folder(backup: &str, table: &TableSchema) -> String {
    let name = &table.name;
    let id = table.id.simple();
    format!("{NODE}/{backup}/data/{}/{}-{id}", name.keyspace, name.table)
}

/// The paths and contents of Medusa's own files, in the order in which to write them.
pub fn descriptions(
    manifest: &Manifest,
    schema: &str,
    location: &Location,
) -> Vec<(String, Vec<u8>)> {
    let backup = &manifest.backup;
    let seconds = manifest.masked_at.as_second();
    let files = to_json(&sections(manifest, &location.prefix()));
    let token_map = to_json(&json!({
        NODE: {"tokens": [0], "is_up": true, "rack": "rack1", "dc": "datacenter1"}
    }));
    let version = json!({"server_type": "cassandra", "release_version": "4.1.0"});

    let meta = format!("{NODE}/{backup}/meta");
    let index = format!("{INDEX}/{backup}");
    let latest = format!("index/latest_backup/{NODE}");
    vec![
        (format!("{meta}/schema.cql"), schema.into()),
        (format!("{meta}/tokenmap.json"), token_map.clone()),
        (format!("{meta}/server_version.json"), to_json(&version)),
        (format!("{meta}/manifest.json"), files.clone()),
        (format!("{index}/schema_{NODE}.cql"), schema.into()),
        (format!("{index}/tokenmap_{NODE}.json"), token_map.clone()),
        (
            format!("{index}/started_{NODE}_{seconds}.timestamp"),
            seconds.to_string().into(),
        ),
        (format!("{index}/manifest_{NODE}.json"), files),
        (format!("{latest}/tokenmap.json"), token_map),
        (format!("{latest}/backup_name.txt"), backup.clone().into()),
        (
            format!("{index}/finished_{NODE}_{seconds}.timestamp"),
            seconds.to_string().into(),
        ),
    ]
}

fn sections(manifest: &Manifest, prefix: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    for table in manifest
        .tables
        .iter()
        .filter(|table| !table.files.is_empty())
    {
        let objects = table.files.iter().map(|file| {
            let path = format!("{prefix}/{}/{}", table.folder, file.name);
            Object {
                path: path.trim_start_matches('/').to_owned(),
                size: file.bytes,
                md5: file.md5.clone(),
            }
        });

        sections.push(Section {
            keyspace: table.keyspace.clone(),
            columnfamily: table
                .folder
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .to_owned(),
            objects: objects.collect(),
        });
    }
    sections
}
