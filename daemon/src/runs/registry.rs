//! The current state of every run: what the store holds, and what is newer in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cassmask_engine::run::{log::RunLog, record::RunRecord, report::Run};
use cassmask_model::{Code, Error};

use crate::store::{Store, StoreError};

pub struct Registry {
    store: Arc<Store>,
    last_number: u64,
    /// The runs that a task is working on, by number.
    pub active: BTreeMap<u64, Arc<RunLog>>,
    /// The ended runs whose staging and claims a task is removing.
    pub cleaning_up: BTreeSet<u64>,
    /// The runs that ended while the disk was failing.
    unsaved: BTreeMap<u64, RunRecord>,
    /// The open runs that are not tried again until someone asks or the daemon restarts.
    awaiting_operator: BTreeSet<u64>,
}

impl Registry {
    pub fn load(store: Arc<Store>) -> Result<Self, StoreError> {
        let newest = store.runs(None, None, 1)?;
        let last_number = newest.first().map_or(0, |record| record.number);

        Ok(Self {
            store,
            last_number,
            active: BTreeMap::new(),
            cleaning_up: BTreeSet::new(),
            unsaved: BTreeMap::new(),
            awaiting_operator: BTreeSet::new(),
        })
    }

    pub fn next_number(&self) -> u64 {
        self.last_number + 1
    }

    /// Saves the record that was given the next number. If that fails, the number stays free.
    pub fn save_new(&mut self, record: &RunRecord) -> Result<(), StoreError> {
        self.store.save_run(record)?;
        self.last_number += 1;
        Ok(())
    }

    /// While the disk fails, the record stays in memory.
    pub fn save_or_keep(&mut self, record: &RunRecord) {
        if let Err(error) = self.store.save_run(record) {
            tracing::error!("cannot save run {}: {error}", record.number);
            self.unsaved.insert(record.number, record.clone());
        } else {
            self.unsaved.remove(&record.number);
        }
    }

    /// Has the record shown in place of the stored one, which stays as it is.
    pub fn keep_unsaved(&mut self, record: RunRecord) {
        self.unsaved.insert(record.number, record);
    }

    /// Tries again to save the records that stayed in memory.
    pub fn save_unsaved(&mut self) {
        self.unsaved
            .retain(|_, record| self.store.save_run(record).is_err());
    }

    /// Records how a task left its run, and then wakes those who wait for the run.
    ///
    /// The record goes to disk first, so that nobody hears of an end that a crash could undo.
    pub fn record_end(&mut self, log: &RunLog, record: RunRecord, needs_operator: bool) {
        self.save_or_keep(&record);

        if needs_operator {
            self.awaiting_operator.insert(record.number);
        } else {
            self.awaiting_operator.remove(&record.number);
        }
        self.active.remove(&record.number);

        log.update(|logged| *logged = record);
    }

    pub fn find(&self, id: &str) -> Result<RunRecord, Error> {
        let number = number_of(id);

        if let Some(log) = self.active.get(&number) {
            return Ok(RunRecord {
                run: log.run(),
                ..log.read(RunRecord::clone)
            });
        }
        if let Some(record) = self.unsaved.get(&number) {
            return Ok(record.clone());
        }

        self.store.run(number)?.ok_or_else(|| {
            Error::new(Code::Usage, format!("there is no run `{id}`"))
                .hint("`cassmaskctl run list` shows the runs")
        })
    }

    pub fn active_by_id(&self, id: &str) -> Option<Arc<RunLog>> {
        self.active.get(&number_of(id)).cloned()
    }

    pub fn active_of_job(&self, job: &str) -> Option<&Arc<RunLog>> {
        let mut logs = self.active.values();
        logs.find(|log| log.read(|record| record.run.job == job))
    }

    /// The run of a stored record, or a newer state of it from memory.
    pub fn current_run(&self, stored: RunRecord) -> Run {
        if let Some(log) = self.active.get(&stored.number) {
            return log.run();
        }
        match self.unsaved.get(&stored.number) {
            Some(unsaved) => unsaved.run.clone(),
            None => stored.run,
        }
    }

    /// The runs that are active or interrupted, or that have left something in a cluster.
    pub fn open_runs(&self) -> Result<Vec<RunRecord>, Error> {
        let mut open = Vec::new();
        for stored in self.store.open_runs()? {
            let current = self.find(&stored.run.id)?;
            if current.is_open() {
                open.push(current);
            }
        }
        Ok(open)
    }

    /// The open runs that are not active and do not wait for an operator.
    pub fn idle_open_runs(&self) -> Vec<RunRecord> {
        let mut records = self.store.open_runs().unwrap_or_default();
        records.retain(|record| !self.unsaved.contains_key(&record.number));
        records.extend(self.unsaved.values().cloned());

        records.retain(|record| {
            record.is_open()
                && !self.active.contains_key(&record.number)
                && !self.awaiting_operator.contains(&record.number)
        });
        records
    }
}

/// Runs are numbered from 1, so an id that is no number matches none.
fn number_of(id: &str) -> u64 {
    id.trim().parse().unwrap_or(0)
}
