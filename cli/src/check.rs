//! `check`: holds a ruleset against a schema in CQL, with no cluster.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use cassmask_engine::{
    job::{Rules, Unlisted},
    preflight::offline,
};
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, name, script::Script},
    suggest,
    text::{count, list},
};
use cassmask_schemas::{Code, Error, Finding as WireFinding};
use cassmaskctl::{exit, output::Output};
use cassmaskd::read_ruleset;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::schema_files;

#[derive(Args)]
#[group(skip)]
#[command(
    before_help = "Example:\n  cassmask check shop.yaml --schema migrations/ --keyspace shop"
)]
pub struct Arguments {
    /// The ruleset's file
    ruleset: PathBuf,
    /// CQL from DESCRIBE or from migrations, or a folder of .cql files. Several are read in their order
    #[arg(long, value_name = "FILE", required = true)]
    schema: Vec<PathBuf>,
    /// The job's keyspace, for tables that name none. Default: the schema's only one
    #[arg(long)]
    keyspace: Option<String>,
    /// Exit 1 for a warning too
    #[arg(long)]
    strict: bool,
    /// For columns with neither a rule nor a line under `keep`, as in the job
    #[arg(long, value_name = "WHAT", default_value = "refuse")]
    unlisted: UnlistedColumns,
    /// Check it for a job that reads a backup
    #[arg(long)]
    backup: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum UnlistedColumns {
    Refuse,
    Keep,
}

pub fn check(arguments: &Arguments, output: &Output) -> Result<u8, Error> {
    let (script, keyspace) = read_schema(arguments).map_err(unusable)?;
    let rules = read_rules(&arguments.ruleset, &keyspace).map_err(unusable)?;
    let unlisted = match arguments.unlisted {
        UnlistedColumns::Refuse => Unlisted::Refuse,
        UnlistedColumns::Keep => Unlisted::Keep,
    };
    let route = if arguments.backup {
        offline::Route::Backup
    } else {
        offline::Route::Cluster
    };

    let mut findings = Vec::new();
    let mut keyspaces = BTreeMap::new();
    for name in rules.ruleset.keyspaces() {
        if let Some(keyspace) = script.keyspaces.get(&name) {
            keyspaces.insert(name, keyspace.schema());
        } else {
            findings.push(missing_keyspace(&script, &name));
        }
    }
    findings.extend(offline::check(&rules, unlisted, route, &keyspaces));

    let has_errors = findings.iter().any(Finding::is_error);
    let passes = if arguments.strict {
        findings.is_empty()
    } else {
        !has_errors
    };

    let text = verdict(passes, &findings, &keyspaces);
    let findings = WireFinding::all(findings);
    output.findings(&findings);
    output.show(&json!({"ok": passes, "findings": findings}), &text)?;
    Ok(exit::of_check(passes))
}

/// The schema, and the keyspace of the ruleset's tables that name none.
fn read_schema(arguments: &Arguments) -> Result<(Script, String), Finding> {
    let given = arguments.keyspace.as_deref().map(name::parse).transpose();
    let given = given.map_err(|error| Finding::error(error.to_string()))?;

    let mut script = given
        .as_deref()
        .map(Script::in_keyspace)
        .unwrap_or_default();
    schema_files::read_into(&mut script, &arguments.schema)?;
    script
        .keyspaces
        .retain(|keyspace, _| !name::is_system_keyspace(keyspace));

    let with_tables: Vec<String> = script
        .keyspaces
        .values()
        .filter(|keyspace| !keyspace.tables.is_empty())
        .map(|keyspace| keyspace.name.clone())
        .collect();

    let keyspace = match (given, with_tables.as_slice()) {
        (_, []) => {
            let hint = "cqlsh -e 'DESCRIBE KEYSPACE shop' > schema.cql writes one that does";
            return Err(Finding::error("the schema has no table").hint(hint));
        }
        (Some(given), _) => given,
        (None, [only]) => only.clone(),
        (None, several) => {
            let names = list(several.iter().map(|keyspace| name::show(keyspace)));
            return Err(Finding::error("the schema has several keyspaces")
                .hint(format!("choose the job's with --keyspace: {names}")));
        }
    };
    Ok((script, keyspace))
}

fn read_rules(path: &Path, keyspace: &str) -> Result<Rules, Finding> {
    fs::metadata(path).map_err(|error| schema_files::cannot_read(path, &error))?;
    read_ruleset(path, keyspace)
}

fn missing_keyspace(script: &Script, keyspace: &str) -> Finding {
    let known = script.keyspaces.keys().map(String::as_str);
    let message = format!(
        "keyspace {} does not exist in the schema",
        name::show(keyspace)
    );
    Finding::error(message).hint(suggest::name_hint(keyspace, known))
}

/// The check could not be made at all.
fn unusable(finding: Finding) -> Error {
    Error {
        hint: finding.hint.clone(),
        findings: vec![finding.clone().into()],
        ..Error::new(Code::Usage, finding.message)
    }
}

fn verdict(
    passes: bool,
    findings: &[Finding],
    keyspaces: &BTreeMap<String, KeyspaceSchema>,
) -> String {
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    let warnings = count(findings.len() - errors, "warning");
    if !passes {
        let errors = count(errors, "error");
        return format!("The ruleset does not pass: {errors}, {warnings}.");
    }

    let tables = keyspaces.values().flat_map(KeyspaceSchema::user_tables);
    let tables = count(tables.count(), "table");
    let names = list(keyspaces.keys().map(|keyspace| name::show(keyspace)));
    format!("The ruleset fits {names}: {tables}, {warnings}.")
}
