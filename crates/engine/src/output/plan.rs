//! Fixes what every attempt and every shard must agree on, and makes sure that the output is this run's to write.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    Code, Error, Finding, row::WriteTime, secret::Secret, system::random, text::list, token,
};
use cassmask_sstable::Split;
use serde::{Deserialize, Serialize};

use super::{
    checks::{self, Checked},
    manifest::Manifest,
    workspace::{Contents, Workspace},
};
use crate::{
    failure::{Cause, Failure, blocking},
    job::{BackupSettings, Job, Output, Part},
    pipeline::envelope::{self, BlockKey, BlockName},
    run::log::RunLog,
    storage::{Storage, WORK_FOLDER},
};

const SPLITS: BlockName = BlockName {
    table: "splits",
    number: 0,
};

/// Of each split, the last token and the size.
type StoredSplits = BTreeMap<String, Vec<(i64, u64)>>;

/// All that decides a masked backup's contents, apart from the time. Each part is a hash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    pub input: String,
    pub ruleset: String,
    pub secret: String,
    pub settings: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// Another release may write other files, so only the one that made a plan goes on with it.
    pub program: String,
    pub id: String,
    pub backup: String,
    pub basis: Basis,
    pub write_time: WriteTime,
    /// None if one process does all.
    pub shards: Option<u32>,
    /// Encrypted, since a split can end at the token of an original key.
    #[serde(with = "hex")]
    splits: Vec<u8>,
}

pub enum Opened {
    Published(Box<Manifest>),
    Unfinished(Box<(Checked, Plan, Arc<Workspace>)>),
}

pub const PROGRAM: &str = concat!("cassmask ", env!("CARGO_PKG_VERSION"));

/// Makes all checks. Unless the output has a plan already, it gets one.
pub async fn open(
    job: &Job,
    output: &Output,
    secret: &Secret,
    log: &RunLog,
) -> Result<Opened, Failure> {
    let Some(settings) = job.backup() else {
        return Err(Error::new(Code::Usage, "only a backup can be masked into `output`").into());
    };
    let mut findings: Vec<Finding> = log
        .read(|record| record.stale_rules.clone())
        .into_iter()
        .collect();
    findings.extend(checks::overlap(settings, output));
    refuse_errors(findings, log)?;
    let storage = Storage::open(&output.location)?;

    loop {
        let contents = Contents::read(&storage).await?;
        let settings = adopt(&contents, settings, log);
        let mut checked = checks::check(job, &settings, secret, log).await?;
        let basis = Basis::of(job, output, secret, &checked);

        let mut findings = checked.findings.clone();
        findings.extend(conflict(&contents, &basis, output));
        refuse_errors(findings, log)?;

        let plan = match contents {
            Contents::Published(manifest) => {
                let inspecting = blocking(move || {
                    storage.remove_folder(WORK_FOLDER)?;
                    Ok((manifest.changed_files(&storage)?, manifest))
                });
                let (changes, manifest) = inspecting.await?;
                refuse_errors(changes, log)?;
                return Ok(Opened::Published(manifest));
            }
            Contents::Unfinished(plan) => *plan,
            Contents::Nothing | Contents::Other => {
                let own = Plan::new(&mut checked, basis, output, secret, log).await?;
                // If another process was first, its plan is the one to follow.
                if !Workspace::propose(&storage, &own).await? {
                    continue;
                }
                own
            }
        };

        plan.apply_splits(&mut checked, secret)?;
        let workspace = Arc::new(Workspace::new(storage, secret, &plan.id));
        return Ok(Opened::Unfinished(Box::new((checked, plan, workspace))));
    }
}

fn refuse_errors(findings: Vec<Finding>, log: &RunLog) -> Result<(), Failure> {
    let refusal = Failure::refusal(&findings, Cause::Permanent);
    log.add_findings(findings);
    refusal.map_or(Ok(()), Err)
}

/// A run that goes on keeps its time and its backup, even if there is a later one by now.
fn adopt(contents: &Contents, settings: &BackupSettings, log: &RunLog) -> BackupSettings {
    let mut settings = settings.clone();
    if let Contents::Unfinished(plan) = contents {
        log.update(|record| record.write_time = Some(plan.write_time));
        settings.name.get_or_insert_with(|| plan.backup.clone());
    }
    settings
}

/// For `job plan`: why a run would not write to the output.
pub async fn obstacle(
    job: &Job,
    settings: &BackupSettings,
    output: &Output,
    secret: &Secret,
    checked: &Checked,
) -> Result<Option<Finding>, Failure> {
    if let Some(overlap) = checks::overlap(settings, output) {
        return Ok(Some(overlap));
    }

    let contents = Contents::read(&Storage::open(&output.location)?).await?;
    Ok(conflict(
        &contents,
        &Basis::of(job, output, secret, checked),
        output,
    ))
}

