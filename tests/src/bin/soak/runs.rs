//! Disturbs the runs that write over CQL. A proxy holds each run at the point where a fault is to strike.

use std::{sync::RwLockWriteGuard, thread, time::Duration};

use cassmask_tests::{
    Dice, Place, Scene,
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
const MOST_FAULTS_IN_A_JOB: usize = 40;

pub fn disturb_in_place(shared: &Shared<'_>, dice: &mut Dice) {
    let nodes_up = shared.keep_nodes_up();
    let mut scene = crash::scene(shared.cluster);
    use_plain_role(&mut scene, None);
    drop(nodes_up);

    let _proxy = disturb(shared, Route::InPlace, &mut scene, dice);

    let _nodes_up = shared.keep_nodes_up();
    crash::assert_recovers(&mut scene);
    scene.kill();
    drop_keyspace(&scene, &scene.keyspace);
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
        drop_keyspace(&copy.target, keyspace);
    }
    shared.count_job(Route::Copy);
}

/// The nodes would get ever slower at listing their snapshots.
fn drop_keyspace(scene: &Scene<'_>, keyspace: &str) {
    scene.cql(&format!("DROP KEYSPACE {keyspace}"));
    for node in &scene.cluster.nodes {
        let operation = "clearSnapshot(java.lang.String,[Ljava.lang.String;)";
        node.call("StorageService", operation, json!(["", [keyspace]]));
    }
}

fn use_plain_role(scene: &mut Scene<'_>, source_keyspace: Option<&str>) {
    scene.use_role(&TO_WRITE);
    scene.set("clusters.c.denylist", false);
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
    let mut gate = start_run(scene, &proxy, *dice.pick(steps));

    for _ in 0..1 + dice.below(MOST_FAULTS_IN_A_JOB) {
        while !is_held(scene, &gate) {
            // A run that has rolled back leaves the job still to be done.
            if latest_state(scene) == "succeeded" {
                return release(proxy);
            }
            gate = start_run(scene, &proxy, *dice.pick(steps));
        }

        let (fault, _nodes) = draw_fault(shared, dice);
        let place = strike(shared, fault, scene, &proxy, &gate, dice);
        shared.count_fault(route, fault, &place);
        gate = proxy.hold_at_change_of_point(1 + dice.below(3));
    }

    gate.open();
    release(proxy)
}

fn release(proxy: Proxy) -> Proxy {
    proxy.rule(|_| Fate::Pass);
    proxy
}

fn start_run(scene: &Scene<'_>, proxy: &Proxy, place: Place) -> Gate {
    let gate = proxy.hold(place);
    // This is refused if the daemon has just gone on with an interrupted run by itself.
    scene.ctl("job run j --detach");
    gate
}

fn latest_state(scene: &Scene<'_>) -> String {
    scene.json("run list")[0]["state"].as_str().unwrap().into()
}

/// Waits until the gate holds the run, or the run has ended without coming to it.
fn is_held(scene: &Scene<'_>, gate: &Gate) -> bool {
    let has_ended = || !["queued", "running"].contains(&latest_state(scene).as_str());
    wait_until("the point of the fault", || {
        gate.is_reached() || has_ended()
    });
    gate.is_reached()
}

/// A fault of a node is drawn again while another route needs the nodes. Waiting for them would hold the statement for
/// longer than any network does.
fn draw_fault<'a>(
    shared: &'a Shared<'_>,
    dice: &mut Dice,
) -> (Fault, Option<RwLockWriteGuard<'a, ()>>) {
    loop {
        let fault = faults::draw(dice, &faults::OVER_CQL);
        if !fault.is_of_node() {
            return (fault, None);
        }
        if let Some(nodes) = shared.try_to_take_nodes() {
            return (fault, Some(nodes));
        }
    }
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
    if fault.is_of_node() {
        shared.cluster.heal();
    }
    format!("{delay} ms after {:?}", gate.point().unwrap())
}
