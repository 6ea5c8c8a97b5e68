//! Removes old runs and changes.

use jiff::Timestamp;

use super::{
    database::Store,
    denylist::{remove_change, remove_setting_change},
    error::StoreError,
    file::Batch,
    runs::remove_run,
};

const RUNS_PER_READ: usize = 200;

impl Store {
    /// The newest run and change stay, so that no id is given out twice. So does each job's last good run.
    pub fn prune<'a>(
        &self,
        before: Timestamp,
        clusters: impl Iterator<Item = &'a str>,
    ) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        self.prune_runs(before, &mut batch)?;
        for cluster in clusters {
            self.prune_changes(cluster, before, &mut batch)?;
        }
        self.commit(&batch)
    }

    fn prune_runs(&self, before: Timestamp, batch: &mut Batch) -> Result<(), StoreError> {
        let newest = self.runs(None, None, 1)?;
        let mut cursor = newest.first().map(|record| record.number);

        while cursor.is_some() {
            let records = self.runs(None, cursor, RUNS_PER_READ)?;
            cursor = records.last().map(|record| record.number);

            for record in &records {
                let is_old = record.run.finished_at.is_some_and(|end| end < before);
                if record.is_open() || !is_old {
                    continue;
                }
                if self.last_masked_number(&record.run.job)? != Some(record.number) {
                    remove_run(batch, record);
                }
            }
        }
        Ok(())
    }

    fn prune_changes(
        &self,
        cluster: &str,
        before: Timestamp,
        batch: &mut Batch,
    ) -> Result<(), StoreError> {
        let newest_first = self.changes(cluster, usize::MAX)?;
        for record in newest_first.iter().skip(1) {
            if !record.is_pending() && record.change.made_at < before {
                remove_change(batch, cluster, record.id);
            }
        }

        for change in self.setting_changes(cluster, usize::MAX)? {
            if change.made_at < before {
                remove_setting_change(batch, cluster, &change);
            }
        }
        Ok(())
    }
}
