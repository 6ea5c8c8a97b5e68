//! `make shipped`: installs what is shipped outside the checkout, and runs the main jobs from it.

mod api_server;
mod image;
mod jobs;
mod kubelet;
mod kubernetes;
mod packages;

use cassmask_tests::{Cluster, Version, json, parts, process};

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
    let wanted = parts::wanted(PARTS);

    let cluster = Cluster::small(Version::V5, json!({}));
    for (name, part) in wanted {
        part(&cluster);
        println!("{name}: works");
    }
    process::clean_up();
}
