//! Decides, from receipts and a scan, which tables tonight's run has to mask.

use std::ops::RangeInclusive;

use cassmask_model::{
    Finding,
    cql::{TableName, name::LEDGER_TABLE},
    secret::Secret,
    text::list,
};
use cassmask_rules::plan::TableAction;

use super::checks::Checks;
use crate::{
    claims::{
        claim::TableTask,
        manifest::{Manifest, Phase},
    },
    cluster::{Scan, sample},
    evidence::{
        digest::Purpose,
        originals::Recognizer,
        receipt::{Found, Freshness, Neighbours, Receipt},
    },
    failure::Failure,
    job::OnChanged,
    pipeline::Totals,
    run::report::{Outcome, Step},
};
use crate::{
    cluster::ClusterHandle,
    evidence::originals::{Originals, Signs},
};
use cassmask_model::cql::TableSchema;

const CHOICE: &str = "masked rows cannot be told from unmasked ones that were added, and masking twice breaks joins. Restore the table \
    and run again; or set `on_changed: keep` to leave it as it is; or `on_changed: mask` to mask every table once more. If you know \
    that every table was restored, run with --expect-fresh; --assume-fresh masks them even if masked rows are found";

pub fn lost_all_rows(table: &TableName) -> Finding {
    Finding::warning(format!(
        "{table} has lost all of its rows since it was masked"
    ))
    .hint("if they were not meant to expire or be deleted, check the last restore")
}

/// The table's standing, and whether something shows that it was restored. `rules` and `secret_fingerprint` are what
/// its receipt is held against.
async fn survey(
    checks: &mut Checks<'_>,
    task: &TableTask,
    rules: &str,
    secret_fingerprint: &str,
    secret: &Secret,
) -> Result<(Freshness, bool), Failure> {
    let handle = checks.handle;
    let (plan, Some(receipt)) = (&task.plan, &task.earlier) else {
        return Ok((Freshness::Fresh, false));
    };
    let timer = handle.log.step(Step::Check, Some(&plan.schema.name));

    if plan.action == TableAction::Empty {
        let is_empty = !sample::has_rows(handle, &plan.schema, &task.denied).await?;
        let is_as_left = is_empty && receipt.rules == rules && !receipt.incomplete;
        if is_as_left {
            complete_old_receipt(handle, receipt, &plan.schema, &Signs::default()).await?;
        }
        return Ok((
            if is_as_left {
                Freshness::Indifferent
            } else {
                Freshness::Fresh
            },
            false,
        ));
    }

    let schema = &plan.schema;
    let source = handle
        .table(schema, Scan::of_every_replica(&task.denied))
        .await?;
    let pass = handle
        .reading(schema, source, receipt.salt, Purpose::Written)
        .guess_expiries(receipt.has_guessed_expiries())
        .find_evidence(handle.examiner(receipt, schema))
        .find_originals(Some(Recognizer::new(secret, receipt, schema)));
    let Totals {
        digest,
        survey,
        signs,
        rows,
        ..
    } = handle.run(pass, &timer).await?.totals;
    handle.log.table(&schema.name, |table| table.rows = rows);
    if rows == 0 && receipt.had_rows() {
        checks.findings.push(lost_all_rows(&schema.name));
    }

    let found = Found {
        digest,
        survey,
        signs,
        rows,
    };
    let standing = receipt.decide(&found, rules, secret_fingerprint);
    if matches!(standing, Freshness::Unchanged | Freshness::Indifferent) {
        complete_old_receipt(handle, receipt, schema, &found.signs).await?;
    }

    // Only a restore of the whole keyspace takes the ledger with it.
    let has_lost_ledger = task.entry.receipt.is_none();
    let is_restored = match standing {
        Freshness::Fresh => found.signs.show_originals(),
        Freshness::Doubtful { .. } => has_lost_ledger,
        Freshness::Unchanged | Freshness::Indifferent | Freshness::Changed(_) => false,
    };
    Ok((standing, is_restored))
}

/// Gives a receipt of version 1 what `job check` needs, from a table that is still as its run left it.
async fn complete_old_receipt(
    handle: &ClusterHandle,
    receipt: &Receipt,
    schema: &TableSchema,
    signs: &Signs,
) -> Result<(), Failure> {
    if receipt.originals.is_some() {
        return Ok(());
    }
    let completed = Receipt {
        originals: Some(Originals::of_masked_table(signs, schema)),
        table: Some(handle.table_state(schema).await?),
        ..receipt.clone()
    };
    Ok(handle
        .state
        .save_receipt(&handle.cluster.config.name, &schema.name, &completed)?)
}

