//! The steps of a masked backup whose splits are shared out among processes. They meet only in the work folder.
//!
//! | Step | Needs | Leaves |
//! |---|---|---|
//! | `prepare` | | The plan, and what the identities' home tables say |
//! | `gather` | That | The shard's originals. The last one merges them all into an index |
//! | `mask` | The index | The shard's files and checkpoints, and a note that it is done |
//! | `finish` | Every such note | The masked backup, without the work folder |

use std::{
    io::{BufReader, BufWriter, ErrorKind, Write},
    path::Path,
    sync::Arc,
};

use cassmask_model::{Code, Error, text::list};
use cassmask_sstable::InputFile;

use super::{
    Work,
    workspace::{Workspace, work_path},
};
use crate::{
    failure::{Failure, blocking},
    identities::Resolution,
    leaks::{
        Gathering, JobTable, LeakSearch,
        index::shared::{self, SharedIndex},
    },
    run::report::Step,
    storage::{self, Location},
};

const IDENTITIES: &str = "identities";
const ORIGINALS: &str = "originals";
const INDEX: &str = "index";
const MASKED: &str = "masked";
const MOST_SHARDS_NAMED: usize = 10;

pub async fn prepare(work: &Work<'_>) -> Result<(), Failure> {
    let resolution = work.resolve_identities().await?;

    let workspace = work.workspace.clone();
    blocking(move || {
        workspace.write_with(&work_path(&workspace.own(IDENTITIES)), |file| {
            let mut file = BufWriter::new(file);
            resolution.write(&mut file)?;
            file.flush()
        })
    })
    .await
}

pub async fn gather(work: &mut Work<'_>, shard: u32) -> Result<(), Failure> {
    let shards = take_shard(work, shard)?;
    load_identities(work).await?;

    let workspace = work.workspace.clone();
    let missing = blocking(move || missing_shards(&workspace, ORIGINALS, shards)).await?;
    if missing.contains(&shard) {
        let tables = work.searched_tables();
        let originals = gathering(work, &tables)
            .collect(&work.checked.tables)
            .await?;

        let workspace = work.workspace.clone();
        let path = work_path(&format!("{}/{shard}", workspace.own(ORIGINALS)));
        blocking(move || workspace.write_with(&path, |file| originals.write_sorted(file))).await?;
    }

    let _timer = work.log.step(Step::Gather, None);
    let workspace = work.workspace.clone();
    let scratch = work.environment.state.scratch_folder().to_owned();
    blocking(move || {
        if missing_shards(&workspace, ORIGINALS, shards)?.is_empty() {
            require_index(&workspace, shards, &scratch)?;
        }
        Ok(())
    })
    .await
}

pub async fn mask(work: &mut Work<'_>, shard: u32) -> Result<(), Failure> {
    take_shard(work, shard)?;
    load_identities(work).await?;

    let search = open_search(work).await?;
    work.mask_tables(&search).await?;

    let workspace = work.workspace.clone();
    let name = format!("{}/{shard}", workspace.own(MASKED));
    blocking(move || workspace.save_note(&name, &shard)).await
}

/// Every split has a checkpoint by now, so the pass over a table only adds up their totals.
pub async fn finish(work: &Work<'_>) -> Result<(), Failure> {
    let shards = shard_count(work);
    let workspace = work.workspace.clone();
    blocking(move || require_shards(&workspace, MASKED, shards, "mask")).await?;
    load_identities(work).await?;

    let search = open_search(work).await?;
    let masked = work.mask_tables(&search).await?;
    work.sort_and_publish(masked).await
}

fn shard_count(work: &Work<'_>) -> u32 {
    work.plan.shards.unwrap_or(1)
}

/// From here on, the work reads only the splits of this shard. Returns the number of shards.
fn take_shard(work: &mut Work<'_>, shard: u32) -> Result<u32, Failure> {
    let shards = shard_count(work);
    if shard >= shards {
        let message = format!("there is no shard {shard}");
        let hint = format!("the plan has the shards 0 to {}", shards - 1);
        return Err(Error::new(Code::Usage, message).hint(hint).into());
    }

    work.checked
        .tables
        .keep_shard(shard as usize, shards as usize);
    Ok(shards)
}

