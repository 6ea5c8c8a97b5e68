//! Every JSON-RPC method, in one file for each noun.

mod denylist;
mod job;
mod mbean;
mod parameters;
mod run;

use std::sync::Arc;

use cassmask_schemas::service::{Describe, Doctor, Status};
use jsonrpsee::Methods;
use serde_json::Value;

use super::registry::Registry;
use crate::{
    health::{doctor, status::status},
    services::Services,
};

/// The methods, ready to be called.
pub fn bind(services: Arc<Services>) -> Methods {
    register_all(Some(services)).module.into()
}

/// The OpenRPC document that describes the methods.
pub fn openrpc() -> Value {
    register_all(None).document.finish()
}

/// The OpenRPC document lists the methods in this order.
fn register_all(services: Option<Arc<Services>>) -> Registry {
    let mut registry = Registry::new(services);

    registry
        .add(|services, _: Status, caller| async move { status(&services, caller.access).await });
    registry.add(|services, call: Doctor, caller| async move {
        doctor::examine(&services, call.cluster.as_deref(), caller.access).await
    });
    registry.add(|_, _: Describe, _| async { Ok(openrpc()) });

    job::register(&mut registry);
    run::register(&mut registry);
    denylist::register(&mut registry);
    mbean::register(&mut registry);
    registry
}
