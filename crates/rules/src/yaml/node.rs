//! The nodes of a YAML tree, and the limits on its size.

use std::{fmt, slice, sync::Arc};

use cassmask_model::{Finding, text::grouped};

pub const MAX_DEPTH: usize = 64;
/// The limit counts nodes with aliases and references expanded.
pub const MAX_NODES: usize = 1_000_000;
/// A scalar counts as one more node for each so many bytes.
const BYTES_PER_NODE: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Debug, Clone)]
pub enum Content {
    /// `plain` means unquoted: only then may it be null, a number or a boolean.
    Scalar {
        text: Arc<str>,
        plain: bool,
    },
    List(Arc<[Node]>),
    /// With merge keys resolved.
    Map(Arc<[(Node, Node)]>),
}

#[derive(Debug, Clone)]
pub struct Node {
    pub place: Place,
    pub content: Content,
    /// How many nodes this is with every alias expanded, long scalars counting for several.
    weight: usize,
    depth: usize,
}

impl Node {
    /// Refuses a tree that aliases or references have made too large or too deep.
    pub fn new(place: Place, content: Content) -> Result<Self, Finding> {
        let children: Vec<&Node> = match &content {
            Content::Scalar { .. } => Vec::new(),
            Content::List(items) => items.iter().collect(),
            Content::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| [key, value])
                .collect(),
        };

        let mut weight = 1 + children.iter().map(|child| child.weight).sum::<usize>();
        if let Content::Scalar { text, .. } = &content {
            weight += text.len() / BYTES_PER_NODE;
        }
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);

        if weight > MAX_NODES {
            return Err(too_large(&place));
        }
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        Ok(Self {
            place,
            content,
            weight,
            depth,
        })
    }

    pub fn error(&self, message: impl Into<String>) -> Finding {
        Finding::error(message).at(&self.place)
    }

    pub fn is_null(&self) -> bool {
        self.plain()
            .is_some_and(|text| text.is_empty() || text == "~" || text.eq_ignore_ascii_case("null"))
    }

    /// A scalar's text, quoted or not.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// An unquoted scalar's text.
    pub fn plain(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    pub fn list(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    /// A list's items; nothing for null; anything else as a list of itself.
    pub fn items(&self) -> &[Node] {
        match self.list() {
            Some(items) => items,
            None if self.is_null() => &[],
            None => slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Option<&[(Node, Node)]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// A map's value for a keyword, in any letter case. The first wins, so a map's own key beats a
    /// merged one.
    pub fn get(&self, keyword: &str) -> Option<&Node> {
        let is_keyword = |key: &Node| {
            key.text()
                .is_some_and(|key| key.eq_ignore_ascii_case(keyword))
        };
        self.entries()?
            .iter()
            .find(|(key, _)| is_keyword(key))
            .map(|(_, value)| value)
    }

    /// The items of a list, or of a map with free labels, sorted by label. A map that has one of
    /// `keywords` is one item.
    pub fn series(&self, keywords: &[&str]) -> Vec<&Node> {
        match self.entries() {
            Some(entries) if !keywords.iter().any(|keyword| self.get(keyword).is_some()) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(label, _)| {
                    label.text().map(|label| (label.parse::<u64>().ok(), label))
                });
                entries.into_iter().map(|(_, item)| item).collect()
            }
            _ => self.items().iter().collect(),
        }
    }

    /// Feeds the node's meaning to a hash: not its layout, its comments or its `doc`.
    pub fn fingerprint(&self, hasher: &mut blake3::Hasher) {
        match &self.content {
            Content::Scalar { .. } if self.is_null() => {
                hasher.update(b"~");
            }
            Content::Scalar { text, .. } => {
                hasher.update(format!("{}:{text}", text.len()).as_bytes());
            }
            Content::List(items) => {
                hasher.update(b"[");
                for item in items.iter() {
                    item.fingerprint(hasher);
                }
                hasher.update(b"]");
            }
            Content::Map(entries) => {
                let mut entries: Vec<_> = entries
                    .iter()
                    .filter(|(key, _)| key.text() != Some("doc"))
                    .collect();
                entries.sort_by_key(|(key, _)| key.text());

                hasher.update(b"{");
                for (key, value) in entries {
                    key.fingerprint(hasher);
                    value.fingerprint(hasher);
                }
                hasher.update(b"}");
            }
        }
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
