//! The demo's story: a small shop is discovered, masked as a backup and in place, and one of its partitions is blocked.

use serde_json::json;

use crate::{
    backups::{self, Masked},
    reply::Reply,
    scene::Scene,
    sstables::Snapshot,
};

const CUSTOMERS: &str = "id, name, email, phone, home FROM $ks.customers";
const LOGINS: &str = "customer_id, key, password_hash, last_ip FROM $ks.logins";
const ORDERS: &str = "customer_id, order_id, total, note FROM $ks.orders";
/// Parts of the personal data in shop.cql.
const ORIGINALS: [&str; 5] = [
    "Ada Byron",
    "mail.test",
    "7946 010",
    "Mill Lane",
    "203.0.113",
];

pub fn load_shop(scene: &mut Scene<'_>) {
    scene.cql(include_str!("shop.cql"));

    let job = json!({
        "cluster": "c",
        "keyspace": scene.keyspace,
        "ruleset": "rules.yaml",
        "schedule": "30 2 * * *",
    });
    scene.set("jobs.j", ()).set("jobs.nightly", job).start();
}

/// Prints the story, and panics if a step does not go as it is told.
pub fn tell(scene: &Scene<'_>) {
    heading("A shop, whose log-ins join its customers by e-mail address");
    show_people(scene);

    heading("Find the personal data in a snapshot of it, and save the result as a ruleset");
    let from = Snapshot::take(scene).options();
    let ruleset = show_cassmask(scene, &format!("discover $ks {from}"));
    scene.write("rules.yaml", &ruleset);

    heading("Mask the snapshot. No cluster is needed for this");
    let options = "--to masked --ruleset rules.yaml --secret-file secret";
    show_cassmask(scene, &format!("backup $ks {from} {options}"));

    heading(
        "Import the masked files into a test keyspace. The addresses still join, and the note agrees with them",
    );
    let test = Scene::named(scene.cluster, &format!("{}_test", scene.keyspace));
    Masked::at(scene, "masked").load_into(&test);
    show_people(&test);
    assert_masked_and_joined(&test);

    heading(
        "The daemon can mask live tables too, by the same rules. See what a run would do, then do it",
    );
    show_command(scene, "job plan nightly");
    show_command(scene, "job run nightly");

    heading("The rows are masked just as the snapshot's were");
    show_people(scene);
    assert_masked_and_joined(scene);
    assert_eq!(scene.lines(CUSTOMERS), test.lines(CUSTOMERS));

    heading("A second run does not mask the masks");
    show_command(scene, "job run nightly");
    show_command(scene, "run list");

    heading("Block one partition: the server refuses it, and serves its neighbour");
    show_command(scene, "denylist add $ks.orders 1 --for 2h --reason hot");
    assert!(!show_whether_orders_are_served(scene, 1));
    assert!(show_whether_orders_are_served(scene, 2));

    show_command(scene, "denylist list");
    show_command(scene, "denylist remove $ks.orders 1");
    assert!(show_whether_orders_are_served(scene, 1));
}

fn heading(text: &str) {
    println!("\n# {text}");
}

/// Returns the command's standard output.
fn show_command(scene: &Scene<'_>, line: &str) -> String {
    let reply = scene.ok(line);
    println!("$ cassmaskctl {}", scene.fill(line));
    println!("{}{}", reply.out, reply.err);
    reply.out
}

fn show_cassmask(scene: &Scene<'_>, line: &str) -> String {
    let reply = Reply::of(&mut backups::cassmask(scene, line)).exits(0);
    println!("$ cassmask {}", scene.fill(line));
    println!("{}{}", reply.out, reply.err);
    reply.out
}

fn show_people(scene: &Scene<'_>) {
    for query in [CUSTOMERS, LOGINS, ORDERS] {
        println!("cql> SELECT {}", scene.fill(query));
        println!("{}\n", scene.lines(query).join("\n"));
    }
}

fn show_whether_orders_are_served(scene: &Scene<'_>, customer: u32) -> bool {
    let query = format!("SELECT * FROM $ks.orders WHERE customer_id = {customer}");
    let query = scene.fill(&query);
    let answer = scene.cql.attempt(&query);

    let shown = match &answer {
        Ok(()) => "(served)",
        Err(error) => error.rsplit("message: ").next().unwrap_or(error),
    };
    println!("cql> {query}\n{shown}\n");
    answer.is_ok()
}

fn assert_masked_and_joined(scene: &Scene<'_>) {
    assert_eq!(
        scene.lines("id, email FROM $ks.customers"),
        scene.lines("customer_id, key FROM $ks.logins")
    );

    let customer = &scene.select("name, phone FROM $ks.customers WHERE id = 1")[0];
    let [name, phone] = ["name", "phone"].map(|column| customer[column].as_str().unwrap());
    assert_eq!(
        scene.select("note FROM $ks.orders WHERE customer_id = 1"),
        [json!({"note": format!("Ring {name} on {phone} at the gate")})]
    );

    for query in [CUSTOMERS, LOGINS, ORDERS] {
        let rows = scene.lines(query).concat();
        for original in ORIGINALS {
            assert!(!rows.contains(original), "`{original}` in {rows}");
        }
    }
}
