//! `manifest.json`, which a masked backup has only once it is whole. Its fields are a stored format.

use cassmask_model::{Finding, cql::TableName, text::printable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{files::StoredFile, plan::Basis};
use crate::{
    environment::Environment,
    failure::{Failure, blocking},
    job::Job,
    run::{log::RunLog, report::Outcome},
    storage::{Location, Storage},
    verify::job_check::RUN_IT,
};

pub const MANIFEST: &str = "manifest.json";
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub program: String,
    /// The name of the backup that was masked.
    pub backup: String,
    /// What had expired by this time was left out.
    pub masked_at: Timestamp,
    pub basis: Basis,
    pub tables: Vec<ManifestTable>,
    /// The paths of the schema, the report and Medusa's index.
    pub descriptions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestTable {
    pub keyspace: String,
    pub table: String,
    pub is_masked: bool,
    /// As CQL counts them.
    pub rows: u64,
    pub folder: String,
    pub files: Vec<StoredFile>,
}

impl Manifest {
    /// None for the manifest of another program, or of a later format.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let manifest: Self = serde_json::from_slice(bytes).ok()?;
        (manifest.version == VERSION).then_some(manifest)
    }

    /// Reports a run that found its work done.
    pub fn report_as_found(&self, log: &RunLog) {
        log.update(|record| record.was_published = true);

        for table in &self.tables {
            let name = TableName::new(&table.keyspace, &table.table);
            log.table(&name, |reported| {
                reported.rows = table.rows;
                reported.outcome = if table.is_masked {
                    Outcome::StillMasked
                } else {
                    Outcome::Kept
                };
            });
        }
    }

    /// An error for each table whose folder does not hold exactly its files, and for each lost description. This blocks.
    pub fn changed_files(&self, storage: &Storage) -> Result<Vec<Finding>, Failure> {
        let mut findings = Vec::new();
        for table in &self.tables {
            let listing = storage.list(&table.folder)?;
            let mut found: Vec<_> = listing
                .files
                .iter()
                .map(|file| (&file.name, file.bytes))
                .collect();
            let mut listed: Vec<_> = table
                .files
                .iter()
                .map(|file| (&file.name, file.bytes))
                .collect();
            found.sort();
            listed.sort();

            let lost = listed
                .iter()
                .find(|file| found.binary_search(file).is_err());
            let added = found
                .iter()
                .find(|file| listed.binary_search(file).is_err());
            let (name, what) = match (lost, added) {
                (Some((name, _)), _) => (
                    name,
                    "is missing, or has another size than when it was written",
                ),
                (None, Some((name, _))) => (name, "is not one of the masked files"),
                (None, None) => continue,
            };

            let file = storage.name_of(&format!("{}/{name}", table.folder));
            let hint = "`nodetool import` moves files unless it is given --copy-data; \
                to mask the backup again, remove the output";
            findings.push(Finding::error(printable(&format!("{file} {what}"))).hint(hint));
        }

        for path in &self.descriptions {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            if storage.list(folder)?.file(name).is_none() {
                let message = format!("{} is missing", storage.name_of(path));
                let hint = "put it back, or remove the output and mask the backup again";
                findings.push(Finding::error(printable(&message)).hint(hint));
            }
        }
        Ok(findings)
    }
}

/// For `job check`: every reason why the output is not what the job would make of that backup today.
pub async fn verify(
    environment: &Environment,
    job: &Job,
    output: &Location,
) -> Result<Vec<Finding>, Failure> {
    let secret = environment.secret.clone()?.fingerprint();
    let ruleset = job.rules.hash.clone();
    let storage = Storage::open(output)?;

    blocking(move || {
        let place = &storage.location;
        let Some(manifest) = storage
            .read(MANIFEST)?
            .and_then(|bytes| Manifest::parse(&bytes))
        else {
            let message = format!("{place} no longer holds a masked backup");
            return Ok(vec![Finding::error(message).hint(RUN_IT)]);
        };

        let mut findings = manifest.changed_files(&storage)?;
        for (what, is_same) in [
            ("ruleset", manifest.basis.ruleset == ruleset),
            ("secret", manifest.basis.secret == secret),
        ] {
            if !is_same {
                let message = format!("the {what} has changed since {place} was written");
                findings.push(Finding::error(message).hint(RUN_IT));
            }
        }
        Ok(findings)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_stays_readable_and_a_later_one_is_not_misread() {
        let stored = r#"{
            "version": 1, "program": "cassmask 0.1.0", "backup": "nightly", "masked_at": "2027-01-01T02:30:00Z",
            "basis": {"input": "a", "ruleset": "b", "secret": "c", "settings": "d"},
            "tables": [{"keyspace": "shop", "table": "users", "is_masked": true, "rows": 2, "folder": "shop/users",
                "files": [{"name": "nb-1-big-Data.db", "bytes": 90}]}],
            "descriptions": ["schema.cql", "report.html"]
        }"#;

        let manifest = Manifest::parse(stored.as_bytes()).unwrap();

        assert_eq!(manifest.tables[0].files[0].bytes, 90);
        assert!(Manifest::parse(stored.replace(": 1,", ": 2,").as_bytes()).is_none());
    }
}
