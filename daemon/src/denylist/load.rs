//! Reads the whole list from the cluster into the cache.

use std::sync::Arc;

use cassmask_cassandra::cql::{Cluster, CqlError, denylist::Listed};
use cassmask_model::system::lock;
use cassmask_schemas::{Error, denylist::Settings};
use futures::future::try_join_all;

use super::{
    errors::{LoadError, unreadable_list},
    settings::NodeSettings,
    snapshot::{Keys, Snapshot},
    state::Denylist,
};

/// Whether a load moves the counters that the MBean's methods report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counted {
    Yes,
    No,
}

pub struct Loaded {
    pub cluster: Arc<Cluster>,
    pub poll: NodeSettings,
    pub snapshot: Arc<Snapshot>,
    /// Why the snapshot is that of an earlier load, if it is.
    pub stale_because: Option<Error>,
}

impl Denylist {
    /// Before the first load there is no answer, least of all "permitted".
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        if let Some(snapshot) = self.cache.snapshot() {
            return Ok(snapshot);
        }
        Ok(self.load(Counted::No).await?.snapshot)
    }

    /// Returns the attempts and the successes.
    pub async fn loads(&self) -> (u64, u64) {
        self.load_counters.read().await
    }

    pub(super) async fn load(&self, counted: Counted) -> Result<Loaded, Error> {
        if counted == Counted::Yes {
            self.load_counters.begin();
        }
        let loaded = self.read_into_cache().await;
        if counted == Counted::Yes {
            self.load_counters.end(loaded.is_ok());
        }

        *lock(&self.load_error) = loaded.as_ref().err().cloned();
        Ok(loaded?)
    }

    /// Falls back on the last snapshot, so that the nodes can be probed although the list cannot be read.
    pub(super) async fn load_or_last_known(&self, counted: Counted) -> Result<Loaded, Error> {
        let error = match self.load(counted).await {
            Ok(loaded) => return Ok(loaded),
            Err(error) => error,
        };

        let cluster = self.cluster().await?;
        let Some(snapshot) = self.cache.snapshot() else {
            return Err(error);
        };
        let Ok(poll) = self.poll(&cluster).await else {
            return Err(error);
        };
        Ok(Loaded {
            cluster,
            poll,
            snapshot,
            stale_because: Some(error),
        })
    }

    async fn read_into_cache(&self) -> Result<Loaded, LoadError> {
        let cluster = self.cluster().await.map_err(LoadError::Connect)?;
        let version = self.cache.version();

        let unreadable = |error| LoadError::Read(unreadable_list(&cluster, error));
        let poll = self.poll(&cluster).await.map_err(unreadable)?;
        let snapshot = read_list(&cluster, poll.combined())
            .await
            .map_err(unreadable)?;

        let snapshot = self.cache.apply_load(snapshot, version, &self.doubts);
        self.wake_watch.notify_one();

        Ok(Loaded {
            cluster,
            poll,
            snapshot,
            stale_because: None,
        })
    }
}

async fn read_list(cluster: &Cluster, settings: Settings) -> Result<Snapshot, CqlError> {
    // Where the denylist is off, nobody has set its replication up, and a quorum may be out of reach for good.
    let consistency = if settings.enabled {
        &settings.consistency
    } else {
        "ONE"
    };
    let rows = cluster.denylist(consistency).all().await?;

    let with_schema = async |rows: &[Listed]| {
        let table = rows[0].table.clone();
        let schema = cluster.outline(&table).await?.map(Arc::new);
        let listed = rows.iter().map(|row| row.key.clone()).collect();
        Ok::<_, CqlError>((table, Keys::new(schema, listed)))
    };
    let by_table: Vec<_> = rows.chunk_by(|row, next| row.table == next.table).collect();
    let tables = try_join_all(by_table.into_iter().map(with_schema)).await?;

    Ok(Snapshot::new(tables.into_iter().collect(), settings))
}
