//! The mask `imitate`: replaces each letter and digit by another of its kind.

use bigdecimal::ToPrimitive;

use super::prelude::*;
use crate::masks::{alphabet, draw::Draw, integers};

pub const DEFINITION: Definition = Definition {
    name: "imitate",
    summary: "Replaces each letter and digit, in any script, by another of its kind. Equal values \
              give equal results. In JSON, a list or object keeps its shape and keys and has each \
              value masked, and a boolean is drawn for each row.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[
        Param::or(
            "force_change",
            Shape::Flag,
            "false",
            "Change every single character. The value as a whole always changes.",
        ),
        Param::or("uppercase", Shape::Flag, "true", "Replace capital letters."),
        Param::or(
            "lowercase",
            Shape::Flag,
            "true",
            "Replace all other letters.",
        ),
        Param::or("digits", Shape::Flag, "true", "Replace digits."),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "",
        input: "Ada Byron, +44 20 7946",
        output: "Soj Juvbo, +26 01 6900",
    },
    bind,
};

/// Even next to the greatest double, one draw in ten is below it.
const TRIES: usize = 1000;

struct Imitation {
    key: [u8; 32],
    force_change: bool,
    uppercase: bool,
    lowercase: bool,
    digits: bool,
    /// None inside JSON.
    input: Option<CqlType>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let imitation = Imitation {
        key: args.key(),
        force_change: args.flag("force_change"),
        uppercase: args.flag("uppercase"),
        lowercase: args.flag("lowercase"),
        digits: args.flag("digits"),
        input: args.input.clone(),
    };

    if !imitation.digits && !imitation.uppercase && !imitation.lowercase {
        return args.refuse_idle(
            "digits",
            "`uppercase`, `lowercase` and `digits` are all false",
            "set one to true",
        );
    }
    if !imitation.digits && args.input_is(CqlType::is_number) {
        return args.refuse_idle("digits", "a number has only digits", "set `digits: true`");
    }

    let replaces_all = imitation.digits && imitation.uppercase && imitation.lowercase;
    let effect = if replaces_all {
        Effect::Replaces
    } else {
        Effect::Edits
    };

    let mask = Mask::transformer(move |value, context| imitation.apply(value, context));
    Some(mask.with_effect(effect))
}

/// What `{type: imitate}` is for a value inside JSON.
pub(super) fn with_defaults(args: &Args<'_, '_>) -> Mask {
    let imitation = Imitation {
        key: args.unseeded_key_of(DEFINITION.name),
        force_change: false,
        uppercase: true,
        lowercase: true,
        digits: true,
        input: None,
    };
    Mask::transformer(move |value, context| imitation.apply(value, context))
}

impl Imitation {
    fn apply(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        if let Value::Bool(flag) = value {
            // Drawn from the value alone, the result would tell what the original was.
            let drawn = context.draw(&self.key).below(2) == 1;
            return Ok(Value::Bool(if self.force_change { !flag } else { drawn }));
        }

        let mut draw = context.draw_from(&self.key, &value);
        if let Value::Int(number) = &value
            && let Some(number) = number.to_i128()
            && self.digits
        {
            let (low, high) = integers::neighbours(number);
            return Ok(Value::int(draw.other_than(number, low, high)));
        }

        let has_fraction = matches!(value, Value::Decimal(_) | Value::Float(_))
            || matches!(
                self.input,
                Some(CqlType::Decimal | CqlType::Float | CqlType::Double)
            );
        if has_fraction {
            self.number(value, &mut draw)
        } else {
            Ok(Value::Text(self.text(&value.text(), &mut draw)))
        }
    }

    /// Keeps the exponent, and draws again until a floating-point number is finite and another.
    fn number(&self, value: Value, draw: &mut Draw) -> Result<Value, MaskError> {
        let text = value.text();
        // Infinity and NaN have no digit to hide.
        if !self.digits || !text.contains(|c: char| c.is_ascii_digit()) {
            return Ok(value);
        }

        let exponent_start = text.find(['e', 'E']).unwrap_or(text.len());
        let (mantissa, exponent) = text.split_at(exponent_start);
        let original = self.as_float(&text);
        let is_rounded = !matches!(value, Value::Decimal(_));

        for _ in 0..TRIES {
            let drawn = self.text(mantissa, draw) + exponent;
            let float = self.as_float(&drawn);
            let rounds_to_original = is_rounded && float == original;
            if original.is_none() || (float.is_some() && !rounds_to_original) {
                return Ok(Value::Text(drawn));
            }
        }
        Err(MaskError::Unfit(
            "`imitate` found no other finite number like a value",
        ))
    }

    /// The finite number that an application reads from the text. JSON is read as doubles; a
    /// decimal has no bounds.
    fn as_float(&self, text: &str) -> Option<f64> {
        let float = match self.input {
            Some(CqlType::Decimal) => return None,
            Some(CqlType::Float) => text.parse::<f32>().ok()?.into(),
            _ => text.parse::<f64>().ok()?,
        };
        f64::is_finite(float).then_some(float)
    }

    fn text(&self, text: &str, draw: &mut Draw) -> String {
        let redrawn = self.redraw(text, draw, self.force_change);
        if redrawn == text {
            self.redraw(text, draw, true)
        } else {
            redrawn
        }
    }

    fn redraw(&self, text: &str, draw: &mut Draw, force_change: bool) -> String {
        let mut redrawn = String::with_capacity(text.len());
        for c in text.chars() {
            if let Some((group, place)) = alphabet::locate(c)
                && self.replaces(c)
            {
                let size = group.size as usize;
                let new_place = if force_change {
                    let distance = 1 + draw.below(size - 1) as u32;
                    (place + distance) % group.size
                } else {
                    draw.below(size) as u32
                };
                redrawn.push(group.char_at(new_place));
            } else {
                redrawn.push(c);
            }
        }
        redrawn
    }

    fn replaces(&self, c: char) -> bool {
        if c.is_numeric() {
            self.digits
        } else if c.is_uppercase() {
            self.uppercase
        } else {
            self.lowercase
        }
    }
}
