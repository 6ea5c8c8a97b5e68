//! A job that writes the masked rows of a source into another keyspace.
//!
//! Every table is staged and checked before the first is touched, so a failure until then leaves
//! the last copy as it was. After that, the copy is finished by the recovery of a run in place.

mod backup;
mod claims;
mod live;
mod origin;
mod prepare;
mod stage;

use std::collections::BTreeMap;

use cassmask_model::{cql::TableName, secret::Secret};

use self::{backup::BackupOrigin, claims::Claimed, live::LiveOrigin, origin::Origin};
use crate::{
    claims::{claim::TableTask, recovery::CopyObserved},
    cluster::ClusterHandle,
    failure::{Cause, Failure},
    in_place::{recover, replace::replace_tables},
    job::Job,
    preflight::{
        clusters::Clusters,
        copy::{Origins, SchemaChanges},
    },
};

pub struct Copier<'a> {
    pub target: &'a ClusterHandle,
    pub origin: Box<dyn Origin + 'a>,
    pub job: &'a Job,
    pub secret: &'a Secret,
    /// By keyspace, what makes the target's schema follow the origin's.
    pub schema_changes: &'a BTreeMap<String, SchemaChanges>,
    /// The fingerprint of each table that the checks found in the target.
    pub target_tables: &'a BTreeMap<TableName, String>,
}

impl<'a> Copier<'a> {
    /// None for a job that masks in place.
    pub fn of(
        clusters: &'a Clusters,
        origins: Option<&'a Origins>,
        job: &'a Job,
        secret: &'a Secret,
    ) -> Option<Self> {
        let origins = origins?;
        let origin: Box<dyn Origin> = match &origins.backup {
            Some(tables) => Box::new(BackupOrigin { tables, origins }),
            None => Box::new(LiveOrigin::new(clusters.source.as_ref()?, origins, job)),
        };

        Some(Self {
            target: &clusters.target,
            origin,
            job,
            secret,
            schema_changes: &origins.schema_changes,
            target_tables: &origins.target_tables,
        })
    }

    /// `search` ends the leak search, and is awaited once all is staged. After a transient failure
    /// the staging stays, for the run's next attempt.
    pub async fn run(
        &self,
        tasks: Vec<TableTask>,
        search: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let Err(failure) = self.copy(tasks, search).await else {
            return Ok(());
        };

        let is_committed = self.target.log.read(|record| record.is_copied);
        if failure.cause != Cause::Transient
            && !is_committed
            && let Err(left) = recover::discard_copy(self.target).await
        {
            let cause = &left.error.message;
            tracing::warn!("the staging is left to a later clean-up: {cause}");
        }
        Err(failure)
    }

    async fn copy(
        &self,
        tasks: Vec<TableTask>,
        search: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        if tasks.is_empty() {
            return self.target.unless_cancelled(search).await;
        }
        let mut claimed = claims::take(self, tasks).await?;

        let staging = self.stage_and_check(&mut claimed, search);
        if let Err(failure) = self.target.unless_cancelled(staging).await {
            return Err(claims::explain(self.target, &claimed.claims, failure).await);
        }

        replace_tables(self.target, claimed.claims, CopyObserved::Checked).await?;
        Ok(())
    }

    /// Wherever this stops, the last copy is as it was.
    async fn stage_and_check(
        &self,
        claimed: &mut Claimed,
        search: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let Claimed { claims, is_resumed } = claimed;
        for claim in claims.iter_mut() {
            stage::stage(self, claim, *is_resumed).await?;
        }

        // Nothing staged can be read without the secret, until `prepare` gives the manifests the key.
        search.await?;

        stage::flush_and_read_back(self.target, claims).await?;
        prepare::prepare(self, claims).await
    }
}
