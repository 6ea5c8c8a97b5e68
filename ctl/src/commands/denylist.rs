//! `denylist` and `sync`.

use cassmask_schemas::{
    Duration, Error,
    denylist::{self, Action, Change, DenylistStatus},
    mbean::SyncId,
};

use super::progress::with_progress;
use crate::{
    arguments::denylist::{Add, Command, Partition, Remove, Setting},
    context::Context,
    exit, render,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::Add(arguments) => add(arguments, context).await,
        Command::Remove(arguments) => remove(arguments, context).await,
        Command::Check(partition) => check(partition, context).await,
        Command::List { table } => list(table, context).await,
        Command::Reload { force } => reload(force, context).await,
        Command::Status => status(context).await,
        Command::Log { table, limit } => log(table, limit, context).await,
        Command::Set { setting, value } => set(setting, value, context).await,
        Command::Unset(setting) => unset(setting, context).await,
        Command::Top {
            table,
            duration,
            limit,
        } => top(table, duration, limit, context).await,
    }
}

async fn add(arguments: Add, context: &Context) -> Result<u8, Error> {
    let (table, key) = arguments.partition.into_table_and_key();
    let request = denylist::Add {
        table,
        key,
        cluster: context.cluster.clone(),
        reason: arguments.reason,
        duration: arguments.duration,
        no_wait: arguments.waiting.no_wait,
        timeout: Some(arguments.waiting.timeout),
        dry_run: arguments.dry_run,
        force: arguments.force,
    };
    let is_add = |change: &Change| change.action == Action::Add;
    let change = with_progress(context.client.call(request), is_add, context).await?;

    show_change(&change, context)
}

async fn remove(arguments: Remove, context: &Context) -> Result<u8, Error> {
    let (table, key) = arguments
        .partition
        .map(Partition::into_table_and_key)
        .unzip();
    let request = denylist::Remove {
        table,
        key,
        cluster: context.cluster.clone(),
        no_wait: arguments.waiting.no_wait,
        timeout: Some(arguments.waiting.timeout),
        reason: arguments.reason,
        change_id: arguments.change,
    };
    let is_removal = |change: &Change| change.action == Action::Remove;
    let change = with_progress(context.client.call(request), is_removal, context).await?;

    show_change(&change, context)
}

async fn check(partition: Partition, context: &Context) -> Result<u8, Error> {
    let (table, key) = partition.into_table_and_key();
    let cluster = context.cluster.clone();
    let request = denylist::Check {
        table,
        key,
        cluster,
    };
    let answer = context.client.call(request).await?;

    context
        .output
        .show(&answer, &render::denylist::answer(&answer))?;
    Ok(exit::of_check(answer.denied))
}

async fn list(table: Option<String>, context: &Context) -> Result<u8, Error> {
    let cluster = context.cluster.clone();
    let request = denylist::List { table, cluster };
    let entries = context.client.call(request).await?;

    context
        .output
        .show(&entries, &render::denylist::entries(&entries))?;
    Ok(exit::SUCCESS)
}

async fn reload(force: bool, context: &Context) -> Result<u8, Error> {
    let cluster = context.cluster.clone();
    let request = denylist::Reload { cluster, force };
    let status = context.client.call(request).await?;

    show_status(&status, context)
}

async fn status(context: &Context) -> Result<u8, Error> {
    let cluster = context.cluster.clone();
    let status = context.client.call(denylist::Status { cluster }).await?;

    show_status(&status, context)
}

async fn log(table: Option<String>, limit: usize, context: &Context) -> Result<u8, Error> {
    let request = denylist::Log {
        cluster: context.cluster.clone(),
        limit: Some(limit),
        table,
    };
    let changes = context.client.call(request).await?;

    context
        .output
        .show(&changes, &render::denylist::log(&changes))?;
    Ok(exit::SUCCESS)
}

async fn set(setting: Setting, value: String, context: &Context) -> Result<u8, Error> {
    let request = denylist::Set {
        setting: setting.name,
        value,
        cluster: context.cluster.clone(),
        reason: setting.reason,
    };
    let status = context.client.call(request).await?;

    show_status(&status, context)
}

async fn unset(setting: Setting, context: &Context) -> Result<u8, Error> {
    let request = denylist::Unset {
        setting: setting.name,
        cluster: context.cluster.clone(),
        reason: setting.reason,
    };
    let status = context.client.call(request).await?;

    show_status(&status, context)
}

async fn top(
    table: Option<String>,
    duration: Duration,
    limit: usize,
    context: &Context,
) -> Result<u8, Error> {
    let request = denylist::Top {
        cluster: context.cluster.clone(),
        duration: Some(duration),
        limit: Some(limit),
        table,
    };
    let top = context.client.call(request).await?;

    let text = render::denylist::top(&top.partitions, duration);
    context.output.findings(&top.warnings);
    context.output.show(&top, &text)?;
    Ok(exit::SUCCESS)
}

pub async fn sync(id: u64, timeout: Duration, context: &Context) -> Result<u8, Error> {
    let request = SyncId {
        id,
        cluster: context.cluster.clone(),
        protocol_version: None,
        timeout: Some(timeout),
    };
    let is_awaited = |change: &Change| change.change_id <= Some(id);
    let synced = with_progress(context.client.call(request), is_awaited, context).await?;

    context
        .output
        .show(&synced, &render::denylist::synced(synced.id))?;
    Ok(exit::SUCCESS)
}

fn show_change(change: &Change, context: &Context) -> Result<u8, Error> {
    context.output.findings(&change.warnings);
    context
        .output
        .show(change, &render::denylist::change(change))?;
    Ok(exit::SUCCESS)
}

fn show_status(status: &DenylistStatus, context: &Context) -> Result<u8, Error> {
    context
        .output
        .show(status, &render::denylist_status::status(status))?;
    context.output.findings(&status.findings);
    Ok(exit::SUCCESS)
}
