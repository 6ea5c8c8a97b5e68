//! End-to-end tests: the real binaries against real nodes. `$ks` stands for each test's own keyspace.

/// Makes a test for Cassandra 5.0 and one for 4.1 of each function.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn v5() {
                super::$name(cassmask_tests::Version::V5);
            }

            #[test]
            fn v4() {
                super::$name(cassmask_tests::Version::V4);
            }
        }
    )*};
}

mod access;
mod backup;
mod backup_jobs;
mod backup_medusa;
mod backup_refusals;
mod backup_shards;
mod cells;
mod census;
mod changes;
mod claims;
mod clocks;
mod cold;
mod connections;
mod copy;
mod copy_failures;
mod copy_refusals;
mod copy_schema;
mod crashes;
mod datacenters;
mod denylist;
mod denylist_keys;
mod denylist_mbean;
mod denylist_nodes;
mod denylist_on_call;
mod denylist_restarts;
mod denylist_roles;
mod discovery;
mod erasing;
mod expiries;
mod guardrails;
mod history;
mod identities;
mod interruptions;
mod jmx_access;
mod jmx_transports;
mod job_check;
mod leaks;
mod lost_replies;
mod nights;
mod on_finish;
mod packaging;
mod pages;
mod random_tables;
mod recipes;
mod refusals;
mod reloads;
mod remains;
mod rpc;
mod scans;
mod schedules;
mod schema_check;
mod schema_files;
mod setup;
mod shapes;
mod sstable_damage;
mod sstable_histories;
mod sstable_order;
mod stand_ins;
mod standalone;
mod systemd;
mod tutorial;
mod upgrade;
mod values;
mod warnings;
mod writers;

use census::{census, times_masked};
use setup::{
    EMAIL, grants, held_at, hold_run, interrupted, load_users, mask_t, restore, shared,
    source_and_target, users,
};
