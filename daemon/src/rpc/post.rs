//! JSON-RPC by HTTP POST.

use cassmask_schemas::MAX_REQUEST_BYTES;
use http_body_util::BodyExt;
use hyper::{
    Method, Request, StatusCode,
    body::{Body, Incoming},
    header::{CONNECTION, HeaderValue},
};
use jsonrpsee::server::{
    HttpResponse,
    http::{content_type_is_json, response},
};
use tokio::time::timeout;

use super::{
    budget::{ARRIVAL_TIMEOUT, Budget, Refusal, Reservation},
    dispatch::{Dispatcher, rejection},
};

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Broken(#[from] hyper::Error),
}

pub async fn answer(
    request: Request<Incoming>,
    dispatcher: &Dispatcher,
    budget: &Budget,
) -> HttpResponse {
    if request.method() != Method::POST {
        return response::method_not_allowed();
    }
    if !content_type_is_json(&request) {
        return response::unsupported_content_type();
    }

    let mut body = request.into_body();
    let mut reservation = Reservation::default();
    let reading = read(&mut body, budget, &mut reservation);
    let arrived = timeout(ARRIVAL_TIMEOUT, reading).await;

    match arrived {
        Ok(Ok(message)) => {
            let answer = dispatcher.answer(&message).await;
            response::ok_response(answer.unwrap_or_else(|| "null".into()))
        }
        Ok(Err(ReadError::Broken(_))) => response::malformed(),
        Ok(Err(ReadError::Refused(refusal))) => {
            tokio::spawn(timeout(ARRIVAL_TIMEOUT, discard(body)));
            refuse(refusal)
        }
        Err(_) => refuse(Refusal::TooSlow),
    }
}

async fn read(
    body: &mut Incoming,
    budget: &Budget,
    reservation: &mut Reservation,
) -> Result<Vec<u8>, ReadError> {
    let mut message = Vec::new();

    // A request that states its length is refused before any of it is read.
    let stated_length = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    make_room(&mut message, stated_length, budget, reservation)?;

    while let Some(frame) = body.frame().await {
        if let Some(data) = frame?.data_ref() {
            make_room(&mut message, data.len(), budget, reservation)?;
            message.extend_from_slice(data);
        }
    }
    Ok(message)
}

/// Grows the message's buffer, and charges the growth to the budget first.
fn make_room(
    message: &mut Vec<u8>,
    more_bytes: usize,
    budget: &Budget,
    reservation: &mut Reservation,
) -> Result<(), Refusal> {
    const LIMIT: usize = MAX_REQUEST_BYTES as usize;

    let needed = message.len().saturating_add(more_bytes);
    if needed > LIMIT {
        return Err(Refusal::TooLarge);
    }

    if needed > message.capacity() {
        let capacity = needed.max(2 * message.capacity()).min(LIMIT);
        budget.reserve(capacity - message.capacity(), reservation)?;
        message.reserve_exact(capacity - message.len());
    }
    Ok(())
}

/// Many clients read no response until they have sent the whole request.
async fn discard(mut body: Incoming) {
    while let Some(Ok(_)) = body.frame().await {}
}

fn refuse(refusal: Refusal) -> HttpResponse {
    let mut response = response::ok_response(rejection(refusal));
    *response.status_mut() = match refusal {
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Busy => StatusCode::SERVICE_UNAVAILABLE,
        Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
    };
    response
        .headers_mut()
        .insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
