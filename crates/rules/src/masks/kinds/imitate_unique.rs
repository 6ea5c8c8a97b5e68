//! The mask `imitate_unique`: permutes the texts of one shape, and the integers of one length.

use std::ops::Range;

use super::prelude::*;
use crate::masks::{
    alphabet::{self, Group},
    integers,
    permutation::{Digit, Permutation},
};

pub const DEFINITION: Definition = Definition {
    name: "imitate_unique",
    summary: "Like `imitate`, but one-to-one, so it is fit for keys. An integer keeps its sign \
              and length, and masks alike in every integer type and as text.",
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
            "Character classes like `\"[0-9a-f]\"`. They replace the usual groups: a character in \
             none of them stays as it is.",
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

/// An integer of this many digits may not fit an `i128`.
const LONG_INTEGER_DIGITS: usize = 38;
const WHOLE_TEXT: Range<usize> = 0..usize::MAX;

pub(super) struct Imitation {
    permutation: Permutation,
    /// The ruleset's `groups`. Without any, those of `alphabet` apply.
    groups: Vec<Group>,
    kept_prefix: usize,
    kept_suffix: usize,
    skip_letters: bool,
    skip_digits: bool,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let imitation = Imitation::bind(args)?;

    if imitation.skips_everything() {
        let cause = "every character that it could replace is skipped";
        return args.refuse_idle("type", cause, "remove `skip_letters` or `skip_digits`");
    }
    if !imitation.replaces_every_digit() && args.input_is(CqlType::is_integer) {
        let hint =
            "an integer's digits are replaced all together, so that it stays in its type's range";
        return args.refuse(
            "type",
            "on an integer, `imitate_unique` takes no parameter but `seed`",
            hint,
        );
    }

    let skips_some =
        imitation.skip_letters || imitation.skip_digits || !imitation.groups.is_empty();
    let effect = if skips_some {
        Effect::Edits
    } else {
        Effect::Replaces
    };

    let mask = Mask::transformer(move |value, _| imitation.apply(&value).map(Value::Text));
    Some(mask.with_one_to_one(true).with_effect(effect))
}

/// None unless each group has two characters or more, and shares none with another.
fn parse_groups(classes: &[Node]) -> Option<Vec<Group>> {
    let mut groups = Vec::new();
    for class in classes {
        groups.push(Group::parse(class.text()?)?);
    }

    let are_usable = groups.iter().all(|group| group.size > 1) && Group::are_disjoint(&groups);
    are_usable.then_some(groups)
}

impl Imitation {
    fn bind(args: &mut Args<'_, '_>) -> Option<Self> {
        let prefix = args.integer("retain_prefix_length").unwrap_or(0);
        let suffix = args.integer("retain_suffix_length").unwrap_or(0);
        if prefix < 0 || suffix < 0 {
            return args.refuse(
                "retain_prefix_length",
                "a length to retain is negative",
                "give 0 or more",
            );
        }

        let Some(groups) = parse_groups(args.items("groups")) else {
            return args.refuse(
                "groups",
                "each group must be a class of two or more characters that no other group has",
                "write it like \"[0-9a-f]\"",
            );
        };

        Some(Self {
            permutation: Permutation::new(args.key()),
            groups,
            kept_prefix: prefix as usize,
            kept_suffix: suffix as usize,
            skip_letters: args.flag("skip_letters"),
            skip_digits: args.flag("skip_digits"),
        })
    }

    /// Replaces every letter and digit.
    pub fn of_everything(key: [u8; 32]) -> Self {
        Self {
            permutation: Permutation::new(key),
            groups: Vec::new(),
            kept_prefix: 0,
            kept_suffix: 0,
            skip_letters: false,
            skip_digits: false,
        }
    }

    /// Permutes the texts that are not `is_taken`, of which `text` must be one. The taken ones are
    /// left for another permutation.
    pub fn move_avoiding(&self, text: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let mut moved = self.move_whole(text);
        while is_taken(&moved) {
            moved = self.move_whole(&moved);
        }
        moved
    }

    fn skips(&self, c: char) -> bool {
        if c.is_numeric() {
            self.skip_digits
        } else {
            self.skip_letters
        }
    }

    fn skips_everything(&self) -> bool {
        if self.groups.is_empty() {
            return self.skip_letters && self.skip_digits;
        }

        let skips_group =
            |group: &Group| (0..group.size).all(|place| self.skips(group.char_at(place)));
        self.groups.iter().all(skips_group)
    }

    /// Only then can a number be permuted as a number.
    fn replaces_every_digit(&self) -> bool {
        self.kept_prefix == 0
            && self.kept_suffix == 0
            && self.groups.is_empty()
            && !self.skip_digits
    }

    fn apply(&self, value: &Value) -> Result<String, MaskError> {
        let text = value.text();
        if !self.replaces_every_digit() {
            return self.move_middle(&text);
        }

        // A JSON number stays one only if its exponent is left alone.
        if let Value::Decimal(_) = value
            && let Some((mantissa, exponent)) = text.split_once('E')
        {
            return Ok(format!("{}E{exponent}", self.move_whole(mantissa)));
        }
        Ok(self.move_whole(&text))
    }

    fn move_whole(&self, text: &str) -> String {
        let sign = if text.starts_with('-') { "-" } else { "" };
        let digits = &text[sign.len()..];
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return self.move_characters(text, WHOLE_TEXT);
        }

        if digits.len() < LONG_INTEGER_DIGITS
            && let Ok(number) = text.parse::<i128>()
            && number.to_string() == text
        {
            return self.move_integer(number).to_string();
        }
        self.move_digits(sign, digits)
    }

    fn move_integer(&self, number: i128) -> i128 {
        let (low, high) = integers::neighbours(number);
        let size = high.abs_diff(low) + 1;
        let moved = self
            .permutation
            .derange(number.abs_diff(low), size, low as u128);
        low.wrapping_add_unsigned(moved)
    }

    /// Permutes a number that has a leading zero, or is very long.
    fn move_digits(&self, sign: &str, text: &str) -> String {
        let mut digits: Vec<Digit> = text
            .bytes()
            .map(|byte| Digit {
                value: u32::from(byte - b'0'),
                radix: 10,
            })
            .collect();

        // A leading zero stays and no other first digit becomes zero, so that the kinds do not
        // meet.
        let has_leading_zero = digits[0].value == 0;
        let least_first = if has_leading_zero { 0 } else { 1 };
        digits[0].value -= least_first;
        digits[0].radix = if has_leading_zero { 1 } else { 9 };

        let shape = format!("{sign}{least_first}{}", text.len());
        let tweak = self.permutation.tweak(shape.as_bytes());
        self.permutation.derange_digits(&mut digits, tweak);
        digits[0].value += least_first;

        let moved = digits
            .iter()
            .filter_map(|digit| char::from_digit(digit.value, 10));
        sign.chars().chain(moved).collect()
    }

    /// Permutes what lies between the kept prefix and the kept suffix.
    fn move_middle(&self, text: &str) -> Result<String, MaskError> {
        let end = text.chars().count().saturating_sub(self.kept_suffix);
        if self.kept_prefix >= end {
            return Err(MaskError::Unfit(
                "a value is so short that `imitate_unique` would retain all of it",
            ));
        }
        Ok(self.move_characters(text, self.kept_prefix..end))
    }

    /// Permutes the characters at the indexes `within`, each in its group.
    fn move_characters(&self, text: &str, within: Range<usize>) -> String {
        // Each character's group, if it moves. The shape is what all texts in one permutation
        // share.
        let mut groups = Vec::with_capacity(text.len());
        let mut digits = Vec::with_capacity(text.len());
        let mut shape = String::with_capacity(text.len());
        for (index, c) in text.chars().enumerate() {
            if within.contains(&index)
                && !self.skips(c)
                && let Some((group, place)) = self.locate(c)
            {
                groups.push(Some(group));
                digits.push(Digit {
                    value: place,
                    radix: group.size,
                });
                shape.push(group.char_at(0));
            } else {
                groups.push(None);
                shape.push(c);
            }
        }

        let tweak = self.permutation.tweak(shape.as_bytes());
        self.permutation.derange_digits(&mut digits, tweak);

        let mut moved = String::with_capacity(text.len());
        let mut moved_digits = digits.iter();
        for (c, group) in text.chars().zip(groups) {
            if let Some(group) = group
                && let Some(digit) = moved_digits.next()
            {
                moved.push(group.char_at(digit.value));
            } else {
                moved.push(c);
            }
        }
        moved
    }

    fn locate(&self, c: char) -> Option<(&Group, u32)> {
        if self.groups.is_empty() {
            alphabet::locate(c)
        } else {
            alphabet::locate_in(&self.groups, c)
        }
    }
}
