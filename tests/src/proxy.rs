//! Passes CQL to real nodes, and does to each statement what a rule says.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp::OwnedReadHalf},
    sync::{mpsc, watch},
    task::JoinSet,
};

use crate::{Cluster, Place, Point, RUNTIME, point, process::free_port};

pub enum Fate {
    Pass,
    /// The node gets it, and the connection breaks in place of the reply.
    LoseReply,
    /// The node gets it when the gate opens, whatever has become of the client.
    Hold(Gate),
    /// The connection breaks at once, and the node gets it when the gate opens.
    BreakAndHold(Gate),
    /// The node never sees it, and the client gets this error code.
    Fail(i32),
}

pub const OVERLOADED: i32 = 0x1001;
pub const INVALID: i32 = 0x2200;

#[derive(Clone, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    reached: watch::Sender<bool>,
}

impl Gate {
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    pub fn is_reached(&self) -> bool {
        *self.reached.borrow()
    }

    #[track_caller]
    pub fn wait_until_reached(&self) {
        crate::wait_until("a statement to reach the gate", || self.is_reached());
    }
}

pub struct Statement<'a> {
    /// For a batch, `BATCH` and its first statement.
    pub text: &'a str,
    pub page_size: Option<i32>,
    pub is_later_page: bool,
    pub point: Option<Point>,
    values: &'a [u8],
}

impl Statement<'_> {
    /// Whether it belongs to this point of a run, and to the table if one is named.
    pub fn is_at(&self, place: impl Into<Place>) -> bool {
        let place = place.into();
        let is_about = |table| point::is_about(table, self.text, self.values);
        self.point == Some(place.point) && place.table.is_none_or(is_about)
    }
}

type Rule = Box<dyn FnMut(&Statement<'_>) -> Fate + Send>;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Rule>>,
    prepared: Mutex<HashMap<Vec<u8>, String>>,
    last_point: Mutex<Option<Point>>,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
    _listeners: JoinSet<()>,
}

impl Proxy {
    /// On one port of every node's address, since a driver takes all nodes to use the same.
    pub fn before(cluster: &Cluster) -> Self {
        Self::forwarding(cluster.nodes.iter().map(|node| {
            (
                node.address.clone(),
                format!("{}:{}", node.address, node.port),
            )
        }))
    }

    /// From each address to each address and port.
    pub fn forwarding(routes: impl IntoIterator<Item = (String, String)>) -> Self {
        let (port, shared, mut listeners) = (free_port(), Arc::<Shared>::default(), JoinSet::new());
        for (from, to) in routes {
            let (listener, shared) = (
                RUNTIME.block_on(TcpListener::bind((from, port))).unwrap(),
                shared.clone(),
            );
            let accept = async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(relay(client, to.clone(), shared.clone()));
                }
            };
            listeners.spawn_on(accept, RUNTIME.handle());
        }
        Self {
            port,
            shared,
            _listeners: listeners,
        }
    }

    pub fn rule(&self, rule: impl FnMut(&Statement<'_>) -> Fate + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// Deals with the statement at this place of a run. All others pass.
    pub fn once(&self, place: impl Into<Place>, fate: impl FnOnce() -> Fate + Send + 'static) {
        let place = place.into();
        let mut seen = 0;
        let is_meant = move |statement: &Statement<'_>| {
            seen += usize::from(statement.is_at(place));
            seen == place.nth
        };
        self.once_if(is_meant, fate);
    }

    /// Deals with the first statement that passes the test. All others pass.
    pub fn once_if(
        &self,
        mut is_meant: impl FnMut(&Statement<'_>) -> bool + Send + 'static,
        fate: impl FnOnce() -> Fate + Send + 'static,
    ) {
        let mut fate = Some(fate);
        self.rule(move |statement| {
            fate.take_if(|_| is_meant(statement))
                .map_or(Fate::Pass, |fate| fate())
        });
    }

    pub fn hold(&self, place: impl Into<Place>) -> Gate {
        let gate = Gate::default();
        let own = gate.clone();
        self.once(place, || Fate::Hold(own));
        gate
    }

    pub fn hold_if(&self, is_meant: impl FnMut(&Statement<'_>) -> bool + Send + 'static) -> Gate {
        let gate = Gate::default();
        let own = gate.clone();
        self.once_if(is_meant, || Fate::Hold(own));
        gate
    }
}

async fn frame(from: &mut OwnedReadHalf) -> Option<Vec<u8>> {
    let mut frame = vec![0; 9];
    from.read_exact(&mut frame).await.ok()?;
    frame.resize(9 + int(&frame[5..]) as usize, 0);
    from.read_exact(&mut frame[9..]).await.ok().map(|_| frame)
}

fn int(bytes: &[u8]) -> i32 {
    i32::from_be_bytes(bytes[..4].try_into().unwrap())
}

fn short_bytes(bytes: &[u8]) -> &[u8] {
    &bytes[2..2 + usize::from(u16::from_be_bytes([bytes[0], bytes[1]]))]
}

fn long_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[4..4 + int(bytes) as usize]).into()
}

