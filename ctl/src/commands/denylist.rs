//! `denylist` and `sync`.

use cassmask_schemas::{
    Duration, Error,
    denylist::{self, Change, DenylistStatus},
    mbean::SyncId,
};

use crate::{
    arguments::denylist::{Add, Command, Partition, Waiting},
    context::Context,
    exit, render,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    match command {
        Command::Add(arguments) => add(arguments, context).await,
        Command::Remove { partition, waiting } => remove(partition, waiting, context).await,
        Command::Check(partition) => check(partition, context).await,
        Command::List { table } => list(table, context).await,
        Command::Reload { force } => reload(force, context).await,
        Command::Status => status(context).await,
        Command::Log { limit } => log(limit, context).await,
        Command::Set { setting, value } => set(setting, value, context).await,
        Command::Top { duration, limit } => top(duration, limit, context).await,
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
    let change = context.client.call(request).await?;

    show_change(&change, context)
}

async fn remove(partition: Partition, waiting: Waiting, context: &Context) -> Result<u8, Error> {
    let (table, key) = partition.into_table_and_key();
    let request = denylist::Remove {
        table,
        key,
        cluster: context.cluster.clone(),
        no_wait: waiting.no_wait,
        timeout: Some(waiting.timeout),
    };
    let change = context.client.call(request).await?;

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

async fn log(limit: usize, context: &Context) -> Result<u8, Error> {
    let request = denylist::Log {
        cluster: context.cluster.clone(),
        limit: Some(limit),
    };
    let changes = context.client.call(request).await?;

    context
        .output
        .show(&changes, &render::denylist::log(&changes))?;
    Ok(exit::SUCCESS)
}

async fn set(setting: String, value: String, context: &Context) -> Result<u8, Error> {
    let request = denylist::Set {
        setting,
        value,
        cluster: context.cluster.clone(),
    };
    let status = context.client.call(request).await?;

    show_status(&status, context)
}

async fn top(duration: Duration, limit: usize, context: &Context) -> Result<u8, Error> {
    let request = denylist::Top {
        cluster: context.cluster.clone(),
        duration: Some(duration),
        limit: Some(limit),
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
    let synced = context.client.call(request).await?;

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
        .show(status, &render::denylist::status(status))?;
    context.output.findings(&status.findings);
    Ok(exit::SUCCESS)
}
