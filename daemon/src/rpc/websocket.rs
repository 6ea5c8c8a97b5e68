//! JSON-RPC over a WebSocket. Its calls run side by side, and each is answered when it ends.

use std::{
    future::pending,
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::system::lock;
use cassmask_schemas::MAX_REQUEST_BYTES;
use futures::{StreamExt, stream::FuturesUnordered};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use jsonrpsee::types::ErrorCode;
use soketto::{
    Receiver, Sender,
    connection::{Builder, Error, Mode},
};
use tokio::{io::BufWriter, sync::mpsc, time::timeout};
use tokio_util::{
    compat::{Compat, TokioAsyncReadCompatExt},
    sync::CancellationToken,
};

use super::{
    budget::{Budget, Refusal, Reservation},
    dispatch::{Dispatcher, rejection},
    meter::{Arrival, Meter},
};

type Socket = Compat<Meter<BufWriter<TokioIo<Upgraded>>>>;

/// Enough to send a small response and its frame header in one write.
const WRITE_BUFFER_BYTES: usize = 1 << 10;
const SEND_TIMEOUT: Duration = Duration::from_secs(60);

enum Received {
    Message(Vec<u8>, Reservation),
    /// A message that was too large, and has been skipped.
    TooLarge,
    /// A message that was cut off, so that nothing more can be read.
    CutOff(Refusal),
}

/// Returns when the connection ends.
pub async fn serve(upgraded: Upgraded, dispatcher: Dispatcher, budget: Budget) {
    let arrival = Arc::new(Mutex::new(Arrival::default()));
    let stream = BufWriter::with_capacity(WRITE_BUFFER_BYTES, TokioIo::new(upgraded));
    let metered = Meter::new(stream, budget, arrival.clone());

    let mut builder = Builder::new(metered.compat(), Mode::Server);
    builder.set_max_message_size(MAX_REQUEST_BYTES as usize);
    let (sender, receiver) = builder.finish();

    let (queue, queued) = mpsc::channel(1);
    let receiving = async {
        receive(receiver, &arrival, queue).await;
        // Answering ends by itself once the queue is empty.
        pending().await
    };
    tokio::select! {
        () = receiving => {}
        _ = answer(sender, queued, dispatcher) => {}
    }
}

async fn receive(
    mut receiver: Receiver<Socket>,
    arrival: &Mutex<Arrival>,
    queue: mpsc::Sender<Received>,
) {
    loop {
        let mut message = Vec::new();
        let result = receiver.receive_data(&mut message).await;
        let reservation = mem::take(&mut *lock(arrival)).reservation;

        let received = match result {
            Ok(_) => Received::Message(message, reservation),
            Err(Error::MessageTooLarge { .. }) => Received::TooLarge,
            Err(Error::Io(error)) => match error.downcast::<Refusal>() {
                Ok(refusal) => Received::CutOff(refusal),
                Err(_) => return,
            },
            Err(_) => return,
        };
        let is_last = matches!(received, Received::CutOff(_));
        if queue.send(received).await.is_err() || is_last {
            return;
        }
    }
}

/// Starts a call for each message, and sends each response.
///
/// No call starts while a response waits to be sent, so a client that does not read cannot pile up
/// responses.
async fn answer(
    mut sender: Sender<Socket>,
    mut queued: mpsc::Receiver<Received>,
    dispatcher: Dispatcher,
) -> Result<(), Error> {
    let mut calls = FuturesUnordered::new();
    let hung_up = CancellationToken::new();
    let _cancel_on_return = hung_up.clone().drop_guard();

    loop {
        tokio::select! {
            biased;
            Some(ended) = calls.next() => match ended {
                Ok((Some(response), _reservation)) => send(&mut sender, response).await?,
                Ok((None, _)) => {}
                Err(_) => send(&mut sender, rejection(ErrorCode::InternalError)).await?,
            },
            received = queued.recv() => match received {
                Some(Received::Message(message, reservation)) => {
                    let task = call(dispatcher.clone(), message, reservation, hung_up.clone());
                    calls.push(tokio::spawn(task));
                }
                Some(Received::TooLarge) => send(&mut sender, rejection(Refusal::TooLarge)).await?,
                Some(Received::CutOff(refusal)) => {
                    send(&mut sender, rejection(refusal)).await?;
                    return sender.close().await;
                }
                None => return Ok(()),
            },
        }
    }
}

/// The call starts even if its client has hung up, and a change goes on by itself from there.
/// The reservation is handed back, to be held until the response is sent.
async fn call(
    dispatcher: Dispatcher,
    message: Vec<u8>,
    reservation: Reservation,
    hung_up: CancellationToken,
) -> (Option<String>, Reservation) {
    let response = tokio::select! {
        biased;
        response = dispatcher.answer(&message) => response,
        () = hung_up.cancelled() => None,
    };
    (response, reservation)
}

/// A client that stops reading is dropped, so that it cannot hold on to its share of the budget.
async fn send(sender: &mut Sender<Socket>, response: String) -> Result<(), Error> {
    let sending = async {
        sender.send_text_owned(response).await?;
        sender.flush().await
    };
    timeout(SEND_TIMEOUT, sending)
        .await
        .unwrap_or(Err(Error::Closed))
}
