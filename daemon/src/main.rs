//! cassmaskd: masks personal data in Apache Cassandra, and manages its partition denylist.

mod app;
mod config;
mod denylist;
mod doctor;
mod logging;
mod metrics;
mod on_finish;
mod rpc;
mod runs;
mod schedule;
mod scheduler;
mod status;
mod store;
mod wire;

use std::{io::Write, path::PathBuf, process::ExitCode};

use cassmask_model::{Finding, text};
use cassmask_rules::ruleset::reference;
use cassmask_schemas::Code;
use clap::{CommandFactory, Parser, ValueEnum};
use config::Config;

/// Rows are made on one thread and freed on another, which costs the system's allocator dearly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Masks personal data in Apache Cassandra on a schedule, and manages its partition denylist.
#[derive(Parser)]
#[command(
    version,
    before_help = "Example:\n  cassmaskd --config /etc/cassmask/config.yaml --check"
)]
struct Arguments {
    /// The configuration file
    #[arg(
        long,
        short,
        value_name = "FILE",
        default_value = "/etc/cassmask/config.yaml"
    )]
    config: PathBuf,
    /// Check the configuration and its rulesets, without contacting a cluster, and exit
    #[arg(long)]
    check: bool,
    /// How much to log: error, warn, info or debug
    #[arg(
        long,
        env = "CASSMASK_LOG",
        value_name = "LEVEL",
        default_value = "info"
    )]
    log: tracing::level_filters::LevelFilter,
    /// Print a reference document, and exit
    #[arg(long, value_name = "WHAT", conflicts_with = "check")]
    print: Option<Reference>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Reference {
    Openrpc,
    ConfigSchema,
    RulesetSchema,
    Configuration,
    Masks,
    Man,
}

fn print(what: Reference) -> std::io::Result<()> {
    let mut out = std::io::stdout();
    match what {
        Reference::Openrpc => writeln!(out, "{:#}", rpc::openrpc()),
        Reference::ConfigSchema => writeln!(out, "{:#}", config::reference::json_schema()),
        Reference::RulesetSchema => writeln!(out, "{:#}", reference::json_schema()),
        Reference::Configuration => write!(out, "{}", config::reference::markdown()),
        Reference::Masks => write!(out, "{}", reference::markdown()),
        Reference::Man => clap_mangen::Man::new(Arguments::command()).render(&mut out),
    }
}

fn report(findings: &[Finding], code: Code) -> ExitCode {
    findings
        .iter()
        .for_each(|finding| eprintln!("{}", text::printable(&finding.to_string())));
    if findings.iter().any(Finding::is_error) {
        code.exit_code().into()
    } else {
        ExitCode::SUCCESS
    }
}

fn check(config: &Config) -> ExitCode {
    let mut findings: Vec<Finding> = config
        .jobs
        .values()
        .flat_map(|job| job.rules.findings.clone())
        .collect();
    findings.extend(config.jobs.values().filter_map(on_finish::check));
    if !findings.iter().any(Finding::is_error) {
        println!(
            "The configuration is valid: {}, {}.",
            text::count(config.clusters.len(), "cluster"),
            text::count(config.jobs.len(), "job")
        );
    }
    report(&findings, Code::Usage)
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(what) = arguments.print {
        return ExitCode::from(u8::from(print(what).is_err()));
    }
    let (config, files) = match Config::load(&arguments.config) {
        (Ok(config), _) if arguments.check => return check(&config),
        (Ok(config), files) => (config, files),
        (Err(findings), _) => return report(&findings, Code::Usage),
    };
    logging::start(arguments.log);
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => {
            return report(
                &[Finding::error(format!("cannot start threads: {error}"))],
                Code::Internal,
            );
        }
    };
    let result = runtime.block_on(app::run(&arguments.config, config, files));
    // What is still going has been dropped at a safe point, and need not be waited for.
    std::mem::forget(runtime);
    result.map_or_else(
        |error| {
            report(
                &[Finding {
                    hint: error.hint,
                    ..Finding::error(error.message)
                }],
                error.code,
            )
        },
        |()| ExitCode::SUCCESS,
    )
}
