//! Everything that can be known before the first write.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::CqlError;
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    secret::Secret,
    suggest,
    text::{count, list},
};
use cassmask_rules::plan::{Plan, TableAction, TablePlan};
use futures::future::join_all;

use crate::{
    claims::{claim::TableTask, erase::clear_command, ledger::Entry, manifest::Phase},
    cluster::ClusterHandle,
    evidence::receipt::Receipt,
    failure::{Cause, During, Failure},
    job::{Job, OnDenylisted, Snapshots, Unlisted},
};

pub struct Checks<'a> {
    pub handle: &'a ClusterHandle,
    pub job: &'a Job,
    pub findings: Vec<Finding>,
    /// How many of the errors may pass by themselves.
    passing: usize,
    /// By keyspace and table.
    pub ledgers: BTreeMap<String, BTreeMap<String, Entry>>,
}

impl<'a> Checks<'a> {
    pub fn new(handle: &'a ClusterHandle, job: &'a Job) -> Self {
        Self {
            handle,
            job,
            findings: Vec::new(),
            passing: 0,
            ledgers: BTreeMap::new(),
        }
    }

    pub fn refuse(&mut self, message: String, hint: impl Into<String>) {
        self.findings.push(Finding::error(message).hint(hint));
    }

    /// For a cause that may go away by itself, so that a scheduled run tries again.
    pub fn refuse_for_now(&mut self, message: String, hint: impl Into<String>) {
        self.refuse(message, hint);
        self.passing += 1;
    }

