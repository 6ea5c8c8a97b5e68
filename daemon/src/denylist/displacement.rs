//! Takes back an add that has pushed another key past a limit that we cannot read.
//!
//! Only `system_views.settings` shows the limits: no MBean has a getter for them.

use std::{future::pending, sync::Arc, time::Duration};

use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, Key, Standing},
};
use tokio::time::sleep;

use super::{
    audit::any_node_is,
    expectation::{Expectation, ExpectedKey},
    partition::is_whole_key,
    request::Request,
    round::CHANGE_TIMEOUT,
    state::Denylist,
    target::Target,
};

const PAUSE: Duration = Duration::from_millis(200);

impl Denylist {
    /// Returns only when a node refuses the new key, and serves the one that was last before it came.
    pub(super) async fn displacement(&self, target: &Target, last_key: Option<&Vec<u8>>) {
        let (Some(schema), Some(last_key)) = (&target.schema, last_key) else {
            return pending().await;
        };
        let served = ExpectedKey {
            key: last_key.clone(),
            is_denied: false,
        };
        let keys = vec![ExpectedKey::denied(target.key.clone()), served];
        let expectation = Expectation::new(schema.clone(), keys);
        let expectations = || vec![expectation.clone()];

        loop {
            sleep(PAUSE).await;
            let nodes = self
                .round(&target.cluster, &target.poll, &expectations)
                .run()
                .await;
            if !any_node_is(Standing::InStep, &nodes) {
                continue;
            }

            // The node is right to serve a key that was removed meanwhile.
            if target
                .listed_keys()
                .await
                .is_ok_and(|listed| listed.contains(last_key))
            {
                return;
            }
        }
    }

    /// Removes the add's row by a change of its own, and returns the add's error.
    pub(super) async fn take_back(self: &Arc<Self>, add: &Change, target: &Target) -> Error {
        let key = Key::Hex(add.partition.hex.clone());
        let mut request = Request::plain(
            Action::Remove,
            target.table.clone(),
            key,
            add.author.clone(),
        );
        request.reason = Some("it had lifted another key's block".into());

        let cause = format!(
            "{} is at a limit on denied keys, so this one lifted another key's block",
            target.table
        );
        let no_wait = false;
        match self.change(request, no_wait, CHANGE_TIMEOUT).await {
            Ok(_) => {
                let hint = self.how_to_make_room(&target.cluster, "max_keys_per_table");
                Error::new(Code::Refused, format!("{cause}, and was taken back")).hint(hint)
            }
            Err(error) => Error {
                code: Code::Incomplete,
                message: format!("{cause}, and could not be taken back: {}", error.message),
                ..error
            },
        }
    }
}

/// The key that an add could push out unseen: the last of those that were `listed` before it.
pub fn key_at_risk<'a>(target: &Target, listed: &'a [Vec<u8>]) -> Option<&'a Vec<u8>> {
    let schema = target.schema.as_ref()?;
    if target.poll.is_fully_known() || listed.contains(&target.key) {
        return None;
    }
    listed.iter().filter(|key| is_whole_key(schema, key)).max()
}
