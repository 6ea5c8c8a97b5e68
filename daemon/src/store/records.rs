//! The kinds of record. `format-1.json` holds one of each, which every later release must still read.

use cassmask_engine::evidence::receipt::Receipt;
use cassmask_engine::run::record::RunRecord;
use cassmask_model::cql::TableName;
use cassmask_schemas::{
    Code,
    denylist::{Change, Partition, Stage},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Store, StoreError, json};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobState {
    pub paused: bool,
    /// The schedule and its zone, and up to when its firings have been dealt with.
    pub fired: Option<(String, Timestamp)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangeRecord {
    pub id: u64,
    pub change: Change,
    /// The write time of its statement, so that a replay changes nothing.
    pub written: i64,
    /// The MBean writes its row, which then has no TTL, and a write time that we do not know.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub through_mbean: bool,
}

/// What we know about a row of the denylist that we wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Block {
    pub added: ChangeRecord,
}

fn padded(number: u64) -> String {
    format!("{number:020}")
}

impl ChangeRecord {
    pub fn is_pending(&self) -> bool {
        matches!(self.change.stage, Stage::Recorded | Stage::Stored)
    }
}

fn block_name(partition: &Partition) -> String {
    format!("{} {}", partition.name, partition.hex)
}

impl Store {
    pub fn save_run(&self, record: &RunRecord) -> Result<(), StoreError> {
        let (name, job) = (padded(record.number), record.run.job.as_str());
        let mut changes = vec![
            (("run", "", name.as_str()), json(record)),
            (("run of job", job, &name), json(&record.number)),
            (
                ("open run", "", &name),
                json(&record.number).filter(|_| record.is_open()),
            ),
        ];
        changes.extend(
            record
                .run
                .left_all_masked()
                .then(|| (("last masked", job, ""), json(&record.number))),
        );
        self.commit(&changes)
    }

    pub fn run(&self, number: u64) -> Result<Option<RunRecord>, StoreError> {
        self.get(("run", "", &padded(number)))
    }

    /// Newest first.
    pub fn runs(
        &self,
        job: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<RunRecord>, StoreError> {
        let before = before.map(padded);
        match job {
            None => self.list("run", "", before.as_deref(), limit),
            Some(job) => {
                self.runs_numbered(self.list("run of job", job, before.as_deref(), limit)?)
            }
        }
    }

    pub fn open_runs(&self) -> Result<Vec<RunRecord>, StoreError> {
        self.runs_numbered(self.list("open run", "", None, usize::MAX)?)
    }

    /// The job's last run that found or left every table masked.
    pub fn last_masked(&self, job: &str) -> Result<Option<RunRecord>, StoreError> {
        self.get(("last masked", job, ""))?
            .map_or(Ok(None), |number| self.run(number))
    }

    fn runs_numbered(&self, numbers: Vec<u64>) -> Result<Vec<RunRecord>, StoreError> {
        numbers
            .into_iter()
            .filter_map(|number| self.run(number).transpose())
            .collect()
    }

    pub fn receipt(
        &self,
        cluster_name: &str,
        table: &TableName,
    ) -> Result<Option<Receipt>, StoreError> {
        self.get(("receipt", cluster_name, &table.to_string()))
    }

    pub fn save_receipt(
        &self,
        cluster_name: &str,
        table: &TableName,
        receipt: &Receipt,
    ) -> Result<(), StoreError> {
        self.commit(&[(("receipt", cluster_name, &table.to_string()), json(receipt))])
    }

    pub fn job_state(&self, job: &str) -> Result<JobState, StoreError> {
        Ok(self.get(("job", job, ""))?.unwrap_or_default())
    }

    pub fn save_job_state(&self, job: &str, state: &JobState) -> Result<(), StoreError> {
        self.commit(&[(("job", job, ""), json(state))])
    }

    /// Once a change is stored, or may be, an add leaves its block on record and anything else takes it off.
    pub fn save_change(&self, cluster: &str, record: &ChangeRecord) -> Result<(), StoreError> {
        let (name, block) = (padded(record.id), block_name(&record.change.partition));
        let mut changes = vec![
            (("change", cluster, name.as_str()), json(record)),
            (
                ("pending change", cluster, &name),
                json(&record.id).filter(|_| record.is_pending()),
            ),
        ];
        let is_add = record.change.action == cassmask_schemas::denylist::Action::Add;
        let noted = json(&Block {
            added: record.clone(),
        })
        .filter(|_| is_add);
        let may_be_stored = is_add
            && record.change.nodes.is_empty()
            && record
                .change
                .error
                .as_ref()
                .is_some_and(|it| it.code == Code::Incomplete);
        changes.extend(
            (record.change.stage == Stage::Stored || may_be_stored)
                .then_some((("block", cluster, block.as_str()), noted)),
        );
        self.commit(&changes)
    }

    pub fn change(&self, cluster: &str, id: u64) -> Result<Option<ChangeRecord>, StoreError> {
        self.get(("change", cluster, &padded(id)))
    }

    /// Newest first.
    pub fn changes(&self, cluster: &str, limit: usize) -> Result<Vec<ChangeRecord>, StoreError> {
        self.list("change", cluster, None, limit)
    }

    /// Oldest first.
    pub fn pending_changes(&self, cluster: &str) -> Result<Vec<ChangeRecord>, StoreError> {
        let ids: Vec<u64> = self.list("pending change", cluster, None, usize::MAX)?;
        ids.into_iter()
            .rev()
            .filter_map(|id| self.change(cluster, id).transpose())
            .collect()
    }

    pub fn blocks(&self, cluster: &str) -> Result<Vec<Block>, StoreError> {
        self.list("block", cluster, None, usize::MAX)
    }

    pub fn block(&self, cluster: &str, partition: &Partition) -> Result<Option<Block>, StoreError> {
        self.get(("block", cluster, &block_name(partition)))
    }

    pub fn forget_block(&self, cluster: &str, block: &Block) -> Result<(), StoreError> {
        self.commit(&[(
            ("block", cluster, &block_name(&block.added.change.partition)),
            None,
        )])
    }

    /// The newest run and change stay, so that no id is given out twice; so does each job's last good run.
    pub fn prune<'a>(
        &self,
        before: Timestamp,
        clusters: impl Iterator<Item = &'a str>,
    ) -> Result<(), StoreError> {
        const BATCH: usize = 200;
        let mut doomed: Vec<(&str, String, String)> = Vec::new();
        let mut cursor = self
            .runs(None, None, 1)?
            .first()
            .map(|newest| newest.number);
        while cursor.is_some() {
            let runs = self.runs(None, cursor, BATCH)?;
            cursor = runs.last().map(|record| record.number);
            for record in runs
                .into_iter()
                .filter(|it| !it.is_open() && it.run.finished_at.is_some_and(|at| at < before))
            {
                if self.get(("last masked", &record.run.job, ""))? != Some(record.number) {
                    doomed.extend([
                        ("run", String::new(), padded(record.number)),
                        ("run of job", record.run.job, padded(record.number)),
                    ]);
                }
            }
        }
        for cluster in clusters {
            let changes = self.changes(cluster, usize::MAX)?.into_iter().skip(1);
            doomed.extend(
                changes
                    .filter(|it| !it.is_pending() && it.change.at < before)
                    .map(|it| ("change", cluster.into(), padded(it.id))),
            );
        }
        self.commit(
            &doomed
                .iter()
                .map(|(kind, owner, name)| ((*kind, owner.as_str(), name.as_str()), None))
                .collect::<Vec<_>>(),
        )
    }
}
