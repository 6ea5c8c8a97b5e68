use super::prelude::*;
use crate::masks::seeds;

pub const DEFINITION: Definition = Definition {
    name: "from_file",
    summary: "Picks a row of a CSV file. Rules with the same file and `hash_columns` pick the same row.",
    takes: Takes::NOTHING,
    params: &[
        seeds::SEED_FILE,
        seeds::SEED_COLUMN,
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
        (Some(column), Some(_)) => Some(
            args.column(column)
                .map(|(at, ty)| (at, ty.unwrap_or(CqlType::Text)))?,
        ),
        (None, None) => None,
        _ => {
            return args.refuse(
                "seed_file",
                "only one of the two filter columns is given",
                "give both, or neither",
            );
        }
    };

    let fields = **args;
    let source = seeds::load(args, fields)?;
    let seeds = Some(source.clone());
    let extremes = (0..source.seeds.values.len())
        .map(|row| source.value(row))
        .collect();
    let effect = if looks_itself_up(args) {
        Effect::Restores
    } else {
        Effect::Replaces
    };

    let key = args.key_for(&file.rsplit('/').next().unwrap_or(file).to_lowercase());
    let pick = move |_, context: &Context<'_>| {
        let mut draw = context.draw(&key);
        let Some((position, ty)) = &filter else {
            return Ok(source.value(draw.below(source.seeds.values.len())));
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

/// Whether it picks only among the cells that equal the value to be masked.
fn looks_itself_up(args: &Args<'_, '_>) -> bool {
    let Some(filter) = args.text("seed_filter_column") else {
        return false;
    };
    let is_picked_column = args
        .text("seed_column")
        .is_none_or(|column| column.eq_ignore_ascii_case(filter));
    is_picked_column && args.is_own_column(args.place("table_filter_column"))
}