fn gathering<'a>(work: &'a Work<'_>, tables: &'a [JobTable]) -> Gathering<'a> {
    Gathering {
        job: work.job,
        tables,
        secret: work.secret,
        log: work.log,
        scratch: work.environment.state.scratch_folder(),
    }
}

async fn load_identities(work: &Work<'_>) -> Result<(), Failure> {
    let workspace = work.workspace.clone();
    let scratch = work.environment.state.scratch_folder().to_owned();

    let loading = blocking(move || {
        let Some(file) = find(&workspace, IDENTITIES)? else {
            let hint = "run `--step prepare` again";
            return Err(Error::new(Code::Refused, "`prepare` has not finished")
                .hint(hint)
                .into());
        };
        let mut reader = BufReader::with_capacity(1 << 20, storage::Sequential::new(file));
        let read = Resolution::read(&mut reader, &scratch);
        read.map_err(|error| {
            workspace
                .storage
                .failure("read", &work_path(IDENTITIES), &error)
        })
    });

    let warnings = loading.await?.apply(&work.checked.plans);
    work.log.add_findings(warnings);
    Ok(())
}

async fn open_search(work: &Work<'_>) -> Result<LeakSearch, Failure> {
    let shards = shard_count(work);
    let workspace = work.workspace.clone();
    let scratch = work.environment.state.scratch_folder().to_owned();

    let folder = scratch.clone();
    let opening = blocking(move || {
        let mut file = require_index(&workspace, shards, &folder)?.bytes;
        let unreadable = |error| workspace.storage.failure("read", &work_path(INDEX), &error);
        if let Location::Objects(_) = workspace.storage.location {
            file = storage::cached(file, &folder).map_err(unreadable)?;
        }
        SharedIndex::open(file, &workspace.key).map_err(unreadable)
    });
    let index = Arc::new(opening.await?);

    let tables = work.searched_tables();
    let gathered = gathering(work, &tables).with_index(index);
    LeakSearch::new(work.job, tables, gathered, work.secret, work.log, scratch)
}

/// The index of all originals, which is made now if no process has made it yet.
fn require_index(workspace: &Workspace, shards: u32, scratch: &Path) -> Result<InputFile, Failure> {
    if let Some(index) = find(workspace, INDEX)? {
        return Ok(index);
    }
    require_shards(workspace, ORIGINALS, shards, "gather")?;

    let folder = work_path(&workspace.own(ORIGINALS));
    let mut parts = Vec::new();
    for file in workspace.storage.list(&folder)?.files {
        let path = format!("{folder}/{}", file.name);
        parts.push(workspace.storage.input(&path, file.bytes).bytes);
    }

    let path = work_path(&workspace.own(INDEX));
    workspace.write_with(&path, |file| {
        shared::write(&parts, &workspace.key, scratch, file)
    })?;
    let index = find(workspace, INDEX)?;
    index.ok_or_else(|| {
        workspace
            .storage
            .failure("read", &path, &ErrorKind::NotFound.into())
    })
}

fn find(workspace: &Workspace, name: &str) -> Result<Option<InputFile>, Failure> {
    let listing = workspace.storage.list(storage::WORK_FOLDER)?;
    let name = workspace.own(name);
    let entry = listing.file(&name);
    Ok(entry.map(|entry| workspace.storage.input(&work_path(&name), entry.bytes)))
}

/// The shards that have left no file in the folder.
fn missing_shards(workspace: &Workspace, folder: &str, shards: u32) -> Result<Vec<u32>, Failure> {
    let listing = workspace.storage.list(&work_path(&workspace.own(folder)))?;
    let is_missing = |shard: &u32| listing.file(&shard.to_string()).is_none();
    Ok((0..shards).filter(is_missing).collect())
}

fn require_shards(
    workspace: &Workspace,
    folder: &str,
    shards: u32,
    step: &str,
) -> Result<(), Failure> {
    let missing = missing_shards(workspace, folder, shards)?;
    let Some(first) = missing.first() else {
        return Ok(());
    };

    let mut named = list(missing.iter().take(MOST_SHARDS_NAMED));
    if missing.len() > MOST_SHARDS_NAMED {
        named += ", ...";
    }
    let message = format!(
        "`{step}` has not finished for {} of {shards} shards: {named}",
        missing.len()
    );
    let hint = format!("run it for each, as with `--step {step} --shard {first}`");
    Err(Error::new(Code::Refused, message).hint(hint).into())
}
