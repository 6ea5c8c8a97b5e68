//! `make soak`: kill -9 at seeded random points of a run, again and again. Usage: soak KILLS SEED

use std::time::Duration;

use cassmask_tests::{Cluster, Dice, Point, Version, crash, process, wait_until};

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

fn main() {
    let [kills, seed] = [1, 2].map(|at| {
        std::env::args()
            .nth(at)
            .and_then(|word| word.parse::<u64>().ok())
            .expect("usage: soak KILLS SEED")
    });
    let (mut dice, mut done, mut runs) = (Dice(seed), 0, 0);
    while done < kills {
        let cluster = Cluster::lone(*dice.pick(&[Version::V5, Version::V4]));
        let mut scene = crash::scene(&cluster);
        let proxy = scene.proxy();
        scene.start();
        let mut place = *dice.pick(crash::STEPS);
        // The later kills hit the recovery from the earlier ones.
        for _ in 0..1 + dice.below(3) {
            let gate = proxy.hold(place);
            scene.ok("job run j --detach");
            let is_over = || {
                !["queued", "running"]
                    .contains(&scene.json("run list")[0]["state"].as_str().unwrap())
            };
            wait_until("the point of the kill", || gate.is_reached() || is_over());
            if !gate.is_reached() {
                break;
            }
            let (kills_node, delay) = (dice.below(5) == 0, *dice.pick(&[0, 0, 2, 10, 50, 200]));
            println!(
                "kill {}: the {} on {}, {delay} ms after {place:?}",
                done + 1,
                if kills_node { "node" } else { "daemon" },
                cluster.version.number()
            );
            gate.open();
            // Not a wait for anything: it moves the kill into the middle of whatever comes next.
            std::thread::sleep(Duration::from_millis(delay));
            if kills_node {
                cluster.nodes[0].kill_and_lose_commit_log();
                cluster.heal();
            }
            proxy.rule(|_| cassmask_tests::proxy::Fate::Pass);
            if !kills_node {
                scene.start();
            }
            done += 1;
            place = dice.pick(IN_RECOVERY).nth(1 + dice.below(2));
        }
        proxy.rule(|_| cassmask_tests::proxy::Fate::Pass);
        crash::assert_recovers(&mut scene);
        scene.cql("DROP KEYSPACE $ks");
        runs += 1;
    }
    println!(
        "{done} kills in {runs} jobs: each ended cell for cell as an undisturbed run does, with no plaintext in any file."
    );
    process::clean_up();
}
