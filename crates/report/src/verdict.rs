//! The sentence that says how a run stands.

use cassmask_model::text::count;
use cassmask_schemas::run::{Outcome, Run, State, Table};

use super::layout::seconds;

pub fn verdict(run: &Run) -> String {
    let subject = match &run.part {
        Some(part) => format!("The step {part}"),
        None => format!("Run {} of {}", run.id, run.job),
    };
    let tables = summarize_tables(run);

    if run.part.is_some() && run.state == State::Succeeded {
        let took = seconds(seconds_taken(run).unwrap_or(0.0));
        let backup = run.backup.as_deref().unwrap_or_default();
        return format!("{subject} succeeded in {took}, for the backup {backup}.");
    }

    match (run.state, &run.reason) {
        (State::Succeeded, _) if !run.left_all_masked() => {
            format!("{subject} masked nothing, since no rule masks any table: {tables}.")
        }
        (State::Succeeded, _) => {
            let took = seconds(seconds_taken(run).unwrap_or(0.0));
            format!("{subject} succeeded in {took}: {tables}.")
        }
        (State::Skipped, Some(reason)) => format!("{subject} was skipped: {reason}."),
        (State::Cancelled, Some(reason)) if run.output.is_some() => {
            format!("{subject} did not finish: {reason}. It goes on when it is run again.")
        }
        (State::Cancelled, Some(reason)) => {
            format!("{subject} did not finish: {reason}. {}", so_far(&tables))
        }
        (State::Failed, _) if run.output.is_some() => {
            format!("{subject} failed. Nothing was published.")
        }
        (State::Failed, _) => format!("{subject} failed. {}", so_far(&tables)),
        (State::Interrupted, _) if tables.is_empty() => format!("{subject} is interrupted."),
        (State::Interrupted, _) => format!("{subject} is interrupted: {tables}."),
        (state, _) => format!("{subject} is {state}."),
    }
}

/// Returns None for a run that has not ended.
pub fn seconds_taken(run: &Run) -> Option<f64> {
    let took = run.finished_at?.duration_since(run.started_at);
    Some(took.as_secs_f64())
}

/// Counts the tables by their outcome, as in "2 tables masked (10 rows), 1 table emptied".
fn summarize_tables(run: &Run) -> String {
    let mut outcomes = vec![
        (Outcome::Masked, "masked"),
        (Outcome::Emptied, "emptied"),
        (Outcome::StillMasked, "still masked"),
        (Outcome::Incomplete, "incomplete"),
    ];
    let is_copy = run.source.is_some();
    if is_copy {
        outcomes.push((Outcome::Kept, "kept as found"));
    }

    let (empty, others): (Vec<&Table>, Vec<&Table>) =
        run.tables.iter().partition(|table| table.is_found_empty());

    let mut clauses = Vec::new();
    for (outcome, words) in outcomes {
        let tables: Vec<_> = others
            .iter()
            .filter(|table| table.outcome == outcome)
            .collect();
        if tables.is_empty() {
            continue;
        }

        let mut clause = format!("{} {words}", count(tables.len(), "table"));
        if outcome == Outcome::Masked {
            let rows: u64 = tables.iter().map(|table| table.rows_masked).sum();
            clause += &format!(" ({})", count(rows, "row"));
        }
        clauses.push(clause);
    }

    if !empty.is_empty() {
        clauses.push(format!(
            "{} with no rows to mask",
            count(empty.len(), "table")
        ));
    }
    clauses.join(", ")
}

fn so_far(tables: &str) -> String {
    if tables.is_empty() {
        "No table was touched.".into()
    } else {
        format!("So far: {tables}.")
    }
}
