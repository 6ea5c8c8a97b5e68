//! A table under our claim: its manifest in the ledger, and what this process has learnt since.

use std::{cmp::Ordering, sync::Arc, time::Instant};

use cassmask_cassandra::cql::Retry;
use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema, name::LEDGER_TABLE},
    secret::Secret,
    system::random,
};
use cassmask_rules::plan::{TableAction, TablePlan};
use uuid::Uuid;

use super::{
    ledger::{self, Entry},
    manifest::{self, Manifest, Phase},
    recovery::{Action, Next, Observed, Progress, TruncationTimes, decide},
};
use crate::{
    cluster::ClusterHandle,
    evidence::{
        receipt::{self, Receipt},
        write_counts::WriteCounts,
    },
    failure::{During, Failure},
    leaks::LeakSearch,
    pipeline::{Tally, envelope::BlockKey},
    run::report::Step,
};

/// A table that a run is about to work on.
pub struct TableTask {
    pub plan: Arc<TablePlan>,
    /// The ledger's entry as it was checked. A claim succeeds only if the entry is still the same.
    pub entry: Entry,
    /// The tokens of denylisted partitions.
    pub denied: Vec<i64>,
    /// The receipt that counts, if any.
    pub earlier: Option<Receipt>,
    /// The table is masked again on top of that receipt's masking.
    pub is_remasked: bool,
    /// For a copy's target that has held no original since this time, in milliseconds.
    pub masked_since: Option<i64>,
    /// None until the originals have been gathered.
    pub search: Option<Arc<LeakSearch>>,
}

impl TableTask {
    /// The tasks of each keyspace, in the order in which the keyspaces first appear.
    pub fn by_keyspace(mut tasks: Vec<Self>) -> Vec<(String, Vec<Self>)> {
        let mut keyspaces = Vec::new();
        while let Some(first) = tasks.first() {
            let keyspace = first.plan.schema.name.keyspace.clone();
            let is_in_keyspace = |task: &mut Self| task.plan.schema.name.keyspace == keyspace;
            let of_keyspace = tasks.extract_if(.., is_in_keyspace).collect();
            keyspaces.push((keyspace, of_keyspace));
        }
        keyspaces
    }
}

pub struct Claim {
    pub name: TableName,
    pub manifest: Manifest,
    pub progress: Progress,
    /// None once the table is done with, or left to a later attempt.
    pub next: Option<Action>,
    /// The ledger's entry, as this process last read or wrote it.
    entry: Entry,
    /// Someone else holds the claim now, or we never did.
    pub is_lost: bool,

    /// None in a recovery, which goes by the manifest alone.
    pub plan: Option<Arc<TablePlan>>,
    /// None in a recovery, like the plan.
    pub secret: Option<Secret>,
    /// None in a recovery too.
    pub search: Option<Arc<LeakSearch>>,
    /// The receipt before this one.
    pub earlier: Option<Receipt>,
    /// Only the blocks of a copy are encrypted.
    pub block_key: Option<BlockKey>,

    /// The nodes' counts of writes from before the table was staged.
    pub counts_before_staging: WriteCounts,
    /// Per node, the size of the table's files before its last scan.
    pub disk_bytes: Vec<Option<u64>>,
    pub original: Option<Original>,
    pub attempt: TruncateAttempt,
    /// When the first TRUNCATE was sent, until the table is whole again.
    pub incomplete_since: Option<Instant>,
    /// When a TRUNCATE that got no answer can no longer take effect.
    pub late_truncates_until: Option<Instant>,
    /// The rows that were written to the table.
    pub written: Option<Tally>,
}

/// The table as it was staged.
pub struct Original {
    pub tally: Tally,
    /// The key of the tally's hashes.
    pub hash_key: [u8; 32],
}

/// What was known just before a TRUNCATE.
#[derive(Default)]
pub struct TruncateAttempt {
    pub table_id: Uuid,
    pub truncated_at: TruncationTimes,
    /// The run's record called the table incomplete only because a recovery could not tell.
    pub was_presumed_incomplete: bool,
}

impl Claim {
    /// A claim that is not yet in the ledger.
    pub fn new(
        handle: &ClusterHandle,
        task: TableTask,
        staging: &TableName,
        secret: &Secret,
    ) -> Self {
        let receipt = new_receipt(&task, handle.log.write_time(), secret);
        let plan = task.plan;

        let manifest = Manifest {
            version: manifest::VERSION,
            owner: handle.state.id(),
            job: handle.log.read(|record| record.run.job.clone()),
            run: handle.log.read(|record| record.run.id.clone()),
            fingerprint: plan.schema.fingerprint(),
            empties: plan.action == TableAction::Empty,
            staging: staging.table.clone(),
            denied: task.denied,
            receipt,
            ..Manifest::default()
        };

        let name = plan.schema.name.clone();
        Self {
            next: Some(Action::Stage),
            plan: Some(plan),
            secret: Some(secret.clone()),
            search: task.search,
            earlier: task.earlier,
            ..Self::found(name, task.entry, manifest)
        }
    }

