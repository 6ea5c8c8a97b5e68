//! `make shipped`: installs what is shipped outside the checkout, and runs the main jobs from it.

mod api_server;
mod image;
mod jobs;
mod kubelet;
mod kubernetes;
mod packages;

use std::env;

use cassmask_tests::{Cluster, Version, json, process};

type Part = (&'static str, fn(&Cluster));

const PARTS: &[Part] = &[
    ("deb", packages::deb),
    ("rpm", packages::rpm),
    ("old-glibc", packages::old_glibc),
    ("image", image::image),
    ("kubernetes", kubernetes::kubernetes),
    ("cargo", packages::cargo_install),
];

fn main() {
    let wanted: Vec<String> = env::args().skip(1).collect();
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    for name in &wanted {
        let is_known = names.contains(&name.as_str());
        assert!(is_known, "the parts are {}", names.join(", "));
    }

    let cluster = Cluster::small(Version::V5, json!({}));
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.contains(&name.to_string()) {
            part(&cluster);
            println!("{name}: works");
        }
    }
    process::clean_up();
}
