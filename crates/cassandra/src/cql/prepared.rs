//! Keeps the statements that are sent often prepared, which saves a round trip each time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::system::lock;
use futures::FutureExt;
use scylla::{
    client::session::Session,
    statement::{Statement, prepared::PreparedStatement},
};
use tokio::time::timeout;

/// Probes name their table, so the number of texts has no bound of its own.
const MAX_STATEMENTS: usize = 512;
const PREPARE_TIMEOUT: Duration = Duration::from_secs(12);

#[derive(Clone, Default)]
pub struct PreparedCache {
    /// A statement is None while it is being prepared.
    by_text: Arc<Mutex<HashMap<String, Option<PreparedStatement>>>>,
}

impl PreparedCache {
    /// The statement with its options, if it is prepared. If not, it is prepared for the next time.
    /// Preparing waits for every node, so no caller waits for that.
    pub fn get(&self, session: &Arc<Session>, statement: &Statement) -> Option<PreparedStatement> {
        let mut by_text = lock(&self.by_text);
        if let Some(known) = by_text.get(&statement.contents) {
            return Some(with_options_of(statement, known.clone()?));
        }

        if by_text.len() >= MAX_STATEMENTS {
            by_text.clear();
        }
        let cql = statement.contents.clone();
        by_text.insert(cql.clone(), None);
        tokio::spawn(self.clone().prepare(session.clone(), cql));
        None
    }

    async fn prepare(self, session: Arc<Session>, cql: String) {
        let preparing = session.prepare(cql.as_str()).boxed();
        let answer = timeout(PREPARE_TIMEOUT, preparing).await;

        let mut by_text = lock(&self.by_text);
        match answer {
            Ok(Ok(prepared)) => by_text.insert(cql, Some(prepared)),
            Ok(Err(_)) | Err(_) => by_text.remove(&cql),
        };
    }
}

fn with_options_of(statement: &Statement, mut prepared: PreparedStatement) -> PreparedStatement {
    if let Some(level) = statement.get_consistency() {
        prepared.set_consistency(level);
    }
    if let Some(level) = statement.get_serial_consistency() {
        prepared.set_serial_consistency(Some(level));
    }
    prepared.set_is_idempotent(statement.get_is_idempotent());
    prepared.set_request_timeout(statement.get_request_timeout());
    prepared.set_load_balancing_policy(statement.get_load_balancing_policy().cloned());
    prepared
}