struct Surveyed {
    task: TableTask,
    standing: Freshness,
    is_restored: bool,
    /// This run has finished it already, and it is still as that left it.
    is_done: bool,
    /// How often it can have been masked after this run, if that bears on joins. Known once no table is in doubt.
    depths: Option<RangeInclusive<u32>>,
}

impl Surveyed {
    fn name(&self) -> String {
        self.task.plan.schema.name.to_string()
    }

    fn receipt_if_done(&self) -> Option<&Receipt> {
        self.task.earlier.as_ref().filter(|_| self.is_done)
    }
}

fn names(tables: &[Surveyed], is_wanted: impl Fn(&Surveyed) -> bool) -> Vec<String> {
    tables
        .iter()
        .filter(|it| it.task.plan.action == TableAction::Mask && is_wanted(it))
        .map(Surveyed::name)
        .collect()
}

/// What the tables that are not in doubt say of those that are.
fn neighbours(tables: &[Surveyed], expects_fresh: bool) -> Neighbours {
    let is_masked = |table: &Surveyed| {
        !table.is_done && matches!(table.standing, Freshness::Unchanged | Freshness::Changed(_))
    };

    if tables.iter().any(is_masked) {
        Neighbours::Masked
    } else if expects_fresh
        || tables
            .iter()
            .any(|table| table.is_restored || table.is_done)
    {
        Neighbours::Restored
    } else {
        Neighbours::Silent
    }
}

