//! The mask `from_file`: picks a row of a seed file.

use super::prelude::*;
use crate::masks::seed_file;

pub const DEFINITION: Definition = Definition {
    name: "from_file",
    summary: "Picks a row of a CSV file. Rules with the same file and `hash_columns` pick the \
              same row.",
    takes: Takes::NOTHING,
    params: &[
        seed_file::SEED_FILE,
        seed_file::SEED_COLUMN,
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
        Param::optional(
            "null_string",
            Shape::Text,
            "A value in the file that stands for null.",
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "seed_file: first_names.csv",
        input: "Ada",
        output: "Kelvin",
    },
    bind,
};

const NO_MATCH: MaskError =
    MaskError::Unfit("no row of the seed file matches a value of `table_filter_column`");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let file = args.text("seed_file")?;
    let filter = match (
        args.get("table_filter_column"),
        args.text("seed_filter_column"),
    ) {
        (Some(column), Some(_)) => {
            let (position, ty) = args.column(column)?;
            Some((position, ty.unwrap_or(CqlType::Text)))
        }
        (None, None) => None,
        _ => {
            return args.refuse(
                "seed_file",
                "only one of the two filter columns is given",
                "give both, or neither",
            );
        }
    };

    let source = seed_file::load(args.binder, args.fields)?;
    let seeds = Some(source.clone());
    let extremes = (0..source.seeds.values.len())
        .map(|row| source.value(row))
        .collect();
    let effect = if looks_itself_up(args) {
        Effect::Restores
    } else {
        Effect::Replaces
    };

    // The key follows the file's name and not the column, so that two columns of one file stay in
    // step.
    let file_name = file.rsplit('/').next().unwrap_or(file);
    let key = args.key_for(&file_name.to_lowercase());

    let pick = move |_, context: &Context<'_>| {
        let mut draw = context.draw(&key);
        let Some((position, ty)) = &filter else {
            let row = draw.below(source.seeds.values.len());
            return Ok(source.value(row));
        };

        let wanted = Value::decode(ty, context.cells[*position].bytes(ty)?.as_deref())?;
        let rows = source.seeds.rows_with(&wanted.text()).ok_or(NO_MATCH)?;
        Ok(source.value(rows[draw.below(rows.len())]))
    };

    Some(Mask {
        extremes,
        seeds,
        effect,
        copies: 0,
        generates: true,
        ..Mask::new(pick).yielding(Some(CqlType::Text))
    })
}

/// Whether the mask picks only among the cells that equal the value to be masked.
fn looks_itself_up(args: &Args<'_, '_>) -> bool {
    let Some(filter) = args.text("seed_filter_column") else {
        return false;
    };
    let is_picked_column = args
        .text("seed_column")
        .is_none_or(|column| column.eq_ignore_ascii_case(filter));
    is_picked_column && args.is_masked_column(args.place("table_filter_column"))
}
