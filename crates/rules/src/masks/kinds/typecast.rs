//! The mask `typecast`: converts a value to another type.

use super::prelude::*;
use crate::masks::moment::{self, Format};

pub const DEFINITION: Definition = Definition {
    name: "typecast",
    summary: "Converts a value for the next mask. A value that does not convert exactly \
              stops the run.",
    takes: Takes::ANYTHING,
    params: &[
        Param::required(
            "typecast_as",
            Shape::OneOf(&[
                "date", "datetime", "string", "integer", "float", "decimal", "boolean",
            ]),
            "The kind to convert to.",
        ),
        moment::DATE_FORMAT,
    ],
    example: Example {
        column: "text",
        params: "typecast_as: date, date_format: '%d/%m/%Y'",
        input: "10/12/1815",
        output: "1815-12-10",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let ty = match args.word("typecast_as")? {
        "date" => CqlType::Date,
        "datetime" => CqlType::Timestamp,
        "integer" => CqlType::VarInt,
        "float" => CqlType::Double,
        "decimal" => CqlType::Decimal,
        "boolean" => CqlType::Boolean,
        _ => CqlType::Text,
    };
    let format = Format::bind(args)?;
    let effect = effect(args, &ty, &format);
    let output_type = ty.clone();

    let mask = Mask::transformer(move |value, _| cast(value, &ty, &format));
    let mask = mask.with_effect(effect).carrying_input();
    Some(mask.yielding(Some(output_type)))
}

fn cast(value: Value, ty: &CqlType, format: &Format) -> Result<Value, MaskError> {
    // Dates go through `date_format` first. The type's own encoding does the rest.
    let value = match (&value, ty) {
        (_, CqlType::Date) => Value::Timestamp(format.read(&value)?.local),
        (_, CqlType::Timestamp) => Value::Timestamp(format.read(&value)?.instant()),
        (Value::Date(_) | Value::Timestamp(_), CqlType::Text) if format.is_given() => {
            let local = format.read(&value)?.local;
            Value::Text(format.print(local, 0)?)
        }
        _ => value,
    };

    let bytes = value.encode(ty)?;
    Ok(Value::decode(ty, bytes.as_deref())?)
}

/// A cast that loses nothing is undone when the value goes back into its column.
fn effect(args: &Args<'_, '_>, ty: &CqlType, format: &Format) -> Effect {
    let Some(input) = &args.input else {
        return Effect::Edits;
    };

    let is_same = input == ty || (input.is_text() && ty.is_text());
    let respells = input.is_text()
        && args
            .binder
            .column_type
            .as_ref()
            .is_none_or(CqlType::is_text);
    let rounds = *ty == CqlType::Double
        && matches!(input, CqlType::BigInt | CqlType::VarInt | CqlType::Decimal);
    let drops_time = *ty == CqlType::Date && args.binder.column_type != Some(CqlType::Date);

    if !is_same && (respells || rounds || drops_time || format.is_given()) {
        Effect::Edits
    } else {
        Effect::Converts
    }
}
