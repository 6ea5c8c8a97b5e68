//! `discover`.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use cassmask_model::text::{count, decode, read_file};
use cassmask_schemas::{Code, Error, job};
use tempfile::NamedTempFile;

use crate::{arguments::job::Discover, context::Context, exit};

pub async fn discover(arguments: Discover, context: &Context) -> Result<u8, Error> {
    if !arguments.from.is_empty() {
        let hint = "use `cassmask discover --from`, or name a job that reads the backup with --job";
        let message = "the daemon reads only the backups that its jobs name";
        return Err(Error::new(Code::Usage, message).hint(hint));
    }

    let ruleset = arguments.ruleset.as_deref().map(read_ruleset).transpose()?;
    let request = job::Discover {
        keyspace: None,
        cluster: context.cluster.clone(),
        ruleset,
        job: arguments.job,
        keyspaces: Some(arguments.keyspaces),
        update: Some(arguments.update),
    };
    let discovery = context.client.call(request).await?;

    let text = match &discovery.update {
        Some(update) => {
            let path = arguments
                .ruleset
                .or(update.file.as_ref().map(PathBuf::from));
            apply(update, &path.unwrap_or_default(), &discovery.columns)?
        }
        None => discovery.ruleset.trim_end().to_owned(),
    };
    context.output.show(&discovery, &text)?;
    context.output.findings(&discovery.findings);
    Ok(exit::SUCCESS)
}

/// Writes the updated ruleset, and says what is now true.
fn apply(
    update: &job::RulesetUpdate,
    path: &Path,
    columns: &[job::DiscoveredColumn],
) -> Result<String, Error> {
    let name = path.display();
    if update.after == update.before {
        return Ok(format!("There is nothing to add to {name}."));
    }

    if read_ruleset(path)? != update.before {
        let message = format!("{name} was edited while the tables were sampled");
        return Err(Error::new(Code::Refused, message).hint("nothing was changed; try again"));
    }
    replace_file(path, &update.after).map_err(|error| {
        let hint = "nothing was changed; run this as a user who may write the file and its folder";
        Error::new(Code::Refused, format!("cannot write {name}: {error}")).hint(hint)
    })?;

    let mut text = format!("Updated {name} for {}:", count(columns.len(), "column"));
    for found in columns {
        text += &format!("\n  {}.{}: {}", found.table, found.column, found.evidence);
    }
    Ok(text)
}

/// Replaces the file in one step, so that the daemon never reads half of it. Its owner and mode stay.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let old = fs::metadata(&path)?;

    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;

    new.persist(&path)?;
    Ok(())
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
