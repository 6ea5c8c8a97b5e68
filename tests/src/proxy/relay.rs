//! Carries the frames of one connection between a client and a node.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::AsyncWriteExt,
    net::{
        TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    time,
};

use super::{
    frame::{self, Frame, StreamId},
    rule::{Fate, Gate, Interceptor},
};

/// The connection to the node stays open this long after the last request, so that the node runs it.
const LINGER: Duration = Duration::from_secs(30);

/// Here and below, `None` means that a connection has ended.
pub async fn serve(client: TcpStream, target: String, interceptor: Arc<Interceptor>) -> Option<()> {
    let node = TcpStream::connect(target).await.ok()?;
    client.set_nodelay(true).ok()?;
    node.set_nodelay(true).ok()?;

    let (client_reader, mut client_writer) = client.into_split();
    let (node_reader, mut node_writer) = node.into_split();
    let (requests, queued_requests) = mpsc::unbounded_channel();
    let (replies, queued_replies) = mpsc::unbounded_channel();

    // This task outlives the client for as long as a held request does.
    tokio::spawn(async move {
        if write_frames(queued_requests, &mut node_writer)
            .await
            .is_some()
        {
            time::sleep(LINGER).await;
        }
    });

    let relay = Relay {
        interceptor,
        requests,
        replies,
        preparing: Mutex::default(),
        replies_to_lose: Mutex::default(),
    };
    tokio::select! {
        end = relay.pass_requests(client_reader) => end,
        end = relay.pass_replies(node_reader) => end,
        end = write_frames(queued_replies, &mut client_writer) => end,
    }
}

async fn write_frames(
    mut queue: UnboundedReceiver<Frame>,
    writer: &mut OwnedWriteHalf,
) -> Option<()> {
    while let Some(frame) = queue.recv().await {
        writer.write_all(frame.bytes()).await.ok()?;
    }
    Some(())
}

struct Relay {
    interceptor: Arc<Interceptor>,
    requests: UnboundedSender<Frame>,
    replies: UnboundedSender<Frame>,
    /// The text of each PREPARE that the node has yet to answer.
    preparing: Mutex<HashMap<StreamId, String>>,
    replies_to_lose: Mutex<HashSet<StreamId>>,
}

impl Relay {
    async fn pass_requests(&self, mut client: OwnedReadHalf) -> Option<()> {
        loop {
            let request = Frame::read(&mut client).await?;
            let stream = request.stream();
            if request.opcode() == frame::PREPARE {
                let text = request.text();
                self.preparing.lock().unwrap().insert(stream, text);
            }

            match self.interceptor.fate_of(&request) {
                Fate::Pass => self.requests.send(request).ok()?,
                Fate::LoseReply => {
                    self.replies_to_lose.lock().unwrap().insert(stream);
                    self.requests.send(request).ok()?;
                }
                Fate::Fail(code) => self.replies.send(Frame::error(stream, code)).ok()?,
                Fate::Hold(gate) => self.hold(request, gate),
                Fate::BreakAndHold(gate) => {
                    self.hold(request, gate);
                    return None;
                }
            }
        }
    }

    fn hold(&self, request: Frame, gate: Gate) {
        let requests = self.requests.clone();
        gate.mark_reached();

        tokio::spawn(async move {
            gate.opened().await;
            _ = requests.send(request);
        });
    }

    async fn pass_replies(&self, mut node: OwnedReadHalf) -> Option<()> {
        loop {
            let reply = Frame::read(&mut node).await?;
            let stream = reply.stream();
            if self.replies_to_lose.lock().unwrap().contains(&stream) {
                return None;
            }

            let prepared_text = self.preparing.lock().unwrap().remove(&stream);
            if let Some(text) = prepared_text
                && let Some(id) = reply.prepared_id()
            {
                self.interceptor.record_prepared(id, text);
            }

            self.replies.send(reply).ok()?;
        }
    }
}
