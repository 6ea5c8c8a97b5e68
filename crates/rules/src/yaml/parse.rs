//! Builds a tree from the text of a YAML file.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cassmask_model::{Finding, text::decode};
use granit_parser::{Event, Marker, Parser, ScalarStyle};

use super::node::{Content, MAX_DEPTH, MAX_NODES, Node, Place, too_deep, too_large};

pub const MAX_FILE_BYTES: usize = 4 << 20;

/// The parser's id for a node without an anchor.
const NO_ANCHOR: usize = 0;

/// Reads a file of one document.
///
/// An error gives a place but never a line's text, which could be a password.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Node, Finding> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("{file} is larger than {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Finding::error(message).hint("split it up"));
    }

    let text = decode(file, bytes)?;
    let file: Arc<str> = file.into();
    let place_of = |marker: &Marker| Place {
        file: file.clone(),
        line: marker.line(),
        column: marker.col() + 1,
    };

    let mut tree = TreeBuilder::default();
    for event in Parser::new_from_str(&text) {
        let (event, span) =
            event.map_err(|error| syntax_error(&error.info(), &place_of(error.marker()), &text))?;
        let place = place_of(&span.start);

        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_string = tag.is_some_and(|tag| tag.core_suffix() == Some("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_string;
                let content = Content::Scalar {
                    text: value.into(),
                    plain,
                };
                tree.add(Node::new(place, content)?, anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => tree.add_alias(place, anchor_id)?,
            Event::SequenceStart { anchor_id, .. } => {
                tree.open(place, anchor_id, Collection::List)?
            }
            Event::MappingStart { anchor_id, .. } => {
                tree.open(place, anchor_id, Collection::Map)?
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => tree.close()?,
            _ => {}
        }
    }
    tree.root
        .ok_or_else(|| Finding::error(format!("{file} is empty")))
}

enum Collection {
    List,
    Map,
}

/// A list or map whose end has not been read yet.
struct OpenNode {
    place: Place,
    anchor: usize,
    collection: Collection,
    children: Vec<Node>,
}

#[derive(Default)]
struct TreeBuilder {
    anchors: HashMap<usize, Node>,
    open: Vec<OpenNode>,
    root: Option<Node>,
    /// Nodes are counted as they are built, since a merge copies what it merges.
    built: usize,
}

impl TreeBuilder {
    fn open(&mut self, place: Place, anchor: usize, collection: Collection) -> Result<(), Finding> {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep(&place));
        }
        self.open.push(OpenNode {
            place,
            anchor,
            collection,
            children: Vec::new(),
        });
        Ok(())
    }

    fn close(&mut self) -> Result<(), Finding> {
        let Some(closed) = self.open.pop() else {
            return Ok(());
        };

        let content = match closed.collection {
            Collection::List => Content::List(closed.children.into()),
            Collection::Map => {
                let entries = match self.open.as_slice() {
                    [] => map_entries(&join_blocks(&closed.children)?, false)?,
                    [root] if root.children.last().is_some_and(is_block_name) => {
                        map_entries(&closed.children, true)?
                    }
                    _ => map_entries(&closed.children, false)?,
                };
                Content::Map(entries.into())
            }
        };
        self.add(Node::new(closed.place, content)?, closed.anchor)
    }

    fn add_alias(&mut self, place: Place, anchor: usize) -> Result<(), Finding> {
        match self.anchors.get(&anchor) {
            Some(node) => self.add(node.clone(), NO_ANCHOR),
            None => Err(Finding::error("this alias is inside its own anchor").at(place)),
        }
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Finding> {
        self.built += 1 + node.entries().unwrap_or_default().len();
        if self.built > MAX_NODES {
            return Err(too_large(&node.place));
        }

        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, node.clone());
        }

        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None if self.root.is_some() => {
                let finding = node.error("a second YAML document starts here");
                return Err(finding.hint("remove the `---`"));
            }
            None => self.root = Some(node),
        }
        Ok(())
    }
}

