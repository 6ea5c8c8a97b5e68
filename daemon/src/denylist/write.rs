//! Writes or deletes a change's row.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    admin::KeyArgument,
    cql::{CqlError, Node, Retry},
};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change},
};
use jiff::Timestamp;
use tokio::time::sleep;

use super::{
    change_log::RecordedChange,
    errors::{jmx_error, needs_superuser_or_jmx, unreadable_list},
    nodes::jmx_of,
    reloads::ReloadLocks,
    route::Route,
    target::Target,
};

const WRITE_PATIENCE: Duration = Duration::from_secs(8);
/// At consistency ONE, a read may reach a replica before the write does.
const READ_BACKS: usize = 10;
const READ_BACK_PAUSE: Duration = Duration::from_millis(100);

/// Returns the time from which a node that reloads gets the change. Writing the same change twice does no harm.
pub async fn write_row(
    record: &RecordedChange,
    target: &Target,
    route: &Route,
    reload_locks: &ReloadLocks,
) -> Result<Instant, Error> {
    match route {
        Route::Cql => {
            write_by_cql(record, target).await?;
            Ok(Instant::now())
        }
        Route::MBean { node, key } => {
            let mut last_reloads = reload_locks.lock(node).await;
            write_by_mbean(&record.change, target, node, key).await?;

            // The MBean has reloaded the table's keys on its own node.
            let stored_at = Instant::now();
            last_reloads.insert(target.table.clone(), stored_at);
            Ok(stored_at)
        }
    }
}

async fn write_by_cql(record: &RecordedChange, target: &Target) -> Result<(), Error> {
    let retry = Retry::with_patience(WRITE_PATIENCE);
    let written = retry
        .run("the denylist", |_| send_statement(record, target))
        .await;

    match written {
        Ok(()) => Ok(()),
        Err(error) if error.is_transient() => Err(uncertain(error)),
        // The role could write a moment ago, and the next try goes through the MBean.
        Err(error @ CqlError::Unauthorized(_)) => {
            let error = error.during("write to the denylist");
            Err(error.hint("repeat the command").into())
        }
        Err(error) => Err(error.during("write to the denylist").into()),
    }
}

async fn send_statement(record: &RecordedChange, target: &Target) -> Result<(), CqlError> {
    let list = target.list();
    let Target { table, key, .. } = target;

    match record.change.action {
        Action::Add => {
            list.insert(table, key, record.written, ttl_seconds(&record.change))
                .await
        }
        // A row that the MBean wrote has its node's write time, which is later than the one on record.
        Action::Expire if record.through_mbean => {
            let now = target.cluster.write_time().await?;
            list.delete(table, key, now).await
        }
        Action::Remove | Action::Expire => list.delete(table, key, record.written).await,
    }
}

/// To Cassandra a TTL of 0 means none, so a timed block gets 1 at least.
fn ttl_seconds(change: &Change) -> i32 {
    let Some(until) = change.until else {
        return 0;
    };
    let seconds_left = until.duration_since(Timestamp::now()).as_secs();
    (seconds_left + 1).max(1) as i32
}

async fn write_by_mbean(
    change: &Change,
    target: &Target,
    node: &Node,
    key: &KeyArgument,
) -> Result<(), Error> {
    let cluster = &target.cluster;
    let Some(config) = &cluster.config.jmx else {
        return Err(needs_superuser_or_jmx(cluster));
    };
    let jmx = jmx_of(config, node);
    let is_add = change.action == Action::Add;

    // The MBean also reloads the table's keys, which lifts every block on a node that cannot read them.
    let was_listed = is_listed(target, node)
        .await
        .map_err(|error| unreadable_list(cluster, error))?;

    let called = if is_add {
        jmx.add_denylist_key(&target.table, key).await
    } else {
        jmx.remove_denylist_key(&target.table, key).await
    };

    // Only the row shows what happened: a call can fail after it has written, or succeed and write nothing.
    let listed = read_back(target, node, is_add).await;
    match (called, listed) {
        (Ok(()), Ok(listed)) if listed == is_add => Ok(()),
        (Ok(()), Ok(_)) => Err(uncertain(format!(
            "{} took the change, but the list does not show it; the nodes' clocks may differ",
            node.address
        ))),
        (Ok(()), Err(error)) => Err(uncertain(format!("the row cannot be read back: {error}"))),
        (Err(_), Ok(listed)) if listed == is_add && listed != was_listed => Ok(()),
        (Err(error), Ok(_)) if !error.is_transient() => {
            let message = format!("cannot write to the denylist: {error}");
            Err(Error {
                message,
                ..jmx_error(error)
            })
        }
        (Err(error), _) => Err(uncertain(error)),
    }
}

/// Reads whether the key is listed, a few times over while the answer is not the expected one.
async fn read_back(target: &Target, node: &Node, expected: bool) -> Result<bool, CqlError> {
    let mut listed = is_listed(target, node).await;
    for _ in 1..READ_BACKS {
        if listed == Ok(expected) {
            break;
        }
        sleep(READ_BACK_PAUSE).await;
        listed = is_listed(target, node).await;
    }
    listed
}

async fn is_listed(target: &Target, node: &Node) -> Result<bool, CqlError> {
    target.list().has_on(node, &target.table, &target.key).await
}

fn uncertain(cause: impl Display) -> Error {
    let message =
        format!("cannot write to the denylist, so the change may or may not be stored: {cause}");
    Error::new(Code::Incomplete, message).hint("repeat the command")
}
