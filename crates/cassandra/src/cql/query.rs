//! Statements and results as raw bytes.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use cassmask_model::cql::{CqlType, nested};
use futures::{FutureExt, future::BoxFuture};
use scylla::{
    deserialize::{FrameSlice, row::ColumnIterator},
    frame::response::result::ColumnType,
    policies::load_balancing::{
        LoadBalancingPolicy, NodeIdentifier, SingleTargetLoadBalancingPolicy,
    },
    response::query_result::{QueryResult, QueryRowsResult},
    serialize::{
        SerializationError,
        value::SerializeValue,
        writers::{CellWriter, WrittenCellProof},
    },
    statement::{Consistency, SerialConsistency, Statement, prepared::PreparedStatement},
};
use uuid::Uuid;

use super::{Cluster, CqlError};

/// A little longer than the server's longest default, so that its own answer comes first.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(12);

const HEDGE_AFTER: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub enum Bound<'a> {
    Unset,
    Null,
    Bytes(Cow<'a, [u8]>),
    Int(i32),
    Long(i64),
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Bound<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::Bytes(bytes.as_ref().into())
    }
}

impl SerializeValue for Bound<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        match self {
            Self::Unset => Ok(writer.set_unset()),
            Self::Null => Ok(writer.set_null()),
            Self::Bytes(bytes) => writer.set_value(bytes),
            Self::Int(number) => writer.set_value(&number.to_be_bytes()),
            Self::Long(number) => writer.set_value(&number.to_be_bytes()),
        }
        .map_err(SerializationError::new)
    }
}

pub(super) fn pinned(node: Uuid) -> Option<Arc<dyn LoadBalancingPolicy>> {
    Some(SingleTargetLoadBalancingPolicy::new(
        NodeIdentifier::HostId(node),
        None,
    ))
}

/// A statement that is run once, unpaged. Unlike preparing one, that does not wait for every node.
pub(super) struct Query<'a> {
    cluster: &'a Cluster,
    statement: Statement,
    values: Vec<Bound<'a>>,
}

impl Cluster {
    pub(super) fn query(&self, cql: impl Into<String>) -> Query<'_> {
        let mut statement = Statement::new(cql);
        statement.set_is_idempotent(true);
        Query {
            cluster: self,
            statement,
            values: Vec::new(),
        }
    }

    pub(super) async fn prepare(&self, cql: &str) -> Result<PreparedStatement, CqlError> {
        let mut prepared = tokio::time::timeout(REQUEST_TIMEOUT, self.session.prepare(cql).boxed())
            .await
            .map_err(|_| CqlError::Timeout)??;
        prepared.set_consistency(self.quorum(prepared.get_keyspace_name().unwrap_or_default()));
        Ok(prepared)
    }
}

impl<'a> Query<'a> {
    pub fn bind(mut self, values: impl IntoIterator<Item = Bound<'a>>) -> Self {
        self.values.extend(values);
        self
    }

    pub fn at(mut self, level: Consistency) -> Self {
        self.statement.set_consistency(level);
        self
    }

    pub fn on(mut self, node: impl Into<Option<Uuid>>) -> Self {
        self.statement
            .set_load_balancing_policy(node.into().and_then(pinned));
        self
    }

    pub fn within(mut self, timeout: Duration) -> Self {
        self.statement.set_request_timeout(Some(timeout));
        self
    }

    /// It is not sent to other nodes when the first is slow.
    pub fn once(mut self) -> Self {
        self.statement.set_is_idempotent(false);
        self.statement
            .set_serial_consistency(Some(SerialConsistency::Serial));
        self
    }

