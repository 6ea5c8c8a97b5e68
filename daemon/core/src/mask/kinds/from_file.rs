use std::{io::ErrorKind, sync::Arc};

use super::prelude::*;
use crate::mask::{lists, seeds::Seeds};

pub const DEFINITION: Definition = Definition {
    name: "from_file",
    summary: "Picks a row of a CSV file. Rules with the same file and `hash_columns` pick the same row.",
    takes: Takes::NOTHING,
    params: &[
        Param::required("seed_file", Shape::Text, "A path from the ruleset, or the name of a built-in list."),
        Param::optional("seed_column", Shape::Text, "The header of the column to use, if the file has several."),
        Param::optional(
            "table_filter_column",
            Shape::Text,
            "With `seed_filter_column`: pick only among rows that match this column of the table.",
        ),
        Param::optional(
            "seed_filter_column",
            Shape::Text,
            "The column of the file that must match, in any letter case.",
        ),
        Param::optional("null_string", Shape::Text, "A value in the file that stands for null."),
        SEED,
    ],
    example: Example { column: "text", params: "seed_file: first_names.csv", input: "Ada", output: "Kelvin" },
    bind,
};

const NO_MATCH: MaskError = MaskError::Unfit("no row of the seed file matches a value of `table_filter_column`");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let file = args.text("seed_file")?;
    let filter = match (args.get("table_filter_column"), args.text("seed_filter_column")) {
        (Some(column), Some(_)) => Some(args.column(column).map(|(at, ty)| (at, ty.unwrap_or(CqlType::Text)))?),
        (None, None) => None,
        _ => return args.refuse("seed_file", "only one of the two filter columns is given", "give both, or neither"),
    };
    let seeds = load(args, file)?;
    let null = args.text("null_string").map(str::to_owned);
    let value_of =
        move |text: &String| if Some(text) == null.as_ref() { Value::Null } else { Value::Text(text.clone()) };
    let extremes = seeds.values.iter().map(&value_of).collect();
    let key = args.key_for(&file.rsplit('/').next().unwrap_or(file).to_lowercase());
    let pick = move |_, context: &Context<'_>| {
        let mut draw = context.draw(&key);
        let Some((position, ty)) = &filter else { return Ok(value_of(&seeds.values[draw.below(seeds.values.len())])) };
        let wanted = Value::decode(ty, context.cells[*position].bytes(ty)?.as_deref())?;
        let rows = seeds.by_filter.get(&wanted.text().trim().to_lowercase()).ok_or(NO_MATCH)?;
        Ok(value_of(&seeds.values[rows[draw.below(rows.len())]]))
    };
    Some(Mask { extremes, generates: true, ..Mask::new(pick).yielding(Some(CqlType::Text)) })
}

/// The user's own file if there is one, else the built-in list of that name.
fn load(args: &mut Args<'_, '_>, file: &str) -> Option<Arc<Seeds>> {
    let bytes = match (args.read(file), lists::built_in(file)) {
        (Ok(bytes), _) => bytes,
        (Err(error), Some(list)) if error.kind() == ErrorKind::NotFound => list.into_bytes().into(),
        (Err(error), _) => {
            let hint = format!("put the file beside the ruleset, or use a built-in list: {}", lists::NAMES.join(", "));
            return args.refuse("seed_file", format!("cannot read {file}: {error}"), &hint);
        }
    };
    let (column, filter) = (args.text("seed_column"), args.text("seed_filter_column"));
    let identity = [Some(file), column, filter].map(|part| part.unwrap_or_default().to_owned());
    if let Some(seeds) = args.binder.seeds.get(&identity) {
        return Some(seeds.clone());
    }
    let place = &args.place("seed_column").place;
    let parsed = Seeds::parse(file, &bytes, column, filter);
    let seeds = Arc::new(args.binder.accept(parsed.map_err(|it| if it.place.is_some() { it } else { it.at(place) }))?);
    args.binder.seeds.insert(identity, seeds.clone());
    Some(seeds)
}
