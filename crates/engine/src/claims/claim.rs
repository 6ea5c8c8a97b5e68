//! A table under our claim: its manifest in the ledger, and what this process has learnt about it since.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use cassmask_cassandra::cql::Retry;
use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema, name::LEDGER_TABLE},
    secret::Secret,
};
use cassmask_rules::plan::{self, TablePlan};
use uuid::Uuid;

use super::{
    ledger::Entry,
    manifest::{self, Action, Manifest, Phase},
};
use crate::{
    cluster::ClusterHandle,
    evidence::{
        receipt::{self, Receipt},
        write_counts::WriteCounts,
    },
    failure::{During, Failure},
    pipeline::Tally,
};

/// A table that a run is about to work on.
pub struct TableTask {
    pub plan: Arc<TablePlan>,
    /// As it was checked. A claim succeeds only if it still is.
    pub entry: Entry,
    pub denied: Vec<i64>,
    /// The receipt that counts, if any.
    pub earlier: Option<Receipt>,
    /// It is masked again on top of that.
    pub is_remasked: bool,
    /// For a copy's target that has held no original since this time, in milliseconds.
    pub masked_since: Option<i64>,
}

pub struct Claim {
    pub name: TableName,
    pub manifest: Manifest,
    entry: Entry,
    /// None when it is done with, or stuck.
    pub next: Option<Action>,
    /// None in a recovery, which goes by the manifest alone.
    pub plan: Option<Arc<TablePlan>>,
    /// None in a recovery, like the plan.
    pub secret: Option<Secret>,
    /// The receipt before this one.
    pub earlier: Option<Receipt>,
    /// The nodes' counts of writes from before the table was staged.
    pub counts_before_staging: WriteCounts,
    /// Per node, the size of the table's files before its last scan.
    pub disk_bytes: Vec<Option<u64>>,
    /// How often a write has come between the last scan and TRUNCATE, so that the scan was made again.
    pub disturbances: u32,
    /// The table as it was staged, and the key of those hashes.
    pub original: Option<(Tally, [u8; 32])>,
    /// The rows that were copied back.
    pub written: Option<Tally>,
    /// Some node may have truncated it.
    pub is_touched: bool,
    /// An inspection has found that some node did, so that later writes may be repairs.
    pub was_partly_truncated: bool,
    /// When a TRUNCATE that got no answer can no longer land.
    pub quiet_at: Option<Instant>,
    pub truncated_at: Option<Instant>,
    pub rounds: u32,
    /// Someone else holds it now, or we never did.
    pub is_lost: bool,
}

impl Claim {
    /// Not yet recorded.
    pub fn new(
        handle: &ClusterHandle,
        task: TableTask,
        staging: &TableName,
        secret: &Secret,
    ) -> Self {
        let TableTask {
            plan,
            entry,
            denied,
            earlier,
            is_remasked,
            masked_since,
        } = task;
        let beneath = earlier.as_ref().filter(|_| is_remasked);
        let receipt = Receipt {
            version: receipt::VERSION,
            generation: earlier.as_ref().map_or(0, |it| it.generation) + 1,
            depth: beneath.map_or(0, |it| it.depth) + 1,
            // With the same salt, hashes of the earlier receipt can be carried into this one.
            salt: earlier
                .as_ref()
                .map_or_else(cassmask_model::system::random, |it| it.salt),
            written: handle.log.written(),
            rules: plan.fingerprint.clone(),
            secret: secret.fingerprint(),
            masked_since,
            earlier_runs: earlier.as_ref().map(Receipt::runs).unwrap_or_default(),
            masked_columns: plan
                .columns
                .iter()
                .filter(|column| column.masked)
                .map(|column| column.name.clone())
                .collect(),
            ..Receipt::default()
        };
        let (job, run) = handle
            .log
            .read(|record| (record.run.job.clone(), record.run.id.clone()));
        let (fingerprint, empties, staging) = (
            plan.schema.fingerprint(),
            plan.action == plan::TableAction::Empty,
            staging.table.clone(),
        );
        let manifest = Manifest {
            version: manifest::VERSION,
            owner: handle.state.id(),
            job,
            run,
            fingerprint,
            empties,
            staging,
            denied,
            receipt,
            ..Manifest::default()
        };
        Self {
            next: Some(Action::Stage),
            plan: Some(plan.clone()),
            secret: Some(secret.clone()),
            earlier,
            ..Self::found(plan.schema.name.clone(), entry, manifest)
        }
    }

    pub fn found(name: TableName, entry: Entry, manifest: Manifest) -> Self {
        let (next, is_touched) = (
            Some(Action::first(manifest.phase)),
            manifest.phase > Phase::Claimed,
        );
        Self {
            name,
            manifest,
            entry,
            next,
            is_touched,
            was_partly_truncated: false,
            plan: None,
            secret: None,
            earlier: None,
            counts_before_staging: WriteCounts::default(),
            disturbances: 0,
            disk_bytes: Vec::new(),
            original: None,
            written: None,
            quiet_at: None,
            truncated_at: None,
            rounds: 0,
            is_lost: false,
        }
    }

    /// Stands in for the claims of a staging table that the ledger no longer names, so that it is cleaned up as theirs would be.
    pub fn orphan(staging: TableName) -> Self {
        let manifest = Manifest {
            staging: staging.table.clone(),
            ..Manifest::default()
        };
        Self {
            is_lost: true,
            ..Self::found(staging, Entry::default(), manifest)
        }
    }