impl Checks<'_> {
    /// The tables to work on. The others get their outcome.
    pub async fn choose(
        &mut self,
        tasks: Vec<TableTask>,
        secret: &Secret,
    ) -> Result<Vec<TableTask>, Failure> {
        let (log, policy) = (&self.handle.log, self.job.on_changed);
        let (expects_fresh, may_remask) = (
            log.read(|record| record.options.expect_fresh),
            policy == OnChanged::Mask,
        );
        let mut tables = Vec::new();
        for task in tasks {
            tables.extend(self.surveyed(task, secret).await?);
        }

        let neighbours = neighbours(&tables, expects_fresh);
        for table in &mut tables {
            let TableTask { plan, earlier, .. } = &table.task;
            let depth = earlier.as_ref().map_or(0, |receipt| receipt.depth);
            table.standing = table.standing.settle(neighbours);
            table.depths = table
                .standing
                .depths(depth, may_remask)
                .filter(|_| plan.action == TableAction::Mask);
        }

        let secret = &secret.fingerprint();
        let depth = tables
            .iter()
            .filter_map(|it| Some(*it.depths.as_ref()?.start()))
            .max()
            .unwrap_or(1);
        self.refuse_mixtures(&tables, depth, secret);
        let mut chosen = Vec::new();
        for Surveyed {
            mut task,
            standing,
            is_done,
            depths,
            ..
        } in tables
        {
            let is_behind = depths.is_some_and(|it| *it.end() == depth);
            let (name, earlier) = (task.plan.schema.name.clone(), task.earlier.as_ref());
            match standing {
                Freshness::Fresh
                    if earlier.is_some_and(|it| it.secret != *secret && it.evidence.changed) =>
                {
                    self.findings.push(Finding::warning(format!(
                        "{name} was last masked under another secret, so its values will differ from then"
                    )));
                    chosen.push(task);
                }
                Freshness::Fresh | Freshness::Doubtful { .. } => chosen.push(task),
                Freshness::Unchanged | Freshness::Changed(_)
                    if may_remask && is_behind && task.plan.may_drop_rows() =>
                {
                    let message = format!(
                        "{name} cannot be masked again, since its `where` would drop rows by their masked values"
                    );
                    self.refuse(message, "restore all of the tables, and run the job again");
                }
                Freshness::Unchanged | Freshness::Changed(_) if may_remask && is_behind => {
                    task.is_remasked = true;
                    chosen.push(task);
                }
                _ if is_done => {}
                Freshness::Indifferent if expects_fresh => chosen.push(task),
                Freshness::Unchanged | Freshness::Indifferent => {
                    log.set_outcome(&name, Outcome::StillMasked)
                }
                // `refuse_mixtures` has said why it cannot be masked again.
                Freshness::Changed(_) if may_remask => {}
                Freshness::Changed(why) if policy == OnChanged::Keep => {
                    self.findings.push(Finding::warning(format!(
                        "{name} is left as it is, and may hold unmasked rows: {why}"
                    )));
                    log.set_outcome(&name, Outcome::Changed);
                }
                Freshness::Changed(why) => {
                    self.refuse(format!("{name} has changed: {why}"), CHOICE)
                }
            }
        }
        Ok(chosen)
    }

    /// None for a table that is refused because some run has left it unfinished.
    async fn surveyed(
        &mut self,
        task: TableTask,
        secret: &Secret,
    ) -> Result<Option<Surveyed>, Failure> {
        let (handle, name, plan) = (self.handle, &task.plan.schema.name, &task.plan);
        let (log, outcome) = (&handle.log, handle.log.outcome(name));
        let own = task.earlier.as_ref().filter(|receipt| {
            matches!(outcome, Outcome::Masked | Outcome::Emptied)
                || (receipt.written == log.written() && !receipt.incomplete)
        });
        let holder = task.entry.manifest.as_ref();
        if let Some(Manifest { run, job, .. }) = holder.filter(|it| it.phase > Phase::Claimed) {
            self.refuse(
                format!("run {run} of job {job} has not finished with {name}"),
                format!("`cassmaskctl run show {run}` says what it needs; run this job when that one has ended"),
            );
            return Ok(None);
        }
        if outcome == Outcome::Incomplete && own.is_none() {
            self.refuse(
                format!("{name} is incomplete, and its claim is gone from {LEDGER_TABLE}"),
                "restore the table, then use `run abandon --force`",
            );
            return Ok(None);
        }
        // It may have been restored or written to since this run finished it.
        let (standing, is_restored) = match own {
            Some(own) => survey(self, &task, &own.rules, &own.secret, secret).await?,
            None if log.read(|record| record.options.assume_fresh) => (Freshness::Fresh, true),
            None => {
                survey(
                    self,
                    &task,
                    &plan.fingerprint,
                    &secret.fingerprint(),
                    secret,
                )
                .await?
            }
        };
        if let Freshness::Changed(why) = standing
            && task
                .earlier
                .as_ref()
                .is_some_and(|receipt| receipt.incomplete)
            && self.job.on_changed != OnChanged::Keep
        {
            self.refuse(
                format!("{name} has changed: {why}"),
                "restore it, and run the job again",
            );
            return Ok(None);
        }
        let done =
            own.filter(|_| matches!(standing, Freshness::Unchanged | Freshness::Indifferent));
        let outcome = match (done, plan.action) {
            (None, _) => Outcome::Untouched,
            (Some(_), TableAction::Empty) => Outcome::Emptied,
            (Some(_), _) => Outcome::Masked,
        };
        log.set_outcome(name, outcome);
        if done.is_some_and(|it| it.rules != plan.fingerprint) {
            self.refuse(
                format!(
                    "{name} is whole again, but masked by the rules as they were when it was staged"
                ),
                "restore it, and run the job again",
            );
        }
        Ok(Some(Surveyed {
            is_done: done.is_some(),
            task,
            standing,
            is_restored,
            depths: None,
        }))
    }

    /// Tables join only if all were masked `depth` times, under one secret.
    fn refuse_mixtures(&mut self, tables: &[Surveyed], depth: u32, secret: &str) {
        let log = &self.handle.log;
        let masked_before = names(tables, |it| {
            matches!(it.standing, Freshness::Unchanged | Freshness::Changed(_))
                && it
                    .receipt_if_done()
                    .is_none_or(|receipt| receipt.written != log.written())
        });
        let deepest = names(tables, |it| {
            it.depths.as_ref().is_some_and(|it| *it.start() == depth)
        });
        let shallow = names(tables, |it| {
            it.depths.as_ref().is_some_and(|it| *it.end() < depth)
        });
        let fresh = names(tables, |it| it.standing == Freshness::Fresh);
        let other_secret = names(tables, |it| {
            it.receipt_if_done()
                .is_some_and(|receipt| receipt.secret != secret)
        });
        if log.read(|record| record.options.expect_fresh) && !masked_before.is_empty() {
            self.refuse(
                format!(
                    "--expect-fresh was given, but masked rows are in {}",
                    list(&masked_before)
                ),
                "check that the restore has finished, and has replaced every table",
            );
        } else if !shallow.is_empty() {
            let message = format!(
                "{} would end up masked {depth} times and {} less often, so they would no longer join",
                list(&deepest),
                list(&shallow)
            );
            self.refuse(message, "restore all of the tables, and run the job again");
        } else if !fresh.is_empty() && !other_secret.is_empty() {
            let message = format!(
                "{} was masked under another secret, so {} would not join it",
                list(&other_secret),
                list(&fresh)
            );
            self.refuse(
                message,
                "bring the old secret back as `secret_file`, or restore all of the tables",
            );
        }
    }
}
