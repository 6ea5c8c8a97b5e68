//! The last step: checks the files, and describes them. Until its last write, the output is no masked backup.

use cassmask_rules::plan::{TableAction, TablePlan};
use jiff::Timestamp;

use super::{
    Work,
    manifest::{self, MANIFEST, Manifest, ManifestTable},
    medusa,
    plan::PROGRAM,
    schema,
    table::MaskedTable,
    workspace::to_json,
};
use crate::{
    failure::{Cause, Failure, blocking},
    job::Format,
    run::{
        log::RunLog,
        record::RunRecord,
        report::{Outcome, Step},
        verdict::conclude,
    },
};

const SCHEMA: &str = "schema.cql";
const VIEWS: &str = "views.cql";
const REPORT: &str = "report.html";
pub const DESCRIPTIONS: [&str; 3] = [SCHEMA, VIEWS, REPORT];

pub async fn publish(work: &Work<'_>, tables: Vec<MaskedTable>) -> Result<(), Failure> {
    let timer = work.log.step(Step::Publish, None);
    for table in &tables {
        report_counts(work.log, table);
    }
    let mut manifest = manifest_of(work, &tables);
    let descriptions = descriptions(work, &manifest);

    let workspace = work.workspace.clone();
    let plan = work.plan.clone();
    let publishing = blocking(move || {
        workspace.require_plan(&plan)?;
        if let Some(changed) = Failure::refusal(
            &manifest.changed_files(&workspace.storage)?,
            Cause::Transient,
        ) {
            return Err(changed);
        }

        for (path, contents) in descriptions {
            workspace.write(&path, &contents)?;
            manifest.descriptions.push(path);
        }
        workspace.write(MANIFEST, &to_json(&manifest))?;
        workspace.remove_work_folder()
    });
    publishing.await?;

    drop(timer);
    report_outcomes(work, work.log);
    Ok(())
}

fn report_counts(log: &RunLog, table: &MaskedTable) {
    let totals = &table.totals;
    log.add_findings(table.warnings());
    log.table(&table.plan.schema.name, |reported| {
        reported.rows = totals.rows;
        reported.rows_masked = totals.rows_masked;
        reported.rows_dropped = totals.rows_dropped;
        reported.rows_cut = totals.rows_cut;
        reported.rows_exempted = totals.rows_exempted;
        reported.cells_equal = totals.cells_equal();
    });
}

fn report_outcomes(work: &Work<'_>, log: &RunLog) {
    for plan in &work.checked.plans {
        let outcome = match plan.action {
            TableAction::Mask => Outcome::Masked,
            TableAction::Empty => Outcome::Emptied,
            TableAction::Keep => Outcome::Kept,
        };
        log.set_outcome(&plan.schema.name, outcome);
    }
}

fn manifest_of(work: &Work<'_>, masked: &[MaskedTable]) -> Manifest {
    let describe = |plan: &TablePlan| {
        let name = &plan.schema.name;
        let table = masked.iter().find(|table| table.plan.schema.name == *name);
        ManifestTable {
            keyspace: name.keyspace.clone(),
            table: name.table.clone(),
            is_masked: plan.action != TableAction::Keep,
            rows: table.map_or(0, |table| table.totals.rows - table.totals.rows_dropped),
            folder: work.checked.folder_of(&plan.schema, work.output.format),
            files: table
                .map(|table| table.written.files.clone())
                .unwrap_or_default(),
        }
    };

    Manifest {
        version: manifest::VERSION,
        program: PROGRAM.into(),
        backup: work.plan.backup.clone(),
        masked_at: Timestamp::from_microsecond(work.plan.write_time).unwrap_or_default(),
        basis: work.plan.basis.clone(),
        tables: work
            .checked
            .plans
            .iter()
            .map(|plan| describe(plan))
            .collect(),
        descriptions: Vec::new(),
    }
}

/// The paths and contents of all files that describe the tables, apart from the manifest.
fn descriptions(work: &Work<'_>, manifest: &Manifest) -> Vec<(String, Vec<u8>)> {
    let statements = schema::statements(work.job, &work.checked);

    let mut files = vec![
        (SCHEMA.to_owned(), statements.schema.clone().into()),
        (REPORT.to_owned(), final_report(work).into()),
    ];
    if !statements.views.is_empty() {
        files.push((VIEWS.to_owned(), statements.views.into()));
    }
    if work.output.format == Format::Medusa {
        files.extend(medusa::descriptions(
            manifest,
            &statements.schema,
            &work.output.location,
        ));
    }
    files
}

/// The report as it will be once the manifest is written.
fn final_report(work: &Work<'_>) -> String {
    let ended = RunLog::new(work.log.read(RunRecord::clone), None);
    report_outcomes(work, &ended);

    let mut record = ended.read(RunRecord::clone);
    conclude(&mut record, Ok(()));
    (work.environment.render_report)(record.run)
}
