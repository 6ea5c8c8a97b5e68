//! Decides, from receipts and a scan, which tables tonight's run has to mask.

use std::ops::RangeInclusive;

use cassmask_core::{
    cql::{TableName, name::LEDGER_TABLE},
    digest::Purpose,
    manifest::{Manifest, Phase},
    originals::Recognizer,
    plan::Action,
    receipt::{Found, Neighbours, Receipt, Standing},
    secret::Secret,
};
use cassmask_schemas::{
    Finding,
    run::{Outcome, Step},
    text::list,
};

use super::{
    check::Checks,
    claim::Assignment,
    failure::Failure,
    pass::{Pass, Totals},
    sample,
    site::Scan,
};
use crate::config::file::OnChanged;

const CHOICE: &str = "masked rows cannot be told from unmasked ones that were added, and masking twice breaks joins. Restore the table \
    and run again; or set `on_changed: keep` to leave it as it is; or `on_changed: mask` to mask every table once more. If you know \
    that every table was restored, run with --expect-fresh; --assume-fresh masks them even if masked rows are found";

pub fn lost_all_rows(table: &TableName) -> Finding {
    Finding::warning(format!("{table} has lost all of its rows since it was masked"))
        .hint("if they were not meant to expire or be deleted, check the last restore")
}

/// The table's standing, and whether something shows that it was restored. `rules` and `secret_fingerprint` are what
/// its receipt is held against.
async fn survey(
    checks: &mut Checks<'_>,
    assignment: &Assignment,
    rules: &str,
    secret_fingerprint: &str,
    secret: &Secret,
) -> Result<(Standing, bool), Failure> {
    let site = checks.site;
    let (plan, Some(receipt)) = (&assignment.plan, &assignment.earlier) else { return Ok((Standing::Fresh, false)) };
    let timer = site.journal.step(Step::Check, Some(&plan.schema.name));

    if plan.action == Action::Empty {
        let is_empty = !sample::has_rows(site, &plan.schema, &assignment.denied).await?;
        let is_as_left = is_empty && receipt.rules == rules && !receipt.incomplete;
        return Ok((if is_as_left { Standing::Indifferent } else { Standing::Fresh }, false));
    }

    let schema = &plan.schema;
    let source = site.table(schema, Scan::of_every_replica(&assignment.denied)).await?;
    let pass = Pass {
        surveyor: Some(site.examiner(receipt, schema)),
        recognizer: Some(Recognizer::new(secret, receipt, schema)),
        guesses_expiries: receipt.has_guessed_expiries(),
        ..site.reading(schema, source, receipt.salt, Purpose::Written)
    };
    let Totals { digest, survey, signs, rows, .. } = site.run(pass, &timer).await?.totals;
    site.journal.table(&schema.name, |table| table.rows = rows);
    if rows == 0 && receipt.had_rows() {
        checks.findings.push(lost_all_rows(&schema.name));
    }

    let found = Found { digest, survey, signs, rows };
    let standing = receipt.decide(&found, rules, secret_fingerprint);
    // Only a restore of the whole keyspace takes the ledger with it.
    let has_lost_ledger = assignment.entry.receipt.is_none();
    let is_restored = match standing {
        Standing::Fresh => found.signs.show_originals(),
        Standing::Doubtful { .. } => has_lost_ledger,
        Standing::Unchanged | Standing::Indifferent | Standing::Changed(_) => false,
    };
    Ok((standing, is_restored))
}

struct Surveyed {
    assignment: Assignment,
    standing: Standing,
    is_restored: bool,
    /// This run has finished it already, and it is still as that left it.
    is_done: bool,
    /// How often it can have been masked after this run, if that bears on joins. Known once no table is in doubt.
    depths: Option<RangeInclusive<u32>>,
}

impl Surveyed {
    fn name(&self) -> String {
        self.assignment.plan.schema.name.to_string()
    }

    fn receipt_if_done(&self) -> Option<&Receipt> {
        self.assignment.earlier.as_ref().filter(|_| self.is_done)
    }
}

fn names(tables: &[Surveyed], is_wanted: impl Fn(&Surveyed) -> bool) -> Vec<String> {
    tables.iter().filter(|it| it.assignment.plan.action == Action::Mask && is_wanted(it)).map(Surveyed::name).collect()
}

/// What the tables that are not in doubt say of those that are.
fn neighbours(tables: &[Surveyed], expects_fresh: bool) -> Neighbours {
    let is_masked =
        |table: &Surveyed| !table.is_done && matches!(table.standing, Standing::Unchanged | Standing::Changed(_));

    if tables.iter().any(is_masked) {
        Neighbours::Masked
    } else if expects_fresh || tables.iter().any(|table| table.is_restored || table.is_done) {
        Neighbours::Restored
    } else {
        Neighbours::Silent
    }
}

