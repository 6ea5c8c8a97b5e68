//! Drives `decide_copy` and `decide` through a copy of two tables, with crashes between the steps.
//!
//! Each table has a model of its own, as if in another keyspace on other nodes. So a crash may lose
//! the records of one table and keep those of the other.

use std::collections::VecDeque;

use proptest::{
    prelude::*,
    test_runner::{TestError, TestRunner},
};

use super::{
    Action, CopyAction, CopyObserved, Next, Observed, Progress,
    crash_tests::{Event, Violation, weighted_events},
    decide, decide_copy,
    model::{Cassandra, Failed},
};
use crate::claims::manifest::{CopyState, Manifest};

const TABLES: usize = 2;
const MAX_STEPS: usize = 3000;

/// A flush that a test takes out, to show that the model notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Flush {
    Claims,
    After(CopyAction),
}

/// One thing that the daemon does for one table.
#[derive(Debug, Clone, Copy)]
enum Step {
    Claim,
    Stage,
    FlushStaging,
    ReadBack,
    Copy(CopyAction),
    Table(Action),
}

struct World {
    tables: [Cassandra; TABLES],
    copies_begun: u32,
    without: Option<Flush>,
}

struct Daemon {
    /// The position of each claim's table, and its manifest.
    claims: Vec<(usize, Manifest)>,
    /// Of the table that is being refilled.
    progress: Progress,
    /// Each step comes with the position of its claim.
    steps: VecDeque<(Step, usize)>,
    /// What `decide_copy` is told when the steps are done.
    then: Option<CopyObserved>,
    last_action: Option<CopyAction>,
}

impl Daemon {
    /// Recovers the claims in the ledgers, or begins a copy. None if the copy is done.
    fn start(world: &mut World) -> Option<Self> {
        let mut claims = Vec::new();
        for (position, table) in world.tables.iter_mut().enumerate() {
            table.drop_orphans();
            if let Some(mut manifest) = table.read_claim() {
                manifest.is_resumed = true;
                claims.push((position, manifest));
            }
        }

        // A crash may bring back a claim of an earlier copy. Each copy is recovered by itself.
        if let Some((_, first)) = claims.first() {
            let staging = first.staging.clone();
            claims.retain(|(_, manifest)| manifest.staging == staging);
            return Some(Self::with(
                claims,
                &[Step::Claim],
                CopyObserved::ClaimsFound,
            ));
        }
        if !world.tables.iter().all(Cassandra::is_untouched) {
            return None;
        }

        world.copies_begun += 1;
        let staging = format!("staging_{}", world.copies_begun);
        Some(Self::staging_into(&staging, world))
    }

    /// The first table has to be created anew.
    fn staging_into(staging: &str, world: &World) -> Self {
        let claim = |position: usize| {
            let mut copy = CopyState::default();
            if position == 0 {
                copy.schema_changes.push("DROP and CREATE".into());
            }
            let manifest = Manifest {
                staging: staging.into(),
                copies: true,
                copy: Some(copy),
                truncated_before: world.tables[position].truncation_times(),
                ..Manifest::default()
            };
            (position, manifest)
        };

        let steps = [Step::Claim, Step::Stage, Step::FlushStaging, Step::ReadBack];
        let claims = (0..TABLES).map(claim).collect();
        Self::with(claims, &steps, CopyObserved::Checked)
    }

    fn with(claims: Vec<(usize, Manifest)>, steps: &[Step], then: CopyObserved) -> Self {
        let mut daemon = Self {
            claims,
            progress: Progress::default(),
            steps: VecDeque::new(),
            then: Some(then),
            last_action: None,
        };
        for step in steps {
            daemon.plan_for_each_claim(*step);
        }
        daemon
    }

    fn plan_for_each_claim(&mut self, step: Step) {
        let indexes = 0..self.claims.len();
        self.steps.extend(indexes.map(|index| (step, index)));
    }

    /// Takes one step. None once this daemon has finished, or has left the rest to the next.
    fn act(mut self, world: &mut World) -> Option<Self> {
        if let Some((step, index)) = self.steps.pop_front() {
            let performed = self.perform(step, index, world);
            // A table that fails does not keep the other from being made whole.
            let goes_on = performed.is_ok() || matches!(step, Step::Table(_));
            return goes_on.then_some(self);
        }

        let observed = self.then.take()?;
        let claims = self.claims.iter_mut();
        let mut manifests: Vec<&mut Manifest> = claims.map(|(_, manifest)| manifest).collect();
        let action = decide_copy(&mut manifests, observed)?;

        let is_resumable = action == CopyAction::Stop && self.claims.len() == TABLES;
        if is_resumable {
            return Some(Self::staging_into(&self.claims[0].1.staging, world));
        }
        let is_left_out = action == CopyAction::FlushLedgers
            && world.without.is_some()
            && world.without == self.last_action.map(Flush::After);
        if !is_left_out {
            self.plan_for_each_claim(Step::Copy(action));
        }

        self.last_action = Some(action);
        self.then = Some(CopyObserved::Performed(action));
        Some(self)
    }

