//! Holds a WebSocket's incoming messages to the budget and the arrival timeout.
//!
//! soketto allocates a frame's whole length as soon as it has read the header, and offers no hook
//! there. So the meter sits under it, follows the frame headers, and fails the read of a header
//! that the budget cannot cover.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use cassmask_model::system::lock;
use cassmask_schemas::MAX_REQUEST_BYTES;
use soketto::{
    Parsing,
    base::{Codec, Header},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};

use super::budget::{ARRIVAL_TIMEOUT, Budget, Refusal, Reservation};

/// The memory that a call holds besides its text, which bounds how many small calls can wait.
const CALL_BYTES: usize = 4 << 10;

/// The message that is arriving. Its receiver takes this, and leaves an empty one for the next.
#[derive(Default)]
pub struct Arrival {
    pub reservation: Reservation,
    length: usize,
    deadline: Option<Pin<Box<Sleep>>>,
}

pub struct Meter<S> {
    stream: S,
    budget: Budget,
    arrival: Arc<Mutex<Arrival>>,
    /// As much of the next frame's header as has been read.
    header: Vec<u8>,
    payload_left: usize,
}

impl<S> Meter<S> {
    pub fn new(stream: S, budget: Budget, arrival: Arc<Mutex<Arrival>>) -> Self {
        Self {
            stream,
            budget,
            arrival,
            header: Vec::new(),
            payload_left: 0,
        }
    }

    /// Skips payloads, and admits each frame when its header is complete.
    fn follow_frames(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let payload = self.payload_left.min(bytes.len());
            self.payload_left -= payload;
            let Some((next, rest)) = bytes[payload..].split_first() else {
                return Ok(());
            };
            bytes = rest;

            self.header.push(*next);
            let parsed = Codec::new()
                .decode_header(&self.header)
                .map_err(io::Error::other)?;
            if let Parsing::Done { value: header, .. } = parsed {
                self.header.clear();
                self.payload_left = header.payload_len();
                self.admit(&header).map_err(io::Error::other)?;
            }
        }
    }

    fn admit(&self, header: &Header) -> Result<(), Refusal> {
        if header.opcode().is_control() {
            return Ok(());
        }

        let mut arrival = lock(&self.arrival);
        if arrival.deadline.is_none() {
            arrival.deadline = Some(Box::pin(sleep(ARRIVAL_TIMEOUT)));
            self.budget.reserve(CALL_BYTES, &mut arrival.reservation)?;
        }

        // soketto skips a frame that makes its message too large, and allocates nothing for it.
        arrival.length = arrival.length.saturating_add(header.payload_len());
        if arrival.length > MAX_REQUEST_BYTES as usize {
            return Ok(());
        }
        self.budget
            .reserve(header.payload_len(), &mut arrival.reservation)
    }

    fn is_late(&self, context: &mut Context<'_>) -> bool {
        let mut arrival = lock(&self.arrival);
        let Some(deadline) = &mut arrival.deadline else {
            return false;
        };
        deadline.as_mut().poll(context).is_ready()
    }
}

/// A refusal is an I/O error whose inner error is the `Refusal`.
impl<S: AsyncRead + Unpin> AsyncRead for Meter<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.is_late(context) {
            return Poll::Ready(Err(io::Error::other(Refusal::TooSlow)));
        }

        let already_filled = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        Poll::Ready(self.follow_frames(&buffer.filled()[already_filled..]))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Meter<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
