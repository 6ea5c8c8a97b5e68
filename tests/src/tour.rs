//! The demo's story: a small shop is discovered and masked, and one of its partitions is blocked.

use crate::Scene;

pub fn load_shop(scene: &mut Scene<'_>) {
    scene.cql(include_str!("shop.cql"));
    let job = serde_json::json!({"cluster": "c", "keyspace": scene.keyspace, "ruleset": "rules.yaml", "schedule": "30 2 * * *"});
    scene.set("jobs.j", ()).set("jobs.nightly", job).start();
}

/// Each step must go as it is told.
pub fn tell(scene: &Scene<'_>) {
    let heading = |text: &str| println!("\n# {text}");
    let ctl = |line: &str| {
        let reply = scene.ok(line);
        println!(
            "$ cassmaskctl {}\n{}{}",
            scene.fill(line),
            reply.out,
            reply.err
        );
        reply.out
    };
    let rows = |query: &str| {
        println!(
            "cql> SELECT {}\n{}\n",
            scene.fill(query),
            scene.lines(query).join("\n")
        )
    };
    let read_orders = |id: u32| {
        let query = scene.fill(&format!(
            "SELECT * FROM $ks.orders WHERE customer_id = {id}"
        ));
        let answer = scene.cql.attempt(&query);
        println!(
            "cql> {query}\n{}\n",
            answer.as_ref().err().map_or("(served)", |error| error
                .rsplit("message: ")
                .next()
                .unwrap_or(error))
        );
        answer.is_ok()
    };
    let [customers, logins] = [
        "id, name, email, phone, home FROM $ks.customers",
        "customer_id, key, password_hash, last_ip FROM $ks.logins",
    ];

    heading("A shop, whose log-ins join its customers by e-mail address");
    [customers, logins].into_iter().for_each(rows);
    heading("Find the personal data, and save the result as the job's ruleset");
    scene.write("rules.yaml", &ctl("discover $ks"));
    heading("See what a run would do, then do it");
    ctl("job plan nightly");
    ctl("job run nightly");
    heading("The same rows, masked. The addresses still join");
    [customers, logins].into_iter().for_each(rows);
    assert_eq!(
        scene.lines("id, email FROM $ks.customers"),
        scene.lines("customer_id, key FROM $ks.logins")
    );
    assert!(
        ![
            "Ada Byron",
            "mail.test",
            "7946 010",
            "Mill Lane",
            "203.0.113"
        ]
        .iter()
        .any(|it| [customers, logins]
            .iter()
            .any(|query| scene.lines(query).concat().contains(it)))
    );
    heading("A second run does not mask the masks");
    ctl("job run nightly");
    ctl("run list");
    heading("Block one partition: the server refuses it, and serves its neighbour");
    ctl("denylist add $ks.orders 1 --for 2h --reason hot");
    assert!(!read_orders(1) && read_orders(2));
    ctl("denylist list");
    ctl("denylist remove $ks.orders 1");
    assert!(read_orders(1));
}
