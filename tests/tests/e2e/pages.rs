//! The size of a scan's pages, on a struggling cluster and under a rate limit.

use std::sync::{Arc, Mutex};

use cassmask_tests::{
    Version,
    proxy::{Fate, Gate, OVERLOADED},
    wait_until,
};

use crate::{census, shared, users};

#[test]
fn pages_shrink_and_the_run_says_what_it_waits_for() {
    let mut scene = shared(Version::V5);
    users(&scene, 1500);
    let proxy = scene.proxy();
    let refused_sizes = Arc::new(Mutex::new(Vec::new()));
    let recorder = refused_sizes.clone();
    proxy.rule(move |statement| match statement.page_size {
        Some(size) if statement.is_later_page => {
            recorder.lock().unwrap().push(size);
            Fate::Fail(OVERLOADED)
        }
        _ => Fate::Pass,
    });

    scene.start().ok("job run j --detach");

    scene.wait_for_output("run show 1", "waiting for a page of");
    wait_until("pages to shrink", || {
        refused_sizes.lock().unwrap().contains(&1)
    });

    proxy.rule(|_| Fate::Pass);

    scene.ok("run wait 1");
    assert!(refused_sizes.lock().unwrap()[0] > 1);
    assert_eq!(census(&scene), (1500, 0));
}

#[test]
fn a_page_that_stalls_for_good_is_a_named_failure() {
    let mut scene = shared(Version::V5);
    users(&scene, 300);
    let proxy = scene.proxy();
    proxy.rule(|statement| {
        if statement.is_later_page {
            Fate::Hold(Gate::default())
        } else {
            Fate::Pass
        }
    });

    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says(&scene.fill("cannot read $ks.t: the request timed out"));

    assert_eq!(census(&scene), (300, 300));
    assert!(!scene.has_staging());
}

#[test]
fn a_rate_limit_makes_pages_small() {
    let mut scene = shared(Version::V5);
    users(&scene, 200);
    let proxy = scene.proxy();
    let largest = Arc::new(Mutex::new(0));
    let seen = largest.clone();
    proxy.rule(move |statement| {
        let mut largest = seen.lock().unwrap();
        *largest = statement.page_size.unwrap_or(0).max(*largest);
        Fate::Pass
    });

    let run = scene
        .set("jobs.j.max_rows_per_second", 200)
        .start()
        .run("succeeded");

    let steps = run["steps"].as_array().unwrap();
    let copy_back = steps
        .iter()
        .find(|step| step["step"] == "copy_back")
        .unwrap();
    assert!(copy_back["seconds"].as_f64().unwrap() >= 0.99, "{run:#}");
    assert_eq!(*largest.lock().unwrap(), 10);
}
