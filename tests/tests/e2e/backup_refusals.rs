//! What `cassmask backup` refuses, and that it then publishes nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cassmask_tests::{
    Cluster, Reply, Scene, Version,
    backups::{self, Masked, files_below},
    process,
    sstables::{self, Snapshot},
};

use crate::{EMAIL, load_users, mask_t, shared, users};

/// Copies the snapshot of table `t` into a data directory of the scene's own, and returns the snapshot's folder.
fn copy_snapshot(scene: &Scene<'_>, snapshot: &Snapshot, directory: &str) -> PathBuf {
    let original = snapshot.files("t")[0].parent().unwrap().to_owned();
    let path = original
        .strip_prefix(&snapshot.data_directories[0])
        .unwrap();
    let copy = scene.folder.join(directory).join(path);

    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    Reply::of(Command::new("cp").arg("-r").arg(original).arg(&copy)).exits(0);
    copy
}

fn file_in(folder: &Path, ending: &str) -> PathBuf {
    let mut names = files_below(folder).into_iter();
    folder.join(names.find(|name| name.ends_with(ending)).unwrap())
}

#[track_caller]
fn refused(scene: &Scene<'_>, options: &str, code: i32) -> Reply {
    let reply = backups::mask(scene, &format!("{options} --to out")).exits(code);
    assert_eq!(files_below(&scene.folder.join("out")), [""; 0]);
    reply.omits("@mail.test")
}

#[test]
fn a_damaged_truncated_or_missing_file_is_refused_by_name() {
    type Damage = fn(&Path);
    let remove: Damage = |file| fs::remove_file(file).unwrap();
    let truncate: Damage = |file| {
        let bytes = fs::read(file).unwrap();
        fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
    };
    let flip: Damage = |file| {
        let mut bytes = fs::read(file).unwrap();
        let near_end = bytes.len() - 20;
        bytes[near_end] ^= 1;
        fs::write(file, bytes).unwrap();
    };

    let scene = shared(Version::V5);
    users(&scene, 3000);
    let snapshot = Snapshot::take(&scene);

    for (number, (ending, damage)) in [
        ("-Data.db", flip),
        ("-Data.db", truncate),
        ("-Data.db", remove),
        ("-Statistics.db", flip),
        ("-Statistics.db", remove),
        ("-Index.db", remove),
        ("-CRC.db", truncate),
        ("manifest.json", truncate),
        ("manifest.json", remove),
        ("schema.cql", truncate),
        ("schema.cql", remove),
    ]
    .into_iter()
    .enumerate()
    {
        let directory = format!("data{number}");
        let file = file_in(&copy_snapshot(&scene, &snapshot, &directory), ending);
        damage(&file);

        // A checksum that does not fit may be either file's fault.
        let name = file.display().to_string().replace("CRC.db", "");
        refused(&scene, &format!("--from {directory}"), 4).says(&name);
    }

    let folder = copy_snapshot(&scene, &snapshot, "old");
    for name in files_below(&folder)
        .iter()
        .filter(|name| name.starts_with("nb-"))
    {
        fs::rename(folder.join(name), folder.join(name.replace("nb-", "me-"))).unwrap();
    }
    let manifest = fs::read_to_string(folder.join("manifest.json")).unwrap();
    fs::write(folder.join("manifest.json"), manifest.replace("nb-", "me-")).unwrap();
    refused(&scene, "--from old", 4).says("the format `me-big`");
}

#[test]
fn a_node_may_have_its_files_in_several_directories() {
    let scene = shared(Version::V4);
    users(&scene, 20);
    let snapshot = Snapshot::take(&scene);
    let first = copy_snapshot(&scene, &snapshot, "disk1");
    let second = copy_snapshot(&scene, &snapshot, "disk2");
    for name in files_below(&first) {
        let folder = if name.starts_with("nb-") {
            &first
        } else {
            &second
        };
        fs::remove_file(folder.join(name)).unwrap();
    }

    refused(&scene, "--from disk1", 4).says("-Data.db is missing");
    refused(&scene, "--from disk2", 4).says("manifest.json is missing");
    backups::mask(&scene, "--from disk1 --from disk2 --to out")
        .exits(0)
        .says("20 rows")
        .says("nothing proves that it has only 1 node");
}

#[test]
fn a_snapshot_that_lacks_a_node_is_refused_unless_it_is_taken_as_partial() {
    let trio = Cluster::trio(Version::V4);
    let scene = Scene::on(&trio);
    users(&scene, 20);
    let snapshot = Snapshot::take(&scene);
    let [first, second, _] = [0, 1, 2].map(|node| snapshot.data_directories[node].display());

    let two_nodes = format!("--from {first} --from {second}");
    refused(&scene, &two_nodes, 4)
        .says("2 of 3 nodes")
        .says("127.0.0.3")
        .says("--partial");
    refused(&scene, &format!("{two_nodes} --from {first}/"), 4).says("given twice");

    let copy_of_first = |folders: &[&str]| {
        let copy = process::folder("copy");
        for folder in folders {
            let mut link = Command::new("cp");
            link.arg("-al")
                .arg(scene.fill(&format!("{first}/{folder}")));
            Reply::of(link.arg(&copy)).exits(0);
        }
        format!("--from {}", copy.display())
    };
    let twice = format!("{two_nodes} {}", copy_of_first(&["$ks", "system"]));
    refused(&scene, &twice, 4).says("are of the same node");
    backups::mask(
        &scene,
        &format!("{} --to unproved", copy_of_first(&["$ks"])),
    )
    .exits(0)
    .says("nothing proves");

    backups::mask(&scene, &format!("{two_nodes} --partial --to partial"))
        .exits(0)
        .says("2 of 3 nodes");
    assert!(
        Masked::at(&scene, "partial")
            .read("report.html")
            .contains("2 of 3 nodes")
    );
    backups::mask(&scene, &format!("{} --to whole", snapshot.options()))
        .exits(0)
        .says("20 rows")
        .omits("warning");

    scene
        .cql("CREATE TABLE $ks.later (id int PRIMARY KEY);\nINSERT INTO $ks.later (id) VALUES (1)");
    sstables::flush(&scene);
    backups::mask(&scene, &format!("{} --to earlier", snapshot.options()))
        .exits(0)
        .says(&scene.fill("lacks $ks.later"));
}

