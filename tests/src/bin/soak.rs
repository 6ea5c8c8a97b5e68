//! `make soak`: kill -9 at seeded random points of a run, again and again. Usage: soak KILLS SEED

use std::{env, thread, time::Duration};

use cassmask_tests::{
    Cluster, Dice, Place, Point, Scene, Version, crash, process,
    proxy::{Fate, Gate, Proxy},
    wait_until,
};

/// The points that a recovery passes too.
const IN_RECOVERY: &[Point] = &[
    Point::Arm,
    Point::AnnounceTruncate,
    Point::ConfirmTruncate,
    Point::ReadBlock,
    Point::Truncate,
    Point::WriteRows,
    Point::RecordVerified,
    Point::DropStaging,
];

struct Soak {
    dice: Dice,
    kills: u64,
    jobs: u64,
}

fn main() {
    let wanted_kills = argument(1);
    let mut soak = Soak {
        dice: Dice(argument(2)),
        kills: 0,
        jobs: 0,
    };

    while soak.kills < wanted_kills {
        soak.disturb_one_job();
    }

    println!(
        "{} kills in {} jobs: each ended cell for cell as an undisturbed run does, \
         with no plaintext in any file.",
        soak.kills, soak.jobs
    );
    process::clean_up();
}

fn argument(position: usize) -> u64 {
    let number = env::args().nth(position).and_then(|word| word.parse().ok());
    number.expect("usage: soak KILLS SEED")
}

impl Soak {
    /// Kills up to three times. Each later kill hits the recovery from the one before.
    fn disturb_one_job(&mut self) {
        let version = *self.dice.pick(&[Version::V5, Version::V4]);
        let cluster = Cluster::lone(version);
        let mut scene = crash::scene(&cluster);
        let proxy = scene.proxy();
        scene.start();

        let mut place = *self.dice.pick(crash::STEPS);
        for _ in 0..1 + self.dice.below(3) {
            let Some(gate) = run_up_to(&scene, &proxy, place) else {
                break;
            };
            self.kill_soon_after(&mut scene, &proxy, &gate, place);

            let point = *self.dice.pick(IN_RECOVERY);
            place = point.nth(1 + self.dice.below(2));
        }

        proxy.rule(|_| Fate::Pass);
        crash::assert_recovers(&mut scene);
        scene.cql("DROP KEYSPACE $ks");
        self.jobs += 1;
    }

    fn kill_soon_after(&mut self, scene: &mut Scene<'_>, proxy: &Proxy, gate: &Gate, place: Place) {
        let kills_node = self.dice.below(5) == 0;
        let delay = *self.dice.pick(&[0, 0, 2, 10, 50, 200]);
        self.kills += 1;
        println!(
            "kill {}: the {} on {}, {delay} ms after {place:?}",
            self.kills,
            if kills_node { "node" } else { "daemon" },
            scene.cluster.version.number()
        );

        gate.open();
        // The sleep waits for nothing. It moves the kill into the middle of whatever comes next.
        thread::sleep(Duration::from_millis(delay));

        if kills_node {
            scene.cluster.nodes[0].kill_and_lose_commit_log();
            scene.cluster.heal();
            proxy.rule(|_| Fate::Pass);
        } else {
            proxy.rule(|_| Fate::Pass);
            // Starting a daemon kills the one that is running.
            scene.start();
        }
    }
}

/// Gives the gate that holds the run, or nothing if the run ended without coming to the place.
fn run_up_to(scene: &Scene<'_>, proxy: &Proxy, place: Place) -> Option<Gate> {
    let gate = proxy.hold(place);
    scene.ok("job run j --detach");

    let has_ended = || {
        let state = &scene.json("run list")[0]["state"];
        !["queued", "running"].contains(&state.as_str().unwrap())
    };
    wait_until("the point of the kill", || gate.is_reached() || has_ended());
    gate.is_reached().then_some(gate)
}
