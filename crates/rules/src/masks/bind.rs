//! Turns a ruleset's masks into `Mask`s, and reports every mistake in them.

use std::{collections::HashMap, ops::Deref, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{CqlType, TableSchema, Value, literal, name},
    secret::Secret,
    suggest,
    text::grouped,
};

use super::{ALIASES, ALL, Definition, Effect, Mask, Path, limits, seeds::Seeds};
use crate::yaml::{Content, Fields, Node};

pub(super) const KEEP_INSTEAD: &str =
    "to leave a column as it is, remove its rule and list it under `keep`";

/// Reads a file that a ruleset names, relative to the ruleset.
pub type Files<'a> = dyn FnMut(&str) -> std::io::Result<Arc<[u8]>> + 'a;

pub struct Binder<'a> {
    /// None when a ruleset is checked without a cluster.
    pub schema: Option<Arc<TableSchema>>,
    pub findings: Vec<Finding>,
    /// The columns that the current rule reads.
    pub(crate) reads: Vec<usize>,
    /// The current rule's masks.
    pub(crate) names: Vec<&'static str>,
    /// Covers the current table's rules, and the files that they read.
    pub(crate) fingerprint: blake3::Hasher,
    pub(super) seeds: HashMap<[String; 3], Arc<Seeds>>,
    pub(super) patterns: HashMap<String, regex::Regex>,
    /// The name and type of the column that the current rule masks.
    own_name: Option<String>,
    pub(super) own_type: Option<CqlType>,
    /// The path of the `json` transform that is being bound.
    pub(super) own_path: Option<Path>,
    /// The size of the values that the current rule's masks hold.
    constant_bytes: usize,
    /// The current rule has been refused for its size, so no more of it is bound.
    pub(super) is_too_large: bool,
    secret: &'a Secret,
    /// The run's start, in milliseconds.
    now: i64,
    files: &'a mut Files<'a>,
}

impl<'a> Binder<'a> {
    pub fn new(secret: &'a Secret, now: i64, files: &'a mut Files<'a>) -> Self {
        Self {
            schema: None,
            findings: Vec::new(),
            reads: Vec::new(),
            names: Vec::new(),
            fingerprint: blake3::Hasher::new(),
            seeds: HashMap::new(),
            patterns: HashMap::new(),
            own_name: None,
            own_type: None,
            own_path: None,
            constant_bytes: 0,
            is_too_large: false,
            secret,
            now,
            files,
        }
    }

    /// Begins the rule for a column, whose name and type may be unknown.
    pub fn start_rule(&mut self, name: Option<String>, ty: Option<CqlType>) {
        self.names.clear();
        self.own_name = name;
        self.own_type = ty;
        self.constant_bytes = 0;
        self.is_too_large = false;
    }

