use super::prelude::*;
use crate::masks::{checksum::Checksum, identifier};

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
            "Leading digits to keep, up to 8; `automatic` keeps the six that name the issuer. Default: none, and the number starts with 4.",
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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (generate, hide, validate) = (
        args.flag("generate_card_number"),
        args.flag("pan_format"),
        args.flag("validate_luhn"),
    );
    let luhn = if args.get("generate_luhn").is_some() {
        args.flag("generate_luhn")
    } else {
        !hide
    };
    if !generate && !hide {
        return args.refuse(
            "generate_card_number",
            "nothing would be masked",
            "set `generate_card_number` or `pan_format`",
        );
    }
    let kept = args.text("retain_prefix_length").map_or(Ok(0), |it| {
        if it.eq_ignore_ascii_case("automatic") {
            Ok(6)
        } else {
            it.parse()
        }
    });
    let (Ok(kept @ 0..=8), Ok(cover)) = (kept, args.text("pan_character")?.parse::<char>()) else {
        let hint =
            "`retain_prefix_length` is 0 to 8 or `automatic`, and `pan_character` is one character";
        return args.refuse(
            "retain_prefix_length",
            "a parameter of `credit_card` is out of range",
            hint,
        );
    };
    let is_valid = move |text: &str| {
        identifier::has_digits(text, 12..=19) && (!validate || Checksum::Luhn.holds(text))
    };
    let mask = identifier::mask(args, is_valid, move |valid, draw| {
        let template = valid.unwrap_or("4000000000000000");
        let mut number = identifier::rewrite(template, |index, old| match index {
            _ if index < kept || !generate => old,
            0 => '4',
            _ => draw.digit(),
        });
        if generate && luhn {
            number = Checksum::Luhn.set(&number).unwrap_or(number);
        }
        let count = number.bytes().filter(u8::is_ascii_digit).count();
        identifier::rewrite(&number, |index, digit| {
            if hide && (6..count - 4).contains(&index) {
                cover
            } else {
                digit
            }
        })
    });
    let typical = if hide {
        format!("400000{cover}0000")
    } else {
        "4000000000000000".into()
    };
    Some(Mask {
        extremes: vec![Value::Text(typical)],
        ..mask
    })
}
