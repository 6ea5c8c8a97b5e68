//! The configuration in force, and the watch that keeps it current.

use std::{
    collections::BTreeSet,
    path::{self, Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::{Finding, system::lock, text::read_file};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::{Notify, watch},
    task::block_in_place,
    time::sleep,
};
use tracing::{error, info};

use super::{Config, Files, Listening};

/// The pause after a change, which lets an editor finish saving.
const SAVE_PAUSE: Duration = Duration::from_millis(250);

pub struct LiveConfig {
    path: PathBuf,
    listening_at_start: Listening,
    current: watch::Sender<Arc<Config>>,
    /// What the configuration in force was read from.
    files_in_force: Mutex<Files>,
    last_load: Mutex<Load>,
}

/// An attempt to load the configuration.
struct Load {
    files: Files,
    /// What kept the files, or a part of them, from taking effect.
    problems: Vec<Finding>,
}

impl LiveConfig {
    pub fn new(path: &Path, config: Config, files: Files) -> Self {
        Self {
            path: path.into(),
            listening_at_start: config.listening.clone(),
            current: watch::Sender::new(Arc::new(config)),
            files_in_force: Mutex::new(files.clone()),
            last_load: Mutex::new(Load {
                files,
                problems: Vec::new(),
            }),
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
        lock(&self.last_load).problems.clone()
    }

    /// A refusal for every job, if a broken configuration keeps an edit of another file from taking
    /// effect. The edit may have added a mask.
    pub fn unloaded_edits(&self) -> Option<Finding> {
        if !self.problems().iter().any(Finding::is_error) {
            return None;
        }

        let mut other_files = lock(&self.files_in_force).clone();
        if let Ok(config_path) = path::absolute(&self.path) {
            other_files.remove(&config_path);
        }
        let edited = first_edited(&other_files)?;

        let message = format!(
            "the edit of {} is not in force, since the configuration has errors",
            edited.display()
        );
        Some(Finding::error(message).hint("`cassmaskctl status` shows them"))
    }

    /// Reloads if any file differs from what was last read.
    pub fn refresh(&self) -> Arc<Config> {
        block_in_place(|| {
            if first_edited(&self.files_last_read()).is_some() {
                self.reload();
            }
        });
        self.get()
    }

    pub fn reload(&self) {
        // The lock is held throughout, so that an older reading cannot replace a newer one.
        let mut last_load = lock(&self.last_load);
        let (loaded, files) = Config::load(&self.path);

        let config = match loaded {
            Ok(config) => config,
            Err(mut problems) => {
                report_refusal(&mut problems);
                *last_load = Load { files, problems };
                return;
            }
        };
        report_unsound_rulesets(&config);

        let mut problems = Vec::new();
        if config.listening != self.listening_at_start {
            problems.push(restart_needed());
        }

        *lock(&self.files_in_force) = files.clone();
        *last_load = Load { files, problems };
        self.current.send_replace(Arc::new(config));
        info!("reloaded the configuration");
    }

    /// Watches folders, because a watch on a file ends when an editor replaces the file.
    pub async fn watch(&self) -> notify::Result<()> {
        let changed = Arc::new(Notify::new());
        let sender = changed.clone();
        let settings = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(move |_| sender.notify_one(), settings)?;

        loop {
            for folder in folders_to_watch(&self.files_last_read()) {
                // A folder that is missing or closed to us is left to SIGHUP.
                _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
            }

            let files_before = self.files_last_read();
            self.refresh();

            // A reload may have brought in new files, whose folders must be watched before waiting.
            if self.files_last_read() == files_before {
                changed.notified().await;
                sleep(SAVE_PAUSE).await;
            }
        }
    }

    fn files_last_read(&self) -> Files {
        lock(&self.last_load).files.clone()
    }
}

/// A file that no longer holds what it held when it was read.
fn first_edited(files: &Files) -> Option<&Path> {
    let (path, _) = files.iter().find(|(path, hash)| hash_of(path) != **hash)?;
    Some(path)
}

fn hash_of(path: &Path) -> Option<blake3::Hash> {
    let bytes = read_file(path).ok()?;
    Some(blake3::hash(&bytes))
}

/// The folder of each file, as it is named and as its symbolic links resolve.
fn folders_to_watch(files: &Files) -> BTreeSet<PathBuf> {
    let resolved = files.keys().filter_map(|path| path.canonicalize().ok());
    let mut folders = BTreeSet::new();

    for path in files.keys().cloned().chain(resolved) {
        // A symbolic link to a folder is swapped in the folder above it.
        let links = path.ancestors().filter(|ancestor| ancestor.is_symlink());

        for entry in links.chain([path.as_path()]) {
            if let Some(folder) = entry.parent() {
                folders.insert(folder.to_owned());
            }
        }
    }
    folders
}

/// Adds to each problem what follows from it, and logs it.
fn report_refusal(problems: &mut [Finding]) {
    for problem in problems {
        problem.message = format!(
            "the last good configuration stays in force, because {}",
            problem.message
        );
        error!("{problem}");
    }
}

fn report_unsound_rulesets(config: &Config) {
    for job in config.jobs.values() {
        if !job.rules.is_sound() {
            error!(
                job = job.name,
                "the ruleset of job {} has errors; `cassmaskctl status` shows them", job.name
            );
        }
    }
}

fn restart_needed() -> Finding {
    let message =
        "a change to state_dir, socket, read_group, metrics or tcp.listen is not in force";
    Finding::warning(message).hint("restart cassmaskd")
}
