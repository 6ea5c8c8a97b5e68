//! How time and memory grow with a table, a partition and a cell.

use cassmask_tests::{Cluster, Dice, RUNTIME, Scene};

use crate::{
    backup, bare,
    measure::{Measured, at_least, at_most},
    setup::{self, MILLION, checked_job, loaded, warm_cluster},
};

pub fn scale() {
    let cluster = warm_cluster(1);
    let small = mask_in_place("A million rows", &cluster, MILLION, 20);
    let large = mask_in_place("Ten million rows", &cluster, 10 * MILLION, 20);
    at_most("times the time", large.seconds / small.seconds, 12.0);
    at_least("millions of originals", large.originals as f64 / 1e6, 10.0);
}

pub fn memory() {
    let cluster = setup::cluster(1);
    mask_in_place(
        "One partition of a million rows",
        &cluster,
        MILLION,
        MILLION,
    );
    mask_keys(&cluster);
    mask_beside_large_cells(&cluster);
}

fn mask_in_place(title: &str, cluster: &Cluster, rows: usize, per_partition: usize) -> Measured {
    let (mut scene, _) = loaded(cluster, rows, per_partition);
    let original = bare::content(&scene);

    backup::mask_and_load(&format!("{title}, as a backup"), &scene, original);
    let measured = checked_job(title, &mut scene, original);
    scene.cql("DROP KEYSPACE $ks");
    measured
}

fn mask_keys(cluster: &Cluster) {
    let (mut scene, _) = loaded(cluster, MILLION, 1);
    let original = bare::content(&scene);
    let with_key_rule = "rules: [{column: p, masks: [{type: imitate_unique}]}, ";
    scene.rules(&bare::RULES.replace("rules: [", with_key_rule));

    backup::mask_and_load("A million masked keys, as a backup", &scene, original);
    checked_job("A million masked keys", &mut scene, original);
}

fn mask_beside_large_cells(cluster: &Cluster) {
    let mut scene = Scene::on(cluster);
    bare::create(&scene);

    let mut dice = Dice(1);
    let note: String = (0..1 << 20)
        .map(|_| char::from(b'a' + dice.below(26) as u8))
        .collect();
    let insert = scene.fill(
        "INSERT INTO $ks.t (p, c, email, name, phone, note) \
         VALUES (?, 0, 'plain.', 'plain n', 'plain +44 20', ?)",
    );
    for partition in 0..1000_i64 {
        let request = scene
            .cql
            .session
            .query_unpaged(insert.as_str(), (partition, &note));
        RUNTIME.block_on(request).unwrap();
    }

    let original = bare::content(&scene);
    backup::mask_and_load("A thousand cells of 1 MB, as a backup", &scene, original);
    checked_job("A thousand cells of 1 MB", &mut scene, original);
}
