//! A run's evidence as one page that needs no other file.

use cassmask_model::text::grouped;
use cassmask_schemas::{
    run::{Column, Outcome, Run, State, StepTime, Table},
    search::Search,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    layout::{seconds, time},
    search::{self, Concern, Weight},
    verdict::verdict,
};

const STYLE: &str = include_str!("report.css");

const LIMITS: &str = "This is pseudonymisation, and the data is still personal data. Whoever has \
    the secret can tell which stand-in belongs to a person, and kept facts such as times and \
    places may point to one. The search finds values that pick out a person by themselves. It \
    does not find a lone first name, a description, or what is compressed or encrypted.";

pub fn report(run: &Run) -> String {
    let concerns = search::concerns(run);

    let page = html! {
        (DOCTYPE)
        html lang="en" {
            (head(run))
            body {
                h1 { "Masking report" }
                (verdict_section(run, &concerns))
                (facts(run))
                @for concern in &concerns { (concern_section(concern)) }
                @if let Some(search) = &run.search { (search_section(search)) }
                h2 { "What was done to each column" }
                @for table in &run.tables {
                    (table_heading(table))
                    (columns(table))
                }
                (list("Erased", &run.erased))
                (list("Where original values may remain", &run.may_remain))
                (list("Messages of the run", &findings(run)))
                h2 { "What this report does not show" }
                p { (LIMITS) }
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

fn verdict_section(run: &Run, concerns: &[Concern]) -> Markup {
    let (class, headline) = class_and_headline(run, concerns);
    html! {
        section class={ "verdict " (class) } {
            h2 { (headline) }
            p { (verdict(run)) }
            @if let Some(summary) = search::summary(run) { p { (summary) } }
            @if !concerns.is_empty() {
                p { "Before you sign, read:" }
                ul { @for concern in concerns { li { (concern.heading) } } }
            }
        }
    }
}

fn class_and_headline(run: &Run, concerns: &[Concern]) -> (&'static str, &'static str) {
    let has_ended_well = matches!(run.state, State::Succeeded | State::Skipped);
    let are_all_kept = run
        .tables
        .iter()
        .all(|table| table.outcome == Outcome::Kept);
    let is_searched = run.search.as_ref().is_some_and(|search| search.is_whole);
    let weight = concerns.iter().map(|concern| concern.weight).max();

    if has_ended_well && are_all_kept {
        ("bad", "Nothing was masked")
    } else if weight == Some(Weight::Leak) {
        ("bad", "Personal data was found unmasked")
    } else if !run.left_all_masked() {
        ("bad", "Not shown to be masked")
    } else if run.found_no_rows() {
        ("doubtful", "No rows to mask")
    } else if run.state != State::Succeeded {
        ("doubtful", "Still masked")
    } else if !is_searched {
        ("doubtful", "Masked, but not searched for leaks")
    } else if weight == Some(Weight::Exception) {
        ("doubtful", "Masked, with exceptions")
    } else if weight == Some(Weight::Traceable) {
        ("doubtful", "Masked and verified, but traceable")
    } else {
        ("good", "Masked and verified")
    }
}

fn concern_section(concern: &Concern) -> Markup {
    let class = match concern.weight {
        Weight::Leak => "bad",
        Weight::Exception | Weight::Traceable => "doubtful",
    };
    html! {
        section class={ "concern " (class) } {
            h2 { (concern.heading) }
            p { (concern.meaning) }
            ul { @for item in &concern.items { li { (item) } } }
        }
    }
}

fn search_section(search: &Search) -> Markup {
    html! {
        h2 { "What was searched for" }
        @if search.originals.is_empty() {
            p { "No rule replaced a value that picks out a person by itself." }
        } @else {
            table.columns {
                tr { th.wide { "Originals from" } th { "Kind" } th.number { "Distinct values" } }
                @for originals in &search.originals {
                    tr {
                        td { code { (originals.path) } }
                        td { (originals.kind) }
                        td.number { (grouped(originals.count)) }
                    }
                }
            }
        }

        h2 { "Where it was searched for" }
        @if !search.is_whole { p { "The run ended before every table was searched." } }
        table.columns {
            tr { th.wide { "Table" } th.number { "Unchanged values" } th.number { "Hits" } }
            @for table in &search.tables {
                tr {
                    td { code { (table.name) } }
                    td.number { (grouped(table.values_searched)) }
                    td.number { (grouped(table.hits.iter().map(|hit| hit.count).sum())) }
                }
            }
        }
    }
}

fn facts(run: &Run) -> Markup {
    html! {
        dl {
            dt { "Keyspace" }
            @match &run.output {
                Some(output) => dd { (run.keyspace) " in " (output) },
                None => dd { (run.keyspace) " in cluster " (run.cluster) },
            }
            @if let Some(source) = &run.source {
                dt { "Copied from" }
                dd { (source) }
            }
            @if let Some(backup) = &run.backup {
                dt { "Backup" }
                dd { (backup) }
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
            @for column in &table.columns { (column_rows(column)) }
        }
    }
}

/// A column whose parts are treated apart has a row for each of them.
fn column_rows(column: &Column) -> Markup {
    let is_whole = column.fields.is_empty();
    html! {
        tr.masked[column.masked && is_whole] {
            td { code { (column.name) } }
            td { (column.cql_type) }
            td { @if is_whole { (column.treatment) } }
        }
        @for field in &column.fields {
            tr.field.masked[field.masked] {
                td colspan="2" { code { (field.path) } }
                td { (field.treatment) }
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
