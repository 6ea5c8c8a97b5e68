//! Drives `decide` against the model of Cassandra, with crashes and faults between the actions.

use std::collections::BTreeSet;

use proptest::{
    prelude::*,
    test_runner::{TestError, TestRunner},
};

use super::{
    Action, Next, Observed, Progress, Reaction, decide, is_intent_void,
    model::{Cassandra, Delivery, Failed, Safeguard, TruncateFault},
    react_to_failure,
};
use crate::claims::manifest::{Manifest, Phase};

/// Enough for many whole runs after the last event.
const MAX_ACTIONS: usize = 1000;

/// What happens after one action.
#[derive(Debug, Clone, Copy)]
pub enum Event {
    Nothing,
    DaemonCrashes,
    /// The daemon goes on without knowing.
    NodesCrash,
    NodesCrashAfterLedgerFlush,
    BothCrash,
    LateTruncatesLand,
    NextTruncate(TruncateFault),
    /// Takes effect only just before the last look at the table, the latest moment that can help.
    OperatorTruncates,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    RowsLost,
    /// The claim is gone, and the table is incomplete or has original rows on disk.
    FalseSuccess,
    NeverEnds,
}

/// The cluster, and what the daemon's own state file keeps through a crash.
struct World {
    cassandra: Cassandra,
    claims_made: u32,
    /// The staging tables of the claims whose intent to truncate was cancelled.
    cancelled_intents: BTreeSet<String>,
}

/// A daemon that is working on the table.
struct Daemon {
    manifest: Manifest,
    progress: Progress,
    next: Action,
}

impl Daemon {
    /// Recovers the claim in the ledger, or makes a new one. None if there is nothing to do.
    fn start(world: &mut World) -> Option<Self> {
        world.cassandra.drop_orphans();

        if let Some(mut manifest) = world.cassandra.read_claim() {
            let was_cancelled = world.cancelled_intents.contains(&manifest.staging);
            if is_intent_void(&manifest, was_cancelled) {
                manifest.phase = Phase::Claimed;
            }
            manifest.is_resumed = true;
            return Self::claim(world, manifest).observe(world, Observed::ClaimFound);
        }
        if !world.cassandra.is_untouched() {
            return None;
        }

        world.claims_made += 1;
        let manifest = Manifest {
            staging: format!("staging_{}", world.claims_made),
            ..Manifest::default()
        };
        Some(Self::claim(world, manifest))
    }

    fn claim(world: &mut World, manifest: Manifest) -> Self {
        assert!(world.cassandra.write_claim(Some(&manifest)).is_ok());
        Self {
            progress: Progress::of(&manifest),
            manifest,
            next: Action::Stage,
        }
    }

    /// Performs one action. None once this daemon has finished with the table or left it.
    fn act(self, world: &mut World) -> Option<Self> {
        match world.cassandra.perform(self.next, &self.manifest) {
            Ok(observed) => self.observe(world, observed),
            Err(Failed) => self.fail(world),
        }
    }

    fn observe(mut self, world: &mut World, observed: Observed) -> Option<Self> {
        self.next = match decide(&mut self.manifest, &mut self.progress, observed) {
            Next::Perform(action) => action,
            Next::StartOver(_) => Action::Inspect,
            Next::Stop(_) => return self.fail(world),
            Next::Done => return None,
        };
        Some(self)
    }

    fn fail(mut self, world: &mut World) -> Option<Self> {
        if react_to_failure(&self.progress, self.next, true) != Reaction::RollBack {
            return None;
        }
        if self.manifest.phase == Phase::Truncating {
            world
                .cancelled_intents
                .insert(self.manifest.staging.clone());
        }

        let recorded = world.cassandra.read_claim()?;
        if recorded.staging != self.manifest.staging {
            return None;
        }
        self.manifest.phase = Phase::Claimed;
        world.cassandra.write_claim(Some(&self.manifest)).ok()?;
        self.next = Action::DropStaging;
        Some(self)
    }
}