    pub fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.findings.push(finding);
        None
    }

    pub fn accept<T>(&mut self, result: Result<T, Finding>) -> Option<T> {
        result.map_or_else(|finding| self.refuse(finding), Some)
    }

    /// The position and type of the column that `node` names. Without a schema, any name will do.
    pub fn column(&mut self, node: &Node) -> Option<(usize, Option<CqlType>)> {
        let typed = node
            .text()
            .ok_or_else(|| node.error("expected a column's name"));
        let column = self.accept(
            typed.and_then(|text| name::parse(text).map_err(|it| node.error(it.to_string()))),
        )?;
        let Some(schema) = &self.schema else {
            return Some((0, None));
        };
        if let Some(position) = schema.position(&column) {
            return Some((position, Some(schema.columns[position].ty.clone())));
        }
        let hint = suggest::name_hint(
            &column,
            schema.columns.iter().map(|known| known.name.as_str()),
        );
        self.refuse(
            node.error(format!(
                "column `{}` is not in {}",
                name::show(&column),
                schema.name
            ))
            .hint(hint),
        )
    }

    pub(super) fn mask(&mut self, node: &Node, input: Option<CqlType>) -> Option<Mask> {
        if self.is_too_large || self.names.len() >= limits::MAX_MASKS {
            let limit = format!("{} masks", grouped(limits::MAX_MASKS as u64));
            return self.refuse_size(
                node,
                &limit,
                "use fewer; nested masks count, and so does each use of an alias",
            );
        }

        let Some((type_node, typed)) = node.get("type").and_then(|it| Some((it, it.text()?)))
        else {
            return self.refuse(
                node.error("a mask needs a `type`")
                    .hint("write it like this: {type: imitate}"),
            );
        };
        let alias = ALIASES
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(typed));
        let name = alias.map_or(typed, |(_, name)| name);
        let Some(definition) = ALL
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(name))
        else {
            return self.refuse(unknown_mask(type_node, typed));
        };
        let fields = Fields::check(
            node,
            &format!("mask `{}`", definition.name),
            definition.params,
            &mut self.findings,
        )?;
        if let Some(ty) = input.as_ref().filter(|ty| !(definition.takes.test)(ty)) {
            let fitting = ALL
                .iter()
                .filter(|it| (it.takes.test)(ty) && !(it.takes.test)(&CqlType::Duration));
            let fitting: Vec<_> = fitting.map(|it| it.name).chain(["from_fixed"]).collect();
            let message = format!(
                "`{}` takes {}, not {ty}",
                definition.name, definition.takes.words
            );
            return self.refuse(
                type_node
                    .error(message)
                    .hint(format!("for {ty} there are {}", fitting.join(", "))),
            );
        }
        let occurrence = self
            .names
            .iter()
            .filter(|name| **name == definition.name)
            .count();
        self.names.push(definition.name);
        let mask = (definition.bind)(&mut Args {
            binder: self,
            fields,
            definition,
            input,
            occurrence,
        })?;

        if mask
            .extremes
            .iter()
            .any(|value| limits::size_of(value) > limits::MAX_VALUE_BYTES)
        {
            return self.refuse(too_large(node));
        }
        self.hold(node, mask.extremes.iter().map(limits::size_of).sum())?;
        Some(Mask {
            goes_inside: definition.takes.is_single_value(),
            ..mask
        })
    }

    /// Counts memory that the current rule's masks keep for the whole run.
    pub(super) fn hold(&mut self, node: &Node, bytes: usize) -> Option<()> {
        self.constant_bytes += bytes;
        if self.constant_bytes > limits::MAX_CONSTANT_BYTES {
            let limit = format!(
                "{} MiB of fixed values and seed cells",
                limits::MAX_CONSTANT_BYTES >> 20
            );
            return self.refuse_size(node, &limit, "use shorter lists, or fewer");
        }
        Some(())
    }

    /// Aliases can make a short rule very large, so only its first excess is reported.
    fn refuse_size<T>(&mut self, node: &Node, limit: &str, hint: &str) -> Option<T> {
        if self.is_too_large {
            return None;
        }
        self.is_too_large = true;
        self.refuse(
            node.error(format!("a rule has more than the limit of {limit}"))
                .hint(hint),
        )
    }
}

pub(super) fn too_large(node: &Node) -> Finding {
    let limit = limits::MAX_VALUE_BYTES >> 20;
    node.error(format!(
        "this mask can give a value larger than the limit of {limit} MiB"
    ))
    .hint("make its values shorter")
}

fn unknown_mask(node: &Node, typed: &str) -> Finding {
    let instead = match typed.to_lowercase().as_str() {
        "secure_shuffle" => "from_file or from_choices",
        "from_unique" | "imitate_nz_ird" => "imitate_unique",
        "brazilian_cpf" => "imitate",
        "xml" => "replace_regex",
        _ => {
            return node
                .error(format!("unknown mask `{typed}`"))
                .hint(suggest::hint(typed, ALL.iter().map(|it| it.name)));
        }
    };
    node.error(format!("the mask `{typed}` is not supported"))
        .hint(format!("use {instead}"))
}

/// One mask's parameters, and what it needs to bind them.
pub struct Args<'a, 'b> {
    pub(super) binder: &'a mut Binder<'b>,
    fields: Fields<'a>,
    definition: &'static Definition,
    pub(super) input: Option<CqlType>,
    /// How many masks of this kind came before it in the rule.
    occurrence: usize,
}

