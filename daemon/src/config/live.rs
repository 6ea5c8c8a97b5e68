//! The configuration in force, and the watch that keeps it current.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_schemas::{Finding, text::read_file};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{Notify, watch};

use super::{Config, Files, Listening};
use crate::lock;

/// Lets an editor finish saving.
const QUIET: Duration = Duration::from_millis(250);

pub struct LiveConfig {
    path: PathBuf,
    at_start: Listening,
    current: watch::Sender<Arc<Config>>,
    /// The last attempt: what it read, and what kept it from taking effect.
    attempt: Mutex<(Files, Vec<Finding>)>,
}

impl LiveConfig {
    pub fn new(path: &Path, config: Config, files: Files) -> Self {
        let at_start = config.listening.clone();
        Self {
            path: path.into(),
            at_start,
            current: watch::Sender::new(Arc::new(config)),
            attempt: Mutex::new((files, Vec::new())),
        }
    }

    pub fn get(&self) -> Arc<Config> {
        self.current.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Config>> {
        self.current.subscribe()
    }

    /// Why the files are not what is in force.
    pub fn problems(&self) -> Vec<Finding> {
        lock(&self.attempt).1.clone()
    }

    /// Reloads if any file differs from what was last read.
    pub fn refresh(&self) -> Arc<Config> {
        tokio::task::block_in_place(|| {
            let files = lock(&self.attempt).0.clone();
            if files.iter().any(|(path, hash)| read_file(path).ok().map(|bytes| blake3::hash(&bytes)) != *hash) {
                self.reload();
            }
        });
        self.get()
    }

    pub fn reload(&self) {
        let mut attempt = lock(&self.attempt);
        let (loaded, files) = Config::load(&self.path);
        let mut config = match loaded {
            Ok(config) => config,
            Err(mut findings) => {
                for finding in &mut findings {
                    finding.message =
                        format!("the last good configuration stays in force, because {}", finding.message);
                    tracing::error!("{finding}");
                }
                return *attempt = (files, findings);
            }
        };
        let before = self.get();
        for job in config.jobs.values_mut().filter(|job| !job.rules.is_sound()) {
            let earlier = before
                .jobs
                .get(&job.name)
                .filter(|it| (&it.file.keyspace, &it.file.cluster) == (&job.file.keyspace, &job.file.cluster));
            job.last_good =
                earlier.and_then(|it| if it.rules.is_sound() { Some(it.rules.clone()) } else { it.last_good.clone() });
            tracing::error!(
                job = job.name,
                "the ruleset of job {} has errors; `cassmaskctl status` shows them",
                job.name
            );
        }
        let stale =
            Finding::warning("a change to state_dir, socket, read_group, metrics or tcp.listen is not in force")
                .hint("restart cassmaskd");
        *attempt = (files, (config.listening != self.at_start).then_some(stale).into_iter().collect());
        self.current.send_replace(Arc::new(config));
        tracing::info!("reloaded the configuration");
    }

    /// Watches folders, because a watch on a file dies when an editor replaces it.
    pub async fn watch(&self) -> notify::Result<()> {
        let changed = Arc::new(Notify::new());
        let sender = changed.clone();
        let settings = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(move |_| sender.notify_one(), settings)?;
        loop {
            let paths: Vec<PathBuf> = lock(&self.attempt)
                .0
                .keys()
                .flat_map(|path| [Some(path.clone()), path.canonicalize().ok()])
                .flatten()
                .collect();
            // A symbolic link to a folder is swapped in the folder above it.
            let links = paths.iter().flat_map(|path| path.ancestors()).filter(|path| path.is_symlink());
            for folder in
                paths.iter().map(PathBuf::as_path).chain(links).filter_map(Path::parent).collect::<BTreeSet<_>>()
            {
                // A folder that is missing or closed to us is left to SIGHUP.
                _ = watcher.watch(folder, RecursiveMode::NonRecursive);
            }
            let before = lock(&self.attempt).0.clone();
            self.refresh();
            if lock(&self.attempt).0 == before {
                changed.notified().await;
                tokio::time::sleep(QUIET).await;
            }
        }
    }
}