    fn perform(&mut self, step: Step, index: usize, world: &mut World) -> Result<(), Failed> {
        let (position, manifest) = &mut self.claims[index];
        let table = &mut world.tables[*position];

        match step {
            Step::Claim
            | Step::Copy(
                CopyAction::RecordStaged
                | CopyAction::RecordIntents
                | CopyAction::RecordSchemaChanged
                | CopyAction::RecordRollback,
            ) => table.write_claim(Some(manifest))?,
            Step::Stage => _ = table.perform(Action::Stage, manifest)?,
            Step::FlushStaging => {
                table.perform(Action::FlushStaging, manifest)?;
                if world.without != Some(Flush::Claims) {
                    table.flush_ledger();
                }
            }
            Step::ReadBack => _ = table.perform(Action::ReadBack, manifest)?,
            Step::Copy(CopyAction::FlushLedgers) => {
                table.flush_ledger();
                table.confirm_claim()?;
            }
            Step::Copy(CopyAction::ChangeSchema) => {
                if !manifest.schema_changes().is_empty() {
                    table.replace_table();
                }
            }
            Step::Copy(CopyAction::Refill | CopyAction::Stop) => {
                self.progress = Progress::of(manifest);
                self.advance(index, Observed::ClaimFound);
            }
            Step::Table(action) => {
                let observed = table.perform(action, manifest)?;
                self.advance(index, observed);
            }
        }
        Ok(())
    }

    fn advance(&mut self, index: usize, observed: Observed) {
        let (_, manifest) = &mut self.claims[index];
        let action = match decide(manifest, &mut self.progress, observed) {
            Next::Perform(action) => action,
            Next::StartOver(_) => Action::Inspect,
            Next::Stop(_) | Next::Done => return,
        };
        self.steps.push_front((Step::Table(action), index));
    }
}

/// Starts one daemon after another until the copy is done. Each event strikes one table.
fn copy_tables(events: &[(Event, usize)], without: Option<Flush>) -> Result<(), Violation> {
    let mut world = World {
        tables: [(); TABLES].map(|()| Cassandra::with_original_rows(None)),
        copies_begun: 0,
        without,
    };
    let mut events = events.iter().copied();
    let mut running = None;

    for _ in 0..MAX_STEPS {
        let Some(daemon) = running.take().or_else(|| Daemon::start(&mut world)) else {
            world
                .tables
                .iter_mut()
                .for_each(Cassandra::land_late_truncates);
            if !world.tables.iter().all(Cassandra::is_masked_and_clean) {
                return Err(Violation::FalseSuccess);
            }
            return Ok(());
        };
        running = daemon.act(&mut world);

        let (event, position) = events.next().unwrap_or((Event::Nothing, 0));
        let table = &mut world.tables[position];
        match event {
            Event::Nothing => {}
            // No operator takes part here, so this draw goes to a node that flushes by itself.
            Event::OperatorTruncates => table.flush_ledger(),
            Event::DaemonCrashes => running = None,
            Event::NodesCrash => table.crash(),
            Event::NodesCrashAfterLedgerFlush => {
                table.flush_ledger();
                world.tables.iter_mut().for_each(Cassandra::crash);
            }
            Event::BothCrash => {
                running = None;
                table.crash();
            }
            Event::LateTruncatesLand => table.land_late_truncates(),
            Event::NextTruncate(fault) => table.next_truncate = fault,
        }

        let has_last_copy = world.tables.iter().all(Cassandra::is_untouched);
        if !has_last_copy && !world.tables.iter().all(Cassandra::has_new_rows) {
            return Err(Violation::RowsLost);
        }
    }
    Err(Violation::NeverEnds)
}

fn search(without: Option<Flush>) -> Result<(), TestError<Vec<(Event, usize)>>> {
    let mut config = cassmask_model::testing::seeded(10_000);
    // Where a failure is expected, nobody reads the shortest one.
    if without.is_some() {
        config.max_shrink_iters = 0;
    }

    let event = (prop::sample::select(weighted_events()), 0..TABLES);
    TestRunner::new(config).run(&prop::collection::vec(event, 0..120), |events| {
        prop_assert_eq!(copy_tables(&events, without), Ok(()));
        Ok(())
    })
}

#[test]
fn after_any_crashes_the_last_copy_is_whole_or_every_table_of_the_new_one_is_finished() {
    if let Err(error) = search(None) {
        panic!("{error}");
    }
}

#[test]
fn the_flushes_before_the_first_table_is_touched_are_needed() {
    for flush in [Flush::Claims, Flush::After(CopyAction::RecordIntents)] {
        let found = search(Some(flush));
        assert!(
            matches!(found, Err(TestError::Fail(..))),
            "nothing goes wrong without {flush:?}"
        );
    }
}
