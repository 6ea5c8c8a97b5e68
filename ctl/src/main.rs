//! cassmaskctl: the command line for cassmaskd.

use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    cassmaskctl::run().await
}
