//! What masking a table's rows tells: the counts for the report, and the evidence for the receipt.

use std::sync::Arc;

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{
    Finding,
    cql::{TableSchema, name},
    row::Layout,
    text::count,
};

use super::claim::Claim;
use crate::{
    cluster::{ClusterHandle, sample},
    evidence::originals::{Gathered, Recognizer},
    failure::Failure,
    pipeline::{Masking, Totals},
};

impl Claim {
    /// None in a recovery, which masks nothing.
    pub fn masking(&self, handle: &ClusterHandle, schema: &TableSchema) -> Option<Masking> {
        let receipt = &self.manifest.receipt;
        Some(Masking {
            plan: self.plan.clone()?,
            written: receipt.written,
            limits: handle.limits.clone(),
            denied: self.manifest.denied.clone(),
            examiner: handle.examiner(receipt, schema),
            recognizer: self.recognizer(schema)?,
        })
    }

    fn recognizer(&self, schema: &TableSchema) -> Option<Recognizer> {
        Some(Recognizer::new(
            self.secret.as_ref()?,
            &self.manifest.receipt,
            schema,
        ))
    }

    /// For a search of the masked rows. Only with a masked key can one of them equal another row's original.
    pub fn recognizer_of_masked_keys(&self, schema: &TableSchema) -> Option<Recognizer> {
        self.recognizer(schema)
            .filter(|_| self.plan.as_ref().is_some_and(|plan| plan.masks_key()))
    }

    pub fn discount_originals(&mut self, masked: &Totals) {
        if let Some(originals) = &mut self.manifest.receipt.originals {
            originals.discount(&masked.signs);
        }
    }

    /// After the pass that masked the table.
    pub fn take_results(
        &mut self,
        handle: &ClusterHandle,
        schema: &TableSchema,
        totals: &mut Totals,
    ) {
        self.manifest.rows = totals.rows;
        self.manifest.rows_masked = totals.rows_masked;
        self.manifest.rows_dropped = totals.rows_dropped;
        self.manifest.cells_equal = totals.cells.values().map(|counts| counts.equal).sum();
        self.manifest.receipt.evidence = std::mem::take(&mut totals.evidence);
        if let Some(earlier) = self.earlier.as_ref().filter(|_| totals.rows == 0) {
            self.manifest
                .receipt
                .evidence
                .inherit_rows(&earlier.evidence);
        }

        let saw_originals = totals.rows > 0 && self.manifest.receipt.depth == 1;
        self.keep_originals(std::mem::take(&mut totals.originals), schema, saw_originals);
        self.warn_of_results(handle, schema, totals);
    }

    /// A table that is only emptied is never scanned, so its originals are known from a sample. `handle` has that table.
    pub async fn remember_emptied_rows(
        &mut self,
        handle: &ClusterHandle,
        schema: &Arc<TableSchema>,
    ) -> Result<(), Failure> {
        let Some(recognizer) = self.recognizer(schema) else {
            return Ok(());
        };
        let layout = Layout::of(schema);

        // The job may empty a table just because it cannot be read.
        let rows = sample::rows(handle, schema, Level::LocalQuorum)
            .await
            .unwrap_or_default();
        let mut gathered = Gathered::default();
        for row in &rows {
            recognizer.note_original(
                row,
                None,
                cassmask_model::token::of(&layout.partition_key(&row.cells)),
                &mut gathered,
            );
        }

        // Rows in a table that an earlier run emptied may be the testers' own.
        let is_restored = self.manifest.copies
            || self
                .earlier
                .as_ref()
                .is_none_or(|earlier| !earlier.had_rows());
        let is_restored = is_restored || self.has_been_truncated(handle, schema).await?;
        self.keep_originals(gathered, schema, is_restored && !rows.is_empty());
        Ok(())
    }

    async fn has_been_truncated(
        &self,
        handle: &ClusterHandle,
        schema: &TableSchema,
    ) -> Result<bool, Failure> {
        Ok(self.earlier.as_ref().and_then(|earlier| earlier.table)
            != Some(handle.table_state(schema).await?))
    }

    fn keep_originals(&mut self, gathered: Gathered, schema: &TableSchema, saw_originals: bool) {
        let mut originals = gathered.into_originals(schema);
        if !saw_originals {
            originals.inherit_rows(
                &self
                    .earlier
                    .as_ref()
                    .and_then(|earlier| earlier.originals.clone())
                    .unwrap_or_default(),
            );
        }
        self.manifest.receipt.originals = Some(originals);
    }

    fn warn_of_results(&self, handle: &ClusterHandle, schema: &TableSchema, totals: &Totals) {
        let table = &self.name;

        for (position, counts) in totals
            .cells
            .iter()
            .filter(|(_, counts)| counts.changed == 0 && counts.equal > 0)
        {
            let column = name::show(&schema.columns[*position].name);
            let message = format!(
                "masking changed none of the {} of {table}.{column}",
                count(counts.equal, "value")
            );
            let hint = "`cassmaskctl job plan` shows what the rule makes of a sample";
            handle.log.found([Finding::warning(message).hint(hint)]);
        }

        if totals.rows_dropped > 0 && totals.rows_dropped == totals.rows {
            let message = format!(
                "`others: drop` leaves none of the {} of {table}",
                count(totals.rows, "row")
            );
            let hint = "a row stays only if every `where` with `others: drop` selects it";
            handle.log.found([Finding::warning(message).hint(hint)]);
        }

        if totals.rows_taken_as_lasting > 0 && self.manifest.first_block == 0 {
            let message = format!(
                "in {} of {table}, CQL shows no TTL for the key or for the elements, so these are written without one",
                count(totals.rows_taken_as_lasting, "row")
            );
            let hint = "if they are meant to expire, give the table a default_time_to_live";
            handle.log.found([Finding::warning(message).hint(hint)]);
        }
    }
}
