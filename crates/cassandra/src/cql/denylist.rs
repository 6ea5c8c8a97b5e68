//! `system_distributed.partition_denylist`, and the probes that show what a node makes of it.

use cassmask_model::{
    cql::{
        CqlType, TableName, TableSchema,
        key::{self, filler},
        name::quote,
    },
    token::Range,
};
use scylla::statement::Consistency;

use super::{
    Cluster, CqlError, Node,
    nodes::ANSWER_TIMEOUT,
    query::{Bound, Record},
    scan::{in_range, key_list},
    statements::key_condition,
};

pub const TABLE: &str = "system_distributed.partition_denylist";
const OF_TABLE: &str = "WHERE ks_name = ? AND table_name = ?";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub table: TableName,
    pub key: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    Read,
    Write,
}

/// The list, read and written at the consistency level that the nodes use for it.
pub struct List<'a> {
    cluster: &'a Cluster,
    level: Consistency,
}

fn table_values(table: &TableName) -> [Bound<'_>; 2] {
    [(&table.keyspace).into(), (&table.table).into()]
}

impl List<'_> {
    /// In the order in which a node loads them.
    pub async fn all(&self) -> Result<Vec<Listed>, CqlError> {
        let rows = self
            .cluster
            .query(format!("SELECT ks_name, table_name, key FROM {TABLE}"))
            .at(self.level)
            .run()
            .await?;
        Ok(rows
            .iter()
            .map(|row| Listed {
                table: table_of(row),
                key: key_of(row),
            })
            .collect())
    }

    pub async fn tables(&self) -> Result<Vec<TableName>, CqlError> {
        Ok(self
            .cluster
            .query(format!("SELECT DISTINCT ks_name, table_name FROM {TABLE}"))
            .at(self.level)
            .run()
            .await?
            .iter()
            .map(table_of)
            .collect())
    }

    pub async fn keys(&self, table: &TableName) -> Result<Vec<Vec<u8>>, CqlError> {
        Ok(self
            .cluster
            .query(format!("SELECT key FROM {TABLE} {OF_TABLE}"))
            .bind(table_values(table))
            .at(self.level)
            .run()
            .await?
            .iter()
            .map(key_of)
            .collect())
    }

    pub async fn count(&self) -> Result<usize, CqlError> {
        let counted = self
            .cluster
            .query(format!("SELECT COUNT(*) AS n FROM {TABLE}"))
            .at(self.level)
            .one()
            .await?;
        Ok(counted.number("n").unwrap_or(0) as usize)
    }

    /// Through this very node, which shows that it could load the list just now.
    pub async fn has_on(
        &self,
        node: &Node,
        table: &TableName,
        key: &[u8],
    ) -> Result<bool, CqlError> {
        let query = self
            .cluster
            .query(format!("SELECT key FROM {TABLE} {OF_TABLE} AND key = ?"))
            .bind(table_values(table))
            .bind([key.into()]);
        Ok(!query
            .at(self.level)
            .on(node.id)
            .within(ANSWER_TIMEOUT * 2)
            .run()
            .await?
            .is_empty())
    }

    /// Likewise for a load of the whole list, which needs every range.
    pub async fn is_readable_on(&self, node: &Node) -> Result<(), CqlError> {
        self.cluster
            .query(format!("SELECT DISTINCT ks_name, table_name FROM {TABLE}"))
            .at(self.level)
            .on(node.id)
            .run()
            .await
            .map(drop)
    }

    pub async fn insert(
        &self,
        table: &TableName,
        key: &[u8],
        written: i64,
        ttl: i32,
    ) -> Result<(), CqlError> {
        let query = self.cluster.query(format!(
            "INSERT INTO {TABLE} (ks_name, table_name, key) VALUES (?, ?, ?) USING TIMESTAMP ? AND TTL ?"
        ));
        query
            .bind(table_values(table))
            .bind([key.into(), Bound::Long(written), Bound::Int(ttl)])
            .at(self.level)
            .run()
            .await
            .map(drop)
    }

    /// Whether the role may write the table by CQL. The statement that finds out deletes nothing.
    pub async fn may_write(&self) -> Result<bool, CqlError> {
        if self.cluster.role().is_none() {
            return Ok(true);
        }
        let cql = format!("DELETE FROM {TABLE} WHERE ks_name IN () AND table_name IN ()");
        match self.cluster.query(cql).at(self.level).run().await {
            Ok(_) => Ok(true),
            Err(CqlError::Unauthorized(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Removes what was written at `written` or before.
    pub async fn delete(
        &self,
        table: &TableName,
        key: &[u8],
        written: i64,
    ) -> Result<(), CqlError> {
        let query = self
            .cluster
            .query(format!(
                "DELETE FROM {TABLE} USING TIMESTAMP ? {OF_TABLE} AND key = ?"
            ))
            .bind([Bound::Long(written)]);
        query
            .bind(table_values(table))
            .bind([key.into()])
            .at(self.level)
            .run()
            .await
            .map(drop)
    }
}

fn table_of(row: &Record) -> TableName {
    TableName::new(row.text("ks_name"), row.text("table_name"))
}

fn key_of(row: &Record) -> Vec<u8> {
    row.bytes("key").map(|key| key.to_vec()).unwrap_or_default()
}

impl Cluster {
    pub fn denylist(&self, level: &str) -> List<'_> {
        use Consistency::{All, EachQuorum, LocalOne, LocalQuorum, One, Quorum, Three, Two};
        let named = [
            ("ONE", One),
            ("TWO", Two),
            ("THREE", Three),
            ("ALL", All),
            ("LOCAL_ONE", LocalOne),
            ("LOCAL_QUORUM", LocalQuorum),
            ("EACH_QUORUM", EachQuorum),
        ];
        List {
            cluster: self,
            level: named
                .iter()
                .find(|(name, _)| *name == level)
                .map_or(Quorum, |(_, level)| *level),
        }
    }

    /// Whether the node refuses the partition. The request is invalid in a way that is noticed only after the denylist
    /// has been consulted, so the partition is never touched.
    pub async fn refuses(
        &self,
        node: &Node,
        schema: &TableSchema,
        key: &[u8],
        probe: Probe,
    ) -> Result<bool, CqlError> {
        let (partition, table) = (schema.partition_key(), schema.name.cql());
        let unprovable = || CqlError::Invalid("the table offers nothing to probe with".into());
        let parts = key::split(partition, key).ok_or_else(unprovable)?;
        let made_up =
            |ty: &CqlType, n| filler(ty, n).map(|(_, bytes)| bytes).ok_or_else(unprovable);
        let clustering = schema.primary_key()[partition.len()..]
            .iter()
            .map(|column| Ok(Bound::Bytes(made_up(&column.ty, 1)?.into())));
        let whole_key = parts
            .iter()
            .map(|part| Ok((*part).into()))
            .chain(clustering)
            .collect::<Result<Vec<Bound>, CqlError>>()?;
        let ask = |cql: String, level| {
            self.query(cql)
                .at(level)
                .on(node.id)
                .once()
                .within(ANSWER_TIMEOUT)
        };
        let (last, leading) = partition.split_last().ok_or_else(unprovable)?;
        let reply = match (
            probe,
            schema
                .columns
                .last()
                .filter(|column| !column.is_key() && column.ty != CqlType::Counter),
        ) {
            (Probe::Read, _) => {
                let decoy = made_up(
                    &last.ty,
                    if made_up(&last.ty, 0)? == parts[leading.len()] {
                        1
                    } else {
                        0
                    },
                )?;
                let before = if leading.is_empty() {
                    String::new()
                } else {
                    key_condition(leading) + " AND "
                };
                let cql = format!(
                    "SELECT {} FROM {table} WHERE {before}{} IN (?, ?) LIMIT 1",
                    key_list(partition),
                    quote(&last.name)
                );
                ask(cql, Consistency::Serial)
                    .bind(whole_key[..parts.len()].to_vec())
                    .bind([Bound::Bytes(decoy.into())])
                    .run()
                    .await
            }
            (Probe::Write, Some(column)) => {
                let key = if column.kind == cassmask_model::cql::ColumnKind::Static {
                    partition
                } else {
                    schema.primary_key()
                };
                let cql = format!(
                    "UPDATE {table} SET {} = ? WHERE {} IF EXISTS",
                    quote(&column.name),
                    key_condition(key)
                );
                ask(cql, Consistency::Serial)
                    .bind([Bound::Unset])
                    .bind(whole_key[..key.len()].to_vec())
                    .run()
                    .await
            }
            (Probe::Write, None) => return Err(unprovable()),
        };
        match reply {
            Err(CqlError::Denylisted(words))
                if words.contains(&format!(", {})", hex::encode(key))) =>
            {
                Ok(true)
            }
            Err(CqlError::Invalid(words)) if words.contains("SERIAL") => Ok(false),
            // A guardrail forbids the trick, or the decoy is denied. This reads one row at most.
            Err(CqlError::Guardrail(_) | CqlError::Denylisted(_)) if probe == Probe::Read => {
                let cql = format!(
                    "SELECT {} FROM {table} WHERE {}",
                    key_list(partition),
                    key_condition(schema.primary_key())
                );
                match ask(cql, self.quorum_in(&node.datacenter, &schema.name.keyspace))
                    .bind(whole_key)
                    .run()
                    .await
                {
                    Err(CqlError::Denylisted(_)) => Ok(true),
                    reply => reply.map(|_| false).map_err(CqlError::scrubbed),
                }
            }
            Err(error) => Err(error.scrubbed()),
            Ok(_) => Err(CqlError::Malformed),
        }
    }

    /// Whether gossip has the node down. A read at ALL of its own range says how many replicas are; `silent` are those that do not answer us.
    pub async fn is_known_down(&self, node: &Node, silent: &[uuid::Uuid]) -> bool {
        let Some(token) = self.first_token(node.id) else {
            return false;
        };
        let suspects = self
            .ring("system_distributed")
            .replicas(token)
            .iter()
            .filter(|id| silent.contains(id))
            .count();
        let cql = format!(
            "SELECT key FROM {TABLE} WHERE token(ks_name, table_name) > ? AND token(ks_name, table_name) <= ? LIMIT 1"
        );
        let witness = self
            .reachable_nodes()
            .into_iter()
            .find(|it| !silent.contains(&it.id))
            .map(|it| it.id);
        let query = self
            .query(cql)
            .bind([Bound::Long(token.saturating_sub(1)), Bound::Long(token)])
            .at(Consistency::All)
            .on(witness);
        let nodes = self.nodes().len() as i32;
        match query.within(std::time::Duration::from_secs(1)).run().await {
            Err(CqlError::Unavailable { required, alive }) => {
                suspects > 0 && required.min(nodes) - alive >= suspects as i32
            }
            _ => false,
        }
    }

    /// The tokens that a scan of the table must step round. What the list does not show, or is closed to us, is found by halving.
    pub async fn denied_tokens(&self, schema: &TableSchema, trusts_list: bool) -> Vec<i64> {
        let listed = match self.denylist("ONE").keys(&schema.name).await {
            Ok(keys) if trusts_list => keys,
            _ => Vec::new(),
        };
        let mut tokens: Vec<i64> = listed
            .iter()
            .map(|key| cassmask_model::token::of(key))
            .collect();
        let cql = format!(
            "SELECT {} FROM {} WHERE {} LIMIT 1",
            key_list(schema.partition_key()),
            schema.name.cql(),
            in_range(schema)
        );
        for node in self
            .reachable_nodes()
            .into_iter()
            .filter(|node| node.datacenter == self.datacenter)
        {
            let mut suspects = if tokens.is_empty() {
                vec![Range::WHOLE]
            } else {
                Range::split(1, &[], &tokens)
            };
            while let Some(range) = suspects.pop() {
                let query = self
                    .query(&cql)
                    .bind([Bound::Long(range.after), Bound::Long(range.last)])
                    .at(self.quorum(&schema.name.keyspace))
                    .on(node.id);
                match (query.within(ANSWER_TIMEOUT).run().await, range.halves()) {
                    (Err(CqlError::Denylisted(_)), Some(halves)) => suspects.extend(halves),
                    (Err(CqlError::Denylisted(_)), None) => tokens.push(range.last),
                    _ => {}
                }
            }
        }
        tokens.sort_unstable();
        tokens
    }
}
