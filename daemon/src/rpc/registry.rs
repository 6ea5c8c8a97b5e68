//! Registers methods, and does what all of them need: access, rate, strict parameters and error codes.

use std::sync::Arc;

use cassmask_schemas::{Access, Code, Error, Method, openrpc::Document};
use jsonrpsee::{RpcModule, types::ErrorObjectOwned};
use serde_json::{Map, Value};

use super::access::{Caller, Rates};
use crate::app::App;

/// Without an app it only collects the OpenRPC document.
pub struct Registry {
    pub module: RpcModule<()>,
    pub document: Document,
    app: Option<Arc<App>>,
    rates: Arc<Rates>,
}

impl Registry {
    pub fn new(app: Option<Arc<App>>) -> Self {
        Self {
            module: RpcModule::new(()),
            document: Document::default(),
            app,
            rates: Arc::default(),
        }
    }

    pub fn add<M: Method, F>(&mut self, handler: fn(Arc<App>, M, Caller) -> F)
    where
        F: Future<Output = Result<M::Output, Error>> + Send + 'static,
    {
        self.document.add::<M>();
        let Some(app) = self.app.clone() else { return };
        let rates = self.rates.clone();
        let registered =
            self.module
                .register_async_method(M::NAME, move |params, _, extensions| {
                    let admitted = admit::<M>(extensions.get::<Caller>(), &rates)
                        .and_then(|caller| Ok((parse::<M>(params.as_str())?, caller)));
                    let call =
                        admitted.map(|(request, caller)| handler(app.clone(), request, caller));
                    async move {
                        let output = match M::ACCESS {
                            Access::Read => call?.await?,
                            // In a task of its own, which goes on if the client hangs up.
                            Access::Write => tokio::spawn(call?).await.map_err(|_| {
                                Error::new(
                                    Code::Internal,
                                    "the call crashed; the daemon's log says where",
                                )
                            })??,
                        };
                        serde_json::to_value(output)
                            .map_err(|error| Reply(Error::new(Code::Internal, error.to_string())))
                    }
                });
        registered.expect("each method is registered once");
    }
}

/// An error on its way to the client.
pub struct Reply(Error);

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Reply> for ErrorObjectOwned {
    fn from(Reply(error): Reply) -> Self {
        Self::owned(error.code.rpc_code(), error.message.clone(), Some(error))
    }
}

fn admit<M: Method>(caller: Option<&Caller>, rates: &Rates) -> Result<Caller, Error> {
    let caller = caller
        .filter(|caller| caller.access >= M::ACCESS)
        .ok_or_else(|| {
            Error::new(
                Code::NotAllowed,
                format!("`{}` is not for those who may only read", M::NAME),
            )
            .hint("it needs root, or membership of the socket's group")
        })?;
    rates.admit(caller, M::ACCESS).map(|()| caller.clone())
}

fn parse<M: Method>(params: Option<&str>) -> Result<M, Error> {
    let usage = |cause: String| {
        Error::new(Code::Usage, format!("{}: {cause}", M::NAME))
            .hint(format!("its parameters are ({})", M::PARAMS.join(", ")))
    };
    let named: Map<String, Value> = match serde_json::from_str(params.unwrap_or("null"))
        .map_err(|error| usage(error.to_string()))?
    {
        Value::Null => Map::new(),
        Value::Object(named) => named,
        Value::Array(values) if values.len() <= M::PARAMS.len() => M::PARAMS
            .iter()
            .map(|name| (*name).to_owned())
            .zip(values)
            .collect(),
        _ => {
            return Err(usage(format!(
                "it takes a map, or a list of at most {} values",
                M::PARAMS.len()
            )));
        }
    };
    let given = named
        .into_iter()
        .filter(|(name, value)| !value.is_null() || !M::PARAMS.contains(&name.as_str()))
        .collect();
    serde_json::from_value(Value::Object(given)).map_err(|error| usage(error.to_string()))
}