impl Checks<'_> {
    /// The tables to work on. The others get their outcome.
    pub async fn choose(&mut self, assignments: Vec<Assignment>, secret: &Secret) -> Result<Vec<Assignment>, Failure> {
        let (journal, policy) = (&self.site.journal, self.job.file.on_changed);
        let (expects_fresh, may_remask) =
            (journal.read(|record| record.options.expect_fresh), policy == OnChanged::Mask);
        let mut tables = Vec::new();
        for assignment in assignments {
            tables.extend(self.surveyed(assignment, secret).await?);
        }

        let neighbours = neighbours(&tables, expects_fresh);
        for table in &mut tables {
            let Assignment { plan, earlier, .. } = &table.assignment;
            let depth = earlier.as_ref().map_or(0, |receipt| receipt.depth);
            table.standing = table.standing.settle(neighbours);
            table.depths = table.standing.depths(depth, may_remask).filter(|_| plan.action == Action::Mask);
        }

        let secret = &secret.fingerprint();
        let depth = tables.iter().filter_map(|it| Some(*it.depths.as_ref()?.start())).max().unwrap_or(1);
        self.refuse_mixtures(&tables, depth, secret);
        let mut chosen = Vec::new();
        for Surveyed { mut assignment, standing, is_done, depths, .. } in tables {
            let is_behind = depths.is_some_and(|it| *it.end() == depth);
            let (name, earlier) = (assignment.plan.schema.name.clone(), assignment.earlier.as_ref());
            match standing {
                Standing::Fresh if earlier.is_some_and(|it| it.secret != *secret && it.evidence.changed) => {
                    self.findings.push(Finding::warning(format!(
                        "{name} was last masked under another secret, so its values will differ from then"
                    )));
                    chosen.push(assignment);
                }
                Standing::Fresh | Standing::Doubtful { .. } => chosen.push(assignment),
                Standing::Unchanged | Standing::Changed(_) if may_remask && is_behind => {
                    assignment.is_remasked = true;
                    chosen.push(assignment);
                }
                _ if is_done => {}
                Standing::Indifferent if expects_fresh => chosen.push(assignment),
                Standing::Unchanged | Standing::Indifferent => journal.set_outcome(&name, Outcome::StillMasked),
                // `refuse_mixtures` has said why it cannot be masked again.
                Standing::Changed(_) if may_remask => {}
                Standing::Changed(why) if policy == OnChanged::Keep => {
                    self.findings
                        .push(Finding::warning(format!("{name} is left as it is, and may hold unmasked rows: {why}")));
                    journal.set_outcome(&name, Outcome::Changed);
                }
                Standing::Changed(why) => self.refuse(format!("{name} has changed: {why}"), CHOICE),
            }
        }
        Ok(chosen)
    }

    /// None for a table that is refused because some run has left it unfinished.
    async fn surveyed(&mut self, assignment: Assignment, secret: &Secret) -> Result<Option<Surveyed>, Failure> {
        let (site, name, plan) = (self.site, &assignment.plan.schema.name, &assignment.plan);
        let (journal, outcome) = (&site.journal, site.journal.outcome(name));
        let own = assignment.earlier.as_ref().filter(|receipt| {
            matches!(outcome, Outcome::Masked | Outcome::Emptied)
                || (receipt.written == journal.written() && !receipt.incomplete)
        });
        let holder = assignment.entry.manifest.as_ref();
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
            Some(own) => survey(self, &assignment, &own.rules, &own.secret, secret).await?,
            None if journal.read(|record| record.options.assume_fresh) => (Standing::Fresh, true),
            None => survey(self, &assignment, &plan.fingerprint, &secret.fingerprint(), secret).await?,
        };
        if let Standing::Changed(why) = standing
            && assignment.earlier.as_ref().is_some_and(|receipt| receipt.incomplete)
            && self.job.file.on_changed != OnChanged::Keep
        {
            self.refuse(format!("{name} has changed: {why}"), "restore it, and run the job again");
            return Ok(None);
        }
        let done = own.filter(|_| matches!(standing, Standing::Unchanged | Standing::Indifferent));
        let outcome = match (done, plan.action) {
            (None, _) => Outcome::Untouched,
            (Some(_), Action::Empty) => Outcome::Emptied,
            (Some(_), _) => Outcome::Masked,
        };
        journal.set_outcome(name, outcome);
        if done.is_some_and(|it| it.rules != plan.fingerprint) {
            self.refuse(
                format!("{name} is whole again, but masked by the rules as they were when it was staged"),
                "restore it, and run the job again",
            );
        }
        Ok(Some(Surveyed { is_done: done.is_some(), assignment, standing, is_restored, depths: None }))
    }

    /// Tables join only if all were masked `depth` times, under one secret.
    fn refuse_mixtures(&mut self, tables: &[Surveyed], depth: u32, secret: &str) {
        let journal = &self.site.journal;
        let masked_before = names(tables, |it| {
            matches!(it.standing, Standing::Unchanged | Standing::Changed(_))
                && it.receipt_if_done().is_none_or(|receipt| receipt.written != journal.written())
        });
        let deepest = names(tables, |it| it.depths.as_ref().is_some_and(|it| *it.start() == depth));
        let shallow = names(tables, |it| it.depths.as_ref().is_some_and(|it| *it.end() < depth));
        let fresh = names(tables, |it| it.standing == Standing::Fresh);
        let other_secret = names(tables, |it| it.receipt_if_done().is_some_and(|receipt| receipt.secret != secret));
        if journal.read(|record| record.options.expect_fresh) && !masked_before.is_empty() {
            self.refuse(
                format!("--expect-fresh was given, but masked rows are in {}", list(&masked_before)),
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
            self.refuse(message, "bring the old secret back as `secret_file`, or restore all of the tables");
        }
    }
}
