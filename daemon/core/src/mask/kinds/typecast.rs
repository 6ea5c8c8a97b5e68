use super::prelude::*;
use crate::mask::moment::{self, Format};

pub const DEFINITION: Definition = Definition {
    name: "typecast",
    summary: "Converts a value for the next mask. A value that does not convert exactly stops the run.",
    takes: Takes::ANYTHING,
    params: &[
        Param::required(
            "typecast_as",
            Shape::OneOf(&["date", "datetime", "string", "integer", "float", "decimal", "boolean"]),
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
    let (format, yields) = (Format::bind(args)?, Some(ty.clone()));
    let mask = Mask::transformer(move |value, _| {
        let value = match (&value, &ty) {
            (_, CqlType::Date | CqlType::Timestamp) => Value::Timestamp(format.read(&value)?),
            (Value::Date(_) | Value::Timestamp(_), CqlType::Text) if format.is_given() => {
                Value::Text(format.print(format.read(&value)?)?)
            }
            _ => value,
        };
        Ok(Value::decode(&ty, value.encode(&ty)?.as_deref())?)
    });
    Some(mask.yielding(yields))
}
