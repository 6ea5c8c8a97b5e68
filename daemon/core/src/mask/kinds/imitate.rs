use bigdecimal::ToPrimitive;

use super::prelude::*;
use crate::mask::{alphabet, draw::Draw, integers};

pub const DEFINITION: Definition = Definition {
    name: "imitate",
    summary: "Replaces each letter and digit, in any script, by another of its kind. Equal values give equal results.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[
        Param::or(
            "force_change",
            Shape::Flag,
            "false",
            "Change every single character. The value as a whole always changes.",
        ),
        Param::or("uppercase", Shape::Flag, "true", "Replace capital letters."),
        Param::or("lowercase", Shape::Flag, "true", "Replace all other letters."),
        Param::or("digits", Shape::Flag, "true", "Replace digits."),
        SEED,
    ],
    example: Example { column: "text", params: "", input: "Ada Byron, +44 20 7946", output: "Soj Juvbo, +26 01 6900" },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key = args.key();
    let [force_change, uppercase, lowercase, digits] =
        ["force_change", "uppercase", "lowercase", "digits"].map(|it| args.flag(it));
    let is_replaced = move |c: char| {
        if c.is_numeric() {
            digits
        } else if c.is_uppercase() {
            uppercase
        } else {
            lowercase
        }
    };
    let redraw = move |text: &str, draw: &mut Draw, force_change: bool| {
        let replace = |c: char| match alphabet::locate(c).filter(|_| is_replaced(c)) {
            Some((group, place)) if force_change => {
                group.at((place + 1 + draw.below(group.size as usize - 1) as u32) % group.size)
            }
            Some((group, _)) => group.at(draw.below(group.size as usize) as u32),
            None => c,
        };
        let mut redrawn = String::with_capacity(text.len());
        redrawn.extend(text.chars().map(replace));
        redrawn
    };
    Some(Mask::transformer(move |value, context| {
        let mut draw = context.draw_from(&key, &value);
        let text = value.text();
        let small = if let Value::Int(number) = &value { number.to_i128() } else { None };
        let (varying, fixed) = match (&value, small) {
            (_, Some(number)) if digits => {
                let (low, high) = integers::neighbours(number);
                return Ok(Value::int(draw.other_than(number, low, high)));
            }
            (Value::Float(number), _) if !number.is_finite() => return Ok(value),
            (Value::Decimal(_) | Value::Float(_), _) => text.split_at(text.find(['e', 'E']).unwrap_or(text.len())),
            _ => (&*text, ""),
        };
        let redrawn = redraw(varying, &mut draw, force_change);
        Ok(Value::Text(if redrawn == varying { redraw(varying, &mut draw, true) } else { redrawn } + fixed))
    }))
}
