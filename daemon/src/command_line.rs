//! The daemon's arguments, and what it prints when it does not go on to serve.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use cassmask_model::{Finding, text};
use cassmask_rules::ruleset;
use cassmask_schemas::{Code, Error};
use clap::{CommandFactory, Parser, ValueEnum};
use clap_mangen::Man;
use tracing::level_filters::LevelFilter;

use crate::{
    config::{self, Config},
    rpc,
    runs::on_finish,
};

/// Masks personal data in Apache Cassandra on a schedule, and manages its partition denylist.
#[derive(Parser)]
#[command(
    version,
    before_help = "Example:\n  cassmaskd --config /etc/cassmask/config.yaml --check"
)]
pub struct Arguments {
    /// The configuration file
    #[arg(
        long,
        short,
        value_name = "FILE",
        default_value = "/etc/cassmask/config.yaml"
    )]
    pub config: PathBuf,

    /// Check the configuration and its rulesets, without contacting a cluster, and exit
    #[arg(long)]
    pub check: bool,

    /// How much to log: error, warn, info or debug
    #[arg(
        long,
        env = "CASSMASK_LOG",
        value_name = "LEVEL",
        default_value = "info"
    )]
    pub log: LevelFilter,

    /// Print a reference document, and exit
    #[arg(long, value_name = "WHAT", conflicts_with = "check")]
    pub print: Option<Reference>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Reference {
    Openrpc,
    ConfigSchema,
    RulesetSchema,
    Configuration,
    Masks,
    Man,
}

/// Carries out `--print`.
pub fn print(document: Reference) -> ExitCode {
    let mut out = io::stdout();
    let written = match document {
        Reference::Openrpc => writeln!(out, "{:#}", rpc::openrpc()),
        Reference::ConfigSchema => writeln!(out, "{:#}", config::reference::json_schema()),
        Reference::RulesetSchema => writeln!(out, "{:#}", ruleset::reference::json_schema()),
        Reference::Configuration => write!(out, "{}", config::reference::markdown()),
        Reference::Masks => write!(out, "{}", ruleset::reference::markdown()),
        Reference::Man => Man::new(Arguments::command()).render(&mut out),
    };

    match written {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

/// Carries out `--check`.
pub fn check(config: &Config) -> ExitCode {
    let mut findings = Vec::new();
    for job in config.jobs.values() {
        findings.extend_from_slice(&job.rules.findings);
    }
    findings.extend(config.jobs.values().filter_map(on_finish::check));

    if !findings.iter().any(Finding::is_error) {
        let clusters = text::count(config.clusters.len(), "cluster");
        let jobs = text::count(config.jobs.len(), "job");
        println!("The configuration is valid: {clusters}, {jobs}.");
    }
    report(&findings, Code::Usage)
}

/// Prints the findings. The exit code is that of `code` if any of them is an error.
pub fn report(findings: &[Finding], code: Code) -> ExitCode {
    for finding in findings {
        eprintln!("{}", text::printable(&finding.to_string()));
    }

    if findings.iter().any(Finding::is_error) {
        code.exit_code().into()
    } else {
        ExitCode::SUCCESS
    }
}

/// Prints the error that kept the daemon from starting.
pub fn report_error(error: Error) -> ExitCode {
    let finding = Finding {
        hint: error.hint,
        ..Finding::error(error.message)
    };
    report(&[finding], error.code)
}
