//! `discover`: samples keyspaces, and proposes rules for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use cassmask_model::{Code, Error, Finding, cql::KeyspaceSchema, secret::Secret};
use cassmask_rules::{
    discover::{self, Discovery, Existing, Sample},
    plan::{self, Plan},
    ruleset::Ruleset,
};
use jiff::Timestamp;
use tokio::task::block_in_place;

use super::sampling::TableSample;
use crate::{
    backup::Backup,
    cluster::ClusterHandle,
    environment::Environment,
    failure::{Cause, Failure, blocking},
    job::{BackupSettings, Job},
    preflight::schema::{missing_keyspace, read_keyspace},
    run::log::RunLog,
};

/// What is sampled.
pub enum Sampled<'a> {
    Cluster(&'a str),
    Backup(&'a BackupSettings),
}

pub struct DiscoverOptions<'a> {
    pub from: Sampled<'a>,
    /// The keyspace that the ruleset's job reads.
    pub keyspace: &'a str,
    pub other_keyspaces: &'a [String],
    /// An existing ruleset, which stands in for the job's.
    pub text: Option<&'a str>,
    pub job: Option<&'a Job>,
    /// Whether `text` is wanted back, with the proposal inserted.
    pub updates: bool,
}

pub struct Discovered {
    pub discovery: Discovery,
    pub updated_text: Option<String>,
}

/// Proposes rules for what the existing ruleset, if there is one, leaves undecided.
pub async fn discover(
    environment: &Environment,
    options: &DiscoverOptions<'_>,
) -> Result<Discovered, Error> {
    let ruleset = match (options.text, options.job) {
        (Some(text), _) => options.parse(text),
        (None, Some(job)) => job.rules.ruleset.moved_to(options.keyspace),
        (None, None) => Ruleset {
            keyspace: options.keyspace.into(),
            ..Ruleset::default()
        },
    };
    if let Some(refusal) = Failure::refusal(&ruleset.findings, Cause::Permanent) {
        return Err(refusal.into());
    }

    let mut names = ruleset.keyspaces();
    names.extend(options.other_keyspaces.iter().cloned());
    let (keyspaces, samples) = match options.from {
        Sampled::Cluster(cluster) => sample_cluster(environment, cluster, names).await?,
        Sampled::Backup(settings) => sample_backup(settings, names).await?,
    };

    block_in_place(|| {
        let plan = options.plan(&ruleset, &keyspaces);
        let existing = Existing {
            ruleset: &ruleset,
            plans: &plan.tables,
        };
        let discovery = discover::propose(options.keyspace, &samples, Some(&existing));

        let mut updated_text = None;
        if let (true, Some(text)) = (options.updates, options.text) {
            updated_text = Some(options.update(text, &discovery, &plan, &keyspaces)?);
        }
        Ok(Discovered {
            discovery,
            updated_text,
        })
    })
}

type Keyspaces = BTreeMap<String, KeyspaceSchema>;

async fn sample_cluster(
    environment: &Environment,
    cluster: &str,
    names: BTreeSet<String>,
) -> Result<(Keyspaces, Vec<Sample>), Error> {
    let log = Arc::new(RunLog::detached());
    let handle = ClusterHandle::open(environment, cluster, &log, None).await?;

    let mut keyspaces = BTreeMap::new();
    for name in names {
        let Some(schema) = read_keyspace(&handle, &name).await? else {
            let finding = missing_keyspace(&handle, &name).await;
            return Err(Error {
                hint: finding.hint,
                ..Error::new(Code::Refused, finding.message)
            });
        };
        keyspaces.insert(name, schema);
    }

    let mut samples = Vec::new();
    for table in keyspaces.values().flat_map(KeyspaceSchema::user_tables) {
        samples.push(TableSample::read(&handle, table).await?.sample);
    }
    Ok((keyspaces, samples))
}

/// A sample needs no more than one node's rows.
async fn sample_backup(
    settings: &BackupSettings,
    names: BTreeSet<String>,
) -> Result<(Keyspaces, Vec<Sample>), Failure> {
    let settings = BackupSettings {
        is_partial: true,
        ..settings.clone()
    };
    let backup = Backup::open(&settings, &names).await?;
    let now = Timestamp::now().as_second() as u32;

    blocking(move || {
        let mut keyspaces = Keyspaces::new();
        for (name, keyspace) in &backup.keyspaces {
            keyspaces.insert(name.clone(), keyspace.schema());
        }

        let mut samples = Vec::new();
        for schema in keyspaces.values().flat_map(KeyspaceSchema::user_tables) {
            let mut rows = Vec::new();
            if plan::readable(schema).is_empty() {
                (rows, _) = backup.open_table(schema)?.sample(now)?;
            }
            let schema = schema.clone();
            samples.push(Sample { schema, rows });
        }
        Ok((keyspaces, samples))
    })
    .await
}

impl DiscoverOptions<'_> {
    fn parse(&self, text: &str) -> Ruleset {
        let own_keyspace = self.job.map_or(self.keyspace, |job| &job.keyspace);
        let mut files = |name: &str| self.file(name);
        let ruleset = Ruleset::parse("ruleset", text.as_bytes(), own_keyspace, &mut files);
        ruleset.moved_to(self.keyspace)
    }

    /// A ruleset that came with the request has no folder, so only a job's files can be named.
    fn file(&self, name: &str) -> io::Result<Arc<[u8]>> {
        match self.job {
            Some(job) => job.rules.file(name),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn plan(&self, ruleset: &Ruleset, keyspaces: &Keyspaces) -> Plan {
        let mut files = |name: &str| self.file(name);
        Plan::new(ruleset, keyspaces, &Secret::placeholder(), 0, &mut files)
    }

    /// Refuses an update that would give the ruleset an error that it does not have now.
    fn update(
        &self,
        text: &str,
        discovery: &Discovery,
        before: &Plan,
        keyspaces: &Keyspaces,
    ) -> Result<String, Error> {
        let refusal = |finding: &Finding| {
            let message = format!("the ruleset cannot be updated: {}", finding.message);
            let hint =
                "nothing was changed; run discover without --update, and paste what it prints";
            Error::new(Code::Refused, message).hint(hint)
        };
        let updated = discovery
            .inserted_into(text)
            .map_err(|finding| refusal(&finding))?;

        let after = self.plan(&self.parse(&updated), keyspaces);
        let is_new = |finding: &&Finding| {
            finding.is_error()
                && before
                    .findings
                    .iter()
                    .all(|old| old.message != finding.message)
        };
        match after.findings.iter().find(is_new) {
            Some(finding) => Err(refusal(finding)),
            None => Ok(updated),
        }
    }
}