/// Why this run must not write to the output.
fn conflict(contents: &Contents, basis: &Basis, output: &Output) -> Option<Finding> {
    let place = &output.location;
    let elsewhere = "cassmask never writes over other output: remove it, or name another place \
        (`{date}` in it makes a new one each day)";

    let (message, hint) = match contents {
        Contents::Nothing if matches!(output.part, Part::Whole | Part::Prepare { .. }) => {
            return None;
        }
        Contents::Nothing => (format!("{place} has no plan"), "run `--step prepare` first"),
        Contents::Other => (format!("{place} is not empty"), elsewhere),
        Contents::Published(manifest) => {
            let other = manifest.basis.differences(basis)?;
            (
                format!("{place} holds a masked backup from {other}"),
                elsewhere,
            )
        }
        Contents::Unfinished(plan) => {
            let other = plan.differences(basis, output.part)?;
            let message = format!("{place} holds an unfinished masked backup from {other}");
            (message, "run it as it was begun, or remove what is there")
        }
    };
    Some(Finding::error(message).hint(hint))
}

impl Basis {
    pub fn of(job: &Job, output: &Output, secret: &Secret, checked: &Checked) -> Self {
        let hash = |text: String| blake3::hash(text.as_bytes()).to_hex().to_string();

        let mut input = checked.backup.name.clone();
        for (table, origin) in &checked.origins {
            let files = checked.tables.fingerprint(table);
            input += &format!("\n{table} {} {files}", origin.fingerprint());
        }
        let settings = format!("{:?} {:?} {:?}", output.format, job.unlisted, job.on_leak);

        Self {
            input: hash(input),
            ruleset: job.rules.hash.clone(),
            secret: secret.fingerprint(),
            settings: hash(settings),
        }
    }

    fn differences(&self, other: &Self) -> Option<String> {
        let parts = [
            (self.input != other.input, "another input"),
            (self.ruleset != other.ruleset, "another ruleset"),
            (self.secret != other.secret, "another secret"),
            (self.settings != other.settings, "other options"),
        ];
        let differing = parts.into_iter().filter(|(differs, _)| *differs);
        Some(list(differing.map(|(_, words)| words))).filter(|words| !words.is_empty())
    }
}

impl Plan {
    async fn new(
        checked: &mut Checked,
        basis: Basis,
        output: &Output,
        secret: &Secret,
        log: &RunLog,
    ) -> Result<Self, Failure> {
        let shards = match output.part {
            Part::Prepare { shards } => Some(shards.get()),
            Part::Whole | Part::Gather { .. } | Part::Mask { .. } | Part::Finish => None,
        };
        checked.tables.cut(shards.unwrap_or(1).into()).await?;

        let mut stored = StoredSplits::new();
        for (table, splits) in checked.tables.splits() {
            let ends = splits.iter().map(|split| (split.range.last, split.bytes));
            stored.insert(table.cql(), ends.collect());
        }

        let id = hex::encode(random::<16>());
        let key = BlockKey::derive(secret, &id, "splits");
        let splits = serde_json::to_vec(&stored)
            .ok()
            .and_then(|json| envelope::seal(json, SPLITS, Some(&key)).ok());

        Ok(Self {
            program: PROGRAM.into(),
            id,
            backup: checked.backup.name.clone(),
            basis,
            write_time: log.write_time(),
            shards,
            splits: splits.ok_or_else(|| Error::new(Code::Internal, "cannot encrypt the plan"))?,
        })
    }

    fn apply_splits(&self, checked: &mut Checked, secret: &Secret) -> Result<(), Failure> {
        let damaged = || {
            let hint = "remove what is in the output, and run it again";
            Failure::permanent("the plan in the output is damaged".into(), hint)
        };
        let key = BlockKey::derive(secret, &self.id, "splits");
        let json = envelope::open(&self.splits.clone().into(), SPLITS, Some(&key))
            .map_err(|_| damaged())?;
        let mut stored: StoredSplits = serde_json::from_slice(&json).map_err(|_| damaged())?;

        let names: Vec<_> = checked
            .tables
            .splits()
            .map(|(table, _)| table.clone())
            .collect();
        for table in names {
            let mut splits = Vec::new();
            let mut after = i64::MIN;
            for (last, bytes) in stored.remove(&table.cql()).ok_or_else(damaged)? {
                let range = token::Range { after, last };
                splits.push(Split { range, bytes });
                after = last;
            }
            checked.tables.set_splits(&table, splits.into());
        }
        Ok(())
    }

    fn differences(&self, basis: &Basis, part: Part) -> Option<String> {
        if self.program != PROGRAM {
            return Some("another release of cassmask".into());
        }
        if let Some(differences) = self.basis.differences(basis) {
            return Some(differences);
        }

        match (part, self.shards) {
            (Part::Whole, None) => None,
            (_, None) => Some("a run without shards".into()),
            (Part::Prepare { shards }, Some(planned)) if shards.get() == planned => None,
            (Part::Whole | Part::Prepare { .. }, Some(planned)) => {
                Some(format!("a run in {planned} shards"))
            }
            (Part::Gather { .. } | Part::Mask { .. } | Part::Finish, Some(_)) => None,
        }
    }
}
