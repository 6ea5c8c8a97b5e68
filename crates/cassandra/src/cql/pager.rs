//! Fetches the pages of one SELECT over token ranges.

use std::sync::Arc;

use cassmask_model::cql::TableSchema;
use scylla::{
    response::{PagingState, PagingStateResponse, query_result::QueryRowsResult},
    statement::{Consistency, prepared::PreparedStatement},
};

use super::{
    Clock, Cluster, CqlError, Retry,
    cursor::{Part, Parts},
    page_size::PageSize,
    query::{Bound, pinned},
    ring::Ring,
    statements::{in_range, key_list},
};

/// What the pagers of one scan have in common.
pub(super) struct Reading {
    pub cluster: Arc<Cluster>,
    pub schema: Arc<TableSchema>,
    pub ring: Ring,
    pub clock: Clock,
    pub level: Consistency,
}

impl Reading {
    async fn prepare(&self, cql: &str) -> Result<PreparedStatement, CqlError> {
        let mut statement = self.cluster.prepare(cql).await?;
        statement.set_consistency(self.level);
        Ok(statement)
    }
}

/// The answer to one request.
pub(super) struct Fetched {
    pub rows: Arc<QueryRowsResult>,
    /// In seconds, by the nodes' clock.
    pub read_at: u32,
}

pub(super) struct Pager {
    /// The statement's text, without the ALLOW FILTERING that it may need.
    cql: String,
    pub statement: PreparedStatement,
    size: PageSize,
    reads_statics: bool,
}

impl Pager {
    /// A pager for the rows themselves. `selectors` is the list after SELECT, and starts with the key.
    pub async fn of_rows(
        reading: &Reading,
        selectors: &str,
        page_rows: usize,
    ) -> Result<Self, CqlError> {
        let table = reading.schema.name.cql();
        let in_range = in_range(&reading.schema);
        let cql = format!("SELECT {selectors} FROM {table} WHERE {in_range}");

        Ok(Self {
            statement: reading.prepare(&cql).await?,
            cql,
            size: PageSize::new(page_rows),
            reads_statics: true,
        })
    }

    /// A pager for the keys of the rows that a `where` selects.
    pub async fn of_keys(
        reading: &Reading,
        condition: &str,
        page_rows: usize,
    ) -> Result<Self, CqlError> {
        let keys = key_list(reading.schema.primary_key());
        let table = reading.schema.name.cql();
        let in_range = in_range(&reading.schema);
        // The condition comes first and ends its line, so that a comment in it cannot swallow ours.
        let cql = format!("SELECT {keys} FROM {table} WHERE {condition}\n AND {in_range}");

        let statement = reading.prepare(&format!("{cql} ALLOW FILTERING")).await?;
        // The two ends of the token range must be the only variables.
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
        let subject = format!("a page of {}", reading.schema.name);

        while let Some(part) = parts.current()? {
            let page_rows = self.size.rows();
            let attempt = |failures| self.fetch(reading, part, turn + failures as usize);

            match retry.run(&subject, attempt).await {
                Ok((fetched, next_page)) => {
                    let rows = &fetched.rows;
                    self.size.adapt(rows.rows_num(), rows.rows_bytes_size());
                    parts.advance(rows, next_page);
                    return Ok(Some(fetched));
                }
                Err(CqlError::Tombstones(_)) => {
                    match parts.cut(&reading.schema, self.reads_statics) {
                        // A smaller page may still end before the tombstones are too many.
                        Err(CqlError::Tombstones(_)) if page_rows > 1 => {}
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

    /// Sends one request. Returns its answer, and where the next page starts if there is one.
    async fn fetch(
        &self,
        reading: &Reading,
        part: &Part,
        turn: usize,
    ) -> Result<(Fetched, Option<PagingState>), CqlError> {
        let mut values = vec![Bound::Long(part.range.after), Bound::Long(part.range.last)];
        let mut statement = match &part.slice {
            None => self.statement.clone(),
            Some(slice) => {
                let (condition, bounds) = slice.condition(reading.schema.clustering());
                values.extend(bounds.into_iter().map(Bound::from));
                let cql = format!("{}{condition} ALLOW FILTERING", self.cql);
                reading.prepare(&cql).await?
            }
        };

        let page_rows = self.size.rows();
        let replicas = reading.ring.replicas(part.range.last);
        let coordinator = reading.cluster.coordinator(replicas, turn);
        statement.set_page_size(page_rows as i32);
        statement.set_load_balancing_policy(coordinator.and_then(pinned));

        let read_at = reading.clock.seconds();
        let session = &reading.cluster.session;
        let (result, paging) = session
            .execute_single_page(&statement, &values, part.state.clone())
            .await
            .map_err(|error| self.ask_for_less(error.into(), page_rows))?;

        let rows = result.into_rows_result().map_err(|_| CqlError::Malformed)?;
        let rows = Arc::new(rows);
        let next_page = match paging {
            PagingStateResponse::HasMorePages { state } => Some(state),
            PagingStateResponse::NoMorePages => None,
        };
        Ok((Fetched { rows, read_at }, next_page))
    }

    /// Makes later pages smaller than the one that has failed, and returns the error to report.
    fn ask_for_less(&self, error: CqlError, page_rows: usize) -> CqlError {
        match error {
            CqlError::Guardrail(name) if name == "page_size" && page_rows > 1 => {
                self.size.lower_ceiling(page_rows / 2);
                // This error is one that is retried.
                CqlError::Overloaded
            }
            error => {
                self.size.shrink(page_rows);
                error.without_values()
            }
        }
    }
}