    /// A claim that an earlier attempt left in the ledger. It has no next action yet.
    pub fn found(name: TableName, entry: Entry, manifest: Manifest) -> Self {
        Self {
            name,
            progress: Progress::of(&manifest),
            block_key: manifest.copy.as_ref().and_then(|copy| copy.block_key),
            manifest,
            next: None,
            entry,
            is_lost: false,
            plan: None,
            secret: None,
            search: None,
            earlier: None,
            counts_before_staging: WriteCounts::default(),
            disk_bytes: Vec::new(),
            original: None,
            attempt: TruncateAttempt::default(),
            incomplete_since: None,
            late_truncates_until: None,
            written: None,
        }
    }

    /// Stands in for the claims of a staging table that the ledger no longer names, so that the
    /// table is cleaned up as theirs would be.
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

    /// Lets recovery decide what follows from an observation, and makes that the next action.
    pub fn advance(&mut self, observed: Observed) -> Result<(), Failure> {
        self.next = match decide(&mut self.manifest, &mut self.progress, observed) {
            Next::Perform(action) => Some(action),
            Next::StartOver(problem) => {
                tracing::warn!("{}", problem.into_failure(&self.name).error.message);
                Some(Action::Inspect)
            }
            Next::Stop(problem) => return Err(problem.into_failure(&self.name)),
            Next::Done => None,
        };
        Ok(())
    }

    pub fn staging(&self) -> TableName {
        TableName::new(&self.name.keyspace, &self.manifest.staging)
    }

    /// The table that forces a flush where there is no JMX. It is named after staging, so that
    /// whoever cleans up finds it.
    pub fn scratch(&self) -> TableName {
        let table = format!("{}_flush", self.manifest.staging);
        TableName::new(&self.name.keyspace, table)
    }

    /// The claim comes first, so that no staging table exists without a manifest that names it.
    pub async fn take(
        &mut self,
        handle: &ClusterHandle,
        creates_staging: bool,
    ) -> Result<(), Failure> {
        let _timer = handle.log.step(Step::Claim, Some(&self.name));
        self.record(handle).await?;

        if creates_staging {
            let staging = self.staging();
            let created = handle.cluster.create_staging(&staging, handle.retry());
            created.await.during("create", &staging)?;
        }
        Ok(())
    }

    /// Writes the manifest to the ledger.
    pub async fn record(&mut self, handle: &ClusterHandle) -> Result<(), Failure> {
        let manifest = self.manifest.clone();
        self.swap(handle, Some(manifest), handle.retry()).await
    }

    pub async fn release(&mut self, handle: &ClusterHandle, retry: &Retry) -> Result<(), Failure> {
        if self.is_lost {
            return Ok(());
        }
        self.swap(handle, None, retry).await
    }

    /// Goes back to `Claimed`, whatever became of our last write to the ledger.
    pub async fn roll_back(
        &mut self,
        handle: &ClusterHandle,
        retry: &Retry,
    ) -> Result<(), Failure> {
        let entry = ledger::read_settled(&handle.cluster, &self.name, retry)
            .await
            .during("read the claim on", &self.name)?;
        self.manifest.phase = Phase::Claimed;

        let is_ours = entry.manifest.as_ref().is_some_and(|recorded| {
            recorded.owner == self.manifest.owner && recorded.staging == self.manifest.staging
        });
        if !is_ours {
            self.is_lost = true;
            return Ok(());
        }

        self.entry = entry;
        self.progress.is_touched = false;
        self.swap(handle, Some(self.manifest.clone()), retry).await
    }

    /// Whether we hold no claim on this staging table, and would hold none after a node lost its
    /// commit log. Without JMX the flush would take a scratch table, which no claim names. A claim
    /// that comes back is then left to the next run.
    pub async fn is_released_for_good(&self, handle: &ClusterHandle) -> Result<bool, Failure> {
        if handle.cluster.config.jmx.is_none() {
            return Ok(true);
        }

        let flushed = handle.flush(&[LEDGER_TABLE], &self.scratch()).await;
        let keyspace = &self.name.keyspace;
        let ledger = ledger::read(&handle.cluster, keyspace, handle.retry())
            .await
            .during("read the claims in", keyspace)?;
        // The flush fails if the keyspace has been dropped since.
        if !ledger.is_empty() {
            flushed?;
        }

        let is_ours = |held: &Manifest| {
            held.owner == handle.state.id() && held.staging == self.manifest.staging
        };
        let mut held = ledger.values().filter_map(|entry| entry.manifest.as_ref());
        Ok(!held.any(is_ours))
    }

