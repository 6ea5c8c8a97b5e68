//! A run's evidence, as text and as one page.

use cassmask_model::text::grouped;
use cassmask_schemas::run::{Outcome, Run, State, Table};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    follow::verdict,
    output::{paragraphs, seconds, table, time},
};

const STYLE: &str = include_str!("report.css");

pub fn text(run: &Run) -> String {
    let columns = run.tables.iter().flat_map(|table| {
        table.columns.iter().map(|it| {
            [
                table.name.clone(),
                it.name.clone(),
                it.cql_type.clone(),
                it.treatment.clone(),
            ]
        })
    });
    let hash = run
        .ruleset_hash
        .as_ref()
        .map(|hash| format!("Ruleset (BLAKE3): {hash}"));
    paragraphs([
        crate::run::details(run),
        table(["TABLE", "COLUMN", "TYPE", "TREATMENT"], columns),
        hash.unwrap_or_default(),
    ])
}

pub fn html(run: &Run) -> String {
    let (class, headline) = match run.state {
        State::Succeeded | State::Skipped
            if run
                .tables
                .iter()
                .all(|table| table.outcome == Outcome::Kept) =>
        {
            ("bad", "Nothing was masked")
        }
        _ if run.left_all_masked() && run.found_no_rows() => ("doubtful", "No rows to mask"),
        State::Succeeded => ("good", "Masked and verified"),
        _ if run.left_all_masked() => ("good", "Still masked"),
        _ => ("bad", "Not shown to be masked"),
    };
    let longest = run.steps.iter().map(|it| it.seconds).fold(1e-9, f64::max);
    let cause = run
        .error
        .as_ref()
        .filter(|error| error.findings.is_empty())
        .map(|error| &error.message);
    let findings: Vec<String> = cause
        .into_iter()
        .chain(run.findings.iter().map(|it| &it.message))
        .cloned()
        .collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Masking report: run " (run.id) " of " (run.job) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Masking report" }
                section class={ "verdict " (class) } { h2 { (headline) } p { (verdict(run)) } }
                dl {
                    dt { "Keyspace" } dd { (run.keyspace) " in cluster " (run.cluster) }
                    @if let Some(source) = &run.source { dt { "Copied from" } dd { (source) } }
                    dt { "Started" } dd { (time(run.started_at)) ", by " (run.started_by) }
                    @if let Some(at) = run.finished_at { dt { "Ended" } dd { (time(at)) } }
                    @if let Some(hash) = &run.ruleset_hash { dt { "Ruleset (BLAKE3)" } dd { code { (hash) } } }
                }
                (list("Findings", &findings))
                h2 { "Tables" }
                @for table in &run.tables { (table_section(table)) }
                (list("Erased", &run.erased))
                (list("Where original values may remain", &run.may_remain))
                h2 { "Time per step" }
                table.chart {
                    @for it in &run.steps {
                        tr {
                            th { (it.step) }
                            td.plot { div style={ "width:" (format!("{:.1}", it.seconds / longest * 100.0)) "%" } {} }
                            td.number { (seconds(it.seconds)) }
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}

fn list(heading: &str, items: &[String]) -> Markup {
    html! { @if !items.is_empty() { h2 { (heading) } ul { @for item in items { li { (item) } } } } }
}

fn table_section(table: &Table) -> Markup {
    html! {
        h3 {
            code { (table.name) } " "
            small {
                (table.outcome)
                @if table.outcome == Outcome::Masked {
                    " · rows masked: " (grouped(table.rows_masked)) " · exempt: " (grouped(table.rows_exempt()))
                    @if table.rows_dropped > 0 { " · dropped: " (grouped(table.rows_dropped)) }
                    " · cells that came out equal: " (grouped(table.cells_equal))
                }
            }
        }
        table.columns {
            tr { th { "Column" } th { "Type" } th { "Treatment" } }
            @for column in &table.columns {
                tr.masked[column.masked] { td { code { (column.name) } } td { (column.cql_type) } td { (column.treatment) } }
            }
        }
    }
}
