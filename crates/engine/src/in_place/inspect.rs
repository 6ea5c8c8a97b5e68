//! The look at a table after a failure, before it is truncated once more.

use cassmask_model::cql::TableSchema;

use crate::{
    claims::{claim::Claim, manifest::Phase},
    cluster::{ClusterHandle, Scan},
    evidence::{
        digest::Purpose,
        write_counts::{Activity, WriteCounts},
    },
    failure::Failure,
    pipeline::Totals,
    run::report::{Outcome, Step},
};

impl Claim {
    /// Makes sure that another TRUNCATE would destroy nothing; `force` skips that. There is no way back from here, even if
    /// no node shows a truncation: a node deletes first and records afterwards, and may have died in between.
    pub async fn inspect(&mut self, handle: &ClusterHandle, force: bool) -> Result<(), Failure> {
        let timer = handle.log.step(Step::Inspect, Some(&self.name));
        let schema = self.schema(handle).await?;
        let (before, now) = (
            &self.manifest.truncated_before,
            self.truncations(handle, &schema).await?,
        );
        let landed = now
            .iter()
            .filter(|(node, time)| before.get(node).is_some_and(|before| *time > before))
            .count();
        let activity = self.writes_since_scan(handle).await?;
        let is_confirmed =
            self.manifest.phase == Phase::Copying || landed == handle.cluster.nodes().len();
        let was_first_truncate =
            is_confirmed && self.manifest.phase == Phase::Truncating && !self.was_partly_truncated;
        self.was_partly_truncated |= landed > 0;
        if is_confirmed && self.manifest.phase == Phase::Truncating {
            // If only one was open, that is the one that landed. The new phase keeps it from vouching for a later one.
            if self.manifest.unanswered == 1 {
                self.manifest.unanswered = 0;
            }
            self.manifest.phase = Phase::Copying;
        }
        if landed > 0 {
            handle.log.set_outcome(&self.name, Outcome::Incomplete);
            handle.log.save();
        }
        let seems_untouched = handle
            .log
            .read(|record| record.presumed.contains(&self.name));
        // Staging is read in any case: were it damaged, what the table still has would be all that is left.
        let key = cassmask_model::system::random();
        let staged = handle
            .run(
                handle.reading(&schema, self.staged(handle).await?, key, Purpose::Subset),
                &timer,
            )
            .await?;
        if force || self.manifest.empties {
            self.manifest.write_counts = WriteCounts::default();
            self.manifest.has_lost_write = false;
            return Ok(());
        }

        let counts = handle.write_counts(&self.name).await?;
        let source = handle
            .table(&schema, Scan::of_every_replica(&self.manifest.denied))
            .await?;
        let digest = handle
            .digest(&schema, key, Purpose::Subset)
            .ignoring_write_time(self.manifest.receipt.written);
        let pass = handle.pass(&schema, source).observe(digest);
        let found = handle.run(pass, &timer).await?;
        let has_foreign_rows = match is_confirmed {
            true => staged.difference(&found)?.extra > 0,
            false => {
                found.totals.max_write_time > Some(self.manifest.horizon)
                    || found.totals.rows > self.manifest.rows
            }
        };
        // Once some nodes have truncated, the others repair them, and that counts as writes.
        let was_written_while_whole = landed == 0 && activity == Activity::Written;
        if has_foreign_rows
            || was_written_while_whole
            || (seems_untouched && self.has_lost_cells(&schema, &found.totals))
        {
            return Err(Failure::permanent(
                format!(
                    "{} differs from its staged rows: it was restored or written to since it was staged",
                    self.name
                ),
                "`run resume --force` replaces its rows by the staged ones; `run abandon --force` keeps them and gives the staged rows up",
            ));
        }

        self.manifest.has_lost_write |= was_first_truncate && activity == Activity::Written;
        self.manifest.write_counts = counts;
        Ok(())
    }

    /// Whether something that does not expire was deleted or overwritten. An empty table is what a TRUNCATE leaves.
    fn has_lost_cells(&self, schema: &TableSchema, found: &Totals) -> bool {
        let has_only_lasting_keys =
            schema.default_ttl == 0 && schema.columns.iter().all(|column| column.is_key());
        found.rows > 0
            && (found.lasting_times != self.manifest.lasting_times
                || (has_only_lasting_keys && found.rows < self.manifest.rows))
    }
}
