use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cassmask_model::{
    Finding,
    text::{decode, grouped},
};
use granit_parser::{Event, Marker, Parser, ScalarStyle};

use super::{Content, Node, Place};

pub const MAX_FILE_BYTES: usize = 4 << 20;
pub const MAX_DEPTH: usize = 64;
/// With aliases and references expanded.
pub const MAX_NODES: usize = 1_000_000;

struct Open {
    place: Place,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

/// Reads a file of one document. An error gives a place but never a line's text, which could be a password.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Node, Finding> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Finding::error(format!(
            "{file} is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        ))
        .hint("split it up"));
    }
    let text = decode(file, bytes)?;
    let file: Arc<str> = file.into();
    let place_of = |marker: &Marker| Place {
        file: file.clone(),
        line: marker.line(),
        column: marker.col() + 1,
    };
    let mut anchors = HashMap::new();
    let mut open: Vec<Open> = Vec::new();
    let mut root: Option<Node> = None;
    // Counted as it is built, since a merge copies what it merges.
    let mut built = 0;
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| {
            // The scanner looks ahead, and so meets its own limit before we meet ours.
            if error.info().contains("recursion limit") {
                return too_deep(&place_of(error.marker()));
            }
            let line = text
                .lines()
                .nth(error.marker().line().saturating_sub(1))
                .unwrap_or_default();
            Finding::error(format!("invalid YAML: {}", error.info()))
                .at(place_of(error.marker()))
                .hint(syntax_hint(line))
        })?;
        let place = place_of(&span.start);
        let (node, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_string = tag.is_some_and(|tag| tag.core_suffix() == Some("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_string;
                (
                    Node::new(
                        place,
                        Content::Scalar {
                            text: value.into(),
                            plain,
                        },
                    )?,
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id).cloned();
                (
                    node.ok_or_else(|| {
                        Finding::error("this alias is inside its own anchor").at(place)
                    })?,
                    0,
                )
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() >= MAX_DEPTH {
                    return Err(too_deep(&place));
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Open {
                    place,
                    anchor: anchor_id,
                    is_map,
                    children: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open {
                    place,
                    anchor,
                    is_map,
                    children,
                }) = open.pop()
                else {
                    continue;
                };
                let content = if is_map {
                    Content::Map(entries(&children)?.into())
                } else {
                    Content::List(children.into())
                };
                (Node::new(place, content)?, anchor)
            }
            _ => continue,
        };
        built += 1 + node.entries().map_or(0, <[_]>::len);
        if built > MAX_NODES {
            return Err(too_large(&node.place));
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None if root.is_some() => {
                return Err(node
                    .error("a second YAML document starts here")
                    .hint("remove the `---`"));
            }
            None => root = Some(node),
        }
    }
    root.ok_or_else(|| Finding::error(format!("{file} is empty")))
}

/// A map's own entries, then those that `<<` brings in and it does not override.
fn entries(children: &[Node]) -> Result<Vec<(Node, Node)>, Finding> {
    let mut seen = HashSet::new();
    let mut entries = Vec::new();
    let (merges, own): (Vec<_>, Vec<_>) = children
        .chunks_exact(2)
        .partition(|pair| pair[0].plain() == Some("<<"));
    for pair in own {
        let key = pair[0].text().ok_or_else(|| {
            pair[0]
                .error("a key must be a single word or string")
                .hint("text that starts with `{` needs quotes")
        })?;
        if !seen.insert(key) {
            return Err(pair[0]
                .error(format!("`{key}` is given twice"))
                .hint("remove one of the two"));
        }
        entries.push((pair[0].clone(), pair[1].clone()));
    }
    for merged in merges.iter().flat_map(|pair| pair[1].items()) {
        let inherited = merged
            .entries()
            .ok_or_else(|| merged.error("`<<` can only merge maps"))?;
        entries.extend(
            inherited
                .iter()
                .filter(|(key, _)| key.text().is_some_and(|key| seen.insert(key)))
                .cloned(),
        );
    }
    Ok(entries)
}

fn syntax_hint(line: &str) -> &'static str {
    let value = line
        .split_once(": ")
        .map_or(line, |(_, value)| value)
        .trim_start_matches([' ', '-', '[']);
    if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if value.starts_with(['*', '@', '%', '`']) {
        "a value that starts with * or @ needs quotes, like \"*/5 * * * *\" or \"*\"; an alias needs its anchor above it"
    } else {
        "check the indentation, quotes and brackets on this line and the one before"
    }
}

pub(super) fn too_deep(place: &Place) -> Finding {
    Finding::error(format!("nested more than {MAX_DEPTH} levels deep"))
        .at(place)
        .hint("flatten it")
}

pub(super) fn too_large(place: &Place) -> Finding {
    let limit = grouped(MAX_NODES as u64);
    Finding::error(format!("more than {limit} nodes once aliases are expanded"))
        .at(place)
        .hint("nest fewer aliases")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_keys_beat_merged_ones() {
        let root = parse("f", b"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 00123}").unwrap();
        let b = root.get("b").unwrap();
        assert_eq!(
            (b.get("x").unwrap().text(), b.get("Y").unwrap().text()),
            (Some("1"), Some("00123"))
        );
    }

    #[test]
    fn each_mistake_has_its_cause_and_line() {
        let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n");
        (1..30).for_each(|n| {
            bomb += &format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 10].join(", ")
            )
        });
        for (text, message, place) in [
            ("a: 1\na: 2".as_bytes(), "`a` is given twice", "f:2:1"),
            (b"a: 1\n---\nb: 2", "a second YAML document", "f:3:1"),
            (b"a: &x [*x]", "inside its own anchor", "f:1:8"),
            (b"a: 1\nb: caf\xe9", "not UTF-8", "f:2"),
            (bomb.as_bytes(), "more than 1,000,000 nodes", "f:6:9"),
            (
                ("[".repeat(100) + &"]".repeat(100)).as_bytes(),
                "more than 64 levels",
                "f:1:65",
            ),
        ] {
            let finding = parse("f", text).unwrap_err();
            assert!(finding.message.contains(message), "{finding}");
            assert_eq!(finding.place.unwrap(), place);
        }
        assert!(
            parse("f", b"schedule: */5 * * * *")
                .unwrap_err()
                .hint
                .unwrap()
                .contains("needs quotes")
        );
        assert!(
            parse("f", &vec![b' '; MAX_FILE_BYTES + 1])
                .unwrap_err()
                .message
                .contains("larger than 4 MiB")
        );
    }
}
