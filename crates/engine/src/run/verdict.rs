//! The state in which a run ends.

use cassmask_model::{Code, Error, text::list};
use jiff::Timestamp;

use super::{
    record::RunRecord,
    report::{Outcome, Run, State},
};
use crate::failure::{Cause, Failure};

const GOES_ON: &str = "the daemon goes on by itself as soon as it can";

enum Verdict {
    Succeeded,
    Skipped(String),
    Cancelled(String),
    Failed(Error),
    Interrupted(Error),
}

pub fn is_touched(record: &RunRecord) -> bool {
    let is_touched = |outcome| {
        matches!(
            outcome,
            Outcome::Incomplete | Outcome::Masked | Outcome::Emptied
        )
    };
    record
        .run
        .tables
        .iter()
        .any(|table| is_touched(table.outcome))
}

/// Writes the end of the run into its record.
pub fn conclude(record: &mut RunRecord, result: Result<(), Failure>) {
    let (state, reason, error) = match judge(record, result) {
        Verdict::Succeeded => (State::Succeeded, None, None),
        Verdict::Skipped(reason) => (State::Skipped, Some(reason), None),
        Verdict::Cancelled(reason) => (State::Cancelled, Some(reason), None),
        Verdict::Failed(error) => (State::Failed, None, Some(error)),
        Verdict::Interrupted(error) => (State::Interrupted, None, Some(error)),
    };

    let run = &mut record.run;
    run.state = state;
    run.reason = reason;
    run.error = error;
    run.finished_at = Some(Timestamp::now());
}

fn judge(record: &RunRecord, result: Result<(), Failure>) -> Verdict {
    let run = &record.run;
    match result {
        _ if record.awaits_staged_rows() => incomplete(run, result),
        Err(failure) if failure.cause == Cause::Transient && has_work_to_finish(record) => {
            let message = format!(
                "{}. No table is incomplete, but the run has yet to finish",
                failure.error.message
            );
            Verdict::Interrupted(Error::new(Code::Incomplete, message).hint(GOES_ON))
        }
        _ if !record.lost_writes.is_empty() => lost_write(record),
        Err(failure) if failure.cause == Cause::Cancelled => {
            Verdict::Cancelled(run.reason.clone().unwrap_or("it was cancelled".into()))
        }
        Err(Failure { error, .. }) if is_touched(record) => Verdict::Failed(Error {
            code: Code::Failed,
            ..*error
        }),
        Err(Failure { error, .. }) => Verdict::Failed(*error),
        Ok(()) => finished(record),
    }
}

/// Whether what the run has left in the cluster will be finished, and not rolled back. Its end is not known till then.
fn has_work_to_finish(record: &RunRecord) -> bool {
    let is_in_place = record.run.source.is_none();
    let is_armed = record.has_armed && record.spared.is_empty();
    let goes_on = record.is_copied || (is_in_place && (is_touched(record) || is_armed));
    goes_on && !record.stagings.is_empty()
}

fn tables_with(run: &Run, outcome: Outcome) -> String {
    list(
        run.tables
            .iter()
            .filter(|table| table.outcome == outcome)
            .map(|table| &table.name),
    )
}

fn incomplete(run: &Run, result: Result<(), Failure>) -> Verdict {
    let failure = result.err().unwrap_or_else(|| {
        Failure::permanent("its rules no longer mask it".into(), "use `run abandon`")
    });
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

fn lost_write(record: &RunRecord) -> Verdict {
    let message = format!(
        "a write to {} came in the instant before TRUNCATE, and is not among the masked rows",
        list(&record.lost_writes)
    );
    let hint = "the snapshot that TRUNCATE wrote, unless auto_snapshot is off, is kept: it has that write, and every \
        unmasked row. Stop whatever writes to the table, take what you need from the snapshot, and clear it";
    Verdict::Failed(Error::new(Code::Failed, message).hint(hint))
}

fn finished(record: &RunRecord) -> Verdict {
    let run = &record.run;

    let changed = tables_with(run, Outcome::Changed);
    if !changed.is_empty() {
        let masked = tables_with(run, Outcome::Masked);
        let others = if masked.is_empty() {
            masked
        } else {
            format!("; fresh, and now masked: {masked}")
        };
        return Verdict::Skipped(format!(
            "changed since they were masked, and kept as they are: {changed}{others}"
        ));
    }

    if is_touched(record) || run.source.is_some() {
        Verdict::Succeeded
    } else if tables_with(run, Outcome::StillMasked).is_empty() {
        Verdict::Skipped("no rule masks any table".into())
    } else if run.found_no_rows() {
        Verdict::Skipped("every table that has a rule is empty".into())
    } else {
        Verdict::Skipped("every table is still masked".into())
    }
}
