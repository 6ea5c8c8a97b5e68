//! Turns what the engine gives into the types of the JSON-RPC API.

mod search;

use cassmask_engine::{preflight::preview, run::report};
use cassmask_rules::{discover, plan::TableAction};
use cassmask_schemas::{Finding, job, run};

pub fn run(report: report::Run) -> run::Run {
    run::Run {
        id: report.id,
        job: report.job,
        state: state(report.state),
        cluster: report.cluster,
        keyspace: report.keyspace,
        source: report.source,
        backup: report.backup,
        output: report.output,
        part: report.part,
        started_by: report.started_by,
        started_at: report.started_at,
        finished_at: report.finished_at,
        reason: report.reason,
        error: report.error.map(Into::into),
        findings: Finding::all(report.findings),
        progress: report.progress.map(progress),
        steps: report.steps.into_iter().map(step_time).collect(),
        tables: report.tables.into_iter().map(table).collect(),
        ruleset_hash: report.ruleset_hash,
        erased: report.erased,
        may_remain: report.may_remain,
        search: report.search.map(search::search),
    }
}

fn step_time(time: report::StepTime) -> run::StepTime {
    run::StepTime {
        step: step(time.step),
        seconds: time.seconds,
    }
}

fn progress(progress: report::Progress) -> run::Progress {
    run::Progress {
        step: step(progress.step),
        table: progress.table,
        rows: progress.rows,
        rows_per_second: progress.rows_per_second,
        fraction: progress.fraction,
        seconds_left: progress.seconds_left,
        waiting_for: progress.waiting_for,
        bytes: progress.bytes.map(|bytes| run::ByteProgress {
            done: bytes.done,
            total: bytes.total,
            per_second: bytes.per_second,
        }),
    }
}

fn table(table: report::Table) -> run::Table {
    run::Table {
        name: table.name,
        outcome: outcome(table.outcome),
        rows: table.rows,
        rows_masked: table.rows_masked,
        rows_dropped: table.rows_dropped,
        rows_cut: table.rows_cut,
        rows_exempted: table.rows_exempted,
        cells_equal: table.cells_equal,
        seconds_incomplete: table.seconds_incomplete,
        columns: table.columns.into_iter().map(column).collect(),
    }
}

fn column(column: report::Column) -> run::Column {
    run::Column {
        name: column.name,
        cql_type: column.cql_type,
        masked: column.masked,
        treatment: column.treatment,
        fields: column.fields.into_iter().map(field).collect(),
    }
}

fn field(field: report::Field) -> run::Field {
    run::Field {
        path: field.path,
        masked: field.masked,
        treatment: field.treatment,
    }
}

fn state(value: report::State) -> run::State {
    match value {
        report::State::Queued => run::State::Queued,
        report::State::Running => run::State::Running,
        report::State::Succeeded => run::State::Succeeded,
        report::State::Skipped => run::State::Skipped,
        report::State::Failed => run::State::Failed,
        report::State::Cancelled => run::State::Cancelled,
        report::State::Interrupted => run::State::Interrupted,
    }
}

fn step(value: report::Step) -> run::Step {
    match value {
        report::Step::Check => run::Step::Check,
        report::Step::Gather => run::Step::Gather,
        report::Step::Mask => run::Step::Mask,
        report::Step::Sort => run::Step::Sort,
        report::Step::Publish => run::Step::Publish,
        report::Step::Search => run::Step::Search,
        report::Step::Claim => run::Step::Claim,
        report::Step::Stage => run::Step::Stage,
        report::Step::Flush => run::Step::Flush,
        report::Step::ReadBack => run::Step::ReadBack,
        report::Step::Rescan => run::Step::Rescan,
        report::Step::Inspect => run::Step::Inspect,
        report::Step::Truncate => run::Step::Truncate,
        report::Step::CopyBack => run::Step::CopyBack,
        report::Step::Copy => run::Step::Copy,
        report::Step::Verify => run::Step::Verify,
        report::Step::Receipt => run::Step::Receipt,
        report::Step::DropStaging => run::Step::DropStaging,
        report::Step::Erase => run::Step::Erase,
    }
}

fn outcome(value: report::Outcome) -> run::Outcome {
    match value {
        report::Outcome::Untouched => run::Outcome::Untouched,
        report::Outcome::Incomplete => run::Outcome::Incomplete,
        report::Outcome::Masked => run::Outcome::Masked,
        report::Outcome::Emptied => run::Outcome::Emptied,
        report::Outcome::Kept => run::Outcome::Kept,
        report::Outcome::StillMasked => run::Outcome::StillMasked,
        report::Outcome::Changed => run::Outcome::Changed,
    }
}

pub fn plan(job: String, plan: preview::JobPlan) -> job::JobPlan {
    let tables = plan.tables.into_iter().map(planned_table).collect();
    job::JobPlan {
        job,
        findings: Finding::all(plan.findings),
        tables,
    }
}

fn planned_table(table: preview::PlannedTable) -> job::PlannedTable {
    let action = match table.action {
        TableAction::Mask => "mask",
        TableAction::Empty => "empty",
        TableAction::Keep => "keep",
    };
    job::PlannedTable {
        name: table.name,
        action: action.into(),
        estimated_rows: table.estimated_rows,
        estimated_rows_staying: table.estimated_rows_staying,
        estimated_staging_bytes: table.estimated_staging_bytes,
        estimated_peak_bytes: table.estimated_peak_bytes,
        columns: table.columns.into_iter().map(planned_column).collect(),
    }
}

fn planned_column(planned: preview::PlannedColumn) -> job::PlannedColumn {
    job::PlannedColumn {
        column: column(planned.column),
        samples: planned.samples.into_iter().map(sample).collect(),
    }
}

fn sample(value: preview::MaskedValue) -> job::Sample {
    job::Sample {
        masked: value.masked,
        original: value.original,
    }
}

pub fn discovery(
    discovery: discover::Discovery,
    update: Option<job::RulesetUpdate>,
) -> job::Discovery {
    job::Discovery {
        ruleset: discovery.ruleset,
        columns: discovery
            .columns
            .into_iter()
            .map(discovered_column)
            .collect(),
        findings: Finding::all(discovery.findings),
        update,
    }
}

fn discovered_column(found: discover::DiscoveredColumn) -> job::DiscoveredColumn {
    job::DiscoveredColumn {
        table: found.table,
        column: found.column,
        verdict: verdict(found.verdict),
        evidence: found.evidence,
    }
}

fn verdict(value: discover::Verdict) -> job::Verdict {
    match value {
        discover::Verdict::Personal => job::Verdict::Personal,
        discover::Verdict::Doubtful => job::Verdict::Doubtful,
        discover::Verdict::Harmless => job::Verdict::Harmless,
    }
}