/// Refusals print blocks under these top-level keys, to be pasted beside the ones that are there.
fn is_block_name(key: &Node) -> bool {
    matches!(key.text(), Some("keep" | "allow"))
}

/// The root's keys and values, with each repeated `keep` or `allow` joined to the first.
fn join_blocks(children: &[Node]) -> Result<Vec<Node>, Finding> {
    let is_block = |value: &Node| value.is_null() || value.entries().is_some();
    let mut joined: Vec<[Node; 2]> = Vec::new();

    let (pairs, _) = children.as_chunks();
    for [key, value] in pairs {
        let mut first = None;
        if is_block_name(key) && is_block(value) {
            let mut earlier = joined.iter_mut();
            first = earlier.find(|[name, block]| name.text() == key.text() && is_block(block));
        }

        match first {
            Some([_, block]) => {
                let entries = [&*block, value].map(|node| node.entries().unwrap_or_default());
                *block = Node::new(block.place.clone(), Content::Map(entries.concat().into()))?;
            }
            None => joined.push([key.clone(), value.clone()]),
        }
    }
    Ok(joined.into_flattened())
}

/// A map's own entries, then those that `<<` brings in and the map does not override. In a block
/// of `keep` or `allow`, a key may come twice, and a pasted block may stand indented.
fn map_entries(children: &[Node], is_block: bool) -> Result<Vec<(Node, Node)>, Finding> {
    let mut seen = HashSet::new();
    let mut entries = Vec::new();
    let mut merged_maps = Vec::new();

    let (pairs, _) = children.as_chunks();
    for [key, value] in pairs {
        if key.plain() == Some("<<") {
            merged_maps.extend(value.items());
            continue;
        }

        let Some(name) = key.text() else {
            let finding = key.error("a key must be a single word or string");
            return Err(finding.hint("text that starts with `{` needs quotes"));
        };
        if is_block
            && is_block_name(key)
            && let Some(pasted) = value.entries()
        {
            entries.extend_from_slice(pasted);
            continue;
        }
        if !seen.insert(name) && !is_block {
            let finding = key.error(format!("`{name}` is given twice"));
            return Err(finding.hint("remove one of the two"));
        }
        entries.push((key.clone(), value.clone()));
    }

    for map in merged_maps {
        let inherited = map
            .entries()
            .ok_or_else(|| map.error("`<<` can only merge maps"))?;
        for (key, value) in inherited {
            if let Some(name) = key.text()
                && seen.insert(name)
            {
                entries.push((key.clone(), value.clone()));
            }
        }
    }
    Ok(entries)
}

fn syntax_error(reason: &str, place: &Place, text: &str) -> Finding {
    // The scanner looks ahead, and so meets its own limit on depth before `MAX_DEPTH` is met.
    if reason.contains("recursion limit") {
        return too_deep(place);
    }

    let line = text.lines().nth(place.line.saturating_sub(1));
    Finding::error(format!("invalid YAML: {reason}"))
        .at(place)
        .hint(syntax_hint(line.unwrap_or_default()))
}

fn syntax_hint(line: &str) -> &'static str {
    let value = line.split_once(": ").map_or(line, |(_, value)| value);
    let value = value.trim_start_matches([' ', '-', '[']);

    if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if value.starts_with(['*', '@', '%', '`']) {
        "a value that starts with * or @ needs quotes, like \"*/5 * * * *\" or \"*\"; \
         an alias needs its anchor above it"
    } else {
        "check the indentation, quotes and brackets on this line and the one before"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_keys_beat_merged_ones() {
        let root = parse("f", b"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 00123}").unwrap();
        let b = root.get("b").unwrap();
        assert_eq!(b.get("x").unwrap().text(), Some("1"));
        assert_eq!(b.get("Y").unwrap().text(), Some("00123"));
    }

    #[test]
    fn each_mistake_has_its_cause_and_line() {
        let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n");
        for level in 1..30 {
            let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
            bomb += &format!("a{level}: &a{level} [{aliases}]\n");
        }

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
