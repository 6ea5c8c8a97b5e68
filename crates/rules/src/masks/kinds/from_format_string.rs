use super::prelude::*;
use crate::masks::{alphabet::Group, bind::too_large, limits};

pub const DEFINITION: Definition = Definition {
    name: "from_format_string",
    summary: "Fills in a pattern. The result is not unique.",
    takes: Takes::NOTHING,
    params: &[
        Param::required(
            "format",
            Shape::Text,
            "Text with groups: `{[A-Z],3}`, `{[a-z],2:5}`, `{(AB|CD)}`, `{int,1:99}`, `{int,1:99,pad}`. `{{` and `}}` are braces.",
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

const LONGEST: i128 = 10_000;

enum Piece {
    Literal(char),
    Characters(Group, (i128, i128)),
    Words(Vec<String>),
    /// Its bounds, and the width to pad to.
    Number((i128, i128), usize),
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(pieces) = parse(args.text("format")?) else {
        let hint = format!(
            "a group is like {{[A-Z],3}}, {{[a-z],2:5}}, {{(AB|CD)}} or {{int,1:99}}, of {LONGEST} characters at most"
        );
        return args.refuse("format", "`format` has a group that cannot be read", &hint);
    };
    let most_characters = |piece: &Piece| {
        if let Piece::Characters(_, (_, most)) = piece {
            *most
        } else {
            0
        }
    };
    if pieces.iter().map(most_characters).sum::<i128>() > limits::MAX_VALUE_BYTES as i128 {
        let finding = too_large(args.node);
        return args.binder.refuse(finding);
    }

    let extremes = vec![fill(&pieces, |low, _| low), fill(&pieces, |_, high| high)];
    let key = args.own_key();
    let generate = move |context: &Context<'_>| {
        let mut draw = context.draw(&key);
        fill(&pieces, |low, high| {
            if low == high {
                low
            } else {
                draw.between(low, high)
            }
        })
    };
    Some(Mask::generator(extremes, generate).yielding(Some(CqlType::Text)))
}

fn fill(pieces: &[Piece], mut pick: impl FnMut(i128, i128) -> i128) -> Value {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(c) => text.push(*c),
            Piece::Characters(group, (least, most)) => {
                (0..pick(*least, *most))
                    .for_each(|_| text.push(group.at(pick(0, i128::from(group.size) - 1) as u32)));
            }
            Piece::Words(words) => text.push_str(&words[pick(0, words.len() as i128 - 1) as usize]),
            Piece::Number((low, high), width) => {
                text.push_str(&format!("{:0width$}", pick(*low, *high)))
            }
        }
    }
    Value::Text(text)
}

fn parse(mut rest: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some(c) = rest.chars().next() {
        let length = if rest.starts_with("{{") || rest.starts_with("}}") {
            pieces.push(Piece::Literal(c));
            2
        } else if c == '{' {
            // A brace inside a class does not end the group.
            let (end, group) = rest
                .match_indices('}')
                .take(8)
                .find_map(|(end, _)| Some((end, parse_group(&rest[1..end])?)))?;
            pieces.push(group);
            end + 1
        } else {
            pieces.push(Piece::Literal(c));
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    Some(pieces)
}

fn parse_group(group: &str) -> Option<Piece> {
    if let Some(words) = group.strip_prefix('(') {
        return Some(Piece::Words(
            words
                .strip_suffix(')')?
                .split('|')
                .map(str::to_owned)
                .collect(),
        ));
    }
    if let Some(bounds) = group.strip_prefix("int,") {
        let unpadded = bounds
            .trim()
            .strip_suffix("pad")
            .map(|bounds| bounds.trim_end_matches([' ', ',']));
        let bounds = parse_range(unpadded.unwrap_or(bounds))?;
        return Some(Piece::Number(
            bounds,
            unpadded.map_or(0, |_| bounds.1.to_string().len()),
        ));
    }
    let (class, count) = group.split_at(group.rfind(']').filter(|_| group.starts_with('['))? + 1);
    let (least, most) = if count.is_empty() {
        (1, 1)
    } else {
        parse_range(count.strip_prefix(',')?)?
    };
    (least >= 0 && most <= LONGEST)
        .then_some(Piece::Characters(Group::parse(class)?, (least, most)))
}

fn parse_range(text: &str) -> Option<(i128, i128)> {
    let (low, high) = text.split_once(':').unwrap_or((text, text));
    Some((low.trim().parse().ok()?, high.trim().parse().ok()?)).filter(|(low, high)| low <= high)
}
