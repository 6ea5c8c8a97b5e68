//! The mask `credit_card`: draws another card number, or hides the middle of one.

use super::prelude::*;
use crate::masks::{checksum::Checksum, draw::Draw, identifier};

pub const DEFINITION: Definition = Definition {
    name: "credit_card",
    summary: "Gives another card number of the same length and layout, or hides the middle of one.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[
        Param::or(
            "generate_card_number",
            Shape::Flag,
            "true",
            "Draw new digits.",
        ),
        Param::or(
            "pan_format",
            Shape::Flag,
            "false",
            "Hide all but the first six and the last four digits.",
        ),
        Param::or("pan_character", Shape::Text, "#", "What to hide them with."),
        Param::optional(
            "generate_luhn",
            Shape::Flag,
            "Make the check digit right. Default: unless `pan_format`.",
        ),
        Param::optional(
            "retain_prefix_length",
            Shape::Text,
            "Leading digits to keep, up to 8; `automatic` keeps the six that name the issuer. \
             Default: none, and the number starts with 4.",
        ),
        Param::or(
            "validate_luhn",
            Shape::Flag,
            "true",
            "Count a wrong check digit as invalid.",
        ),
        identifier::ON_NULL,
        identifier::ON_INVALID,
        SEED,
    ],
    example: Example {
        column: "text",
        params: "retain_prefix_length: 2",
        input: "5555 5555 5555 4444",
        output: "5553 6232 9266 8778",
    },
    bind,
};

/// Stands in for a value that is no card number.
const DEFAULT_NUMBER: &str = "4000000000000000";
const ISSUER_DIGITS: usize = 6;
const MAX_KEPT_DIGITS: usize = 8;
/// `pan_format` shows this many digits at the end.
const LAST_DIGITS: usize = 4;

struct Settings {
    generates: bool,
    sets_check_digit: bool,
    kept_digits: usize,
    /// The character that hides the middle digits, under `pan_format`.
    hidden_with: Option<char>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let settings = Settings::bind(args)?;
    let typical = match settings.hidden_with {
        Some(character) => format!("400000{character}0000"),
        None => DEFAULT_NUMBER.into(),
    };

    let validates = args.flag("validate_luhn");
    let is_valid = move |text: &str| {
        identifier::has_digits(text, 12..=19) && (!validates || Checksum::Luhn.holds(text))
    };

    let mask = identifier::mask(args, is_valid, move |original, draw| {
        let number = settings.redraw(original.unwrap_or(DEFAULT_NUMBER), draw);
        settings.hide_middle(number)
    });
    Some(mask.with_extremes(vec![Value::Text(typical)]))
}

impl Settings {
    fn bind(args: &mut Args<'_, '_>) -> Option<Self> {
        let generates = args.flag("generate_card_number");
        let hides = args.flag("pan_format");
        if !generates && !hides {
            return args.refuse(
                "generate_card_number",
                "nothing would be masked",
                "set `generate_card_number` or `pan_format`",
            );
        }

        let character = args.text("pan_character")?.parse::<char>().ok();
        let (Some(kept_digits), Some(character)) = (kept_digits(args), character) else {
            let hint = "`retain_prefix_length` is 0 to 8 or `automatic`, and `pan_character` is \
                        one character";
            return args.refuse(
                "retain_prefix_length",
                "a parameter of `credit_card` is out of range",
                hint,
            );
        };

        let sets_check_digit = if args.get("generate_luhn").is_some() {
            args.flag("generate_luhn")
        } else {
            !hides
        };
        Some(Self {
            generates,
            sets_check_digit,
            kept_digits,
            hidden_with: hides.then_some(character),
        })
    }

    fn redraw(&self, original: &str, draw: &mut Draw) -> String {
        if !self.generates {
            return original.to_owned();
        }

        let number = identifier::rewrite(original, |index, old| {
            if index < self.kept_digits {
                old
            } else if index == 0 {
                '4'
            } else {
                draw.digit()
            }
        });

        if self.sets_check_digit {
            Checksum::Luhn.set(&number).unwrap_or(number)
        } else {
            number
        }
    }

    fn hide_middle(&self, number: String) -> String {
        let Some(character) = self.hidden_with else {
            return number;
        };

        let middle = ISSUER_DIGITS..identifier::count_digits(&number) - LAST_DIGITS;
        identifier::rewrite(&number, |index, digit| {
            if middle.contains(&index) {
                character
            } else {
                digit
            }
        })
    }
}

/// None if `retain_prefix_length` is out of range.
fn kept_digits(args: &Args<'_, '_>) -> Option<usize> {
    let Some(text) = args.text("retain_prefix_length") else {
        return Some(0);
    };
    if text.eq_ignore_ascii_case("automatic") {
        return Some(ISSUER_DIGITS);
    }
    text.parse().ok().filter(|count| *count <= MAX_KEPT_DIGITS)
}
