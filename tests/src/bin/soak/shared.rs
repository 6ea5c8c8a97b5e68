//! What the threads of the routes share: the cluster, and the count of faults.

use std::{
    collections::BTreeMap,
    sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};

use cassmask_tests::Cluster;

use crate::faults::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    InPlace,
    Copy,
    Backup,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::InPlace, Self::Copy, Self::Backup];
}

#[derive(Default)]
struct Totals {
    jobs: u64,
    faults: BTreeMap<Fault, u64>,
}

impl Totals {
    fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }
}

pub struct Shared<'a> {
    pub cluster: &'a Cluster,
    nodes: RwLock<()>,
    faults_per_route: u64,
    totals: Mutex<[Totals; 3]>,
    started: Instant,
}

impl<'a> Shared<'a> {
    pub fn new(cluster: &'a Cluster, wanted_faults: u64) -> Self {
        Self {
            cluster,
            nodes: RwLock::default(),
            faults_per_route: wanted_faults.div_ceil(3),
            totals: Mutex::default(),
            started: Instant::now(),
        }
    }

    /// Setting a job up and checking it need every node. No node is disturbed while this is held.
    pub fn keep_nodes_up(&self) -> RwLockReadGuard<'_, ()> {
        self.nodes.read().unwrap()
    }

    pub fn try_to_take_nodes(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        self.nodes.try_write().ok()
    }

    pub fn wants_faults(&self, route: Route) -> bool {
        self.totals.lock().unwrap()[route as usize].fault_count() < self.faults_per_route
    }

    pub fn count_fault(&self, route: Route, fault: Fault, place: &str) {
        let mut totals = self.totals.lock().unwrap();
        *totals[route as usize].faults.entry(fault).or_default() += 1;

        let number: u64 = totals.iter().map(Totals::fault_count).sum();
        let seconds = self.started.elapsed().as_secs();
        println!("fault {number}, at {seconds} s: {fault:?} in {route:?}, {place}");
    }

    pub fn count_job(&self, route: Route) {
        self.totals.lock().unwrap()[route as usize].jobs += 1;
    }

    pub fn print_totals(&self) {
        let totals = self.totals.lock().unwrap();
        for (route, totals) in Route::ALL.iter().zip(totals.iter()) {
            let Totals { jobs, faults } = totals;
            let count = totals.fault_count();
            println!("{route:?}: {count} faults in {jobs} jobs: {faults:?}");
        }
    }
}
