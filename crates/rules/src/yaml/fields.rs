//! The keys that a map may have, as data: checks, the JSON Schema and the reference all follow from
//! it.

use bigdecimal::BigDecimal;
use cassmask_model::{Finding, cql::Value, suggest, text::list};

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
    fn expected_instead_of(&self, node: &Node) -> Option<String> {
        let text = node.text();
        let expected = match self.shape {
            Shape::Any => return None,
            _ if node.is_null() => return self.required.then(|| "given".into()),
            Shape::Text if text.is_none() => "text; put it in quotes if it starts with { or [",
            Shape::Integer if text.is_none_or(|text| text.parse::<i64>().is_err()) => {
                "a whole number"
            }
            Shape::Number if text.and_then(number).is_none() => "a number",
            Shape::Flag if node.flag().is_none() => "true or false",
            Shape::OneOf(words) if text.and_then(|text| word(words, text)).is_none() => {
                return Some(format!("one of {}", words.join(", ")));
            }
            Shape::Object(_) if node.entries().is_none() => "a map",
            Shape::Masks | Shape::Rules | Shape::Tasks | Shape::Objects(_) if text.is_some() => {
                "a list"
            }
            _ => return None,
        };
        Some(expected.into())
    }

    /// What is wrong with this parameter in `map`, which a message calls `what`.
    fn mistake_in(&self, map: &Node, what: &str) -> Option<Finding> {
        let name = self.name;
        let finding = match map.get(name) {
            Some(value) => {
                let expected = self.expected_instead_of(value)?;
                value.error(format!("`{name}` must be {expected}"))
            }
            None if self.required => map.error(format!("{what} needs `{name}`")),
            None => return None,
        };
        Some(finding.hint(format!("`{name}`: {}", self.about)))
    }
}

/// Reports the keys that are unknown, or are given twice in different letter case.
fn check_keys(entries: &[(Node, Node)], what: &str, params: &[Param], findings: &mut Vec<Finding>) {
    let names = || params.iter().map(|param| param.name);

    let mut seen: Vec<&Node> = Vec::new();
    for (key, _) in entries {
        let typed = key.text().unwrap_or_default();
        let is_same = |name: &str| name.eq_ignore_ascii_case(typed);
        let is_same_above =
            |other: &&Node| other.text().is_some_and(is_same) && other.place.line < key.place.line;

        if !names().chain(["type", "doc"]).any(is_same) {
            let finding = key.error(format!("unknown key `{typed}` in {what}"));
            findings.push(finding.hint(suggest::hint(typed, names())));
        } else if seen.iter().any(is_same_above) {
            let finding = key.error(format!("`{typed}` is given twice"));
            findings.push(finding.hint("remove one of the two"));
        } else {
            seen.push(key);
        }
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
        let Some(entries) = node.entries() else {
            let examples = list(params.iter().take(3).map(|param| param.name));
            let finding = node.error(format!("{what} must be a map"));
            findings.push(finding.hint(format!("it takes keys like {examples}")));
            return None;
        };
        check_keys(entries, what, params, findings);

        let mistakes: Vec<_> = params
            .iter()
            .filter_map(|param| param.mistake_in(node, what))
            .collect();
        if mistakes.is_empty() {
            return Some(Self { node, params });
        }
        findings.extend(mistakes);
        None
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
