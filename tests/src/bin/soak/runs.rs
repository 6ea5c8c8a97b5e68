//! Disturbs the runs that write over CQL. A proxy holds each run at the point where a fault is to strike.

use std::{thread, time::Duration};

use cassmask_tests::{
    Dice, Place, Point, Scene,
    copy_crash::{self, NightlyCopy},
    crash, json,
    proxy::{Fate, Gate, Proxy},
    sstables::Snapshot,
    wait_until,
};

use crate::{
    faults::{self, Fault},
    shared::{Route, Shared},
};

/// The manual's grants for a keyspace that is written.
const TO_WRITE: [&str; 5] = ["SELECT", "MODIFY", "CREATE", "DROP", "ALTER"];
const ADVISED_VIEWS: [&str; 3] = ["settings", "local_write_latency", "max_partition_size"];
const DELAY_MILLIS: [u64; 6] = [0, 0, 2, 10, 50, 200];
const MOST_FAULTS_IN_A_JOB: usize = 14;

/// The points that a recovery passes too, in their order.
const IN_RECOVERY: &[Point] = &[
    Point::Arm,
    Point::AnnounceTruncate,
    Point::Truncate,
    Point::ConfirmTruncate,
    Point::ReadBlock,
    Point::WriteRows,
    Point::RecordVerified,
    Point::DropStaging,
];

pub fn disturb_in_place(shared: &Shared<'_>, dice: &mut Dice) {
    let nodes_up = shared.keep_nodes_up();
    let mut scene = crash::scene(shared.cluster);
    use_plain_role(&mut scene, None);
    drop(nodes_up);

    let _proxy = disturb(shared, Route::InPlace, &mut scene, dice);

    let _nodes_up = shared.keep_nodes_up();
    crash::assert_recovers(&mut scene);
    scene.kill();
    scene.cql("DROP KEYSPACE $ks");
    shared.count_job(Route::InPlace);
}

pub fn disturb_copy(shared: &Shared<'_>, dice: &mut Dice) {
    let nodes_up = shared.keep_nodes_up();
    let source = crash::scene(shared.cluster);
    let mut target = Scene::on(shared.cluster);
    use_plain_role(&mut target, Some(&source.keyspace));

    let mut copy = NightlyCopy::between(source, target);
    let reads_backup = dice.below(3) == 0;
    if reads_backup {
        let directories = Snapshot::take(&copy.source).data_directories;
        copy.target.set("jobs.j.source.backup", json!(directories));
    }
    drop(nodes_up);

    let _proxy = disturb(shared, Route::Copy, &mut copy.target, dice);

    let _nodes_up = shared.keep_nodes_up();
    if !copy.assert_is_one_whole_copy() {
        println!("the copy failed, and left yesterday's untouched");
        copy.target.run("succeeded");
        assert!(copy.assert_is_one_whole_copy());
    }

    copy.target.kill();
    for keyspace in [&copy.source.keyspace, &copy.target.keyspace] {
        copy.target.cql(&format!("DROP KEYSPACE {keyspace}"));
    }
    shared.count_job(Route::Copy);
}

fn use_plain_role(scene: &mut Scene<'_>, source_keyspace: Option<&str>) {
    scene.use_role(&TO_WRITE);
    for view in ADVISED_VIEWS {
        scene.cql(&format!("GRANT SELECT ON system_views.{view} TO $ks"));
    }
    if let Some(keyspace) = source_keyspace {
        scene.cql(&format!("GRANT SELECT ON KEYSPACE {keyspace} TO $ks"));
    }

    // The role must outlive the commit logs.
    for node in &scene.cluster.nodes {
        node.flush("system_auth");
    }
}

/// Starts the job, and strikes again and again. Each later fault hits the same run, or its recovery from the fault
/// before. The daemon needs the proxy for as long as it runs.
fn disturb(shared: &Shared<'_>, route: Route, scene: &mut Scene<'_>, dice: &mut Dice) -> Proxy {
    let proxy = scene.proxy();
    scene.start();
    println!("{route:?} goes on in {}", scene.folder.display());

    let steps = match route {
        Route::InPlace => crash::STEPS,
        Route::Copy | Route::Backup => copy_crash::STEPS,
    };
    let mut step = dice.below(steps.len());
    let mut places = vec![steps[step]];

    for _ in 0..1 + dice.below(MOST_FAULTS_IN_A_JOB) {
        let Some(gate) = run_up_to(scene, &proxy, &places) else {
            break;
        };
        let fault = faults::draw(dice, &faults::OVER_CQL);
        let place = strike(shared, fault, scene, &proxy, &gate, dice);
        shared.count_fault(route, fault, &place);

        // The run may go on, roll back or recover. The next fault strikes at the first of these that it comes to.
        step = (step + dice.below(3)).min(steps.len() - 1);
        let in_recovery = dice.pick(IN_RECOVERY).nth(1 + dice.below(2));
        places = vec![steps[step], in_recovery, Point::Release.first()];
    }

    proxy.rule(|_| Fate::Pass);
    proxy
}

/// Gives the gate that holds the run, or nothing if the run ended without coming to any of the places.
fn run_up_to(scene: &Scene<'_>, proxy: &Proxy, places: &[Place]) -> Option<Gate> {
    let gate = proxy.hold_at_any(places);
    // This is refused while the run from before goes on.
    scene.ctl("job run j --detach");

    let has_ended = || {
        let state = &scene.json("run list")[0]["state"];
        !["queued", "running"].contains(&state.as_str().unwrap())
    };
    wait_until("the point of the fault", || {
        gate.is_reached() || has_ended()
    });
    gate.is_reached().then_some(gate)
}

/// Lets the held statement go, and strikes soon after. Says where that was.
fn strike(
    shared: &Shared<'_>,
    fault: Fault,
    scene: &mut Scene<'_>,
    proxy: &Proxy,
    gate: &Gate,
    dice: &mut Dice,
) -> String {
    let is_of_node = matches!(fault, Fault::KillNode | Fault::PauseNode);
    let _nodes = is_of_node.then(|| shared.take_nodes());
    let node = dice.pick(&shared.cluster.nodes);
    let delay = *dice.pick(&DELAY_MILLIS);

    gate.open();
    // The sleep waits for nothing. It moves the fault into the middle of whatever comes next.
    thread::sleep(Duration::from_millis(delay));

    match fault {
        // Starting a daemon kills the one that is running.
        Fault::Kill => _ = scene.start(),
        Fault::Pause => faults::pause(scene.pid(), dice),
        Fault::Cut => proxy.cut(),
        Fault::KillNode => node.kill_and_lose_commit_log(),
        Fault::PauseNode => faults::pause(node.pid(), dice),
    }
    if is_of_node {
        shared.cluster.heal();
    }
    format!("{delay} ms after {:?}", gate.point().unwrap())
}
