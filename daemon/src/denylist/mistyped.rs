//! Warns of a key whose partition has no rows, which is most often a key that was mistyped.

use std::time::Duration;

use cassmask_model::cql::{CqlType, TableSchema, key};
use cassmask_schemas::Finding;
use tokio::{
    task::JoinHandle,
    time::{Timeout, timeout},
};

use super::{request::Request, state::Denylist, target::Target};

/// The partition may be the one that overloads its replicas. One that has no rows is found out at once.
const READ_TIMEOUT: Duration = Duration::from_millis(500);

/// One read of one row. It runs beside the change, which never waits for it before the block is in force.
#[derive(Default)]
pub struct RowSearch {
    task: Option<Timeout<JoinHandle<Option<Finding>>>>,
}

impl RowSearch {
    /// There is no warning if the read fails or is slow.
    pub async fn warning(self) -> Option<Finding> {
        let finished = self.task?.await.ok()?;
        finished.ok()?
    }
}

impl Denylist {
    pub(super) fn search_for_row(&self, request: &Request, target: &Target) -> RowSearch {
        let snapshot = self.cache.snapshot();
        let is_denied = snapshot.is_some_and(|snapshot| snapshot.lists(&target.table, &target.key));
        if !request.is_add() || is_denied {
            return RowSearch::default();
        }

        let nodes = target.poll.answering(&target.cluster);
        let (Some(schema), Some(node)) = (&target.schema, nodes.into_iter().next()) else {
            return RowSearch::default();
        };

        let cluster = target.cluster.clone();
        let schema = schema.clone();
        let key = target.key.clone();
        let refused = self.tallies.of(node.id);
        let search = async move {
            let reading = cluster.has_rows(&node, &schema, &key, &refused);
            let has_rows = reading.await.ok()?;
            (!has_rows).then(|| no_rows(&schema, &key))
        };

        // A read that is too slow still runs to its end, since only its answer shows that it was not refused.
        RowSearch {
            task: Some(timeout(READ_TIMEOUT, tokio::spawn(search))),
        }
    }
}

fn no_rows(schema: &TableSchema, key: &[u8]) -> Finding {
    let message = format!("{} has no rows with this key", schema.name);
    let hint = if has_quoted_text(schema, key) {
        "the quotes were taken as part of the key: give text as it is, without CQL's quotes"
    } else {
        "check the key; `cassmaskctl denylist top` shows the busiest ones"
    };
    Finding::warning(message).hint(hint)
}

fn has_quoted_text(schema: &TableSchema, key: &[u8]) -> bool {
    let columns = schema.partition_key();
    let parts = key::split(columns, key).unwrap_or_default();

    columns.iter().zip(parts).any(|(column, part)| {
        let is_text = matches!(column.ty, CqlType::Text | CqlType::Ascii);
        is_text && matches!(part, [b'\'', .., b'\''] | [b'"', .., b'"'])
    })
}
