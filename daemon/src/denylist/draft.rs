//! Checks a request against the list and its limits, and turns it into a change that is not yet recorded.

use cassmask_model::{
    cql::{TableName, name},
    text::list,
};
use cassmask_schemas::{
    Code, Duration, Error, Finding,
    denylist::{Change, Partition, Settings, Stage},
};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    errors::{no_such_table, unreadable_list},
    partition::describe_partition,
    request::Request,
    snapshot::orphan_warning,
    state::Denylist,
    target::{Target, WHOLE_LIST_TIMEOUT},
};

pub struct Draft {
    pub change: Change,
    /// The table's keys before the change.
    pub listed: Vec<Vec<u8>>,
    /// For an add, the other tables that have rows on the list.
    pub other_tables: Vec<TableName>,
    /// The key is denied for longer already.
    pub keeps_earlier_block: bool,
}

impl Denylist {
    pub async fn dry_run(&self, request: Request) -> Result<Change, Error> {
        let target = self.target_of_request(&request).await?;
        let row_search = self.search_for_row(&request, &target);

        let mut change = self.draft(request, &target).await?.change;
        change.warnings.extend(row_search.warning().await);
        Ok(change)
    }

    /// A caller that goes on to record the change holds the write lock meanwhile.
    pub(super) async fn draft(&self, request: Request, target: &Target) -> Result<Draft, Error> {
        let settings = target.poll.combined();
        let now = Timestamp::now();
        let is_add = request.is_add();
        if is_add && !settings.enabled {
            let error = Error::new(Code::Refused, "the denylist is switched off on every node");
            return Err(error.hint(self.how_to_switch_on()));
        }

        let reading_other_tables = async {
            if is_add {
                self.other_tables(target).await
            } else {
                Ok(Vec::new())
            }
        };
        let (listed, other_tables) = tokio::join!(target.listed_keys(), reading_other_tables);
        let listed = listed?;
        let other_tables = other_tables?;
        target.route_for(request.action, &listed)?;

        let mut change = Change {
            change_id: None,
            action: request.action,
            partition: describe_partition(&target.table, target.schema.as_deref(), &target.key),
            author: request.author,
            reason: request.reason,
            at: now,
            until: request.duration.map(|duration| now + duration.0),
            stage: Stage::Planned,
            error: None,
            nodes: Vec::new(),
            milliseconds: None,
            warnings: target.poll.warning(&target.cluster).into_iter().collect(),
        };

        let is_listed = listed.contains(&target.key);
        let mut keeps_earlier_block = false;
        if is_add && is_listed {
            keeps_earlier_block = self.keep_longer_block(&mut change);
        } else if is_add {
            self.check_limits(target, &settings, listed.len(), other_tables.len())
                .await?;
            change
                .warnings
                .extend(check_indexes(target, request.force)?);
        } else if !is_listed {
            if target.schema.is_none() {
                return Err(no_such_table(&target.cluster, &target.table).await);
            }
            change
                .warnings
                .push(Finding::warning("the key was not on the list"));
        }

        if let Some(duration) = request.duration
            && !keeps_earlier_block
        {
            self.check_duration(duration, target, &settings)?;
            if !self.has_daemon() {
                change.warnings.push(lifted_late(&settings));
            }
        }
        if target.cluster.config.jmx.is_none() && target.schema.is_some() {
            change.warnings.push(slow_without_jmx(&settings));
        }

        Ok(Draft {
            change,
            listed,
            other_tables,
            keeps_earlier_block,
        })
    }

    /// If a stalled replica holds the read up, the snapshot's tables will do.
    async fn other_tables(&self, target: &Target) -> Result<Vec<TableName>, Error> {
        let list = target.list();
        let tables = match self.cache.snapshot() {
            Some(snapshot) => timeout(WHOLE_LIST_TIMEOUT, list.tables())
                .await
                .unwrap_or_else(|_| Ok(snapshot.tables.keys().cloned().collect())),
            None => list.tables().await,
        };

        let mut tables = tables.map_err(|error| unreadable_list(&target.cluster, error))?;
        tables.retain(|table| *table != target.table);
        Ok(tables)
    }

    /// A block is never shortened, and a row that is not ours is taken to be for good. Returns whether the earlier
    /// block is the longer one.
    fn keep_longer_block(&self, change: &mut Change) -> bool {
        let earlier = self.change_log.block(&change.partition);
        let earlier = earlier.map(|block| block.change);

        let earlier_until = earlier.as_ref().and_then(|earlier| earlier.until);
        let until = match (earlier_until, change.until) {
            (Some(old), Some(new)) => Some(old.max(new)),
            (None, _) | (_, None) => None,
        };
        let is_earlier_longer = until != change.until;
        if is_earlier_longer {
            let warning = if self.cannot_know_end(&change.partition) {
                Finding::warning("the key was denied already, and that block is left as it is")
                    .hint("its end cannot be read; to give it another, remove it and add it again")
            } else {
                Finding::warning("the key was denied already, and for longer")
                    .hint("to shorten the block, remove it and add it again")
            };
            change.warnings.push(warning);
            change.until = until;
        }

        if change.reason.is_none() {
            change.reason = earlier.and_then(|earlier| earlier.reason);
        }
        is_earlier_longer
    }

