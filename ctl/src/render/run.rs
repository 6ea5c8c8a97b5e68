//! The texts of `run`.

use cassmask_model::text::{count, grouped};
use cassmask_schemas::{
    Duration,
    run::{Column, Outcome, Progress, Run, State, StepTime, Table},
    search::Search,
};
use indicatif::HumanBytes;

use super::{
    layout::{DASH, bullets, or_dash, paragraphs, seconds, table, time},
    search,
    verdict::{seconds_taken, verdict},
};

const MAX_NOTE_CHARS: usize = 80;

pub fn goes_on(run: &Run) -> String {
    let Run { id, job, .. } = run;
    format!("Run {id} of {job} goes on; `cassmaskctl run wait {id}` follows it.")
}

pub fn conclusion(run: &Run) -> String {
    if run.part.is_some() {
        return verdict(run);
    }

    let summary = search::summary(run).unwrap_or_default();
    paragraphs([
        verdict(run),
        published(run),
        summary,
        subset(&run.tables),
        exempted(&run.tables),
        remaining_originals(run),
    ])
}

fn published(run: &Run) -> String {
    match (&run.output, &run.backup, run.state) {
        (Some(output), Some(backup), State::Succeeded | State::Skipped) => {
            format!(
                "The backup {backup} is masked in {output}, with its schema.cql and report.html."
            )
        }
        _ => String::new(),
    }
}

pub fn abandoned(run: &Run) -> String {
    paragraphs([verdict(run), bullets("Left in place:", &run.may_remain)])
}

pub fn progress(progress: &Progress) -> String {
    let mut text = progress.step.to_string();
    if let Some(table) = &progress.table {
        text += &format!(" {table}");
    }

    if progress.rows > 0 {
        let rows = count(progress.rows, "row");
        text += &format!(": {rows}, {}/s", grouped(progress.rows_per_second));
        if let Some(bytes) = &progress.bytes {
            let [done, total, rate] = [bytes.done, bytes.total, bytes.per_second].map(HumanBytes);
            text += &format!("; {done} of {total}, {rate}/s");
        }
        if let Some(seconds_left) = progress.seconds_left {
            text += &format!(", {} left", Duration::seconds(seconds_left));
        }
    }

    if let Some(cause) = &progress.waiting_for {
        text += &format!("; waiting for {cause}");
    }
    text
}

pub fn list(runs: &[Run]) -> String {
    if runs.is_empty() {
        return "There are no runs.".into();
    }
    let header = ["RUN", "JOB", "STATE", "STARTED", "TOOK", "BY", "NOTE"];
    table(header, runs.iter().map(run_row))
}

fn run_row(run: &Run) -> [String; 7] {
    let note = match &run.error {
        Some(error) => &error.message,
        None => run.reason.as_deref().unwrap_or_default(),
    };
    [
        run.id.clone(),
        run.job.clone(),
        run.state.to_string(),
        time(run.started_at),
        or_dash(seconds_taken(run).map(seconds)),
        run.started_by.clone(),
        note.chars().take(MAX_NOTE_CHARS).collect(),
    ]
}

/// The details of the run, and what it did to each column.
pub fn report(run: &Run) -> String {
    let mut parts = vec![details(run)];
    for concern in search::concerns(run) {
        parts.push(bullets(&format!("{}:", concern.heading), &concern.items));
    }
    if let Some(search) = &run.search {
        parts.extend([originals(search), searched_tables(search)]);
    }

    parts.push(columns(&run.tables));
    if let Some(hash) = &run.ruleset_hash {
        parts.push(format!("Ruleset (BLAKE3): {hash}"));
    }
    paragraphs(parts)
}

pub fn details(run: &Run) -> String {
    let mut parts = vec![heading(run)];
    if let Some(current) = &run.progress {
        parts.push(format!("Now: {}", progress(current)));
    }

    parts.extend([
        search::summary(run).unwrap_or_default(),
        findings(run),
        tables(&run.tables),
        subset(&run.tables),
        exempted(&run.tables),
        steps(&run.steps),
        bullets("Erased:", &run.erased),
        remaining_originals(run),
    ]);
    paragraphs(parts)
}

fn heading(run: &Run) -> String {
    let mut place = match &run.output {
        Some(output) => format!("{} in {output}", run.keyspace),
        None => format!("{}/{}", run.cluster, run.keyspace),
    };
    if let Some(source) = &run.source {
        place += &format!(", from {source}");
    }
    if let Some(backup) = &run.backup {
        place += &format!(" (backup {backup})");
    }

    let started = time(run.started_at);
    format!(
        "{}\n{place}, started {started} by {}",
        verdict(run),
        run.started_by
    )
}

