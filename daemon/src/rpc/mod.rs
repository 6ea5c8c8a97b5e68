//! The JSON-RPC server. Each noun's file ties its methods to the part of the daemon that does the work.

mod access;
mod budget;
mod connection;
mod denylist;
mod dispatch;
mod job;
mod listen;
mod mbean;
mod meter;
mod post;
mod registry;
mod run;
mod websocket;

use std::sync::Arc;

use cassmask_schemas::{Code, Error, service};
use registry::Registry;

use crate::app::App;

pub use listen::Listeners;

fn registry(app: Option<Arc<App>>) -> Registry {
    let mut registry = Registry::new(app);
    registry.add(|app, _: service::Status, _| async move { crate::status::status(&app).await });
    registry.add(|app, it: service::Doctor, _| async move {
        crate::doctor::examine(&app, it.cluster.as_deref()).await
    });
    registry.add(|_, _: service::Describe, _| async { Ok(openrpc()) });
    for register in [
        job::register,
        run::register,
        denylist::register,
        mbean::register,
    ] {
        register(&mut registry);
    }
    registry
}

pub fn openrpc() -> serde_json::Value {
    registry(None).document.finish()
}

fn limit(given: Option<usize>, default: usize, most: usize) -> Result<usize, Error> {
    Some(given.unwrap_or(default))
        .filter(|it| (1..=most).contains(it))
        .ok_or_else(|| Error::new(Code::Usage, format!("`limit` must be from 1 to {most}")))
}
