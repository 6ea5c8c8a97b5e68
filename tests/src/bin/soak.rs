//! `make soak`: kill -9 at seeded random points of runs in place and of copies, again and again. Usage: soak KILLS SEED

use std::{env, thread, time::Duration};

use cassmask_tests::{
    Cluster, Dice, Place, Point, Scene, Version,
    copy_crash::{self, NightlyCopy},
    crash, process,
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
    copies: u64,
}

fn main() {
    let wanted_kills = argument(1);
    let mut soak = Soak {
        dice: Dice(argument(2)),
        kills: 0,
        jobs: 0,
        copies: 0,
    };

    while soak.kills < wanted_kills {
        if soak.dice.below(3) == 0 {
            soak.disturb_one_copy();
        } else {
            soak.disturb_one_run_in_place();
        }
    }

    println!(
        "{} kills in {} runs in place and {} copies: each ended cell for cell as an undisturbed \
         run does. In place, no file was left with plaintext.",
        soak.kills, soak.jobs, soak.copies
    );
    process::clean_up();
}

fn argument(position: usize) -> u64 {
    let number = env::args().nth(position).and_then(|word| word.parse().ok());
    number.expect("usage: soak KILLS SEED")
}

impl Soak {
    fn disturb_one_run_in_place(&mut self) {
        let version = *self.dice.pick(&[Version::V5, Version::V4]);
        let cluster = Cluster::lone(version);
        let mut scene = crash::scene(&cluster);

        let _proxy = self.disturb(&mut scene, crash::STEPS);

        crash::assert_recovers(&mut scene);
        scene.cql("DROP KEYSPACE $ks");
        self.jobs += 1;
    }

    /// Only one version has three nodes here, since each takes a JVM's memory.
    fn disturb_one_copy(&mut self) {
        let cluster = Cluster::trio(Version::V5);
        let mut copy = NightlyCopy::on(&cluster);

        let _proxy = self.disturb(&mut copy.target, copy_crash::STEPS);

        if !copy.assert_is_one_whole_copy() {
            println!("the copy failed, and left yesterday's untouched");
            copy.target.run("succeeded");
            assert!(copy.assert_is_one_whole_copy());
        }
        for keyspace in [&copy.source.keyspace, &copy.target.keyspace] {
            copy.target.cql(&format!("DROP KEYSPACE {keyspace}"));
        }
        self.copies += 1;
    }

    /// Starts the job, and kills up to three times. Each later kill hits the recovery from the one
    /// before. The daemon needs the proxy for as long as it runs.
    fn disturb(&mut self, scene: &mut Scene<'_>, steps: &[Place]) -> Proxy {
        let proxy = scene.proxy();
        scene.start();

        let mut place = *self.dice.pick(steps);
        for _ in 0..1 + self.dice.below(3) {
            let Some(gate) = run_up_to(scene, &proxy, place) else {
                break;
            };
            self.kill_soon_after(scene, &proxy, &gate, place);

            let point = *self.dice.pick(IN_RECOVERY);
            place = point.nth(1 + self.dice.below(2));
        }

        proxy.rule(|_| Fate::Pass);
        proxy
    }

    fn kill_soon_after(&mut self, scene: &mut Scene<'_>, proxy: &Proxy, gate: &Gate, place: Place) {
        let kills_node = self.dice.below(5) == 0;
        let delay = *self.dice.pick(&[0, 0, 2, 10, 50, 200]);
        self.kills += 1;
        println!(
            "kill {}: {} on {} x {}, {delay} ms after {place:?}",
            self.kills,
            if kills_node { "a node" } else { "the daemon" },
            scene.cluster.nodes.len(),
            scene.cluster.version.number()
        );

        gate.open();
        // The sleep waits for nothing. It moves the kill into the middle of whatever comes next.
        thread::sleep(Duration::from_millis(delay));

        if kills_node {
            self.dice
                .pick(&scene.cluster.nodes)
                .kill_and_lose_commit_log();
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
