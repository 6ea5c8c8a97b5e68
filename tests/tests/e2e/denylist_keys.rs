//! How partition keys of every type are spelled, and stored in the denylist.

use cassmask_tests::{Scene, Version, json};

use crate::{denylist::stored, shared};

on_both!(keys_of_every_type_are_the_bytes_that_the_mbean_stores);

/// Commas set the `types` apart, so `;` stands for a comma inside one.
fn create_table_with_key(scene: &Scene<'_>, table: &str, types: &str) {
    let mut columns = Vec::new();
    let mut key = Vec::new();
    for (index, name) in types.split(',').enumerate() {
        columns.push(format!("k{index} {}", name.replace(';', ",")));
        key.push(format!("k{index}"));
    }

    let columns = columns.join(", ");
    let key = key.join(", ");
    scene.cql(&format!(
        "CREATE TABLE {table} ({columns}, c int, PRIMARY KEY (({key}), c))"
    ));
}

fn keys_of_every_type_are_the_bytes_that_the_mbean_stores(version: Version) {
    let mut scene = shared(version);
    scene.cql("CREATE TYPE $ks.pair (a int, b text)");
    scene.start();
    let id = "00000000-0000-1000-8000-00000000000a";
    let time = "2026-03-01T10\\:00\\:00.000Z";

    // The key's types, its parts as a person gives them, and the key as the MBean takes it.
    let cases: &[(&str, &[&str], &str)] = &[
        ("text", &["a:b 'c'"], "a:b 'c'"),
        ("boolean", &["True"], "true"),
        (
            "ascii,tinyint,smallint,int,bigint",
            &["", "-1", "2", "-3", "4"],
            ":-1:2:-3:4",
        ),
        (
            "varint,decimal,float,double",
            &["-129", "1.10", "0.1", "1e10"],
            "-129:1.10:0.1:1e10",
        ),
        (
            "uuid,timeuuid,blob",
            &[id, id, "0xcafe"],
            &format!("{id}:{id}:cafe"),
        ),
        (
            "text,timestamp",
            &["api", "2026-03-01 11:00:00.000000+0100"],
            &format!("api:{time}"),
        ),
        (
            "date,time,inet,inet",
            &["1815-12-10", "10:00:00.5", "192.0.2.1", "::1"],
            "1815-12-10:10\\:00\\:00.5:192.0.2.1:\\:\\:1",
        ),
        ("text,text,text", &["_", "a\\", "!"], "_!:a\\!:!!"),
        ("frozen<list<int>>", &["[7]"], "000000010000000400000007"),
        (
            "frozen<map<text;int>>",
            &["{'a': 1}"],
            "0000000100000001610000000400000001",
        ),
        ("frozen<tuple<int;text>>", &["(1, 'a:b')"], "1:a\\:b"),
        ("frozen<pair>", &["{a: 1, b: null}"], "1:@"),
    ];

    for (number, (types, parts, key_string)) in cases.iter().enumerate() {
        let table = format!("t{number}");
        let name = format!("$ks.{table}");
        create_table_with_key(&scene, &name, types);

        let arguments = json!([scene.keyspace, table, key_string]);
        let is_denied = scene.cluster.nodes[0].call("StorageProxy", "denylistKey", arguments);
        assert_eq!(is_denied, true);
        let stored_by_mbean = stored(&scene, &table);

        let listed = &scene.json(&format!("denylist list {name}"))[0];
        let mut as_listed = vec!["--"];
        for part in listed["key"].as_array().unwrap() {
            as_listed.push(part.as_str().unwrap());
        }
        let as_string = vec!["--key-string", key_string];
        let as_hex = vec!["--hex", listed["hex"].as_str().unwrap()];

        for spelling in [as_listed, as_string, as_hex] {
            let remove = [&["denylist", "remove", &name], &spelling[..]].concat();
            scene
                .ctl_words(&remove)
                .exits(0)
                .omits("was not on the list");

            let add = [&["denylist", "add", &name], *parts].concat();
            scene.ctl_words(&add).exits(0);
            assert_eq!(stored(&scene, &table), stored_by_mbean, "{types}");
        }
    }

    scene
        .ctl("denylist add $ks.t5 api")
        .exits(2)
        .says("(k0 text, k1 timestamp), but 1 value was given");
    scene.ctl("denylist add $ks.t5 --key-string api").exits(2);
    scene
        .ctl("denylist add $ks.t5 api 2026-03-01T10:00:00")
        .exits(2)
        .says("without a zone");
}
