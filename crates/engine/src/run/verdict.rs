//! The state in which a run ends.

use cassmask_model::{Code, Error, text::list};
use jiff::Timestamp;

use super::{
    record::{RunRecord, STAGING_LIFETIME},
    report::{Outcome, Run, State},
};
use crate::failure::{Cause, Failure};

const GOES_ON: &str =
    "the daemon goes on by itself as soon as it can; without one, run the job again";

enum Verdict {
    Succeeded,
    Skipped(String),
    Cancelled(String),
    Failed(Error),
    Interrupted(Error),
}

impl Verdict {
    fn state(&self) -> State {
        match self {
            Self::Succeeded => State::Succeeded,
            Self::Skipped(_) => State::Skipped,
            Self::Cancelled(_) => State::Cancelled,
            Self::Failed(_) => State::Failed,
            Self::Interrupted(_) => State::Interrupted,
        }
    }
}

/// Whether the run has changed any table.
pub fn is_touched(record: &RunRecord) -> bool {
    record.run.tables.iter().any(|table| {
        matches!(
            table.outcome,
            Outcome::Incomplete | Outcome::Masked | Outcome::Emptied
        )
    })
}

/// Writes the end of the run into its record.
pub fn conclude(record: &mut RunRecord, result: Result<(), Failure>) {
    let verdict = judge(record, result);

    let run = &mut record.run;
    run.state = verdict.state();
    run.reason = None;
    run.error = None;
    run.finished_at = Some(Timestamp::now());

    match verdict {
        Verdict::Succeeded => {}
        Verdict::Skipped(reason) | Verdict::Cancelled(reason) => run.reason = Some(reason),
        Verdict::Failed(error) | Verdict::Interrupted(error) => run.error = Some(error),
    }
}

fn judge(record: &RunRecord, result: Result<(), Failure>) -> Verdict {
    if record.awaits_staged_rows() {
        return incomplete(&record.run, result);
    }
    if let Err(failure) = &result
        && failure.cause == Cause::Transient
        && has_work_to_finish(record)
    {
        return unfinished(record, failure);
    }
    if !record.lost_writes.is_empty() {
        return lost_write(record);
    }

    match result {
        Ok(()) => finished(record),
        Err(failure) => stopped(record, failure),
    }
}

/// Whether what the run has left in the cluster will be finished, and not rolled back.
/// How the run ends is not known until then.
fn has_work_to_finish(record: &RunRecord) -> bool {
    let is_in_place = record.run.source.is_none();
    let means_to_truncate = record.has_truncate_intent && record.cancelled_intents.is_empty();
    let is_past_rollback = is_touched(record) || means_to_truncate;
    let is_recent = Timestamp::now().duration_since(record.run.started_at) < STAGING_LIFETIME;

    let goes_on = if is_in_place {
        is_past_rollback
    } else {
        record.is_copied || is_recent
    };
    goes_on && !record.stagings.is_empty()
}

/// The names of the tables with this outcome, as a list for a message.
fn tables_with(run: &Run, outcome: Outcome) -> String {
    let tables = run.tables.iter().filter(|table| table.outcome == outcome);
    list(tables.map(|table| &table.name))
}

fn incomplete(run: &Run, result: Result<(), Failure>) -> Verdict {
    let failure = match result {
        Err(failure) => failure,
        Ok(()) => Failure::permanent("its rules no longer mask it".into(), "use `run abandon`"),
    };
    let hint = match failure.cause {
        Cause::Permanent => failure.error.hint.unwrap_or(format!(
            "remove the cause, then use `cassmaskctl run resume {}`",
            run.id
        )),
        Cause::Transient | Cause::Cancelled => GOES_ON.into(),
    };

    let tables = tables_with(run, Outcome::Incomplete);
    let message = format!(
        "{}. Incomplete, with the masked rows kept in staging: {tables}",
        failure.error.message
    );
    Verdict::Interrupted(Error::new(Code::Incomplete, message).hint(hint))
}

fn unfinished(record: &RunRecord, failure: &Failure) -> Verdict {
    let state = if record.is_uncommitted_copy() {
        "No table was touched"
    } else {
        "No table is incomplete"
    };
    let message = format!(
        "{}. {state}, but the run has yet to finish",
        failure.error.message
    );
    Verdict::Interrupted(Error::new(Code::Incomplete, message).hint(GOES_ON))
}

fn lost_write(record: &RunRecord) -> Verdict {
    let message = format!(
        "a write to {} came in the instant before TRUNCATE, and is not among the masked rows",
        list(&record.lost_writes)
    );
    let hint = "the snapshot that TRUNCATE wrote, unless auto_snapshot is off, is kept: \
        it has that write, and every unmasked row. Stop whatever writes to the table, \
        take what you need from the snapshot, and clear it";
    Verdict::Failed(Error::new(Code::Failed, message).hint(hint))
}

fn stopped(record: &RunRecord, failure: Failure) -> Verdict {
    if failure.cause == Cause::Cancelled {
        let reason = record.run.reason.as_deref().unwrap_or("it was cancelled");
        return Verdict::Cancelled(reason.into());
    }

    let mut error = *failure.error;
    // A code such as `Refused` would tell the user that nothing was changed.
    if is_touched(record) {
        error.code = Code::Failed;
    }
    Verdict::Failed(error)
}

fn finished(record: &RunRecord) -> Verdict {
    let run = &record.run;

    let changed = tables_with(run, Outcome::Changed);
    if !changed.is_empty() {
        let mut reason = format!("changed since they were masked, and kept as they are: {changed}");
        let masked = tables_with(run, Outcome::Masked);
        if !masked.is_empty() {
            reason += &format!("; fresh, and now masked: {masked}");
        }
        return Verdict::Skipped(reason);
    }

    if record.was_published {
        Verdict::Skipped("the output holds this masked backup already".into())
    } else if is_touched(record) || run.source.is_some() {
        Verdict::Succeeded
    } else if tables_with(run, Outcome::StillMasked).is_empty() {
        Verdict::Skipped("no rule masks any table".into())
    } else if run.found_no_rows() {
        Verdict::Skipped("every table that has a rule is empty".into())
    } else {
        Verdict::Skipped("every table is still masked".into())
    }
}
