//! A run that succeeds and masks little or nothing says so.

use cassmask_tests::Version;

use crate::{mask_t, shared, users};

#[test]
fn a_job_that_masks_nothing_says_so() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.rules("tasks: []");

    scene
        .start()
        .ok("job run j")
        .says("warning: no rule masks any table")
        .omits("still masked");

    scene
        .ok("run report 1 --format html")
        .says("Nothing was masked")
        .omits("verdict good");
    scene.ok("status").says("no rule masks any table");
    scene.ctl("job check j --max-age 1h").exits(1);
}

#[test]
fn a_table_that_has_lost_its_rows_is_named_night_after_night() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.start().run("succeeded");
    scene.cql("TRUNCATE $ks.t");
    let warning = scene.fill("warning: $ks.t has lost all of its rows");

    scene
        .ok("job check j --max-age 1h")
        .says(&warning)
        .says("no rows to mask");
    scene
        .ok("job run j")
        .says(&warning)
        .says("1 table with no rows to mask")
        .omits("1 table masked");
    scene
        .ok("job run j")
        .says(&warning)
        .says("is empty")
        .omits("still masked");

    scene
        .ok("run report 2 --format html")
        .says("No rows to mask")
        .omits("verdict good");
}

#[test]
fn cells_that_come_out_equal_are_counted() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.cql(
        "UPDATE $ks.t SET email = 'x' WHERE id = 1;
        DELETE plan FROM $ks.t WHERE id = 2",
    );
    scene.rules(&mask_t(
        "{column: email, $X}, {column: plan, \
         masks: [{type: transform_case, transform: lowercase}]}",
    ));

    scene
        .start()
        .ok("job run j")
        .says(&scene.fill("masking changed none of the 4 values of $ks.t.plan"))
        .omits("t.email");

    assert_eq!(scene.json("run show 1")["tables"][0]["cells_equal"], 5);
    scene
        .ok("run report 1 --format html")
        .says("cells that came out equal: 5");
}
