//! The proxy as a test holds it: its port, and the rule that is in force.

use std::sync::Arc;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
};

use super::{
    relay,
    rule::{Fate, Gate, Interceptor, Statement},
};
use crate::{
    cluster::Cluster,
    point::{Place, Point},
    process::free_port,
    wait::RUNTIME,
};

pub struct Proxy {
    pub port: u16,
    interceptor: Arc<Interceptor>,
    cut: Arc<Notify>,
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
        Self::listen(routes, Protocol::Cql)
    }

    /// For a server on 127.0.0.1 that does not speak CQL. No rule applies, but its connections can be cut.
    pub fn of_bytes(port: u16) -> Self {
        let route = ("127.0.0.1".into(), format!("127.0.0.1:{port}"));
        Self::listen([route], Protocol::Other)
    }

    fn listen(routes: impl IntoIterator<Item = (String, String)>, protocol: Protocol) -> Self {
        let port = free_port();
        let interceptor = Arc::<Interceptor>::default();
        let cut = Arc::<Notify>::default();

        let mut listeners = JoinSet::new();
        for (address, target) in routes {
            let listener = RUNTIME.block_on(TcpListener::bind((address, port)));
            let route = Route {
                target,
                protocol,
                interceptor: interceptor.clone(),
                cut: cut.clone(),
            };
            let task = accept(listener.unwrap(), route);
            listeners.spawn_on(task, RUNTIME.handle());
        }

        Self {
            port,
            interceptor,
            cut,
            _listeners: listeners,
        }
    }

    /// Breaks every connection that is open now.
    pub fn cut(&self) {
        self.cut.notify_waiters();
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

    /// The daemon sends a held statement again when its request times out. For a long wait, this holds those too.
    pub fn keep_holding(&self, point: Point, gate: &Gate) {
        let gate = gate.clone();
        self.rule(move |statement| {
            if statement.is_at(point) {
                Fate::Hold(gate.clone())
            } else {
                Fate::Pass
            }
        });
    }

    /// Holds the run where it comes to another point for the nth time.
    pub fn hold_at_change_of_point(&self, nth: usize) -> Gate {
        let mut last_point = None;
        let mut changes = 0;
        self.hold_if(move |statement| {
            if statement.point.is_some() && statement.point != last_point {
                last_point = statement.point;
                changes += 1;
            }
            changes == nth
        })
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

#[derive(Clone, Copy)]
enum Protocol {
    Cql,
    Other,
}

#[derive(Clone)]
struct Route {
    target: String,
    protocol: Protocol,
    interceptor: Arc<Interceptor>,
    cut: Arc<Notify>,
}

async fn accept(listener: TcpListener, route: Route) {
    while let Ok((client, _)) = listener.accept().await {
        let route = route.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = route.carry(client) => {}
                () = route.cut.notified() => {}
            }
        });
    }
}

impl Route {
    async fn carry(&self, mut client: TcpStream) -> Option<()> {
        match self.protocol {
            Protocol::Cql => {
                relay::serve(client, self.target.clone(), self.interceptor.clone()).await
            }
            Protocol::Other => {
                let mut server = TcpStream::connect(&self.target).await.ok()?;
                copy_bidirectional(&mut client, &mut server).await.ok()?;
                Some(())
            }
        }
    }
}
