//! Decides, from receipts and a scan, which tables tonight's run has to mask.

use cassmask_core::{
    digest::Purpose,
    plan::Action,
    receipt::{Examiner, Standing},
};
use cassmask_schemas::{
    Finding,
    run::{Outcome, Step},
    text::list,
};

use super::{check::Checks, claim::Assignment, failure::Failure, pass::Pass, site::Site};
use crate::{cassandra::scan::Level, config::file::OnChanged};

const CHOICE: &str = "masked rows cannot be told from unmasked ones that were added, and masking twice breaks joins. Restore the table \
    and run again; or set `on_changed: keep` to leave it as it is; or `on_changed: mask` to mask every table once more. If you know \
    that it was restored, run with --assume-fresh";

async fn survey(site: &Site, assignment: &Assignment, rules: &str, secret: &str) -> Result<Standing, Failure> {
    let (plan, Some(receipt)) = (&assignment.plan, &assignment.earlier) else { return Ok(Standing::Fresh) };
    let timer = site.journal.step(Step::Check, Some(&plan.schema.name));
    let schema = if plan.action == Action::Empty { plan.schema.keys_only().into() } else { plan.schema.clone() };
    let source = site.table(&schema, &[], Level::LocalQuorum, &assignment.denied, None).await?;
    let pass = Pass {
        surveyor: Some(Examiner::new(receipt, &schema)),
        ..site.reading(&schema, source, receipt.salt, Purpose::Written)
    };
    let totals = site.run(pass, &timer).await?.totals;
    site.journal.table(&schema.name, |table| table.rows = totals.rows);
    Ok(match plan.action {
        Action::Empty if totals.rows == 0 && receipt.rules == rules && !receipt.incomplete => Standing::Indifferent,
        Action::Empty => Standing::Fresh,
        _ => receipt.decide(totals.digest, &totals.survey, rules, secret),
    })
}

impl Checks<'_> {
    /// The tables to work on. The others get their outcome.
    pub async fn choose(&mut self, assignments: Vec<Assignment>, secret: &str) -> Result<Vec<Assignment>, Failure> {
        let (journal, policy) = (&self.site.journal, self.job.file.on_changed);
        let (options, was_remasking) = journal.read(|record| (record.options, record.remasks));
        let (mut tables, mut other_secret) = (Vec::new(), Vec::new());
        for assignment in assignments {
            let name = assignment.plan.schema.name.clone();
            let (outcome, receipt) = (journal.outcome(&name), assignment.earlier.as_ref());
            let is_ours = matches!(outcome, Outcome::Masked | Outcome::Emptied)
                || receipt.is_some_and(|it| it.written == journal.written() && !it.incomplete);
            // It may have been restored or written to since this run finished it.
            let standing = match receipt.filter(|_| is_ours) {
                Some(own) => survey(self.site, &assignment, &own.rules, &own.secret).await?,
                None if options.assume_fresh || outcome == Outcome::Incomplete => Standing::Fresh,
                None => survey(self.site, &assignment, &assignment.plan.fingerprint, secret).await?,
            };
            if is_ours && matches!(standing, Standing::Unchanged | Standing::Indifferent) {
                journal.set_outcome(
                    &name,
                    if assignment.plan.action == Action::Empty { Outcome::Emptied } else { Outcome::Masked },
                );
                other_secret.extend(receipt.filter(|it| it.secret != secret).map(|_| name.to_string()));
                if receipt.is_some_and(|it| it.rules != assignment.plan.fingerprint) {
                    self.refuse(
                        format!("{name} is whole again, but masked by the rules as they were when it was staged"),
                        "restore it, and run the job again",
                    );
                }
            } else if outcome == Outcome::Incomplete && !is_ours {
                self.refuse(
                    format!(
                        "{name} is incomplete, and its claim is gone from {}",
                        cassmask_core::cql::name::LEDGER_TABLE
                    ),
                    "restore the table, then use `run abandon --force`",
                );
            } else {
                journal.set_outcome(&name, Outcome::Untouched);
                tables.push((assignment, standing));
            }
        }
        let those = |wanted: fn(Standing) -> bool| -> Vec<String> {
            let masked = tables.iter().filter(|(it, standing)| it.plan.action == Action::Mask && wanted(*standing));
            masked.map(|(it, _)| it.plan.schema.name.to_string()).collect()
        };
        let (fresh, changed) = (those(|it| it == Standing::Fresh), those(|it| matches!(it, Standing::Changed(_))));
        let masked = those(|it| matches!(it, Standing::Unchanged | Standing::Changed(_)));
        let remasks = was_remasking || (policy == OnChanged::Mask && !changed.is_empty());
        if options.expect_fresh && !masked.is_empty() {
            self.refuse(
                format!("--expect-fresh was given, but masked rows are in {}", list(&masked)),
                "check that the restore has finished, and has replaced every table",
            );
        } else if remasks && !fresh.is_empty() {
            let message = format!(
                "`on_changed: mask` would mask {} a second time and {} only once, so they would no longer join",
                list(&masked),
                list(&fresh)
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
        journal.update(|record| record.remasks = remasks && self.refusal().is_none());
        let mut chosen = Vec::new();
        for (mut assignment, standing) in tables {
            let (name, earlier) = (assignment.plan.schema.name.clone(), assignment.earlier.as_ref());
            match standing {
                Standing::Fresh if earlier.is_some_and(|it| it.secret != secret && it.evidence.changed) => {
                    self.findings.push(Finding::warning(format!(
                        "{name} was last masked under another secret, so its values will differ from then"
                    )));
                    chosen.push(assignment);
                }
                Standing::Fresh => chosen.push(assignment),
                Standing::Indifferent if options.expect_fresh => chosen.push(assignment),
                Standing::Unchanged | Standing::Changed(_) if remasks => {
                    assignment.is_remasked = true;
                    chosen.push(assignment);
                }
                Standing::Unchanged | Standing::Indifferent => {
                    if earlier.is_some_and(|it| it.depth > 1) && !fresh.is_empty() {
                        self.refuse(
                            format!("{name} has been masked more than once, so {} would not join it", list(&fresh)),
                            "restore all of the tables",
                        );
                    }
                    journal.set_outcome(&name, Outcome::StillMasked);
                }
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
}
