//! The mask `from_format_string`: fills in a pattern of letters, words and numbers.

use super::prelude::*;
use crate::masks::{alphabet::Group, limits};

pub const DEFINITION: Definition = Definition {
    name: "from_format_string",
    summary: "Fills in a pattern. The result is not unique.",
    takes: Takes::NOTHING,
    params: &[
        Param::required(
            "format",
            Shape::Text,
            "Text with groups: `{[A-Z],3}`, `{[a-z],2:5}`, `{(AB|CD)}`, `{int,1:99}`, \
             `{int,1:99,pad}`. `{{` and `}}` are braces.",
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: r#"format: "K-{[0-9],4}""#,
        input: "K-1815",
        output: "K-6157",
    },
    bind,
};

/// The most characters that one group may give.
const LONGEST: i128 = 10_000;
/// How many closing braces are tried as the end of a group.
const MAX_BRACES: usize = 8;

enum Piece {
    Literal(char),
    Characters {
        group: Group,
        least: i128,
        most: i128,
    },
    Words(Vec<String>),
    /// A number is padded with zeros to `width`.
    Number {
        low: i128,
        high: i128,
        width: usize,
    },
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(pieces) = parse(args.text("format")?) else {
        let hint = format!(
            "a group is like {{[A-Z],3}}, {{[a-z],2:5}}, {{(AB|CD)}} or {{int,1:99}}, of \
             {LONGEST} characters at most"
        );
        return args.refuse("format", "`format` has a group that cannot be read", &hint);
    };

    let most_characters: i128 = pieces.iter().map(most_drawn_characters).sum();
    if most_characters > limits::MAX_VALUE_BYTES as i128 {
        return args.binder.refuse_large_value(args.fields.node);
    }

    let extremes = vec![fill(&pieces, |low, _| low), fill(&pieces, |_, high| high)];
    let key = args.generator_key();

    let mask = Mask::generator(extremes, move |context| {
        let mut draw = context.draw(&key);
        fill(&pieces, |low, high| {
            if low == high {
                low
            } else {
                draw.between(low, high)
            }
        })
    });
    Some(mask.yielding(Some(CqlType::Text)))
}

fn most_drawn_characters(piece: &Piece) -> i128 {
    match piece {
        Piece::Characters { most, .. } => *most,
        Piece::Literal(_) | Piece::Words(_) | Piece::Number { .. } => 0,
    }
}

/// `pick` makes each choice, as a number between two bounds that are both included.
fn fill(pieces: &[Piece], mut pick: impl FnMut(i128, i128) -> i128) -> Value {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(c) => text.push(*c),
            Piece::Characters { group, least, most } => {
                let count = pick(*least, *most);
                for _ in 0..count {
                    let place = pick(0, i128::from(group.size) - 1);
                    text.push(group.char_at(place as u32));
                }
            }
            Piece::Words(words) => {
                let index = pick(0, words.len() as i128 - 1);
                text.push_str(&words[index as usize]);
            }
            Piece::Number { low, high, width } => {
                let number = pick(*low, *high);
                text.push_str(&format!("{number:0width$}"));
            }
        }
    }
    Value::Text(text)
}

fn parse(mut rest: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let (piece, length) = first_piece(rest)?;
        pieces.push(piece);
        rest = &rest[length..];
    }
    Some(pieces)
}

/// The piece that the text starts with, and its length in bytes.
fn first_piece(text: &str) -> Option<(Piece, usize)> {
    let first = text.chars().next()?;
    if text.starts_with("{{") || text.starts_with("}}") {
        return Some((Piece::Literal(first), 2));
    }
    if first != '{' {
        return Some((Piece::Literal(first), first.len_utf8()));
    }

    // A brace inside a class does not end the group.
    for (end, _) in text.match_indices('}').take(MAX_BRACES) {
        if let Some(piece) = parse_group(&text[1..end]) {
            return Some((piece, end + 1));
        }
    }
    None
}

fn parse_group(group: &str) -> Option<Piece> {
    if let Some(rest) = group.strip_prefix('(') {
        let words = rest.strip_suffix(')')?.split('|');
        Some(Piece::Words(words.map(str::to_owned).collect()))
    } else if let Some(rest) = group.strip_prefix("int,") {
        parse_number(rest)
    } else if group.starts_with('[') {
        parse_characters(group)
    } else {
        None
    }
}

/// Reads `1:99` or `1:99,pad`.
fn parse_number(text: &str) -> Option<Piece> {
    let Some(range) = text.trim().strip_suffix("pad") else {
        let (low, high) = parse_range(text)?;
        return Some(Piece::Number {
            low,
            high,
            width: 0,
        });
    };

    let (low, high) = parse_range(range.trim_end_matches([' ', ',']))?;
    let width = high.to_string().len();
    Some(Piece::Number { low, high, width })
}

/// Reads `[a-z]`, `[a-z],3` or `[a-z],2:5`.
fn parse_characters(text: &str) -> Option<Piece> {
    let class_end = text.rfind(']')? + 1;
    let (class, count) = text.split_at(class_end);

    let (least, most) = if count.is_empty() {
        (1, 1)
    } else {
        parse_range(count.strip_prefix(',')?)?
    };
    if least < 0 || most > LONGEST {
        return None;
    }

    let group = Group::parse(class)?;
    Some(Piece::Characters { group, least, most })
}

/// Reads `2:5`, or `3` for `3:3`.
fn parse_range(text: &str) -> Option<(i128, i128)> {
    let (low, high) = text.split_once(':').unwrap_or((text, text));
    let low = low.trim().parse().ok()?;
    let high = high.trim().parse().ok()?;
    (low <= high).then_some((low, high))
}
