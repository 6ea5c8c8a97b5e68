//! Loads the seed file that a mask or a matcher names.

use std::{io::ErrorKind, sync::Arc};

use super::{
    Binder, lists,
    seeds::{Seeds, Source},
};
use crate::yaml::{Fields, Param, Shape};

pub const SEED_FILE: Param = Param::required(
    "seed_file",
    Shape::Text,
    "A path from the ruleset, or the name of a built-in list.",
);
pub const SEED_COLUMN: Param = Param::optional(
    "seed_column",
    Shape::Text,
    "The header of the column to use, if the file has several columns or a title.",
);

pub fn load(binder: &mut Binder<'_>, fields: Fields<'_>) -> Option<Source> {
    let file = fields.text("seed_file")?;
    // A file that has been parsed before is read again, since each table's fingerprint covers it.
    let bytes = read(binder, fields, file)?;
    let seeds = parse_once(binder, fields, file, &bytes)?;
    binder.accept(Source::new(seeds, fields.text("null_string")))
}

/// Reads the user's file if there is one, else the built-in list of that name.
fn read(binder: &mut Binder<'_>, fields: Fields<'_>, file: &str) -> Option<Arc<[u8]>> {
    let error = match binder.read_file(file) {
        Ok(bytes) => return Some(bytes),
        Err(error) => error,
    };

    if error.kind() == ErrorKind::NotFound
        && let Some(list) = lists::built_in(file)
    {
        return Some(list.into_bytes().into());
    }

    let message = format!("cannot read {file}: {error}");
    let hint = format!(
        "put the file beside the ruleset, or use a built-in list: {}",
        lists::NAMES.join(", ")
    );
    binder.refuse(fields.place("seed_file").error(message).hint(hint))
}

fn parse_once(
    binder: &mut Binder<'_>,
    fields: Fields<'_>,
    file: &str,
    bytes: &[u8],
) -> Option<Arc<Seeds>> {
    let column = fields.text("seed_column");
    let filter = fields.text("seed_filter_column");

    let identity =
        [file, column.unwrap_or_default(), filter.unwrap_or_default()].map(str::to_owned);
    if let Some(seeds) = binder.seeds.get(&identity) {
        return Some(seeds.clone());
    }

    let seeds = match Seeds::parse(file, bytes, column, filter) {
        Ok(seeds) => Arc::new(seeds),
        Err(finding) if finding.place.is_some() => return binder.refuse(finding),
        // A mistake that has no line in the file is shown in the ruleset.
        Err(finding) => return binder.refuse(finding.at(&fields.place("seed_column").place)),
    };
    binder.seeds.insert(identity, seeds.clone());
    Some(seeds)
}
