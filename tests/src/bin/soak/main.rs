//! `make soak`: faults at seeded points of all three routes, again and again. Usage: soak FAULTS SEED
//!
//! Each route has a thread, and all share one cluster. So a fault of a node also strikes the other routes' runs,
//! wherever they happen to be.

mod backups;
mod faults;
mod runs;
mod shared;

use std::{env, panic, thread};

use cassmask_tests::{Cluster, Dice, Version, copy_crash, crash, process};

use crate::{
    backups::Backup,
    shared::{Route, Shared},
};

fn main() {
    let wanted_faults = argument(1);
    let seed = argument(2);
    end_at_the_first_panic();

    // An even seed takes 4.1, since three nodes of each version would not fit a small machine.
    let version = [Version::V4, Version::V5][seed as usize % 2];
    let cluster = Cluster::like_production(version);
    crash::undisturbed_dump(&cluster);
    copy_crash::undisturbed_dump(&cluster);

    let shared = Shared::new(&cluster, wanted_faults);
    let backup = Backup::take(&shared);
    let repeat = |route: Route, disturb_one_job: &dyn Fn(&mut Dice)| {
        let mut dice = Dice(seed * 3 + route as u64);
        while shared.wants_faults(route) {
            disturb_one_job(&mut dice);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            repeat(Route::InPlace, &|dice| {
                runs::disturb_in_place(&shared, dice)
            })
        });
        scope.spawn(|| repeat(Route::Copy, &|dice| runs::disturb_copy(&shared, dice)));
        repeat(Route::Backup, &|dice| backup.disturb(dice));
    });

    println!("\nOn three nodes of Cassandra {}:", version.number());
    shared.print_totals();
    println!("Each job ended cell for cell as an undisturbed one does.");
    process::clean_up();
}

fn argument(position: usize) -> u64 {
    let number = env::args().nth(position).and_then(|word| word.parse().ok());
    number.expect("usage: soak FAULTS SEED")
}

/// The other routes would go on, and bury the failure's message and the state of the nodes.
fn end_at_the_first_panic() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        print(info);
        std::process::exit(1);
    }));
}