    pub fn staging(&self) -> TableName {
        TableName::new(&self.name.keyspace, &self.manifest.staging)
    }

    /// Named after staging, so that whoever cleans up finds it.
    pub fn scratch(&self) -> TableName {
        TableName::new(
            &self.name.keyspace,
            format!("{}_flush", self.manifest.staging),
        )
    }

    pub async fn record(&mut self, handle: &ClusterHandle) -> Result<(), Failure> {
        self.swap(handle, Some(self.manifest.clone()), handle.retry())
            .await
    }

    pub async fn release(&mut self, handle: &ClusterHandle, retry: &Retry) -> Result<(), Failure> {
        if self.is_lost {
            Ok(())
        } else {
            self.swap(handle, None, retry).await
        }
    }

    /// Whether we hold no claim on its staging, and would hold none after a node lost its commit log. Without JMX that
    /// would take a scratch table, which no claim names; a claim that comes back is then left to the next run.
    pub async fn is_released_for_good(&self, handle: &ClusterHandle) -> Result<bool, Failure> {
        if handle.cluster.config.jmx.is_none() {
            return Ok(true);
        }
        let (flushed, keyspace) = (
            handle.flush(&[LEDGER_TABLE], &self.scratch()).await,
            &self.name.keyspace,
        );
        let ledger = crate::claims::ledger::read(&handle.cluster, keyspace, handle.retry())
            .await
            .during("read the claims in", keyspace)?;
        // The keyspace may have been dropped since.
        if !ledger.is_empty() {
            flushed?;
        }
        let mut held = ledger.values().filter_map(|entry| entry.manifest.as_ref());
        Ok(!held.any(|it| it.owner == handle.state.id() && it.staging == self.manifest.staging))
    }

    async fn swap(
        &mut self,
        handle: &ClusterHandle,
        manifest: Option<Manifest>,
        retry: &Retry,
    ) -> Result<(), Failure> {
        self.entry.manifest = manifest;
        let swapped =
            crate::claims::ledger::swap(&handle.cluster, &self.name, &mut self.entry, retry).await;
        match swapped.during("record the claim on", &self.name)? {
            Ok(()) => Ok(()),
            Err(found) if found.revision < self.entry.revision => Err(self.forgotten()),
            Err(_) => Err(Failure::permanent(
                format!(
                    "another daemon has taken or changed the claim on {}",
                    self.name
                ),
                "let one daemon run this job",
            )),
        }
    }

    pub fn forgotten(&self) -> Failure {
        Failure::transient(
            format!(
                "the cluster has lost the latest record of the claim on {}",
                self.name
            ),
            "a node has crashed; run the job again",
        )
    }

    /// Goes back to `Claimed`, whatever became of our last write.
    pub async fn disarm(&mut self, handle: &ClusterHandle, retry: &Retry) -> Result<(), Failure> {
        let entry = crate::claims::ledger::read_settled(&handle.cluster, &self.name, retry)
            .await
            .during("read the claim on", &self.name)?;
        if entry.manifest.as_ref().is_none_or(|it| {
            (it.owner, &it.staging) != (self.manifest.owner, &self.manifest.staging)
        }) {
            (self.is_lost, self.manifest.phase) = (true, Phase::Claimed);
            return Ok(());
        }
        (self.entry, self.manifest.phase, self.is_touched) = (entry, Phase::Claimed, false);
        self.swap(handle, Some(self.manifest.clone()), retry).await
    }

    /// The table may hold any part of the result, or still be as an earlier masking left it.
    pub fn issue_incomplete_receipt(&mut self, handle: &ClusterHandle) {
        let receipt = &mut self.manifest.receipt;
        receipt.incomplete = true;
        if let Some(beneath) = self
            .entry
            .receipt
            .take()
            .filter(|it| receipt.depth > 1 && it.salt == receipt.salt)
        {
            receipt.evidence.merge(beneath.evidence);
        }
        self.issue_receipt(handle);
    }

    /// Puts the receipt in both places. The ledger's goes in with the next write.
    pub fn issue_receipt(&mut self, handle: &ClusterHandle) {
        self.entry.receipt = Some(self.manifest.receipt.clone());
        if let Err(error) = handle.state.save_receipt(
            &handle.cluster.config.name,
            &self.name,
            &self.manifest.receipt,
        ) {
            handle.log.found([Finding::warning(format!(
                "receipts are kept in the keyspace alone: {error}"
            ))]);
        }
    }

    /// The table as it is now, if that is still what the manifest describes. One that is only emptied has no columns but its key.
    pub async fn schema(&self, handle: &ClusterHandle) -> Result<Arc<TableSchema>, Failure> {
        let schema = handle
            .ask("read the schema of", &self.name, || {
                handle.cluster.table(&self.name)
            })
            .await?;
        let schema = schema.filter(|schema| schema.fingerprint() == self.manifest.fingerprint).ok_or_else(|| {
            let hint = match self.is_touched {
                true => "undo the change and use `run resume`, or give the staged rows up with `run abandon`",
                false => "run the job again",
            };
            Failure::permanent(format!("{} was altered, dropped or made anew during the run", self.name), hint)
        })?;
        Ok(if self.manifest.empties {
            schema.keys_only().into()
        } else {
            schema
        })
    }

    pub async fn truncations(
        &self,
        handle: &ClusterHandle,
        schema: &TableSchema,
    ) -> Result<BTreeMap<Uuid, i64>, Failure> {
        handle
            .ask("ask every node about", &self.name, || {
                handle.cluster.truncated_at(schema.id)
            })
            .await
    }
}
