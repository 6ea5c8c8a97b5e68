//! `status` and `doctor`.

use cassmask_schemas::{
    Error, Finding,
    service::{Doctor, Status},
};

use crate::{context::Context, exit, render};

pub async fn status(context: &Context) -> Result<u8, Error> {
    let status = context.client.call(Status {}).await?;

    context.output.show(
        &status,
        &render::service::status(&status, context.client.has_daemon()),
    )?;
    Ok(exit::SUCCESS)
}

pub async fn doctor(context: &Context) -> Result<u8, Error> {
    let cluster = context.cluster.clone();
    let checkups = context.client.call(Doctor { cluster }).await?;

    context
        .output
        .show(&checkups, &render::service::checkups(&checkups))?;

    let mut findings = checkups.iter().flat_map(|checkup| &checkup.findings);
    let has_errors = findings.any(Finding::is_error);
    Ok(exit::of_check(!has_errors))
}
