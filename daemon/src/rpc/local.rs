//! Calls the methods from inside the process, with no socket in between.

use std::sync::Arc;

use cassmask_schemas::{Access, Code, Error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{access::Caller, dispatch::Dispatcher, methods};
use crate::services::Services;

pub struct LocalCaller(Dispatcher);

#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    result: Value,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    data: Option<Error>,
}

impl LocalCaller {
    /// Whoever can open the state may change it.
    pub fn new(services: Arc<Services>, name: String) -> Self {
        Self(Dispatcher {
            methods: methods::bind(services),
            caller: Caller {
                name,
                access: Access::Write,
            },
        })
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let dispatcher = self.0.clone();

        // A method may block its task, and the caller's has signals to watch.
        let task = async move { dispatcher.answer(request.to_string().as_bytes()).await };
        let Ok(Some(text)) = tokio::spawn(task).await else {
            return Err(Error::new(Code::Internal, "the call crashed"));
        };

        let response: Response = serde_json::from_str(&text)
            .map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        match response.error {
            Some(Failure { message, data }) => {
                Err(data.unwrap_or_else(|| Error::new(Code::Internal, message)))
            }
            None => Ok(response.result),
        }
    }
}
