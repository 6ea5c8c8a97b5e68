//! Follows a run to its end, and says how it went.

use std::time::Instant;

use cassmask_model::text::{count, grouped, printable};
use cassmask_schemas::{
    Code, Duration, Error, Finding,
    run::{Outcome, Progress, Run, State, Wait},
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    Context,
    output::{bullets, paragraphs, seconds},
};

const FRAME: std::time::Duration = std::time::Duration::from_millis(250);
/// Off a terminal, a line is printed this often.
const LINE_EVERY: std::time::Duration = std::time::Duration::from_secs(5);
/// What a shell reports for a command that Ctrl-C ended.
const DETACHED: u8 = 130;

pub fn detach(run: &Run, context: &Context) -> Result<u8, Error> {
    context.output.show(run, |run| {
        format!(
            "Run {0} of {1} goes on; `cassmaskctl run wait {0}` follows it.",
            run.id, run.job
        )
    })
}

/// Returns the run when it has ended, or else the exit code for having stopped waiting.
pub async fn wait(
    mut run: Run,
    timeout: Option<Duration>,
    context: &Context,
) -> Result<Result<Run, u8>, Error> {
    let bar = if context.output.json {
        ProgressBar::hidden()
    } else {
        ProgressBar::new(1000)
    };
    bar.set_style(
        ProgressStyle::with_template("{bar:24} {wide_msg}").unwrap_or(ProgressStyle::default_bar()),
    );
    let (started, mut printed, mut interrupt) = (
        Instant::now(),
        Instant::now(),
        std::pin::pin!(tokio::signal::ctrl_c()),
    );
    let ended = loop {
        if !run.state.is_active() {
            break Ok(());
        }
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout.0) {
            break Err(Code::Timeout.exit_code());
        }
        let words = run
            .progress
            .as_ref()
            .map_or("queued behind another run".into(), describe);
        bar.set_position(
            run.progress
                .as_ref()
                .map_or(0, |it| (it.fraction * 1000.0) as u64),
        );
        bar.set_message(printable(&words));
        if bar.is_hidden() && printed.elapsed() > LINE_EVERY {
            printed = Instant::now();
            context.output.say(words);
        }
        tokio::select! {
            next = context.client.call(Wait { id: run.id.clone(), timeout: Some(Duration(FRAME)) }) => run = next.inspect_err(|_| bar.finish_and_clear())?,
            _ = &mut interrupt => break Err(DETACHED),
        }
    };
    bar.finish_and_clear();
    match ended {
        Ok(()) => Ok(Ok(run)),
        Err(code) => detach(&run, context).map(|_| Err(code)),
    }
}

pub async fn to_the_end(
    run: Run,
    timeout: Option<Duration>,
    context: &Context,
) -> Result<u8, Error> {
    wait(run, timeout, context)
        .await?
        .map_or_else(Ok, |run| conclude(&run, context))
}

pub fn conclude(run: &Run, context: &Context) -> Result<u8, Error> {
    let Context { output, .. } = context;
    output.findings(run.findings.iter().filter(|it| !it.is_error()));
    if let Some(error) = &run.error {
        let errors: Vec<Finding> = run
            .findings
            .iter()
            .filter(|it| it.is_error() && run.state == State::Failed)
            .cloned()
            .collect();
        output.explain(&Error {
            findings: errors,
            ..error.clone()
        });
    }
    output.show(run, |run| {
        paragraphs([
            verdict(run),
            bullets("Original values may remain in:", &run.may_remain),
        ])
    })?;
    Ok(match (&run.error, run.state) {
        (Some(error), _) => error.code.exit_code(),
        (None, State::Cancelled) => Code::Failed.exit_code(),
        (None, _) => 0,
    })
}

pub fn verdict(run: &Run) -> String {
    let those = |outcome| {
        run.tables
            .iter()
            .filter(move |table| table.outcome == outcome && !table.is_found_empty())
    };
    let of = format!("Run {} of {}", run.id, run.job);
    let deeds = [
        (Outcome::Masked, "masked"),
        (Outcome::Emptied, "emptied"),
        (Outcome::StillMasked, "still masked"),
        (Outcome::Incomplete, "incomplete"),
    ];
    let copied = run
        .source
        .as_ref()
        .map(|_| (Outcome::Kept, "kept as found"));
    let deed = |(outcome, words): (Outcome, &str)| {
        let rows = those(outcome).map(|table| table.rows_masked).sum::<u64>();
        let rows = if outcome == Outcome::Masked {
            format!(" ({})", count(rows, "row"))
        } else {
            String::new()
        };
        those(outcome)
            .next()
            .map(|_| format!("{} {words}{rows}", count(those(outcome).count(), "table")))
    };
    let mut deeds: Vec<String> = deeds.into_iter().chain(copied).filter_map(deed).collect();
    let empty = run
        .tables
        .iter()
        .filter(|table| table.is_found_empty())
        .count();
    if empty > 0 {
        deeds.push(format!("{} with no rows to mask", count(empty, "table")));
    }
    let deeds = deeds.join(", ");

    let took = run
        .finished_at
        .map_or(0.0, |at| at.duration_since(run.started_at).as_secs_f64());
    match (run.state, &run.reason) {
        (State::Succeeded, _) if !run.left_all_masked() => {
            format!("{of} masked nothing, since no rule masks any table: {deeds}.")
        }
        (State::Succeeded, _) => format!("{of} succeeded in {}: {deeds}.", seconds(took)),
        (State::Skipped, Some(reason)) => format!("{of} was skipped: {reason}."),
        (State::Cancelled, Some(reason)) => {
            format!("{of} did not finish: {reason}. {}", so_far(&deeds))
        }
        (State::Failed, _) => format!("{of} failed. {}", so_far(&deeds)),
        (State::Interrupted, _) if deeds.is_empty() => format!("{of} is interrupted."),
        (State::Interrupted, _) => format!("{of} is interrupted: {deeds}."),
        (state, _) => format!("{of} is {state}."),
    }
}

fn so_far(deeds: &str) -> String {
    if deeds.is_empty() {
        "No table was touched.".into()
    } else {
        format!("So far: {deeds}.")
    }
}

pub fn describe(progress: &Progress) -> String {
    let mut words = progress
        .table
        .as_ref()
        .map_or(progress.step.to_string(), |table| {
            format!("{} {table}", progress.step)
        });
    if progress.rows > 0 {
        words += &format!(
            ": {}, {}/s",
            count(progress.rows, "row"),
            grouped(progress.rows_per_second)
        );
        words.extend(
            progress
                .seconds_left
                .map(|left| format!(", {} left", Duration::seconds(left))),
        );
    }
    words.extend(
        progress
            .waiting_for
            .as_ref()
            .map(|cause| format!("; waiting for {cause}")),
    );
    words
}
