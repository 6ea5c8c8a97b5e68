//! `run`.

use cassmask_model::text::grouped;
use cassmask_schemas::{
    Duration, Error,
    run::{self, Run, State},
};
use clap::{Subcommand, ValueEnum};

use crate::{
    Context, follow,
    output::{bullets, or_dash, paragraphs, seconds, table, time},
    report,
};

#[derive(Subcommand)]
#[command(before_help = "Example:\n  cassmaskctl run report 12 --format html > report.html")]
pub enum Command {
    /// List runs, newest first
    List {
        /// Only this job's
        #[arg(long)]
        job: Option<String>,
        /// How many, up to 1000
        #[arg(long, default_value_t = 20)]
        limit: usize,
        /// Only those older than this run
        #[arg(long, value_name = "RUN")]
        before: Option<String>,
    },
    /// Show a run as it stands, and what it is waiting for
    Show {
        /// The run's id
        run: String,
    },
    /// Wait for a run to end, and exit as `job run` would
    Wait {
        /// The run's id
        run: String,
        /// Stop waiting after this long
        #[arg(long, value_name = "DURATION")]
        timeout: Option<Duration>,
    },
    /// Stop a run. A table that is already truncated is finished first
    Cancel {
        /// The run's id
        run: String,
    },
    /// Go on with an interrupted run
    Resume {
        /// The run's id
        run: String,
        /// Discard whatever others wrote to an incomplete table
        #[arg(long)]
        force: bool,
    },
    /// Give up an interrupted run, and drop its staging
    Abandon {
        /// The run's id
        run: String,
        /// Although staging may be the only copy of some rows
        #[arg(long)]
        force: bool,
    },
    /// Print the evidence of a run. It holds no cell value
    Report {
        /// The run's id
        run: String,
        /// With `html`, one page that needs no other file
        #[arg(long, default_value = "text")]
        format: Format,
        /// The same as `--format html`
        #[arg(long, conflicts_with_all = ["format", "json"])]
        html: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Html,
}

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    let Context { client, output, .. } = context;
    match command {
        Command::List { job, limit, before } => output.show(
            &client
                .call(run::List {
                    job,
                    limit: Some(limit),
                    before,
                })
                .await?,
            |runs| history(runs),
        ),
        Command::Show { run } => output.show(&client.call(run::Show { id: run }).await?, details),
        Command::Wait { run, timeout } => {
            follow::to_the_end(client.call(run::Show { id: run }).await?, timeout, context).await
        }
        Command::Cancel { run } => {
            match follow::wait(client.call(run::Cancel { id: run }).await?, None, context).await? {
                Ok(run) if run.state == State::Interrupted => follow::conclude(&run, context),
                Ok(run) => output.show(&run, follow::verdict),
                Err(code) => Ok(code),
            }
        }
        Command::Resume { run, force } => {
            follow::to_the_end(
                client.call(run::Resume { id: run, force }).await?,
                None,
                context,
            )
            .await
        }
        Command::Abandon { run, force } => output.show(
            &client.call(run::Abandon { id: run, force }).await?,
            |run| {
                paragraphs([
                    follow::verdict(run),
                    bullets("Left in place:", &run.may_remain),
                ])
            },
        ),
        Command::Report { run, format, html } => {
            let run = client.call(run::Report { id: run }).await?;
            match if html { Format::Html } else { format } {
                Format::Text => output.show(&run, report::text),
                Format::Json => crate::Output { json: true }.show(&run, report::text),
                Format::Html => output.show(&run, report::html),
            }
        }
    }
}

fn history(runs: &[Run]) -> String {
    let row = |run: &Run| {
        let took = run
            .finished_at
            .map(|at| seconds(at.duration_since(run.started_at).as_secs_f64()));
        let note = run
            .error
            .as_ref()
            .map(|error| &error.message)
            .or(run.reason.as_ref())
            .map_or(String::new(), |note| note.chars().take(80).collect());
        [
            run.id.clone(),
            run.job.clone(),
            run.state.to_string(),
            time(run.started_at),
            or_dash(took),
            run.started_by.clone(),
            note,
        ]
    };
    if runs.is_empty() {
        "There are no runs.".into()
    } else {
        table(
            ["RUN", "JOB", "STATE", "STARTED", "TOOK", "BY", "NOTE"],
            runs.iter().map(row),
        )
    }
}

pub fn details(run: &Run) -> String {
    let from = run
        .source
        .as_ref()
        .map_or(String::new(), |source| format!(", from {source}"));
    let heading = format!(
        "{}\n{}/{}{from}, started {} by {}",
        follow::verdict(run),
        run.cluster,
        run.keyspace,
        time(run.started_at),
        run.started_by
    );
    let row = |it: &run::Table| {
        let is_counted = it.rows > 0 || it.seconds_incomplete > 0.0;
        let if_masked = |number: u64| {
            or_dash((is_counted && it.outcome == run::Outcome::Masked).then(|| grouped(number)))
        };
        [
            it.name.clone(),
            it.outcome.to_string(),
            or_dash(is_counted.then(|| grouped(it.rows))),
            if_masked(it.rows_masked),
            if_masked(it.rows_exempt()),
            if_masked(it.rows_dropped),
            if_masked(it.cells_equal),
            or_dash((it.seconds_incomplete > 0.0).then(|| seconds(it.seconds_incomplete))),
        ]
    };
    let cause = run
        .error
        .clone()
        .filter(|error| error.findings.is_empty())
        .map(Error::into_finding);
    paragraphs([
        heading,
        run.progress
            .as_ref()
            .map(|progress| format!("Now: {}", follow::describe(progress)))
            .unwrap_or_default(),
        cause
            .iter()
            .chain(&run.findings)
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\n"),
        if run.tables.is_empty() {
            String::new()
        } else {
            table(
                [
                    "TABLE",
                    "OUTCOME",
                    "ROWS",
                    "MASKED",
                    "EXEMPT",
                    "DROPPED",
                    "EQUAL CELLS",
                    "INCOMPLETE FOR",
                ],
                run.tables.iter().map(row),
            )
        },
        if run.steps.is_empty() {
            String::new()
        } else {
            table(
                ["STEP", "TIME"],
                run.steps
                    .iter()
                    .map(|it| [it.step.to_string(), seconds(it.seconds)]),
            )
        },
        bullets("Erased:", &run.erased),
        bullets("Original values may remain in:", &run.may_remain),
    ])
}
