//! The proxy as a test holds it: its port, and the rule that is in force.

use std::sync::Arc;

use tokio::{net::TcpListener, task::JoinSet};

use super::{
    relay,
    rule::{Fate, Gate, Interceptor, Statement},
};
use crate::{cluster::Cluster, point::Place, process::free_port, wait::RUNTIME};

pub struct Proxy {
    pub port: u16,
    interceptor: Arc<Interceptor>,
    _listeners: JoinSet<()>,
}

impl Proxy {
    /// Listens on one port of every node's address, since a driver takes all nodes to use the same.
    pub fn before(cluster: &Cluster) -> Self {
        let nodes = cluster.nodes.iter();
        Self::forwarding(nodes.map(|node| (node.address.clone(), node.cql_address())))
    }

    /// Each route is an address to listen on, and the `address:port` to forward to.
    pub fn forwarding(routes: impl IntoIterator<Item = (String, String)>) -> Self {
        let port = free_port();
        let interceptor = Arc::<Interceptor>::default();

        let mut listeners = JoinSet::new();
        for (address, target) in routes {
            let listener = RUNTIME.block_on(TcpListener::bind((address, port)));
            let task = accept(listener.unwrap(), target, interceptor.clone());
            listeners.spawn_on(task, RUNTIME.handle());
        }

        Self {
            port,
            interceptor,
            _listeners: listeners,
        }
    }

    /// Replaces the rule that is in force, as all the methods below do.
    pub fn rule(&self, rule: impl FnMut(&Statement<'_>) -> Fate + Send + 'static) {
        self.interceptor.set_rule(Box::new(rule));
    }

    /// Deals with the statement at this place of a run. All others pass.
    pub fn once(&self, place: impl Into<Place>, fate: impl FnOnce() -> Fate + Send + 'static) {
        let place = place.into();
        let mut seen = 0;
        let is_meant = move |statement: &Statement<'_>| {
            if statement.is_at(place) {
                seen += 1;
            }
            seen == place.nth
        };
        self.once_if(is_meant, fate);
    }

    /// Deals with the first statement that is meant. All others pass.
    pub fn once_if(
        &self,
        mut is_meant: impl FnMut(&Statement<'_>) -> bool + Send + 'static,
        fate: impl FnOnce() -> Fate + Send + 'static,
    ) {
        let mut pending = Some(fate);
        self.rule(move |statement| {
            if pending.is_none() || !is_meant(statement) {
                return Fate::Pass;
            }
            let fate = pending.take().unwrap();
            fate()
        });
    }

    pub fn hold(&self, place: impl Into<Place>) -> Gate {
        let gate = Gate::default();
        let fate = Fate::Hold(gate.clone());
        self.once(place, || fate);
        gate
    }

    pub fn hold_if(&self, is_meant: impl FnMut(&Statement<'_>) -> bool + Send + 'static) -> Gate {
        let gate = Gate::default();
        let fate = Fate::Hold(gate.clone());
        self.once_if(is_meant, || fate);
        gate
    }

    /// Breaks the connection at this place. The statement lands when the gate opens.
    pub fn break_and_hold(&self, place: impl Into<Place>) -> Gate {
        let gate = Gate::default();
        let fate = Fate::BreakAndHold(gate.clone());
        self.once(place, || fate);
        gate
    }
}

async fn accept(listener: TcpListener, target: String, interceptor: Arc<Interceptor>) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(relay::serve(client, target.clone(), interceptor.clone()));
    }
}
