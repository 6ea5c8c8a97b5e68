//! The keys that a map may have, as data: checks, the JSON Schema and the reference all follow from it.

use bigdecimal::BigDecimal;
use cassmask_model::{Finding, cql::Value, suggest};

use super::Node;

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Text,
    Integer,
    Number,
    Flag,
    OneOf(&'static [&'static str]),
    /// Checked by whoever reads it.
    Any,
    Masks,
    Rules,
    Tasks,
    Object(&'static [Param]),
    Objects(&'static [Param]),
}

#[derive(Debug, Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub default: Option<&'static str>,
    pub about: &'static str,
}

impl Param {
    pub const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self {
            name,
            shape,
            required: false,
            default: None,
            about,
        }
    }

    pub const fn required(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self {
            name,
            shape,
            required: true,
            default: None,
            about,
        }
    }

    pub const fn or(
        name: &'static str,
        shape: Shape,
        default: &'static str,
        about: &'static str,
    ) -> Self {
        Self {
            name,
            shape,
            required: false,
            default: Some(default),
            about,
        }
    }

    /// What the value should have been, if it is not that.
    fn misfit(&self, node: &Node) -> Option<String> {
        let text = node.text();
        let (fits, expected) = match self.shape {
            Shape::Any => return None,
            _ if node.is_null() => (!self.required, "given".into()),
            Shape::Text => (
                text.is_some(),
                "text; put it in quotes if it starts with { or [".into(),
            ),
            Shape::Integer => (
                text.is_some_and(|text| text.parse::<i64>().is_ok()),
                "a whole number".into(),
            ),
            Shape::Number => (text.and_then(number).is_some(), "a number".into()),
            Shape::Flag => (node.flag().is_some(), "true or false".into()),
            Shape::OneOf(words) => (
                text.and_then(|text| word(words, text)).is_some(),
                format!("one of {}", words.join(", ")),
            ),
            Shape::Object(_) => (node.entries().is_some(), "a map".into()),
            Shape::Masks | Shape::Rules | Shape::Tasks | Shape::Objects(_) => {
                (text.is_none(), "a list".into())
            }
        };
        (!fits).then_some(expected)
    }
}

fn number(text: &str) -> Option<BigDecimal> {
    Value::Text(text.into()).number()
}

fn word(words: &[&'static str], typed: &str) -> Option<&'static str> {
    words
        .iter()
        .copied()
        .find(|word| word.eq_ignore_ascii_case(typed))
}

/// A map whose values have the shapes that its parameters ask for.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub node: &'a Node,
    params: &'static [Param],
}

impl<'a> Fields<'a> {
    /// Reports every mistake in the map. An unknown key does not stop the rest from being read.
    pub fn check(
        node: &'a Node,
        what: &str,
        params: &'static [Param],
        findings: &mut Vec<Finding>,
    ) -> Option<Self> {
        let names = || params.iter().map(|param| param.name);
        let Some(entries) = node.entries() else {
            let keys = names().take(3).collect::<Vec<_>>().join(", ");
            findings.push(
                node.error(format!("{what} must be a map"))
                    .hint(format!("it takes keys like {keys}")),
            );
            return None;
        };
        let mut seen: Vec<&Node> = Vec::new();
        for (key, _) in entries {
            let typed = key.text().unwrap_or_default();
            let is_same = |name: &str| name.eq_ignore_ascii_case(typed);
            if !names().chain(["type", "doc"]).any(is_same) {
                findings.push(
                    key.error(format!("unknown key `{typed}` in {what}"))
                        .hint(suggest::hint(typed, names())),
                );
            } else if seen
                .iter()
                .any(|other| other.text().is_some_and(is_same) && other.place.line < key.place.line)
            {
                findings.push(
                    key.error(format!("`{typed}` is given twice"))
                        .hint("remove one of the two"),
                );
            } else {
                seen.push(key);
            }
        }
        let before = findings.len();
        for param in params {
            findings.extend(
                match node.get(param.name) {
                    Some(value) => param
                        .misfit(value)
                        .map(|it| value.error(format!("`{}` must be {it}", param.name))),
                    None => param
                        .required
                        .then(|| node.error(format!("{what} needs `{}`", param.name))),
                }
                .map(|finding| finding.hint(format!("`{}`: {}", param.name, param.about))),
            );
        }
        (findings.len() == before).then_some(Self { node, params })
    }

    /// The value, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.node.get(name).filter(|node| !node.is_null())
    }

    /// Where a mistake in this parameter is shown.
    pub fn place(&self, name: &str) -> &'a Node {
        self.node.get(name).unwrap_or(self.node)
    }

    pub fn items(&self, name: &str) -> &'a [Node] {
        self.get(name).map_or(&[], Node::items)
    }

    /// The text as given, or the default.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.get(name)
            .and_then(Node::text)
            .or_else(|| self.param(name)?.default)
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.text(name)?.parse().ok()
    }

    pub fn number(&self, name: &str) -> Option<BigDecimal> {
        number(self.text(name)?)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name)
            .and_then(Node::flag)
            .unwrap_or_else(|| self.text(name) == Some("true"))
    }

    /// One of the parameter's words, in its own spelling.
    pub fn word(&self, name: &str) -> Option<&'static str> {
        match self.param(name)?.shape {
            Shape::OneOf(words) => word(words, self.text(name)?),
            _ => None,
        }
    }

    fn param(&self, name: &str) -> Option<&'static Param> {
        self.params.iter().find(|param| param.name == name)
    }
}
