//! What every command works with.

use crate::{client::Client, output::Output};

pub struct Context {
    pub client: Client,
    pub output: Output,
    /// The value of `--cluster`.
    pub cluster: Option<String>,
}
