//! The configuration in force, and the watch that keeps it current.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::{Finding, system::lock, text::read_file};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{Notify, watch};

use super::{Config, Files, Listening};

/// Lets an editor finish saving.
const QUIET: Duration = Duration::from_millis(250);

pub struct LiveConfig {
    path: PathBuf,
    at_start: Listening,
    current: watch::Sender<Arc<Config>>,
    /// The last attempt: what it read, and what kept it from taking effect.
    attempt: Mutex<(Files, Vec<Finding>)>,
    /// What the configuration in force was read from.
    in_force: Mutex<Files>,
}

fn hash_of(path: &Path) -> Option<blake3::Hash> {
    read_file(path).ok().map(|bytes| blake3::hash(&bytes))
}

impl LiveConfig {
    pub fn new(path: &Path, config: Config, files: Files) -> Self {
        let at_start = config.listening.clone();
        Self {
            path: path.into(),
            at_start,
            current: watch::Sender::new(Arc::new(config)),
            in_force: Mutex::new(files.clone()),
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

    /// A refusal for every job, if a broken configuration keeps an edit of another file out. It may have added a mask.
    pub fn unloaded_edits(&self) -> Option<Finding> {
        if !self.problems().iter().any(Finding::is_error) {
            return None;
        }

        let own_path = std::path::absolute(&self.path).ok();
        let files = lock(&self.in_force).clone();
        let mut others = files
            .iter()
            .filter(|(path, _)| Some(*path) != own_path.as_ref());
        let (edited, _) = others.find(|(path, hash)| hash_of(path) != **hash)?;

        let message = format!(
            "the edit of {} is not in force, since the configuration has errors",
            edited.display()
        );
        Some(Finding::error(message).hint("`cassmaskctl status` shows them"))
    }

    /// Reloads if any file differs from what was last read.
    pub fn refresh(&self) -> Arc<Config> {
        tokio::task::block_in_place(|| {
            let files = lock(&self.attempt).0.clone();
            if files.iter().any(|(path, hash)| hash_of(path) != *hash) {
                self.reload();
            }
        });
        self.get()
    }

    pub fn reload(&self) {
        let mut attempt = lock(&self.attempt);
        let (loaded, files) = Config::load(&self.path);
        let config = match loaded {
            Ok(config) => config,
            Err(mut findings) => {
                for finding in &mut findings {
                    finding.message = format!(
                        "the last good configuration stays in force, because {}",
                        finding.message
                    );
                    tracing::error!("{finding}");
                }
                return *attempt = (files, findings);
            }
        };
        for job in config.jobs.values().filter(|job| !job.rules.is_sound()) {
            tracing::error!(
                job = job.name,
                "the ruleset of job {} has errors; `cassmaskctl status` shows them",
                job.name
            );
        }
        let stale = Finding::warning(
            "a change to state_dir, socket, read_group, metrics or tcp.listen is not in force",
        )
        .hint("restart cassmaskd");
        *lock(&self.in_force) = files.clone();
        *attempt = (
            files,
            (config.listening != self.at_start)
                .then_some(stale)
                .into_iter()
                .collect(),
        );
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
            let links = paths
                .iter()
                .flat_map(|path| path.ancestors())
                .filter(|path| path.is_symlink());
            for folder in paths
                .iter()
                .map(PathBuf::as_path)
                .chain(links)
                .filter_map(Path::parent)
                .collect::<BTreeSet<_>>()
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