impl Shared {
    fn judge(&self, opcode: u8, body: &[u8]) -> Fate {
        let known = |id: &[u8]| {
            self.prepared
                .lock()
                .unwrap()
                .get(id)
                .cloned()
                .unwrap_or_default()
        };
        let (text, mut page_size, mut is_later_page) = match opcode {
            0x07 => (long_text(body), None, false),
            0x0a => (known(short_bytes(body)), None, false),
            0x0d => (
                format!("BATCH {}", known(short_bytes(&body[4..]))),
                None,
                false,
            ),
            _ => return Fate::Pass,
        };
        // A scan has two tokens bound, and then its page size.
        if opcode == 0x0a && text.contains("token(") && text.matches('?').count() == 2 {
            let options = &body[2 + short_bytes(body).len() + 2..];
            (page_size, is_later_page) = (
                (options[0] & 4 != 0).then(|| int(&options[27..])),
                options[0] & 8 != 0,
            );
        }

        let point = self.pass_point(&text, body);
        let statement = Statement {
            text: &text,
            page_size,
            is_later_page,
            point,
            values: body,
        };
        tokio::task::block_in_place(|| {
            self.rule
                .lock()
                .unwrap()
                .as_mut()
                .map_or(Fate::Pass, |rule| rule(&statement))
        })
    }

    /// Names the statement's point, and remembers it for the scans that follow.
    fn pass_point(&self, text: &str, values: &[u8]) -> Option<Point> {
        let mut last = self.last_point.lock().unwrap();
        let point = Point::of_statement(text, values, *last);
        *last = point.or(*last);
        point
    }
}

async fn relay(client: TcpStream, to: String, shared: Arc<Shared>) -> Option<()> {
    let server = TcpStream::connect(to).await.ok()?;
    client
        .set_nodelay(true)
        .and(server.set_nodelay(true))
        .ok()?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    let ((requests, mut queued), (replies, mut answered)) = (
        mpsc::unbounded_channel::<Vec<u8>>(),
        mpsc::unbounded_channel::<Vec<u8>>(),
    );
    let (preparing, lost) = (Mutex::new(HashMap::new()), Mutex::new(HashSet::new()));
    // It outlives the client for as long as a held request does.
    tokio::spawn(async move {
        while let Some(request) = queued.recv().await {
            to_server.write_all(&request).await.ok()?;
        }
        tokio::time::sleep(std::time::Duration::from_secs(30)).await;
        Some(())
    });
    let upwards = async {
        while let Some(request) = frame(&mut from_client).await {
            let stream = [request[2], request[3]];
            if request[4] == 0x09 {
                preparing
                    .lock()
                    .unwrap()
                    .insert(stream, long_text(&request[9..]));
            }
            let fate = shared.judge(request[4], &request[9..]);
            let breaks = matches!(fate, Fate::BreakAndHold(_));
            match fate {
                Fate::Pass => requests.send(request).ok()?,
                Fate::LoseReply => {
                    lost.lock().unwrap().insert(stream);
                    requests.send(request).ok()?;
                }
                Fate::Fail(code) => replies
                    .send(
                        [
                            &[0x84, 0][..],
                            &stream,
                            &[0, 0, 0, 0, 7],
                            &code.to_be_bytes(),
                            &[0, 1, b'!'],
                        ]
                        .concat(),
                    )
                    .ok()?,
                Fate::Hold(gate) | Fate::BreakAndHold(gate) => {
                    let requests = requests.clone();
                    gate.reached.send_replace(true);
                    tokio::spawn(async move {
                        gate.open
                            .subscribe()
                            .wait_for(|open| *open)
                            .await
                            .map(|_| requests.send(request))
                            .is_ok()
                    });
                }
            }
            if breaks {
                break;
            }
        }
        Some(())
    };
    let downwards = async {
        while let Some(reply) = frame(&mut from_server)
            .await
            .filter(|reply| !lost.lock().unwrap().contains(&[reply[2], reply[3]]))
        {
            if let Some(text) = preparing
                .lock()
                .unwrap()
                .remove(&[reply[2], reply[3]])
                .filter(|_| reply[4] == 0x08 && reply[1] == 0)
            {
                shared
                    .prepared
                    .lock()
                    .unwrap()
                    .insert(short_bytes(&reply[13..]).to_vec(), text);
            }
            replies.send(reply).ok()?;
        }
        Some(())
    };
    let deliver = async {
        loop {
            to_client.write_all(&answered.recv().await?).await.ok()?;
        }
    };
    tokio::select! { end = upwards => end, end = downwards => end, end = deliver => end }
}
