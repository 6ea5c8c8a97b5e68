//! `discover`.

use std::path::Path;

use cassmask_model::text::{decode, read_file};
use cassmask_schemas::{Code, Error, job};

use crate::{arguments::job::Discover, context::Context, exit};

pub async fn discover(arguments: Discover, context: &Context) -> Result<u8, Error> {
    let ruleset = arguments.ruleset.as_deref().map(read_ruleset).transpose()?;
    let request = job::Discover {
        keyspace: arguments.keyspace,
        cluster: context.cluster.clone(),
        ruleset,
        job: arguments.job,
    };
    let discovery = context.client.call(request).await?;

    context
        .output
        .show(&discovery, discovery.ruleset.trim_end())?;
    context.output.findings(&discovery.findings);
    Ok(exit::SUCCESS)
}

fn read_ruleset(path: &Path) -> Result<String, Error> {
    let name = path.to_string_lossy();
    let bytes = read_file(path)
        .map_err(|error| Error::new(Code::Usage, format!("cannot read {name}: {error}")))?;

    decode(&name, &bytes).map_err(|finding| {
        let place = finding.place.unwrap_or_default();
        let message = format!("{place}: {}", finding.message);
        Error::new(Code::Usage, message).hint(finding.hint.unwrap_or_default())
    })
}