/// Starts one daemon after another until the table is masked.
fn mask_table(events: &[Event], without: Option<Safeguard>) -> Result<(), Violation> {
    let mut world = World {
        cassandra: Cassandra::with_original_rows(without),
        claims_made: 0,
        cancelled_intents: BTreeSet::new(),
    };
    let mut events = events.iter().copied();
    let mut running = None;
    let mut has_looked_last = false;

    for _ in 0..MAX_ACTIONS {
        let Some(daemon) = running.take().or_else(|| Daemon::start(&mut world)) else {
            world.cassandra.land_late_truncates();
            if !world.cassandra.is_masked_and_clean() {
                return Err(Violation::FalseSuccess);
            }
            return Ok(());
        };
        has_looked_last |= daemon.next == Action::ConfirmStillWhole;
        running = daemon.act(&mut world);

        let cassandra = &mut world.cassandra;
        match events.next().unwrap_or(Event::Nothing) {
            Event::Nothing => {}
            Event::DaemonCrashes => running = None,
            Event::NodesCrash => cassandra.crash(),
            Event::NodesCrashAfterLedgerFlush => {
                cassandra.flush_ledger();
                cassandra.crash();
            }
            Event::BothCrash => {
                running = None;
                cassandra.crash();
            }
            Event::LateTruncatesLand => cassandra.land_late_truncates(),
            Event::NextTruncate(fault) => cassandra.next_truncate = fault,
            Event::OperatorTruncates => {
                let next = running.as_ref().map(|daemon| daemon.next);
                if next == Some(Action::ConfirmStillWhole) && !has_looked_last {
                    cassandra.truncate_by_hand();
                }
            }
        }
        if !cassandra.has_a_whole_copy() {
            return Err(Violation::RowsLost);
        }
    }
    Err(Violation::NeverEnds)
}

/// Every event, each as often as it should be drawn.
pub fn weighted_events() -> Vec<Event> {
    let mut events = vec![Event::Nothing; 60];
    events.extend([Event::DaemonCrashes; 3]);
    events.extend([Event::NodesCrash; 2]);
    events.extend([Event::NodesCrashAfterLedgerFlush, Event::BothCrash]);
    events.extend([Event::LateTruncatesLand; 2]);
    events.extend([Event::OperatorTruncates; 4]);

    events.push(Event::NextTruncate(TruncateFault::Refused));
    events.extend([0, 1].map(|node| Event::NextTruncate(TruncateFault::MissesNode(node))));
    let deliveries = [Delivery::Now, Delivery::Late, Delivery::Never];
    for first in deliveries {
        for second in deliveries {
            let fault = TruncateFault::Unanswered([first, second]);
            events.push(Event::NextTruncate(fault));
        }
    }
    events
}

fn search(without: Option<Safeguard>) -> Result<(), TestError<Vec<Event>>> {
    let mut config = cassmask_model::testing::seeded(10_000);
    // Where a failure is expected, nobody reads the shortest one.
    if without.is_some() {
        config.max_shrink_iters = 0;
    }

    let events = prop::collection::vec(prop::sample::select(weighted_events()), 0..70);
    TestRunner::new(config).run(&events, |events| {
        prop_assert_eq!(mask_table(&events, without), Ok(()));
        Ok(())
    })
}

#[test]
fn no_series_of_crashes_and_late_truncates_loses_a_row_or_leaves_an_original() {
    if let Err(error) = search(None) {
        panic!("{error}");
    }
}

#[test]
fn every_flush_and_every_confirmation_is_needed() {
    let actions = [
        Action::FlushStaging,
        Action::ReadBack,
        Action::FlushTruncateIntent,
        Action::RecordAttempt,
        Action::FlushTable,
        Action::WaitForLateTruncates,
        Action::Verify,
        Action::FlushVerified,
        Action::ConfirmStillWhole,
    ];
    let confirmations = [
        Safeguard::TruncateConfirmation,
        Safeguard::LedgerConfirmation,
    ];

    for safeguard in actions
        .map(Safeguard::Action)
        .into_iter()
        .chain(confirmations)
    {
        let found = search(Some(safeguard));
        assert!(
            matches!(found, Err(TestError::Fail(..))),
            "nothing goes wrong without {safeguard:?}"
        );
    }
}

/// One TRUNCATE reaches the first node, and another reaches only the second in time. Together they
/// look like a single one that took effect everywhere.
#[test]
fn two_partial_truncates_are_not_taken_for_a_whole_one() {
    let first_only = TruncateFault::MissesNode(1);
    let first_only_unanswered = TruncateFault::Unanswered([Delivery::Now, Delivery::Never]);
    let first_late = TruncateFault::Unanswered([Delivery::Late, Delivery::Now]);
    // The position of the event that follows the first TRUNCATE.
    let after_truncate = 11;

    for (one, between, other) in [
        (first_only, Event::Nothing, first_late),
        (first_late, Event::Nothing, first_only),
        (first_only_unanswered, Event::BothCrash, first_late),
    ] {
        let mut events = vec![Event::Nothing; after_truncate];
        events[0] = Event::NextTruncate(one);
        events.extend([between, Event::NextTruncate(other)]);

        assert_eq!(mask_table(&events, None), Ok(()), "{one:?}, then {other:?}");
    }
}
