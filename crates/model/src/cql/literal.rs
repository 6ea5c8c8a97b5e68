//! Prints values as plain text, as CQL literals and as JSON.

use std::{borrow::Cow, iter};

use bigdecimal::BigDecimal;

use super::{
    CqlType, Value, ValueError, name, nested,
    number::{has_plain_scale, parse_decimal},
    temporal,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Cql,
    Json,
}

impl Value {
    /// The value as text; a nested one as JSON, and null as nothing.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) | Self::Json(text) => text.into(),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Int(number) => number.to_string().into(),
            Self::Decimal(number)
                if has_plain_scale(number) && number.fractional_digit_count() >= 0 =>
            {
                number.to_plain_string().into()
            }
            Self::Decimal(number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                format!("{digits}E{:+}", -scale).into()
            }
            Self::Float(number) => format!("{number:?}").replace("inf", "Infinity").into(),
            Self::Blob(bytes) => format!("0x{}", hex::encode(bytes)).into(),
            Self::Uuid(id) => id.to_string().into(),
            Self::Inet(address) => address.to_string().into(),
            Self::Date(days) => temporal::print_date(*days).into(),
            Self::Time(nanos) => temporal::print_time(*nanos).into(),
            Self::Timestamp(millis) => temporal::print_timestamp(*millis).into(),
            Self::Nested(..) => print(self, Style::Json).into(),
        }
    }

    /// The number that the value is or spells.
    pub fn number(&self) -> Option<BigDecimal> {
        match self {
            Self::Int(number) => Some(number.clone().into()),
            Self::Decimal(_) | Self::Float(_) | Self::Text(_) => {
                parse_decimal(self.text().trim()).filter(has_plain_scale)
            }
            _ => None,
        }
    }
}

pub fn print(value: &Value, style: Style) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Nested(ty, bytes) => {
            print_nested(ty, bytes, style).unwrap_or_else(|_| quote(&hex::encode(bytes), style))
        }
        Value::Float(number) if !number.is_finite() && style == Style::Json => {
            quote(&value.text(), style)
        }
        Value::Bool(_) | Value::Int(_) | Value::Decimal(_) | Value::Float(_) | Value::Json(_) => {
            value.text().into()
        }
        Value::Blob(_) | Value::Uuid(_) if style == Style::Cql => value.text().into(),
        _ => quote(&value.text(), style),
    }
}

fn quote(text: &str, style: Style) -> String {
    match style {
        Style::Cql => format!("'{}'", text.replace('\'', "''")),
        Style::Json => serde_json::to_string(text).unwrap_or_default(),
    }
}

fn print_nested(ty: &CqlType, bytes: &[u8], style: Style) -> Result<String, ValueError> {
    let mut parts = Vec::new();
    for (index, part) in nested::split(ty, bytes)?.into_iter().enumerate() {
        let part_type = ty
            .part(index)
            .ok_or_else(|| ValueError::Invalid(ty.clone()))?;
        parts.push(Value::decode(part_type, part)?);
    }

    let items: Vec<String> = match ty {
        CqlType::Map(..) => parts
            .chunks(2)
            .map(|entry| print_entry(&entry[0], &entry[1], style))
            .collect(),
        CqlType::Udt(udt) => {
            // A stored value may lack its last fields.
            let values = parts.iter().chain(iter::repeat(&Value::Null));
            let fields = udt.fields.iter().zip(values);
            fields
                .map(|((field, _), value)| print_field(field, value, style))
                .collect()
        }
        _ => parts.iter().map(|part| print(part, style)).collect(),
    };

    let items = items.join(", ");
    Ok(match (ty, style) {
        (CqlType::Map(..) | CqlType::Udt(_), _) | (CqlType::Set(_), Style::Cql) => {
            format!("{{{items}}}")
        }
        (CqlType::Tuple(_), Style::Cql) => format!("({items})"),
        _ => format!("[{items}]"),
    })
}

fn print_entry(key: &Value, value: &Value, style: Style) -> String {
    let key = match style {
        Style::Cql => print(key, style),
        Style::Json => quote(&key.text(), style),
    };
    format!("{key}: {}", print(value, style))
}

fn print_field(field: &str, value: &Value, style: Style) -> String {
    let field = match style {
        Style::Cql => name::show(field),
        Style::Json => quote(field, style),
    };
    format!("{field}: {}", print(value, style))
}