    async fn swap(
        &mut self,
        handle: &ClusterHandle,
        manifest: Option<Manifest>,
        retry: &Retry,
    ) -> Result<(), Failure> {
        self.entry.manifest = manifest;
        let swapped = ledger::swap(&handle.cluster, &self.name, &mut self.entry, retry)
            .await
            .during("record the claim on", &self.name)?;

        match swapped {
            Ok(()) => Ok(()),
            Err(found) if found.revision < self.entry.revision => Err(self.forgotten()),
            Err(_) => Err(self.taken()),
        }
    }

    /// Fails unless the ledger's entry is the one that we last wrote.
    pub fn confirm_held(&self, entry: &Entry) -> Result<(), Failure> {
        match entry.revision.cmp(&self.entry.revision) {
            Ordering::Less => Err(self.forgotten()),
            Ordering::Equal => Ok(()),
            Ordering::Greater => Err(self.taken()),
        }
    }

    fn taken(&self) -> Failure {
        let table = &self.name;
        Failure::permanent(
            format!("another daemon has taken or changed the claim on {table}"),
            "let one daemon run this job",
        )
    }

    pub fn forgotten(&self) -> Failure {
        let table = &self.name;
        Failure::transient(
            format!("the cluster has lost the latest record of the claim on {table}"),
            "a node has crashed; run the job again",
        )
    }

    /// The table may hold any part of the result, or still be as an earlier masking left it.
    pub fn issue_incomplete_receipt(&mut self, handle: &ClusterHandle) {
        let receipt = &mut self.manifest.receipt;
        receipt.incomplete = true;

        if let Some(beneath) = self.entry.receipt.take()
            && receipt.depth > 1
            && beneath.salt == receipt.salt
        {
            receipt.evidence.merge(beneath.evidence);
        }
        self.issue_receipt(handle);
    }

    /// Saves the receipt in the daemon's state. The ledger gets it with the next write.
    pub fn issue_receipt(&mut self, handle: &ClusterHandle) {
        let receipt = &self.manifest.receipt;
        self.entry.receipt = Some(receipt.clone());

        let cluster = &handle.cluster.config.name;
        if let Err(error) = handle.state.save_receipt(cluster, &self.name, receipt) {
            let message = format!("receipts are kept in the keyspace alone: {error}");
            handle.log.add_findings([Finding::warning(message)]);
        }
    }

    /// The table that now has this name, whether or not the manifest describes it.
    pub async fn current_schema(
        &self,
        handle: &ClusterHandle,
    ) -> Result<Option<Arc<TableSchema>>, Failure> {
        let read = || handle.cluster.table(&self.name);
        handle.ask("read the schema of", &self.name, read).await
    }

    /// The table as it is now, which must still be what the manifest describes. A table that is
    /// only emptied is given without its regular columns.
    pub async fn schema(&self, handle: &ClusterHandle) -> Result<Arc<TableSchema>, Failure> {
        let current = self.current_schema(handle).await?;
        let schema = current
            .filter(|schema| self.manifest.describes(schema))
            .ok_or_else(|| self.altered())?;

        if self.manifest.empties {
            return Ok(schema.keys_only().into());
        }
        Ok(schema)
    }

    fn altered(&self) -> Failure {
        let table = &self.name;
        let hint = if self.progress.is_touched {
            "undo the change and use `run resume`, or give the staged rows up with `run abandon`"
        } else {
            "run the job again"
        };
        Failure::permanent(
            format!("{table} was altered, dropped or made anew during the run"),
            hint,
        )
    }

    pub async fn truncation_times(
        &self,
        handle: &ClusterHandle,
        table_id: Uuid,
    ) -> Result<TruncationTimes, Failure> {
        let read = || handle.cluster.truncated_at(table_id);
        handle.ask("ask every node about", &self.name, read).await
    }
}

/// `written` is the write time that the run gives every row.
fn new_receipt(task: &TableTask, written: i64, secret: &Secret) -> Receipt {
    let earlier = task.earlier.as_ref();
    let depth_beneath = match earlier {
        Some(earlier) if task.is_remasked => earlier.depth,
        Some(_) | None => 0,
    };
    let masked_columns = task.plan.columns.iter().filter(|column| column.masked);

    Receipt {
        version: receipt::VERSION,
        generation: earlier.map_or(0, |earlier| earlier.generation) + 1,
        depth: depth_beneath + 1,
        // With the same salt, hashes of the earlier receipt can be carried into this one.
        salt: earlier.map_or_else(random, |earlier| earlier.salt),
        written,
        rules: task.plan.fingerprint.clone(),
        secret: secret.fingerprint(),
        masked_since: task.masked_since,
        earlier_runs: earlier.map(Receipt::runs).unwrap_or_default(),
        masked_columns: masked_columns.map(|column| column.name.clone()).collect(),
        ..Receipt::default()
    }
}
