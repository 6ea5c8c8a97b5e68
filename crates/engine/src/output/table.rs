//! The pass that masks and searches one table of a backup, and writes its rows.

use std::{mem, sync::Arc};

use cassmask_model::{Finding, cql::TableSchema, text::count};
use cassmask_rules::plan::TablePlan;
use cassmask_sstable::{WriteOptions, time_window};

use super::{
    Work,
    files::{Destination, Stored, TableFiles},
    workspace::work_path,
};
use crate::{
    failure::Failure,
    job::{Format, Part},
    leaks::LeakSearch,
    pipeline::{Pass, Sink, Totals, masking_warnings},
    run::report::Step,
};

pub struct MaskedTable {
    pub plan: Arc<TablePlan>,
    pub totals: Totals,
    /// The table's files. With masked keys these are sorted runs, until they have been merged.
    pub written: Stored,
}

pub async fn mask(
    work: &Work<'_>,
    plan: &Arc<TablePlan>,
    search: &LeakSearch,
) -> Result<MaskedTable, Failure> {
    let Work { log, checked, .. } = work;
    let schema = &plan.schema;
    let timer = log.step(Step::Mask, Some(&schema.name));

    let destination = if plan.masks_key() {
        Destination {
            sorts: true,
            ..runs_destination(work, schema, "masked")
        }
    } else {
        final_destination(work, schema)
    };
    let (numbers, all_splits) = checked.tables.split_numbers(&schema.name);
    let files = TableFiles::new(destination, numbers, all_splits);

    let source = Box::new(checked.tables.source(&schema.name)?);
    let pass = Pass::new(schema, source, checked.tables.clock())
        .mask_for_files(plan, log.write_time(), search.work())
        .write_to(Sink::Files(files.clone()));
    let scratch = work.environment.state.scratch_folder();
    let mut totals = pass.run(log, &timer.meter, scratch).await?.totals;

    // Kept columns are judged by a sample. It must be the same whichever splits this process has masked itself.
    let mut found = mem::take(&mut totals.found);
    let publishes = matches!(work.output.part, Part::Whole | Part::Finish);
    if publishes && found.rows > 0 {
        (found.sample, _) = checked.tables.sample(&schema.name).await?;
    }
    search.record(&schema.name, found)?;

    Ok(MaskedTable {
        plan: plan.clone(),
        totals,
        written: files.take_stored(),
    })
}

pub fn final_destination(work: &Work<'_>, schema: &Arc<TableSchema>) -> Destination {
    let name = &schema.name;
    let keyspace = work
        .checked
        .backup
        .keyspaces
        .get(work.job.source_name(&name.keyspace));
    let definition = keyspace.and_then(|keyspace| keyspace.tables.get(&name.table));

    Destination {
        workspace: work.workspace.clone(),
        folder: work.checked.folder_of(schema, work.output.format),
        checkpoints: format!("tables/{}/{}/checkpoints", name.keyspace, name.table),
        schema: schema.clone(),
        options: WriteOptions {
            window: definition.and_then(|table| time_window(&table.options.map("compaction"))),
            ..WriteOptions::at(work.log.write_time())
        },
        sorts: false,
        needs_md5: work.output.format == Format::Medusa,
    }
}

/// Sorted runs have no time windows, and no cells of dropped columns.
pub fn runs_destination(work: &Work<'_>, schema: &TableSchema, runs: &str) -> Destination {
    let folder = format!(
        "tables/{}/{}/{runs}",
        schema.name.keyspace, schema.name.table
    );
    let schema = TableSchema {
        time_windowed: false,
        dropped: Vec::new(),
        ..schema.clone()
    };

    Destination {
        workspace: work.workspace.clone(),
        checkpoints: format!("{folder}-checkpoints"),
        folder: work_path(&folder),
        schema: Arc::new(schema),
        options: WriteOptions::at(work.log.write_time()),
        sorts: false,
        needs_md5: false,
    }
}

impl MaskedTable {
    pub fn warnings(&self) -> Vec<Finding> {
        let schema = &self.plan.schema;
        let mut warnings = masking_warnings(schema, &self.totals);

        if self.written.capped_expiries > 0 {
            let cells = count(self.written.capped_expiries, "cell");
            let message = format!(
                "{cells} of {} will expire in January 2038 and not later, since Cassandra 4.1 can hold no later time",
                schema.name
            );
            warnings.push(Finding::warning(message));
        }
        warnings
    }
}