impl<'a> Deref for Args<'a, '_> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl Args<'_, '_> {
    pub(super) fn refuse<T>(
        &mut self,
        param: &str,
        message: impl Into<String>,
        hint: &str,
    ) -> Option<T> {
        self.binder
            .refuse(self.fields.place(param).error(message).hint(hint))
    }

    /// Refuses settings with which the mask can change no value.
    pub(super) fn refuse_idle<T>(&mut self, param: &str, cause: &str, fix: &str) -> Option<T> {
        let message = format!("`{}` would mask nothing: {cause}", self.definition.name);
        self.refuse(param, message, &format!("{fix}; {KEEP_INSTEAD}"))
    }

    /// For a mask that hands parts of its input to the `inner` masks. One of those must change something.
    pub(super) fn nesting<'m>(
        &mut self,
        inner: impl IntoIterator<Item = &'m Mask>,
    ) -> Option<Nesting> {
        let inner: Vec<&Mask> = inner.into_iter().collect();
        if !inner.iter().any(|mask| mask.effect.can_change()) {
            return self.refuse_idle(
                "type",
                "the masks inside it change no value",
                "give it a mask such as `imitate`",
            );
        }

        Some(Nesting {
            generates: inner.iter().any(|mask| mask.generates),
            copies: inner.iter().map(|mask| mask.copies).fold(1, usize::max),
        })
    }

    /// Whether `node` names the column that the rule masks.
    pub(super) fn is_own_column(&self, node: &Node) -> bool {
        let named = node.text().and_then(|text| name::parse(text).ok());
        named.is_some() && named == self.binder.own_name
    }

    /// The same wherever this mask and seed are used, so that joins hold.
    pub(super) fn key(&self) -> [u8; 32] {
        self.key_for("")
    }

    /// For a generator: two of a kind in one rule must not draw alike.
    pub(super) fn own_key(&self) -> [u8; 32] {
        self.key_for(&self.occurrence.to_string())
    }

    pub(super) fn key_for(&self, subject: &str) -> [u8; 32] {
        self.binder.secret.derive(&[
            "mask",
            self.definition.name,
            self.text("seed").unwrap_or_default(),
            subject,
        ])
    }

    pub(super) fn now(&self) -> i64 {
        self.binder.now
    }

    /// The masks under `masks`, applied to `input`.
    pub(super) fn masks(
        &mut self,
        input: Option<CqlType>,
        target: Option<&CqlType>,
    ) -> Option<Mask> {
        self.binder
            .pipeline(self.fields.place("masks"), input, target)
    }

    /// A column that the mask reads.
    pub(super) fn column(&mut self, node: &Node) -> Option<(usize, Option<CqlType>)> {
        self.binder
            .column(node)
            .inspect(|(position, _)| self.binder.reads.push(*position))
    }

    pub(super) fn read(&mut self, file: &str) -> std::io::Result<Arc<[u8]>> {
        (self.binder.files)(file).inspect(|bytes| {
            _ = self
                .binder
                .fingerprint
                .update(blake3::hash(bytes).as_bytes())
        })
    }
}

/// What a mask takes over from the masks inside it.
pub(super) struct Nesting {
    generates: bool,
    copies: usize,
}

impl Nesting {
    pub fn around(self, mask: Mask) -> Mask {
        Mask {
            generates: self.generates,
            copies: self.copies,
            effect: Effect::Edits,
            ..mask
        }
    }
}

/// A value written in a ruleset. It prints as it was typed, so `00123` and `1.10` lose nothing.
pub fn constant(node: &Node) -> Value {
    let json = |node| literal::print(&constant(node), literal::Style::Json);
    match &node.content {
        _ if node.is_null() => Value::Null,
        Content::Scalar { text, plain } => {
            let readings = [CqlType::VarInt, CqlType::Decimal, CqlType::Boolean]
                .map(|ty| Value::parse(&ty, text));
            let exact = readings
                .into_iter()
                .flatten()
                .find(|value| *plain && value.text() == **text);
            exact.unwrap_or_else(|| Value::Text(text.to_string()))
        }
        Content::List(items) => Value::Json(format!(
            "[{}]",
            items.iter().map(json).collect::<Vec<_>>().join(",")
        )),
        Content::Map(entries) => {
            let member = |(key, value): &'_ (Node, Node)| {
                let value = literal::print(&constant(value), literal::Style::Json);
                format!("{}:{value}", serde_json::Value::from(key.text()))
            };
            Value::Json(format!(
                "{{{}}}",
                entries.iter().map(member).collect::<Vec<_>>().join(",")
            ))
        }
    }
}