    /// A stalled node must not hold up what any node can answer, so after a moment others are asked too.
    pub fn run(self) -> BoxFuture<'a, Result<Vec<Record>, CqlError>> {
        // Boxed, the driver's large futures are compiled once rather than into every caller.
        self.hedged().boxed()
    }

    async fn hedged(self) -> Result<Vec<Record>, CqlError> {
        let send = async |statement: Statement| {
            records(
                self.cluster
                    .session
                    .query_unpaged(statement, &self.values)
                    .boxed()
                    .await?,
            )
        };
        let others = async {
            if self.statement.get_is_idempotent()
                && self.statement.get_load_balancing_policy().is_none()
            {
                tokio::time::sleep(HEDGE_AFTER).await;
                let through = |node: Uuid| {
                    let mut statement = self.statement.clone();
                    statement.set_load_balancing_policy(pinned(node));
                    Box::pin(send(statement))
                };
                let nodes: Vec<Uuid> = self
                    .cluster
                    .reachable_nodes()
                    .iter()
                    .map(|node| node.id)
                    .collect();
                let asked: Vec<_> = (0..nodes.len().min(2))
                    .filter_map(|turn| self.cluster.coordinator(&nodes, turn))
                    .map(through)
                    .collect();
                if asked.len() > 1
                    && let Ok((records, _)) = futures::future::select_ok(asked).await
                {
                    return Ok(records);
                }
            }
            std::future::pending().await
        };
        tokio::select! { answer = send(self.statement.clone()) => answer, answer = others => answer }
    }

    pub async fn one(self) -> Result<Record, CqlError> {
        self.run().await?.pop().ok_or(CqlError::Malformed)
    }
}

pub(super) fn records(result: QueryResult) -> Result<Vec<Record>, CqlError> {
    let Ok(rows) = result.into_rows_result() else {
        return Ok(Vec::new());
    };
    let names: Arc<[String]> = rows
        .column_specs()
        .iter()
        .map(|spec| spec.name().to_owned())
        .collect();
    let mut records = Vec::with_capacity(rows.rows_num());
    each_row(&rows, |cells| {
        records.push(Record {
            names: names.clone(),
            cells: cells
                .iter()
                .map(|cell| cell.map(|it| it.to_bytes()))
                .collect(),
        });
        Ok(())
    })?;
    Ok(records)
}

pub(super) fn each_row<'a>(
    rows: &'a QueryRowsResult,
    mut visit: impl FnMut(&[Option<FrameSlice<'a>>]) -> Result<(), CqlError>,
) -> Result<(), CqlError> {
    let mut cells = Vec::new();
    for row in rows
        .rows::<ColumnIterator>()
        .map_err(|_| CqlError::Malformed)?
    {
        cells.clear();
        for column in row.map_err(|_| CqlError::Malformed)? {
            cells.push(column.map_err(|_| CqlError::Malformed)?.slice);
        }
        visit(&cells)?;
    }
    Ok(())
}

/// A big-endian `int` or `bigint`.
pub(super) fn number(bytes: &[u8]) -> Option<i64> {
    bytes
        .try_into()
        .map(i64::from_be_bytes)
        .or(bytes.try_into().map(|int| i32::from_be_bytes(int).into()))
        .ok()
}

/// A row of a system table or of ours. A column that is absent reads as null, as it is on the other version.
pub(super) struct Record {
    names: Arc<[String]>,
    cells: Vec<Option<Bytes>>,
}

impl Record {
    pub fn bytes(&self, column: &str) -> Option<&Bytes> {
        self.cells
            .get(self.names.iter().position(|name| name == column)?)?
            .as_ref()
    }

    pub fn text(&self, column: &str) -> String {
        self.bytes(column)
            .map(|bytes| String::from_utf8_lossy(bytes).into())
            .unwrap_or_default()
    }

    pub fn number(&self, column: &str) -> Option<i64> {
        number(self.bytes(column)?)
    }

    pub fn flag(&self, column: &str) -> Option<bool> {
        Some(*self.bytes(column)?.first()? != 0)
    }

    pub fn uuid(&self, column: &str) -> Option<Uuid> {
        Uuid::from_slice(self.bytes(column)?).ok()
    }

    /// A collection's parts; a map's are key, value, key, value.
    pub fn parts(&self, column: &str) -> Vec<&[u8]> {
        let parts = self
            .bytes(column)
            .and_then(|bytes| nested::split(&CqlType::List(CqlType::Blob.into()), bytes).ok());
        parts.into_iter().flatten().flatten().collect()
    }

    pub fn texts(&self, column: &str) -> Vec<String> {
        self.parts(column)
            .into_iter()
            .map(|part| String::from_utf8_lossy(part).into())
            .collect()
    }

    pub fn text_map(&self, column: &str) -> BTreeMap<String, String> {
        self.texts(column)
            .as_chunks()
            .0
            .iter()
            .map(|[key, value]| (key.clone(), value.clone()))
            .collect()
    }
}
