//! What the checks of one job have found so far.

use std::collections::BTreeMap;

use cassmask_model::{Finding, cql::TableName};

use crate::{
    claims::ledger::Entry,
    cluster::ClusterHandle,
    evidence::receipt::Receipt,
    failure::{Cause, Failure},
    job::Job,
};

pub struct Checks<'a> {
    /// The cluster that the job writes to.
    pub handle: &'a ClusterHandle,
    pub job: &'a Job,
    pub findings: Vec<Finding>,
    /// How many of the errors may go away by themselves.
    transient_errors: usize,
    /// The ledger entries that have been read, by keyspace and table.
    pub ledgers: BTreeMap<String, BTreeMap<String, Entry>>,
}

impl<'a> Checks<'a> {
    pub fn new(handle: &'a ClusterHandle, job: &'a Job) -> Self {
        Self {
            handle,
            job,
            findings: Vec::new(),
            transient_errors: 0,
            ledgers: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub fn add_once(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.add(finding);
        }
    }

    /// Adds an error whose cause may go away by itself, so that a scheduled run tries again.
    pub fn add_transient(&mut self, error: Finding) {
        self.add(error);
        self.transient_errors += 1;
    }

    pub fn warn(&mut self, message: impl Into<String>, hint: impl Into<String>) {
        self.add(Finding::warning(message.into()).hint(hint));
    }

    pub fn refuse(&mut self, message: String, hint: impl Into<String>) {
        self.add(Finding::error(message).hint(hint));
    }

    pub fn refuse_for_now(&mut self, message: String, hint: impl Into<String>) {
        self.add_transient(Finding::error(message).hint(hint));
    }

    /// The failure that the errors amount to, if there are any. It is transient only if all are.
    pub fn refusal(&self) -> Option<Failure> {
        let errors = self.findings.iter().filter(|finding| finding.is_error());
        let cause = if errors.count() == self.transient_errors {
            Cause::Transient
        } else {
            Cause::Permanent
        };
        Failure::refusal(&self.findings, cause)
    }

    /// The table's entry in the ledger, and the later of the ledger's receipt and the local one.
    pub fn entry_and_receipt(
        &self,
        table: &TableName,
    ) -> Result<(Entry, Option<Receipt>), Failure> {
        let ledger = self.ledgers.get(&table.keyspace);
        let entry = ledger
            .and_then(|ledger| ledger.get(&table.table))
            .cloned()
            .unwrap_or_default();

        let cluster = &self.handle.cluster.config.name;
        let local = self.handle.state.receipt(cluster, table)?;

        // The local receipt comes last, so it wins a tie: it may have been completed since.
        let receipts = [entry.receipt.clone(), local].into_iter().flatten();
        let latest = receipts.max_by_key(|receipt| (receipt.generation, receipt.written));
        Ok((entry, latest))
    }
}