    /// A row that is not on record may be a timed block of someone else's, and CQL does not show
    /// its TTL. Writing it again would make it last for good.
    pub(super) fn cannot_know_end(&self, partition: &Partition) -> bool {
        self.change_log.block(partition).is_none()
    }

    /// Refuses a timed block that might never begin, or that nothing would end.
    fn check_duration(
        &self,
        duration: Duration,
        target: &Target,
        settings: &Settings,
    ) -> Result<(), Error> {
        let refresh = settings.refresh;
        if target.cluster.config.jmx.is_none() && duration < refresh {
            let message = format!(
                "without JMX a node may take {refresh} to load the list, \
                 so a block of {duration} might never be in force"
            );
            let hint =
                format!("block it for longer than {refresh}, or add `jmx: {{}}` to the cluster");
            return Err(Error::new(Code::Refused, message).hint(hint));
        }

        if target.is_through_mbean() && !self.has_daemon() {
            let message = "nothing would lift this timed block: no daemon is running, \
                           and only a superuser can give its row a TTL";
            let hint = "leave out --for and remove the block yourself, or log in as a superuser";
            return Err(Error::new(Code::Refused, message).hint(hint));
        }
        Ok(())
    }

    async fn check_limits(
        &self,
        target: &Target,
        settings: &Settings,
        keys_of_table: usize,
        other_tables: usize,
    ) -> Result<(), Error> {
        let limit_reached = |count: String, limit: &str| {
            let message =
                format!("{count}, which is the limit: one more would lift another key's block");
            Error::new(Code::Refused, message).hint(self.how_to_make_room(&target.cluster, limit))
        };

        if keys_of_table >= settings.max_keys_per_table {
            let count = format!("{} has {keys_of_table} denied keys", target.table);
            return Err(limit_reached(count, "max_keys_per_table"));
        }

        // The whole list is counted only if there are tables enough to reach the limit.
        let in_other_tables = other_tables.saturating_mul(settings.max_keys_per_table);
        if in_other_tables.saturating_add(keys_of_table) < settings.max_keys_total {
            return Ok(());
        }

        let total = self.total_keys(target).await?;
        if total >= settings.max_keys_total {
            let count = format!("the denylist has {total} keys");
            return Err(limit_reached(count, "max_keys_total"));
        }
        Ok(())
    }

    /// If a stalled replica holds the count up, the snapshot's will do.
    async fn total_keys(&self, target: &Target) -> Result<usize, Error> {
        let list = target.list();
        let total = match self.cache.snapshot() {
            Some(snapshot) => timeout(WHOLE_LIST_TIMEOUT, list.count())
                .await
                .unwrap_or(Ok(snapshot.len())),
            None => list.count().await,
        };
        total.map_err(|error| unreadable_list(&target.cluster, error))
    }
}

/// Warns of those tables that no longer exist. A read that fails or is slow gives no warning.
pub async fn orphan_warnings(target: &Target, tables: &[TableName]) -> Vec<Finding> {
    let searching = async {
        let absent_tables = target.cluster.absent(tables.iter()).await;

        let mut warnings = Vec::new();
        for table in absent_tables.unwrap_or_default() {
            let keys = target.list().keys(&table).await.unwrap_or_default();
            if let Some(key) = keys.first() {
                warnings.push(orphan_warning(&table, key));
            }
        }
        warnings
    };
    timeout(WHOLE_LIST_TIMEOUT, searching)
        .await
        .unwrap_or_default()
}

/// A table with indexes needs `force`, and then gets a warning.
fn check_indexes(target: &Target, force: bool) -> Result<Option<Finding>, Error> {
    let indexes = target.schema.iter().flat_map(|schema| &schema.indexes);
    let names = list(indexes.map(|index| name::show(&index.name)));
    if names.is_empty() {
        return Ok(None);
    }

    let message = format!(
        "while any key of {} is denied, every lookup through its indexes fails: {names}",
        target.table
    );
    if !force {
        let error = Error::new(Code::Refused, message);
        return Err(error.hint("if that is the lesser evil, add --force"));
    }
    Ok(Some(Finding::warning(message)))
}

fn lifted_late(settings: &Settings) -> Finding {
    let message = format!(
        "no daemon will have the nodes reload, so the block may last up to {} longer",
        settings.refresh
    );
    Finding::warning(message).hint("once it has run out, `cassmaskctl denylist reload` ends it")
}

fn slow_without_jmx(settings: &Settings) -> Finding {
    let message = format!(
        "without JMX each node loads the list by itself, which may take {}",
        settings.refresh
    );
    Finding::warning(message).hint("with `jmx` in the configuration it takes a moment")
}