#[test]
fn a_leak_or_a_collision_leaves_nothing_behind() {
    let scene = shared(Version::V5);
    users(&scene, 50);
    scene.cql(
        "CREATE TABLE $ks.z (id int, line int, note text, PRIMARY KEY (id, line));
        INSERT INTO $ks.z (id, line, note) VALUES (1, 1, 'Ask PLAIN-$ks-7@mail.test');
        INSERT INTO $ks.z (id, line, note) VALUES (2, 2, 'Nothing')",
    );
    let from = Snapshot::take(&scene).options();
    scene.rules(&mask_t(EMAIL));

    refused(&scene, &from, 4)
        .says("personal data is left in")
        .says("z.note")
        .says("Nothing was published");
    backups::mask(&scene, &format!("{from} --on-leak warn --to warned")).exits(0);
    assert!(
        Masked::at(&scene, "warned")
            .read("report.html")
            .contains("Personal data was found unmasked")
    );

    let fixed = |table, column| {
        let rule = format!("{{column: {column}, masks: [{{type: from_fixed, value: 5}}]}}");
        scene.rules(&format!(
            "tasks: [{{type: mask_table, table: {table}, rules: [{rule}]}}]"
        ));
    };
    fixed("t", "id");
    refused(&scene, &from, 5)
        .says("masked keys of")
        .says("collide");

    // These rows differ in their clustering, so only their partitions would merge.
    fixed("z", "id");
    refused(&scene, &from, 5).says("collide 1 time");
}

#[test]
fn neither_the_input_nor_other_output_is_written_over() {
    let scene = shared(Version::V5);
    users(&scene, 20);
    copy_snapshot(&scene, &Snapshot::take(&scene), "data");
    let input = files_below(&scene.folder.join("data"));

    for output in ["data/masked", "data", "."] {
        backups::mask(&scene, &format!("--from data --to {output}"))
            .exits(4)
            .says("overlaps the backup");
    }
    scene.write("taken/notes.txt", "mine");
    backups::mask(&scene, "--from data --to taken")
        .exits(4)
        .says("is not empty");
    assert_eq!(files_below(&scene.folder.join("taken")), ["notes.txt"]);
    assert_eq!(files_below(&scene.folder.join("data")), input);

    backups::mask(&scene, "--from data --to out")
        .exits(0)
        .says("succeeded");
    let manifest = scene.read("out/manifest.json");
    backups::mask(&scene, "--from data --to out")
        .exits(0)
        .says("already");

    scene.rules(&mask_t("{column: email, $X}"));
    backups::mask(&scene, "--from data --to out")
        .exits(4)
        .says("from another ruleset");
    assert_eq!(scene.read("out/manifest.json"), manifest);

    // A repeated command must not vouch for files that have gone since.
    scene.rules(&mask_t(EMAIL));
    let file = file_in(&Masked::at(&scene, "out").folder("t"), "-Data.db");
    fs::remove_file(&file).unwrap();
    backups::mask(&scene, "--from data --to out")
        .exits(4)
        .says("-Data.db is missing");
}

#[test]
fn a_mistake_in_a_name_gets_the_names_that_there_are() {
    let scene = shared(Version::V5);
    users(&scene, 5);
    let older = Snapshot::take(&scene);
    scene.cql("TRUNCATE $ks.t");
    load_users(&scene, 7);
    let newer = Snapshot::take(&scene);
    scene.cql("TRUNCATE $ks.t");
    let from = format!("--from {}", older.data_directories[0].display());

    refused(&scene, &format!("{from} --name x{}", older.tag), 4)
        .says("has no snapshot")
        .says("did you mean");
    refused(&scene, "--from nowhere", 4).says("holds no backup");
    refused(&scene, "--from ftp://host/x", 2).says("s3://");
    refused(&scene, &format!("{from} --step gather --shard 0"), 4).says("--step prepare");
    refused(&scene, &format!("{from} --step gather"), 2).says("--shard I");

    let with_keyspace = |keyspace: &str| {
        let line =
            format!("backup {keyspace} {from} --to out --ruleset rules.yaml --secret-file secret");
        Reply::of(&mut backups::cassmask(&scene, &line))
    };
    with_keyspace("no_such")
        .exits(4)
        .says("has no keyspace no_such");
    with_keyspace("system_auth")
        .exits(2)
        .says("system keyspace");

    // The latest snapshot is not the one that TRUNCATE took.
    backups::mask(&scene, &format!("{from} --to out"))
        .exits(0)
        .says("7 rows")
        .says(&newer.tag);
}
