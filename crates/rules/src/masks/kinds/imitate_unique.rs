use std::ops::Range;

use super::prelude::*;
use crate::masks::{
    alphabet::{self, Group},
    integers,
    permutation::Permutation,
};

pub const DEFINITION: Definition = Definition {
    name: "imitate_unique",
    summary: "Like `imitate`, but one-to-one, so it is fit for keys. An integer keeps its sign and length, and masks alike in every integer type and as text.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[
        Param::or(
            "retain_prefix_length",
            Shape::Integer,
            "0",
            "Characters at the start to leave as they are.",
        ),
        Param::or(
            "retain_suffix_length",
            Shape::Integer,
            "0",
            "Characters at the end to leave as they are.",
        ),
        Param::or(
            "skip_letters",
            Shape::Flag,
            "false",
            "Leave letters as they are.",
        ),
        Param::or(
            "skip_digits",
            Shape::Flag,
            "false",
            "Leave digits as they are.",
        ),
        Param::optional(
            "groups",
            Shape::Any,
            r#"Character classes like `"[0-9a-f]"`. They replace the usual groups: a character in none of them stays as it is."#,
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "",
        input: "CUST-001815",
        output: "RFWZ-649851",
    },
    bind,
};

struct Scheme {
    permutation: Permutation,
    groups: Vec<Group>,
    prefix: usize,
    suffix: usize,
    skip_letters: bool,
    skip_digits: bool,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let [Ok(prefix), Ok(suffix)] = ["retain_prefix_length", "retain_suffix_length"]
        .map(|it| usize::try_from(args.integer(it).unwrap_or(0)))
    else {
        return args.refuse(
            "retain_prefix_length",
            "a length to retain is negative",
            "give 0 or more",
        );
    };
    let groups = args
        .items("groups")
        .iter()
        .map(|class| Group::parse(class.text()?).filter(|group| group.size > 1));
    let Some(groups) = groups
        .collect::<Option<Vec<_>>>()
        .filter(|groups| Group::are_disjoint(groups))
    else {
        return args.refuse(
            "groups",
            "each group must be a class of two or more characters that no other group has",
            "write it like \"[0-9a-f]\"",
        );
    };
    let (skip_letters, skip_digits) = (args.flag("skip_letters"), args.flag("skip_digits"));
    let is_masked = |c: char| {
        if c.is_numeric() {
            !skip_digits
        } else {
            !skip_letters
        }
    };
    let is_skipped_whole = |group: &Group| !(0..group.size).any(|place| is_masked(group.at(place)));
    if (skip_letters && skip_digits) || (!groups.is_empty() && groups.iter().all(is_skipped_whole))
    {
        let cause = "every character that it could replace is skipped";
        return args.refuse_idle("type", cause, "remove `skip_letters` or `skip_digits`");
    }

    let is_plain = prefix + suffix == 0 && groups.is_empty() && !skip_digits;
    if !is_plain && args.input.as_ref().is_some_and(CqlType::is_integer) {
        let hint =
            "an integer's digits are replaced all together, so that it stays in its type's range";
        return args.refuse(
            "type",
            "on an integer, `imitate_unique` takes no parameter but `seed`",
            hint,
        );
    }
    let effect = if skip_letters || skip_digits || !groups.is_empty() {
        Effect::Edits
    } else {
        Effect::Replaces
    };
    let scheme = Scheme {
        permutation: Permutation::new(args.key()),
        groups,
        prefix,
        suffix,
        skip_letters,
        skip_digits,
    };
    let mask = Mask::transformer(move |value, _| {
        let text = value.text();
        // A JSON number stays one only if its exponent is left alone.
        if let Value::Decimal(_) = value
            && is_plain
            && let Some((digits, exponent)) = text.split_once('E')
        {
            return Ok(Value::Text(format!("{}E{exponent}", scheme.plain(digits))));
        }

        let masked = if is_plain {
            scheme.plain(&text)
        } else {
            scheme.characters(&text)?
        };
        Ok(Value::Text(masked))
    });
    Some(mask.unique(true).with_effect(effect))
}

impl Scheme {
    fn plain(&self, text: &str) -> String {
        let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return self.scramble(text, 0..usize::MAX);
        }
        if let Some(number) = text
            .parse::<i128>()
            .ok()
            .filter(|it| digits.len() < 38 && it.to_string() == text)
        {
            let (low, high) = integers::neighbours(number);
            let moved =
                self.permutation
                    .derange(number.abs_diff(low), high.abs_diff(low) + 1, low as u128);
            return low.wrapping_add_unsigned(moved).to_string();
        }
        // A number with a leading zero keeps one and a very long one gets none, so that the kinds do not meet.
        let mut numerals: Vec<(u32, u32)> = digits
            .bytes()
            .map(|byte| (u32::from(byte - b'0'), 10))
            .collect();
        let least = u32::from(numerals[0].0 != 0);
        numerals[0] = if least == 0 {
            (0, 1)
        } else {
            (numerals[0].0 - 1, 9)
        };
        self.permutation.derange_digits(
            &mut numerals,
            self.permutation
                .tweak(format!("{sign}{least}{}", digits.len()).as_bytes()),
        );
        numerals[0].0 += least;
        sign.chars()
            .chain(
                numerals
                    .into_iter()
                    .filter_map(|(digit, _)| char::from_digit(digit, 10)),
            )
            .collect()
    }

    fn characters(&self, text: &str) -> Result<String, MaskError> {
        let end = text.chars().count().saturating_sub(self.suffix);
        if self.prefix >= end {
            return Err(MaskError::Unfit(
                "a value is so short that `imitate_unique` would retain all of it",
            ));
        }
        Ok(self.scramble(text, self.prefix..end))
    }

    fn scramble(&self, text: &str, within: Range<usize>) -> String {
        let is_skipped = |c: char| {
            if c.is_numeric() {
                self.skip_digits
            } else {
                self.skip_letters
            }
        };
        let locate = |(index, c): (usize, char)| {
            let own = self
                .groups
                .iter()
                .find_map(|group| Some((group, group.place_of(c)?)));
            let found = if self.groups.is_empty() {
                alphabet::locate(c)
            } else {
                own
            };
            found.filter(|_| within.contains(&index) && !is_skipped(c))
        };
        let located: Vec<_> = text.chars().enumerate().map(locate).collect();
        let shape: String = text
            .chars()
            .zip(&located)
            .map(|(c, it)| it.map_or(c, |(group, _)| group.at(0)))
            .collect();
        let mut digits: Vec<(u32, u32)> = located
            .iter()
            .flatten()
            .map(|(group, place)| (*place, group.size))
            .collect();
        self.permutation
            .derange_digits(&mut digits, self.permutation.tweak(shape.as_bytes()));
        let mut moved = digits.iter();
        let replace = |(c, it): (char, &Option<(&Group, u32)>)| {
            it.and_then(|(group, _)| Some(group.at(moved.next()?.0)))
                .unwrap_or(c)
        };
        text.chars().zip(&located).map(replace).collect()
    }
}