    pub fn note_once(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn refusal(&self) -> Option<Failure> {
        let errors = self.findings.iter().filter(|it| it.is_error()).count();
        Failure::refusal(
            &self.findings,
            if errors == self.passing {
                Cause::Transient
            } else {
                Cause::Permanent
            },
        )
    }

    /// That it does not exist is a finding.
    pub async fn keyspace(
        &mut self,
        handle: &ClusterHandle,
        keyspace: &str,
    ) -> Result<Option<KeyspaceSchema>, Failure> {
        Ok(self::keyspace(handle, keyspace)
            .await?
            .map_err(|finding| self.findings.push(finding))
            .ok())
    }

    pub fn plan(
        &mut self,
        keyspaces: &BTreeMap<String, KeyspaceSchema>,
        secret: &Secret,
    ) -> Vec<Arc<TablePlan>> {
        let (rules, now) = (&self.job.rules, self.handle.log.written() / 1000);
        let plan = tokio::task::block_in_place(|| {
            Plan::new(&rules.ruleset, keyspaces, secret, now, &mut |name: &str| {
                rules.file(name)
            })
        });
        let unlisted = plan
            .unlisted(&rules.ruleset)
            .filter(|_| self.job.unlisted == Unlisted::Refuse);
        self.findings
            .extend(plan.findings.into_iter().chain(unlisted));

        if rules.is_sound()
            && plan
                .tables
                .iter()
                .all(|table| table.action == TableAction::Keep)
        {
            let hint = "`cassmaskctl discover` proposes rules for a keyspace";
            self.findings
                .push(Finding::warning("no rule masks any table").hint(hint));
        }
        plan.tables
    }

    /// `why` says what needs them all.
    pub async fn nodes_are_up(&mut self, why: &str) -> bool {
        let mut are_up = true;
        for (node, answer) in self.handle.cluster.roll_call().await {
            let Err(error) = answer else { continue };
            self.refuse_for_now(
                format!("node {} is down or does not answer ({error})", node.address),
                format!("{why}; `nodetool status` shows which are up"),
            );
            are_up = false;
        }
        are_up
    }

    /// Unknown limits could reject a row after TRUNCATE.
    fn settings(&mut self) {
        let handle = self.handle;
        let name = &handle.cluster.config.name;
        match &handle.settings_error {
            None => {}
            Some(CqlError::Unauthorized(_)) => self.findings.push(
                Finding::warning(format!(
                    "the role may not read the settings of cluster {name}, so a guardrail could stop a table halfway"
                ))
                .hint(handle.cluster.grant("SELECT", "system_views.settings")),
            ),
            Some(error) => self.refuse_for_now(
                format!("cannot read the settings of cluster {name}, so its guardrails are not known: {error}"),
                "run the job again when the nodes are less busy",
            ),
        }
    }

    /// The table's entry in the ledger, and the receipt that counts.
    pub fn entry(&self, table: &TableName) -> Result<(Entry, Option<Receipt>), Failure> {
        let ledger = self.ledgers.get(&table.keyspace);
        let entry = ledger
            .and_then(|ledger| ledger.get(&table.table))
            .cloned()
            .unwrap_or_default();

        let local = self
            .handle
            .state
            .receipt(&self.handle.cluster.config.name, table)?;
        // Of two equal ones the last counts, and the local one may have been completed since.
        let receipts = entry.receipt.clone().into_iter().chain(local);
        let latest = receipts.max_by_key(|receipt| (receipt.generation, receipt.written));
        Ok((entry, latest))
    }

    /// What writing to this cluster needs of it as a whole. False if its nodes are in no state to be asked more.
    pub async fn cluster(&mut self) -> bool {
        let handle = self.handle;
        let name = &handle.cluster.config.name;
        if !handle.cluster.config.maskable {
            self.refuse(
                format!("cluster {name} is not marked `maskable`, so no job may write to it"),
                "if it is a copy that may be overwritten, set `maskable: true` and `cluster_name`",
            );
        }
        let are_up = self.nodes_are_up("TRUNCATE needs every node").await;
        if are_up {
            self.settings();
        }
        for answer in join_all(
            handle
                .jmx()
                .into_iter()
                .filter(|_| are_up)
                .map(|(node, jmx)| jmx.confirm(node.id)),
        )
        .await
        {
            if let Err(error) = answer {
                self.passing += usize::from(matches!(
                    error,
                    cassmask_cassandra::admin::JmxError::Unreachable(..)
                ));
                self.findings
                    .push(cassmask_model::Error::from(error).into_finding());
            }
        }
        // The probes try the other levels; these two are the ledger's.
        let lists = handle.settings.iter().flat_map(|it| {
            ["read", "write"].map(|kind| it.text(&format!("{kind}_consistency_levels_disallowed")))
        });
        let mut barred = lists
            .flatten()
            .flat_map(|levels| levels.split(|c: char| !c.is_alphabetic() && c != '_'));
        if handle.is_guarded && barred.any(|level| level == "QUORUM" || level == "SERIAL") {
            self.refuse(
                format!(
                    "a guardrail of cluster {name} forbids a consistency level that a run needs"
                ),
                "allow QUORUM, LOCAL_QUORUM, ALL and SERIAL",
            );
        }
        are_up
    }

    /// Turns a refusal by the server into a finding. True if there was none.
    pub fn probed(
        &mut self,
        handle: &ClusterHandle,
        answer: Result<(), CqlError>,
        permission: &str,
        keyspace: &str,
    ) -> bool {
        let on = format!("KEYSPACE {}", name::show(keyspace));
        let finding = match answer {
            Ok(()) | Err(CqlError::Denylisted(_)) => return true,
            Err(CqlError::Unauthorized(_)) => Finding::error(format!(
                "the role lacks {permission} on {on} in cluster {}",
                handle.cluster.config.name
            ))
            .hint(handle.cluster.grant(permission, &on)),
            Err(CqlError::Guardrail(name)) => Finding::error(format!(
                "the guardrail {name} forbids what a run does in {on}"
            ))
            .hint("relax it while the job runs, or use a superuser"),
            Err(error) => {
                let finding = Finding::error(format!("cannot use {on}: {error}"))
                    .hint("every replica must be up, and the replication factor no higher than the number of nodes");
                self.passing +=
                    usize::from(error.is_transient() && !self.findings.contains(&finding));
                finding
            }
        };
        self.note_once(finding);
        false
    }

    /// What writing to this keyspace needs.
    pub async fn writable(&mut self, keyspace: &KeyspaceSchema) -> Result<(), Failure> {
        let (handle, name) = (self.handle, &keyspace.name);
        self.probed(
            handle,
            handle.cluster.try_create(name).await,
            "CREATE",
            name,
        );
        self.probed(handle, handle.cluster.try_drop(name).await, "DROP", name);
        if !keyspace.durable_writes && handle.cluster.config.jmx.is_none() {
            let message = format!(
                "keyspace {} has durable_writes off, so without JMX its rows cannot be put on disk",
                name::show(name)
            );
            self.refuse(
                message,
                "configure `jmx` for the cluster, or turn durable_writes on",
            );
        }
        let ledger = match crate::claims::ledger::read(&handle.cluster, name, handle.retry()).await
        {
            Err(error @ (CqlError::Unauthorized(_) | CqlError::Guardrail(_))) => {
                self.probed(handle, Err(error), "SELECT", name);
                return Ok(());
            }
            ledger => ledger.during("read the claims in", name)?,
        };
        for (table, manifest) in ledger
            .iter()
            .filter_map(|(table, entry)| Some((table, entry.manifest.as_ref()?)))
            .filter(|(_, it)| it.phase > Phase::Claimed)
        {
            let message = format!(
                "{name}.{table} is in the middle of run {} of job {}",
                manifest.run, manifest.job
            );
            match manifest.owner == handle.state.id() {
                true => self.findings.push(Finding::warning(message).hint(format!(
                    "`cassmaskctl run show {}` says how it stands",
                    manifest.run
                ))),
                false => self.refuse(
                    message + ", on a daemon with another state_dir",
                    "let that daemon finish; if it is gone for good, add --take-over",
                ),
            }
        }
        self.ledgers.insert(name.clone(), ledger);
        Ok(())
    }

    /// What reading a table's rows whole and true needs.
    pub async fn readable(
        &mut self,
        handle: &ClusterHandle,
        schema: &Arc<TableSchema>,
        plan: &TablePlan,
        needs_all: bool,
    ) -> Result<(), Failure> {
        if !self.probed(
            handle,
            handle.cluster.try_select(schema, needs_all).await,
            "SELECT",
            &schema.name.keyspace,
        ) || plan.action == TableAction::Empty
        {
            return Ok(());
        }
        if handle.sees_stars(schema).await? {
            let message = format!(
                "{} has columns that the server masks, and the role lacks UNMASK: the masked forms would replace the data",
                schema.name
            );
            self.refuse(
                message,
                handle.cluster.grant(
                    "UNMASK",
                    &format!("KEYSPACE {}", name::show(&schema.name.keyspace)),
                ),
            );
        }
        for filter in plan
            .filters
            .iter()
            .filter(|_| cassmask_rules::plan::readable(schema).is_empty())
        {
            match handle.try_filter(schema, &filter.cql).await {
                Ok(()) | Err(CqlError::Denylisted(_)) => {}
                Err(error) if error.is_transient() => {
                    return Err(error).during("try the `where` on", &schema.name);
                }
                Err(error) => self.findings.push(
                    Finding::error(format!("`where` cannot be used: {error}"))
                        .at(&filter.place)
                        .hint("it is a CQL condition, run with ALLOW FILTERING"),
                ),
            }
        }
        let elements: Vec<_> = schema
            .columns
            .iter()
            .filter(|it| it.multi_cell)
            .map(|it| name::show(&it.name))
            .collect();
        if !elements.is_empty() && !handle.cluster.has_element_times() {
            let message = format!(
                "Cassandra 4.1 does not show the write times of elements, so those of {} are lost in: {}",
                schema.name,
                list(elements)
            );
            let hint =
                "they get the TTL that the row's other cells share, or else the table's default";
            self.findings.push(Finding::warning(message).hint(hint));
        }
        if schema.time_windowed {
            let message = format!(
                "{} uses TimeWindowCompactionStrategy, and its rows are written back in no order of time: they will \
                 share files in the newest window, which stay until their last row expires",
                plan.schema.name
            );
            self.findings.push(
                Finding::warning(message)
                    .hint("leave room on disk for old rows to outstay their windows"),
            );
        }
        Ok(())
    }

    /// What writing to a table needs. It may not exist yet.
    pub async fn assign(
        &mut self,
        plan: Arc<TablePlan>,
        existing: Option<&Arc<TableSchema>>,
    ) -> Result<TableTask, Failure> {
        let (handle, table) = (self.handle, &plan.schema.name);
        let (entry, earlier) = self.entry(table)?;
        let mut denied = Vec::new();
        if let Some(schema) = existing {
            self.probed(
                handle,
                handle
                    .cluster
                    .try_modify(schema, handle.clock.micros())
                    .await,
                "MODIFY",
                &table.keyspace,
            );
            denied = handle.denied_tokens(schema).await;
        }
        Ok(TableTask {
            plan,
            entry,
            denied,
            earlier,
            is_remasked: false,
            masked_since: None,
        })
    }

    /// What TRUNCATE does besides emptying the table.
    pub fn truncation(&mut self, task: &TableTask, schema: &TableSchema, may_hold_plaintext: bool) {
        let (handle, table) = (self.handle, &schema.name);
        if !task.denied.is_empty() {
            let tokens = format!(
                "{} (token {})",
                count(task.denied.len(), "denylisted partition"),
                list(task.denied.iter().take(20))
            );
            match self.job.on_denylisted {
                OnDenylisted::Drop => self
                    .findings
                    .push(Finding::warning(format!("{table} loses {tokens}, as `on_denylisted: drop` allows"))),
                OnDenylisted::Refuse => self.refuse(
                    format!("{table} has {tokens}, which cannot be read, and which TRUNCATE would destroy"),
                    "lift the block with `cassmaskctl denylist remove`, or accept the loss with `on_denylisted: drop`",
                ),
            }
        }
        let warning = Finding::warning(format!(
            "TRUNCATE may leave snapshots of the earlier rows in keyspace {}, which are not erased",
            name::show(&table.keyspace)
        ));
        let finding = match (self.job.snapshots, &handle.cluster.config.jmx) {
            _ if !may_hold_plaintext => return,
            (Snapshots::Keep, _) => warning.hint(clear_command(&table.keyspace)),
            (_, None) if handle.takes_snapshots(schema) => {
                Finding::error("TRUNCATE may write a snapshot of the unmasked rows, and without JMX it can be neither erased nor ruled out").hint(
                    "configure `jmx` for the cluster; or turn auto_snapshot off and let the role read system_views.settings; or set `snapshots: keep` and clear them yourself",
                )
            }
            _ => return,
        };
        self.note_once(finding);
    }
}

pub async fn keyspace(
    handle: &ClusterHandle,
    keyspace: &str,
) -> Result<Result<KeyspaceSchema, Finding>, Failure> {
    if let Some(schema) = handle
        .retry()
        .run("the schema", |_| handle.cluster.keyspace(keyspace))
        .await
        .during("read the schema of", keyspace)?
    {
        return Ok(Ok(schema));
    }
    let known = handle.cluster.keyspace_names().await.unwrap_or_default();
    let message = format!(
        "keyspace {} does not exist in cluster {}",
        name::show(keyspace),
        handle.cluster.config.name
    );
    Ok(Err(Finding::error(message).hint(format!(
        "create it, or correct its name; {}",
        suggest::name_hint(keyspace, known.iter().map(String::as_str))
    ))))
}
