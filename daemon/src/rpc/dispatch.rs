//! Answers one JSON-RPC message: a call, or a batch of calls.
//!
//! jsonrpsee's own server knows only strings and unsigned integers as ids, and silently drops a
//! call with any other. So the id is kept here as it was written, and jsonrpsee gets the rest.

use jsonrpsee::{
    ConnectionId, Extensions, MethodCallback, Methods,
    types::{
        ErrorCode, ErrorObjectOwned, Id, Params, TwoPointZero,
        error::{reject_too_big_batch_request, reject_too_big_batch_response},
    },
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::access::Caller;

const MAX_BATCH: usize = 100;
const MAX_RESPONSE_BYTES: usize = 128 << 20;

/// The methods, as one caller may use them.
#[derive(Clone)]
pub struct Dispatcher {
    pub methods: Methods,
    pub caller: Caller,
}

/// The id of a call, which is read first so that even an invalid call is answered by its id.
#[derive(Deserialize)]
struct Identified<'a> {
    #[serde(default, borrow, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(rename = "jsonrpc")]
    _version: TwoPointZero,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// The member of a response that says how the call ended.
#[derive(Serialize, Deserialize)]
struct Outcome<'a> {
    #[serde(
        default,
        borrow,
        deserialize_with = "even_if_null",
        skip_serializing_if = "Option::is_none"
    )]
    result: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorObjectOwned>,
}

/// Keeps a member that is null apart from one that is absent.
fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl Dispatcher {
    /// None if the message holds only notifications, which do not run.
    pub async fn answer(&self, message: &[u8]) -> Option<String> {
        let Ok(message) = serde_json::from_slice::<&RawValue>(message) else {
            return Some(rejection(ErrorCode::ParseError));
        };
        let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(message.get()) else {
            return self.answer_call(message).await;
        };
        if batch.is_empty() {
            return Some(rejection(ErrorCode::InvalidRequest));
        }
        if batch.len() > MAX_BATCH {
            return Some(rejection(reject_too_big_batch_request(MAX_BATCH)));
        }
        self.answer_batch(batch).await
    }

    async fn answer_batch(&self, batch: Vec<&RawValue>) -> Option<String> {
        let mut responses = Vec::new();
        let mut total_bytes = 0;

        for call in batch {
            let Some(response) = self.answer_call(call).await else {
                continue;
            };
            total_bytes += response.len();
            responses.push(response);

            if total_bytes > MAX_RESPONSE_BYTES {
                return Some(rejection(reject_too_big_batch_response(MAX_RESPONSE_BYTES)));
            }
        }

        if responses.is_empty() {
            return None;
        }
        Some(format!("[{}]", responses.join(",")))
    }

    async fn answer_call(&self, text: &RawValue) -> Option<String> {
        // serde would also read a list as a struct.
        let is_object = text.get().starts_with('{');
        let id = match serde_json::from_str::<Identified<'_>>(text.get()) {
            Ok(Identified { id }) if is_object && id.is_none_or(is_legal_id) => id,
            _ => return Some(rejection(ErrorCode::InvalidRequest)),
        };
        let Ok(call) = serde_json::from_str::<Call<'_>>(text.get()) else {
            let id = id.unwrap_or(RawValue::NULL);
            return Some(failure(id, ErrorCode::InvalidRequest));
        };

        // A call without an id is a notification.
        let id = id?;
        let Some(MethodCallback::Async(method)) = self.methods.method(&call.method) else {
            return Some(failure(id, ErrorCode::MethodNotFound));
        };

        let params = Params::new(call.params.map(RawValue::get)).into_owned();
        let mut extensions = Extensions::new();
        extensions.insert(self.caller.clone());
        let answered = method(
            Id::Null,
            params,
            ConnectionId(0),
            MAX_RESPONSE_BYTES,
            extensions,
        )
        .await;

        match serde_json::from_str(answered.as_json().get()) {
            Ok(outcome) => Some(response(id, outcome)),
            Err(_) => Some(failure(id, ErrorCode::InternalError)),
        }
    }
}

/// JSON-RPC allows a string, any number, or null.
fn is_legal_id(id: &RawValue) -> bool {
    id.get()
        .starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9' | 'n'))
}

/// The response to a message whose id is not known.
pub fn rejection(error: impl Into<ErrorObjectOwned>) -> String {
    failure(RawValue::NULL, error)
}

fn failure(id: &RawValue, error: impl Into<ErrorObjectOwned>) -> String {
    let outcome = Outcome {
        result: None,
        error: Some(error.into()),
    };
    response(id, outcome)
}

fn response(id: &RawValue, outcome: Outcome<'_>) -> String {
    #[derive(Serialize)]
    struct Response<'a> {
        jsonrpc: TwoPointZero,
        id: &'a RawValue,
        #[serde(flatten)]
        outcome: Outcome<'a>,
    }

    let response = Response {
        jsonrpc: TwoPointZero,
        id,
        outcome,
    };
    serde_json::to_string(&response).expect("JSON text can be written as JSON")
}