fn findings(run: &Run) -> String {
    let mut lines = Vec::new();

    // An error that has findings only sums them up.
    if let Some(error) = &run.error
        && error.findings.is_empty()
    {
        lines.push(error.clone().into_finding().to_string());
    }
    for finding in &run.findings {
        lines.push(finding.to_string());
    }
    lines.join("\n")
}

fn tables(tables: &[Table]) -> String {
    if tables.is_empty() {
        return String::new();
    }
    let header = [
        "TABLE",
        "OUTCOME",
        "ROWS",
        "MASKED",
        "EXEMPT",
        "DROPPED",
        "EQUAL CELLS",
        "INCOMPLETE FOR",
    ];
    table(header, tables.iter().map(table_row))
}

fn table_row(table: &Table) -> [String; 8] {
    let was_truncated = table.seconds_incomplete > 0.0;
    let is_counted = table.rows > 0 || was_truncated;
    let is_masked = is_counted && table.outcome == Outcome::Masked;
    let number_if = |is_known: bool, number: u64| {
        if is_known {
            grouped(number)
        } else {
            DASH.into()
        }
    };

    [
        table.name.clone(),
        table.outcome.to_string(),
        number_if(is_counted, table.rows),
        number_if(is_masked, table.rows_masked),
        number_if(is_masked, table.rows_exempt()),
        number_if(is_masked, table.rows_dropped),
        number_if(is_masked, table.cells_equal),
        or_dash(was_truncated.then(|| seconds(table.seconds_incomplete))),
    ]
}

fn subset(tables: &[Table]) -> String {
    let line = |table: &Table| {
        let left = grouped(table.rows.saturating_sub(table.rows_dropped));
        format!("{left} of {} of {}", count(table.rows, "row"), table.name)
    };
    let cut = tables.iter().filter(|table| table.rows_cut > 0);
    let lines: Vec<_> = cut.map(line).collect();
    bullets("The subset keeps:", &lines)
}

fn exempted(tables: &[Table]) -> String {
    let line = |table: &Table| format!("{} of {}", count(table.rows_exempted, "row"), table.name);
    let homes = tables.iter().filter(|table| table.rows_exempted > 0);
    let lines: Vec<_> = homes.map(line).collect();
    bullets("Left unmasked under `exempt`:", &lines)
}

fn steps(steps: &[StepTime]) -> String {
    if steps.is_empty() {
        return String::new();
    }
    let row = |timed: &StepTime| [timed.step.to_string(), seconds(timed.seconds)];
    table(["STEP", "TIME"], steps.iter().map(row))
}

fn columns(tables: &[Table]) -> String {
    let mut rows = Vec::new();
    for table in tables {
        for column in &table.columns {
            for [path, cql_type, treatment] in treatments(column) {
                rows.push([table.name.clone(), path, cql_type, treatment]);
            }
        }
    }
    table(["TABLE", "COLUMN", "TYPE", "TREATMENT"], rows)
}

/// The name, type and treatment of the column, and then of each part of it that is treated apart.
pub(super) fn treatments(column: &Column) -> Vec<[String; 3]> {
    let own_treatment = if column.fields.is_empty() {
        column.treatment.clone()
    } else {
        String::new()
    };

    let mut rows = vec![[column.name.clone(), column.cql_type.clone(), own_treatment]];
    for field in &column.fields {
        rows.push([field.path.clone(), String::new(), field.treatment.clone()]);
    }
    rows
}

fn originals(search: &Search) -> String {
    if search.originals.is_empty() {
        return String::new();
    }
    let rows = search.originals.iter().map(|originals| {
        let distinct = grouped(originals.count);
        [originals.path.clone(), originals.kind.clone(), distinct]
    });
    table(["ORIGINALS FROM", "KIND", "DISTINCT"], rows)
}

fn searched_tables(search: &Search) -> String {
    if search.tables.is_empty() {
        return String::new();
    }
    let rows = search.tables.iter().map(|searched| {
        let hits = searched.hits.iter().map(|hit| hit.count).sum();
        let values = grouped(searched.values_searched);
        [searched.name.clone(), values, grouped(hits)]
    });
    table(["SEARCHED IN", "UNCHANGED VALUES", "HITS"], rows)
}

fn remaining_originals(run: &Run) -> String {
    bullets("Original values may remain in:", &run.may_remain)
}
