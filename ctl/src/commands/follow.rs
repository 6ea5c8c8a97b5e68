//! Follows a run to its end, and says how it went.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use cassmask_model::text::printable;
use cassmask_schemas::{
    Code, Duration as WireDuration, Error,
    run::{Run, State, Wait},
};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::ctrl_c;

use crate::{context::Context, exit, output::Output, render};

const REDRAW_EVERY: Duration = Duration::from_millis(250);
/// Off a terminal, a line is printed this often.
const LINE_EVERY: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;

pub enum Waited {
    RunEnded,
    /// The timeout passed or the user pressed Ctrl-C. The run goes on.
    GaveUp {
        exit_code: u8,
    },
}

pub async fn to_the_end(
    mut run: Run,
    timeout: Option<WireDuration>,
    context: &Context,
) -> Result<u8, Error> {
    match wait(&mut run, timeout, context).await? {
        Waited::RunEnded => conclude(&run, context),
        Waited::GaveUp { exit_code } => Ok(exit_code),
    }
}

/// Keeps `run` up to date, and shows its progress meanwhile.
pub async fn wait(
    run: &mut Run,
    timeout: Option<WireDuration>,
    context: &Context,
) -> Result<Waited, Error> {
    let mut display = ProgressDisplay::new(&context.output);
    let waited = poll(run, timeout, &mut display, context).await;
    display.clear();

    let waited = waited?;
    if let Waited::GaveUp { .. } = waited {
        context.output.show(run, &render::run::goes_on(run))?;
    }
    Ok(waited)
}

async fn poll(
    run: &mut Run,
    timeout: Option<WireDuration>,
    display: &mut ProgressDisplay<'_>,
    context: &Context,
) -> Result<Waited, Error> {
    let started = Instant::now();
    let mut interrupt = pin!(ctrl_c());

    while run.state.is_active() {
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout.0) {
            let exit_code = Code::Timeout.exit_code();
            return Ok(Waited::GaveUp { exit_code });
        }
        display.update(run);

        let request = Wait {
            id: run.id.clone(),
            timeout: Some(WireDuration(REDRAW_EVERY)),
        };
        tokio::select! {
            reply = context.client.call(request) => *run = reply?,
            // Without a daemon there is nothing to leave the run to, so Ctrl-C cancels it instead.
            _ = &mut interrupt, if context.client.has_daemon() => {
                return Ok(Waited::GaveUp { exit_code: exit::DETACHED });
            }
        }
    }
    Ok(Waited::RunEnded)
}

/// Prints how a run has ended, and returns the exit code for that.
pub fn conclude(run: &Run, context: &Context) -> Result<u8, Error> {
    let output = &context.output;
    let (errors, warnings): (Vec<_>, Vec<_>) = run
        .findings
        .iter()
        .cloned()
        .partition(|finding| finding.is_error());

    output.findings(&warnings);
    if let Some(error) = &run.error {
        let findings = if run.state == State::Failed {
            errors
        } else {
            Vec::new()
        };
        output.explain(&Error {
            findings,
            ..error.clone()
        });
    }
    output.show(run, &render::run::conclusion(run))?;

    match &run.error {
        Some(error) => Ok(error.code.exit_code()),
        None if run.state == State::Cancelled => Ok(Code::Failed.exit_code()),
        None => Ok(exit::SUCCESS),
    }
}

/// A bar on a terminal, and a line now and then elsewhere.
struct ProgressDisplay<'a> {
    output: &'a Output,
    bar: ProgressBar,
    last_line: Instant,
}

impl<'a> ProgressDisplay<'a> {
    fn new(output: &'a Output) -> Self {
        let bar = if output.json {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(BAR_STEPS)
        };
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}");
        bar.set_style(style.unwrap_or(ProgressStyle::default_bar()));

        Self {
            output,
            bar,
            last_line: Instant::now(),
        }
    }

    fn update(&mut self, run: &Run) {
        let progress = run.progress.as_ref();
        let fraction = progress.map_or(0.0, |progress| progress.fraction);
        let text = match progress {
            Some(progress) => render::run::progress(progress),
            None => "queued behind another run".into(),
        };

        self.bar.set_position((fraction * BAR_STEPS as f64) as u64);
        self.bar.set_message(printable(&text));

        if self.bar.is_hidden() && self.last_line.elapsed() > LINE_EVERY {
            self.last_line = Instant::now();
            self.output.say(text);
        }
    }

    fn clear(self) {
        self.bar.finish_and_clear();
    }
}
