//! Says which nodes a denylist change is waiting for, while a command waits for that change.

use std::{collections::HashMap, time::Duration};

use cassmask_schemas::{
    Error,
    denylist::{Change, Pending},
};
use tokio::time::sleep;

use crate::{context::Context, render};

/// Nearly every change has ended by then, and prints nothing but its result.
const PAUSE: Duration = Duration::from_secs(1);

/// Waits for `call`. Meanwhile, a line is printed whenever the nodes show something new about a change that `is_meant`.
pub async fn with_progress<T>(
    call: impl Future<Output = Result<T, Error>>,
    is_meant: impl Fn(&Change) -> bool,
    context: &Context,
) -> Result<T, Error> {
    if context.output.json {
        return call.await;
    }

    let showing = async {
        let mut last_lines = HashMap::new();
        loop {
            sleep(PAUSE).await;
            let cluster = context.cluster.clone();
            let pending = context.client.call(Pending { cluster }).await;

            for change in pending
                .unwrap_or_default()
                .iter()
                .filter(|change| is_meant(change))
            {
                let line = render::denylist::progress(change);
                if last_lines.get(&change.change_id) != Some(&line) {
                    context.output.say(&line);
                    last_lines.insert(change.change_id, line);
                }
            }
        }
    };
    tokio::select! {
        answer = call => answer,
        never = showing => never,
    }
}
