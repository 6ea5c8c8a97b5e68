//! The grammar of `run`.

use cassmask_schemas::Duration;
use clap::{Subcommand, ValueEnum};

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
        format: ReportFormat,
        /// The same as `--format html`
        #[arg(long, conflicts_with_all = ["format", "json"])]
        html: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Html,
}
