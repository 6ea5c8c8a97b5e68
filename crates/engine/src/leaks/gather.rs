//! The passes that gather a job's originals, before any of its rows is masked.

use std::{
    io, mem,
    path::Path,
    sync::{Arc, Mutex},
};

use cassmask_model::{secret::Secret, system::lock};
use cassmask_rules::{
    leaks::{Original, SearchKey},
    plan::{TableAction, TablePlan, fields::GatherSettings},
};
use tokio::task::block_in_place;

use super::{
    index::{IndexBuilder, JobOriginals},
    saved::{Draft, Saved},
    tables::{JobTable, Reader},
};
use crate::{
    failure::{Failure, blocking},
    job::Job,
    pipeline::{LeakWork, scratch_failure},
    run::{log::RunLog, report::Step},
};

pub struct Gathered {
    pub index: Arc<dyn JobOriginals>,
    /// The path of each origin, by its number.
    pub origins: Vec<String>,
    /// The tables that were masked already, and whose originals nobody saved.
    pub gone: Vec<String>,
}

pub struct Gathering<'a> {
    pub job: &'a Job,
    pub tables: &'a [JobTable],
    pub secret: &'a Secret,
    pub log: &'a Arc<RunLog>,
    pub scratch: &'a Path,
}

/// Where the workers of a pass put their originals.
struct Collected {
    builder: IndexBuilder,
    draft: Option<Draft>,
}

impl Collected {
    fn add(&mut self, originals: &mut Vec<Original>) -> io::Result<()> {
        if let Some(draft) = &mut self.draft {
            draft.add(originals)?;
        }
        self.builder.add(originals)
    }
}

impl Gathering<'_> {
    pub async fn run(&self, reader: &dyn Reader) -> Result<Gathered, Failure> {
        let (builder, gone) = self.read_tables(reader).await?;

        let _timer = self.log.step(Step::Gather, None);
        let index = blocking(move || builder.finish().map_err(scratch_failure)).await?;
        Ok(Gathered {
            gone,
            ..self.with_index(Arc::new(index))
        })
    }

    /// The originals in one shard's part of the tables.
    pub async fn collect(&self, reader: &dyn Reader) -> Result<IndexBuilder, Failure> {
        let (builder, _) = self.read_tables(reader).await?;
        Ok(builder)
    }

    /// For originals that other processes have gathered from the same tables.
    pub fn with_index(&self, index: Arc<dyn JobOriginals>) -> Gathered {
        let mut origins = Vec::new();
        for table in self.tables {
            let paths = table.plan.fields.origins.iter();
            origins.extend(paths.map(|path| format!("{}.{path}", table.name())));
        }

        Gathered {
            index,
            origins,
            gone: Vec::new(),
        }
    }

    /// Also returns the tables whose originals are gone.
    async fn read_tables(
        &self,
        reader: &dyn Reader,
    ) -> Result<(IndexBuilder, Vec<String>), Failure> {
        let collected = Arc::new(Mutex::new(Collected {
            builder: IndexBuilder::new(self.scratch),
            draft: None,
        }));
        let keeps_stand_ins = self.tables.iter().any(|table| table.plan.uses_scrub());

        let mut origin_count = 0;
        let mut gone = Vec::new();
        for table in self.tables {
            let settings = GatherSettings {
                key: SearchKey::new(self.secret),
                first_origin: origin_count,
                keeps_stand_ins,
                is_masked_already: table.is_masked_already,
            };
            origin_count += table.plan.fields.origins.len() as u32;

            if !has_originals(table) || self.load(table, &settings, &collected)? {
                continue;
            }
            if table.is_masked_already {
                gone.push(table.name().to_string());
            }
            // What its rules pass on purpose is still in a table that is masked already.
            if !table.is_masked_already || table.plan.may_pass_values() {
                self.gather(table, settings, &collected, reader).await?;
            }
        }

        let empty = IndexBuilder::new(self.scratch);
        let builder = mem::replace(&mut lock(&collected).builder, empty);
        Ok((builder, gone))
    }

    fn saved(&self, table: &JobTable, settings: &GatherSettings) -> Saved {
        let run = self.log.read(|record| record.run.id.clone());
        let basis = [
            &self.secret.fingerprint(),
            &table.plan.fingerprint,
            &table.plan.schema.fingerprint(),
            &settings.first_origin.to_string(),
            &settings.keeps_stand_ins.to_string(),
        ];
        Saved::new(self.scratch, &run, table.name(), &basis.map(String::as_str))
    }

    /// Takes the originals that an earlier attempt saved, before it masked the table in place. Any other table is read
    /// anew, since it may have gained originals.
    fn load(
        &self,
        table: &JobTable,
        settings: &GatherSettings,
        collected: &Mutex<Collected>,
    ) -> Result<bool, Failure> {
        if !table.is_masked_already {
            return Ok(false);
        }

        let saved = self.saved(table, settings);
        let mut take = |originals: &mut _| lock(collected).builder.add(originals);
        block_in_place(|| saved.load(&mut take)).map_err(scratch_failure)
    }

    /// A run in place that masks one table is over once that table is masked.
    fn may_need_again(&self, table: &JobTable) -> bool {
        let is_to_be_masked =
            |table: &&JobTable| table.plan.action == TableAction::Mask && !table.is_masked_already;
        let masks_several = self.tables.iter().filter(is_to_be_masked).count() > 1;
        let is_in_place = self.job.source.is_none();
        is_in_place && masks_several && !table.is_masked_already
    }

    async fn gather(
        &self,
        table: &JobTable,
        settings: GatherSettings,
        collected: &Arc<Mutex<Collected>>,
        reader: &dyn Reader,
    ) -> Result<(), Failure> {
        let timer = self.log.step(Step::Gather, Some(table.name()));
        let saved = self.saved(table, &settings);
        if self.may_need_again(table) {
            lock(collected).draft = Some(saved.draft().map_err(scratch_failure)?);
        }

        let shared = collected.clone();
        let keep = Arc::new(move |originals: &mut _| lock(&shared).add(originals));
        let work = LeakWork::Gather { settings, keep };

        let plan = &table.plan;
        let columns = if plan.is_predictable() && work.needs_no_masking(plan) {
            masked_and_identity_columns(plan)
        } else {
            table.readable_columns()
        };
        let pass = reader.pass(table, &columns).await?;
        let pass = pass.examine(plan, self.log.write_time(), work);
        pass.run(self.log, &timer.meter, self.scratch).await?;

        let Some(draft) = lock(collected).draft.take() else {
            return Ok(());
        };
        block_in_place(|| saved.keep(draft)).map_err(scratch_failure)
    }
}

fn masked_and_identity_columns(plan: &TablePlan) -> Vec<bool> {
    let mut wanted: Vec<bool> = plan.columns.iter().map(|column| column.masked).collect();
    for column in &plan.identities.columns {
        wanted[column.position] = true;
    }
    wanted
}

fn has_originals(table: &JobTable) -> bool {
    table.plan.action == TableAction::Mask && table.plan.fields.has_originals()
}
