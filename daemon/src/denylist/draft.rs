//! Checks a request against the list and its limits, and turns it into a change that is not yet recorded.

use cassmask_cassandra::cql::CqlError;
use cassmask_model::{cql::name, text::list};
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{Change, Settings, Stage},
};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    errors::{no_such_table, unreadable_list},
    partition::describe_partition,
    request::Request,
    state::Denylist,
    target::{Target, WHOLE_LIST_TIMEOUT},
};

pub struct Draft {
    pub change: Change,
    /// The table's keys before the change.
    pub listed: Vec<Vec<u8>>,
}

impl Denylist {
    pub async fn dry_run(&self, request: Request) -> Result<Change, Error> {
        let target = self.target_of_request(&request).await?;
        let draft = self.draft(request, &target).await?;
        Ok(draft.change)
    }

    pub(super) async fn target_of_request(&self, request: &Request) -> Result<Target, Error> {
        request.validate()?;
        let cluster = self.cluster().await?;
        Target::of_request(request, cluster, &self.router).await
    }

    /// A caller that goes on to record the change holds the write lock meanwhile.
    pub(super) async fn draft(&self, request: Request, target: &Target) -> Result<Draft, Error> {
        let settings = target.poll.combined();
        let now = Timestamp::now();
        let is_add = request.is_add();
        if is_add && !settings.enabled {
            return Err(switched_off());
        }

        let listed = target.listed_keys().await?;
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
        if is_add && is_listed {
            self.keep_longer_block(&mut change)?;
        } else if is_add {
            self.check_limits(target, &settings, listed.len()).await?;
            if let Some(warning) = check_indexes(target, request.force)? {
                change.warnings.push(warning);
            }
        } else if !is_listed {
            if target.schema.is_none() {
                return Err(no_such_table(&target.cluster, &target.table).await);
            }
            change
                .warnings
                .push(Finding::warning("the key was not on the list"));
        }

        if target.cluster.config.jmx.is_none() && target.schema.is_some() {
            change.warnings.push(slow_without_jmx(&settings));
        }
        Ok(Draft { change, listed })
    }

    /// A block is never shortened. A row that is not ours is taken to be for good.
    fn keep_longer_block(&self, change: &mut Change) -> Result<(), Error> {
        let earlier = self.change_log.block(&change.partition)?;
        let earlier = earlier.map(|block| block.change);

        let earlier_until = earlier.as_ref().and_then(|earlier| earlier.until);
        let until = match (earlier_until, change.until) {
            (Some(old), Some(new)) => Some(old.max(new)),
            (None, _) | (_, None) => None,
        };
        if until != change.until {
            let warning = Finding::warning("the key was denied already, and for longer")
                .hint("to shorten the block, remove it and add it again");
            change.warnings.push(warning);
            change.until = until;
        }

        if change.reason.is_none() {
            change.reason = earlier.and_then(|earlier| earlier.reason);
        }
        Ok(())
    }

    async fn check_limits(
        &self,
        target: &Target,
        settings: &Settings,
        keys_of_table: usize,
    ) -> Result<(), Error> {
        if keys_of_table >= settings.max_keys_per_table {
            let count = format!("{} has {keys_of_table} denied keys", target.table);
            return Err(limit_reached(&count, "max_keys_per_table"));
        }

        let counting = total_or_upper_bound(target, settings, keys_of_table);
        let last_known = self.cache.snapshot().map(|snapshot| snapshot.len());
        let total = match last_known {
            Some(known) => timeout(WHOLE_LIST_TIMEOUT, counting)
                .await
                .unwrap_or(Ok(known)),
            None => counting.await,
        };

        let total = total.map_err(|error| unreadable_list(&target.cluster, error))?;
        if total >= settings.max_keys_total {
            let count = format!("the denylist has {total} keys");
            return Err(limit_reached(&count, "max_keys_total"));
        }
        Ok(())
    }
}

/// Counts the keys of the whole list only if there are tables enough to reach the limit.
async fn total_or_upper_bound(
    target: &Target,
    settings: &Settings,
    keys_of_table: usize,
) -> Result<usize, CqlError> {
    let list = target.list();
    let tables = list.tables().await?;
    let other_tables = tables
        .iter()
        .filter(|table| **table != target.table)
        .count();

    let upper_bound = other_tables.saturating_mul(settings.max_keys_per_table) + keys_of_table;
    if upper_bound < settings.max_keys_total {
        return Ok(upper_bound);
    }
    list.count().await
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

fn switched_off() -> Error {
    Error::new(Code::Refused, "the denylist is switched off on every node").hint(
        "`cassmaskctl denylist set enabled true` turns it on until the nodes restart; \
         partition_denylist_enabled in cassandra.yaml does for good",
    )
}

fn limit_reached(count: &str, setting: &str) -> Error {
    let message = format!("{count}, which is the limit: one more would lift another key's block");
    let hint =
        format!("remove a key, or raise the limit with `cassmaskctl denylist set {setting} N`");
    Error::new(Code::Refused, message).hint(hint)
}

fn slow_without_jmx(settings: &Settings) -> Finding {
    let message = format!(
        "without JMX each node loads the list by itself, which may take {}",
        settings.refresh
    );
    Finding::warning(message).hint("with `jmx` in the configuration it takes a moment")
}
