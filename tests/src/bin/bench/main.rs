//! `make bench`. Each figure is held against another from the same run: see docs/performance.md.

mod backup;
mod bare;
mod denylist;
mod dsbulk;
mod idle;
mod masks;
mod measure;
mod portable;
mod race;
mod setup;
mod shapes;
mod sizes;

use cassmask_tests::{parts, process, tools};
use mimalloc::MiMalloc;

/// The masks are measured with the allocator that the programs use.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

type Part = (&'static str, fn());

const PARTS: &[Part] = &[
    ("masks", masks::masks),
    ("race", race::race),
    ("apart", race::apart),
    ("scale", sizes::scale),
    ("memory", sizes::memory),
    ("shapes", shapes::shapes),
    ("nodes", race::nodes),
    ("shards", backup::shards),
    ("portable", portable::portable),
    ("denylist", denylist::denylist),
    ("idle", idle::idle),
];

fn main() {
    let wanted = parts::wanted(PARTS);

    // The build must not fall into a measurement.
    tools::program("cassmaskd");

    for (name, part) in wanted {
        println!("\n## {name}");
        part();
    }
    process::clean_up();
}
