//! Fetches the pages of one SELECT over token ranges.

use std::sync::Arc;

use cassmask_model::cql::{TableSchema, name::quote};
use scylla::{
    response::{PagingStateResponse, query_result::QueryRowsResult},
    statement::{Consistency, prepared::PreparedStatement},
};

use super::{
    Clock, Cluster, CqlError, Retry,
    cursor::{Part, Parts},
    page_size::PageSize,
    query::{Bound, pinned},
    ring::Ring,
    scan::in_range,
};

/// What the pagers of one scan have in common.
pub(super) struct Reading {
    pub cluster: Arc<Cluster>,
    pub schema: Arc<TableSchema>,
    pub ring: Ring,
    pub clock: Clock,
    pub level: Consistency,
}

pub(super) struct Pager {
    /// The statement, without the ALLOW FILTERING that it may need.
    cql: String,
    pub statement: PreparedStatement,
    pub size: PageSize,
    reads_statics: bool,
}

pub(super) struct Fetched {
    pub rows: Arc<QueryRowsResult>,
    /// In seconds, by the nodes' clock.
    pub read_at: u32,
}

impl Pager {
    /// For the rows themselves. `columns` is the list after SELECT, and starts with the key.
    pub async fn of_rows(
        reading: &Reading,
        columns: &str,
        page_rows: usize,
    ) -> Result<Self, CqlError> {
        let schema = &reading.schema;
        let cql = format!(
            "SELECT {columns} FROM {} WHERE {}",
            schema.name.cql(),
            in_range(schema)
        );
        let statement = reading.prepare(&cql).await?;
        Ok(Self {
            cql,
            statement,
            size: PageSize::new(page_rows),
            reads_statics: true,
        })
    }

    /// For the keys of the rows that a `where` selects.
    pub async fn of_keys(
        reading: &Reading,
        condition: &str,
        page_rows: usize,
    ) -> Result<Self, CqlError> {
        let schema = &reading.schema;
        let keys = cassmask_model::text::list(
            schema
                .primary_key()
                .iter()
                .map(|column| quote(&column.name)),
        );
        // The condition comes first and ends its line, so that a comment in it cannot swallow ours.
        let cql = format!(
            "SELECT {keys} FROM {} WHERE {condition}\n AND {}",
            schema.name.cql(),
            in_range(schema)
        );

        let statement = reading.prepare(&format!("{cql} ALLOW FILTERING")).await?;
        if statement.get_variable_col_specs().len() != 2 {
            return Err(CqlError::Invalid(
                "it must be one condition, without `?`, `;` or an open comment".into(),
            ));
        }
        Ok(Self {
            cql,
            statement,
            size: PageSize::new(page_rows),
            reads_statics: false,
        })
    }

    /// None at the end. `turn` spreads the readers over the replicas.
    pub async fn next(
        &self,
        reading: &Reading,
        parts: &mut Parts,
        turn: usize,
        retry: &Retry,
    ) -> Result<Option<Fetched>, CqlError> {
        let what = format!("a page of {}", reading.schema.name);

        while let Some(part) = parts.current()? {
            let size = self.size.rows();
            let answer = retry
                .run(&what, |failures| {
                    self.fetch(reading, part, turn + failures as usize)
                })
                .await;
            match answer {
                Ok((fetched, more)) => {
                    self.size
                        .adapt(fetched.rows.rows_num(), fetched.rows.rows_bytes_size());
                    let more = match more {
                        PagingStateResponse::HasMorePages { state } => Some(state),
                        PagingStateResponse::NoMorePages => None,
                    };
                    parts.advance(&fetched.rows, more);
                    return Ok(Some(fetched));
                }
                Err(CqlError::Tombstones(_)) => {
                    match parts.cut(&reading.schema, self.reads_statics) {
                        // A smaller page may still end before the tombstones are too many.
                        Err(CqlError::Tombstones(_)) if size > 1 => {}
                        cut => cut?,
                    }
                }
                // A guardrail, or the task's own `where`, may rule out reading a partition in slices.
                Err(CqlError::Guardrail(_) | CqlError::Invalid(_)) if part.slice.is_some() => {
                    return Err(CqlError::Tombstones(Some(part.range.last)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn fetch(
        &self,
        reading: &Reading,
        part: &Part,
        turn: usize,
    ) -> Result<(Fetched, PagingStateResponse), CqlError> {
        let mut values = vec![Bound::Long(part.range.after), Bound::Long(part.range.last)];
        let mut statement = match &part.slice {
            None => self.statement.clone(),
            Some(slice) => {
                let (condition, bounds) = slice.condition(reading.schema.clustering());
                values.extend(bounds.into_iter().map(Bound::from));
                reading
                    .prepare(&format!("{}{condition} ALLOW FILTERING", self.cql))
                    .await?
            }
        };

        let size = self.size.rows();
        let coordinator = reading
            .cluster
            .coordinator(reading.ring.replicas(part.range.last), turn);
        statement.set_page_size(size as i32);
        statement.set_load_balancing_policy(coordinator.and_then(pinned));

        let read_at = reading.clock.seconds();
        let answer = reading
            .cluster
            .session
            .execute_single_page(&statement, &values, part.state.clone())
            .await;
        match answer.map_err(CqlError::from) {
            Ok((result, more)) => {
                let rows = result.into_rows_result().map_err(|_| CqlError::Malformed)?;
                Ok((
                    Fetched {
                        rows: rows.into(),
                        read_at,
                    },
                    more,
                ))
            }
            Err(CqlError::Guardrail(name)) if name == "page_size" && size > 1 => {
                self.size.lower_ceiling(size / 2);
                Err(CqlError::Overloaded)
            }
            Err(error) => {
                self.size.shrink(size);
                Err(error.scrubbed())
            }
        }
    }
}

impl Reading {
    async fn prepare(&self, cql: &str) -> Result<PreparedStatement, CqlError> {
        let mut statement = self.cluster.prepare(cql).await?;
        statement.set_consistency(self.level);
        Ok(statement)
    }
}
