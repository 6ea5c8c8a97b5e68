//! A run's evidence as one page that needs no other file.

use cassmask_model::text::grouped;
use cassmask_schemas::run::{Outcome, Run, State, StepTime, Table};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    layout::{seconds, time},
    verdict::verdict,
};

const STYLE: &str = include_str!("report.css");

pub fn report(run: &Run) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            (head(run))
            body {
                h1 { "Masking report" }
                (verdict_section(run))
                (facts(run))
                (list("Findings", &findings(run)))
                h2 { "Tables" }
                @for table in &run.tables {
                    (table_heading(table))
                    (columns(table))
                }
                (list("Erased", &run.erased))
                (list("Where original values may remain", &run.may_remain))
                h2 { "Time per step" }
                (step_chart(&run.steps))
            }
        }
    };
    page.into_string()
}

fn head(run: &Run) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy"
                content="default-src 'none'; style-src 'unsafe-inline'";
            title { "Masking report: run " (run.id) " of " (run.job) }
            style { (PreEscaped(STYLE)) }
        }
    }
}

fn verdict_section(run: &Run) -> Markup {
    let (class, headline) = class_and_headline(run);
    html! {
        section class={ "verdict " (class) } {
            h2 { (headline) }
            p { (verdict(run)) }
        }
    }
}

fn class_and_headline(run: &Run) -> (&'static str, &'static str) {
    let has_ended_well = matches!(run.state, State::Succeeded | State::Skipped);
    let are_all_kept = run
        .tables
        .iter()
        .all(|table| table.outcome == Outcome::Kept);

    if has_ended_well && are_all_kept {
        ("bad", "Nothing was masked")
    } else if run.left_all_masked() && run.found_no_rows() {
        ("doubtful", "No rows to mask")
    } else if run.state == State::Succeeded {
        ("good", "Masked and verified")
    } else if run.left_all_masked() {
        ("good", "Still masked")
    } else {
        ("bad", "Not shown to be masked")
    }
}

fn facts(run: &Run) -> Markup {
    html! {
        dl {
            dt { "Keyspace" }
            dd { (run.keyspace) " in cluster " (run.cluster) }
            @if let Some(source) = &run.source {
                dt { "Copied from" }
                dd { (source) }
            }
            dt { "Started" }
            dd { (time(run.started_at)) ", by " (run.started_by) }
            @if let Some(finished_at) = run.finished_at {
                dt { "Ended" }
                dd { (time(finished_at)) }
            }
            @if let Some(hash) = &run.ruleset_hash {
                dt { "Ruleset (BLAKE3)" }
                dd { code { (hash) } }
            }
        }
    }
}

fn findings(run: &Run) -> Vec<String> {
    let mut messages = Vec::new();

    // An error that has findings only sums them up.
    if let Some(error) = &run.error
        && error.findings.is_empty()
    {
        messages.push(error.message.clone());
    }
    for finding in &run.findings {
        messages.push(finding.message.clone());
    }
    messages
}

fn list(heading: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            h2 { (heading) }
            ul {
                @for item in items { li { (item) } }
            }
        }
    }
}

fn table_heading(table: &Table) -> Markup {
    html! {
        h3 {
            code { (table.name) } " "
            small {
                (table.outcome)
                @if table.outcome == Outcome::Masked {
                    " · rows masked: " (grouped(table.rows_masked))
                    " · exempt: " (grouped(table.rows_exempt()))
                    @if table.rows_dropped > 0 { " · dropped: " (grouped(table.rows_dropped)) }
                    " · cells that came out equal: " (grouped(table.cells_equal))
                }
            }
        }
    }
}

fn columns(table: &Table) -> Markup {
    html! {
        table.columns {
            tr { th { "Column" } th { "Type" } th { "Treatment" } }
            @for column in &table.columns {
                tr.masked[column.masked] {
                    td { code { (column.name) } }
                    td { (column.cql_type) }
                    td { (column.treatment) }
                }
            }
        }
    }
}

fn step_chart(steps: &[StepTime]) -> Markup {
    // The search starts above zero, because each step is divided by the longest.
    let longest = steps.iter().map(|timed| timed.seconds).fold(1e-9, f64::max);
    let width = |timed: &StepTime| format!("width:{:.1}%", timed.seconds / longest * 100.0);

    html! {
        table.chart {
            @for timed in steps {
                tr {
                    th { (timed.step) }
                    td.plot { div style=(width(timed)) {} }
                    td.number { (seconds(timed.seconds)) }
                }
            }
        }
    }
}
