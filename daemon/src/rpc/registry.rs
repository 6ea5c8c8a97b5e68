//! Registers methods, with what each of them needs: access, rate limit, parameters and errors.

use std::sync::Arc;

use cassmask_schemas::{Access, Code, Error, Method, openrpc::Document};
use jsonrpsee::{RpcModule, types::ErrorObjectOwned};
use serde_json::{Map, Value};

use super::{access::Caller, rate_limit::RateLimit};
use crate::services::Services;

pub struct Registry {
    pub module: RpcModule<()>,
    pub document: Document,
    /// Without services, the registry only collects the OpenRPC document.
    services: Option<Arc<Services>>,
    rate_limit: Arc<RateLimit>,
}

impl Registry {
    pub fn new(services: Option<Arc<Services>>) -> Self {
        Self {
            module: RpcModule::new(()),
            document: Document::default(),
            services,
            rate_limit: Arc::default(),
        }
    }

    pub fn add<M: Method, F>(&mut self, handler: fn(Arc<Services>, M, Caller) -> F)
    where
        F: Future<Output = Result<M::Output, Error>> + Send + 'static,
    {
        self.document.add::<M>();
        let Some(services) = self.services.clone() else {
            return;
        };

        let rate_limit = self.rate_limit.clone();
        let prepare = move |caller: Option<&Caller>, params: Option<&str>| -> Result<F, Error> {
            let caller = check_access::<M>(caller)?;
            rate_limit.admit(caller, M::ACCESS)?;
            let call = parse_params::<M>(params)?;
            Ok(handler(services.clone(), call, caller.clone()))
        };

        self.module
            .register_async_method(M::NAME, move |params, _, extensions| {
                let work = prepare(extensions.get::<Caller>(), params.as_str());
                async move { complete::<M, F>(work).await.map_err(error_object) }
            })
            .expect("each method is registered once");
    }
}

/// An error as the client gets it.
pub fn error_object(error: Error) -> ErrorObjectOwned {
    ErrorObjectOwned::owned(error.code.rpc_code(), error.message.clone(), Some(error))
}

/// A change runs in a task of its own, which goes on if the client hangs up.
async fn complete<M: Method, F>(work: Result<F, Error>) -> Result<Value, Error>
where
    F: Future<Output = Result<M::Output, Error>> + Send + 'static,
{
    let work = work?;
    let result = match M::ACCESS {
        Access::Read => work.await,
        Access::Write => tokio::spawn(work).await.unwrap_or_else(|_| {
            let message = "the call crashed; the daemon's log says where";
            Err(Error::new(Code::Internal, message))
        }),
    };

    serde_json::to_value(result?).map_err(|error| Error::new(Code::Internal, error.to_string()))
}

fn check_access<M: Method>(caller: Option<&Caller>) -> Result<&Caller, Error> {
    match caller {
        Some(caller) if caller.access >= M::ACCESS => Ok(caller),
        _ => {
            let message = format!("`{}` is not for those who may only read", M::NAME);
            let hint = "it needs root, or membership of the socket's group";
            Err(Error::new(Code::NotAllowed, message).hint(hint))
        }
    }
}

/// Parameters come by name or by position.
fn parse_params<M: Method>(params: Option<&str>) -> Result<M, Error> {
    let params = serde_json::from_str(params.unwrap_or("null")).map_err(usage_error::<M>)?;

    let mut named = match params {
        Value::Null => Map::new(),
        Value::Object(named) => named,
        Value::Array(values) if values.len() <= M::PARAMS.len() => {
            let names = M::PARAMS.iter().map(|name| (*name).to_owned());
            names.zip(values).collect()
        }
        _ => {
            let most = M::PARAMS.len();
            let cause = format!("it takes a map, or a list of at most {most} values");
            return Err(usage_error::<M>(cause));
        }
    };

    // A null stands for a parameter that is left out. An unknown name stays, to be refused.
    named.retain(|name, value| !value.is_null() || !M::PARAMS.contains(&name.as_str()));
    serde_json::from_value(Value::Object(named)).map_err(usage_error::<M>)
}

fn usage_error<M: Method>(cause: impl ToString) -> Error {
    let message = format!("{}: {}", M::NAME, cause.to_string());
    let hint = format!("its parameters are ({})", M::PARAMS.join(", "));
    Error::new(Code::Usage, message).hint(hint)
}
