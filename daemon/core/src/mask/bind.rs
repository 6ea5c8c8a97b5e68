//! Turns a ruleset's masks into `Mask`s, and reports every mistake in them.

use std::{collections::HashMap, ops::Deref, sync::Arc};

use cassmask_schemas::Finding;

use super::{ALL, Definition, Mask, seeds::Seeds};
use crate::{
    cql::{CqlType, TableSchema, Value, key, literal, name},
    secret::Secret,
    suggest,
    yaml::{Content, Fields, Node},
};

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
    secret: &'a Secret,
    /// The run's start, in milliseconds.
    now: i64,
    files: &'a mut Files<'a>,
}

impl<'a> Binder<'a> {
    pub fn new(secret: &'a Secret, now: i64, files: &'a mut Files<'a>) -> Self {
        let (findings, reads, names, seeds) = Default::default();
        Self { schema: None, findings, reads, names, fingerprint: blake3::Hasher::new(), seeds, secret, now, files }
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
        let typed = node.text().ok_or_else(|| node.error("expected a column's name"));
        let column = self.accept(typed.and_then(|text| name::parse(text).map_err(|it| node.error(it.to_string()))))?;
        let Some(schema) = &self.schema else { return Some((0, None)) };
        if let Some(position) = schema.position(&column) {
            return Some((position, Some(schema.columns[position].ty.clone())));
        }
        let hint = suggest::name_hint(&column, schema.columns.iter().map(|known| known.name.as_str()));
        self.refuse(node.error(format!("column `{}` is not in {}", name::show(&column), schema.name)).hint(hint))
    }

    /// Binds a series of masks from `input` to `target`, either of which may be unknown.
    pub fn pipeline(&mut self, node: &Node, mut input: Option<CqlType>, target: Option<&CqlType>) -> Option<Mask> {
        let nodes = node.series(&["type"]);
        let Some(last) = nodes.last() else {
            return self
                .refuse(node.error("`masks` is empty").hint("to leave a column as it is, list it under `keep`"));
        };
        let mut masks = Vec::new();
        for node in &nodes {
            let mask = self.mask(node, input.clone());
            input = mask.as_ref().and_then(|mask| mask.yields.clone().unwrap_or(input));
            masks.push(mask);
        }
        let masks: Vec<Mask> = masks.into_iter().collect::<Option<_>>()?;
        let extremes = masks.iter().rfind(|mask| !mask.keeps).map(|mask| mask.extremes.clone()).unwrap_or_default();
        if let Some(target) = target {
            self.check_fit(last, input.as_ref(), &extremes, target)?;
        }
        Some(Mask {
            yields: Some(input),
            extremes,
            one_to_one: masks.iter().all(|mask| mask.one_to_one),
            generates: masks.iter().any(|mask| mask.generates),
            keeps: masks.iter().all(|mask| mask.keeps),
            ..Mask::new(move |value, context| masks.iter().try_fold(value, |value, mask| mask.apply(value, context)))
        })
    }

    fn check_fit(&mut self, node: &Node, output: Option<&CqlType>, extremes: &[Value], target: &CqlType) -> Option<()> {
        // Text may spell anything; only the run can tell.
        let typical = output.filter(|ty| !ty.is_text() && *ty != target && extremes.is_empty());
        let typical = typical.and_then(|ty| Value::decode(ty, Some(&key::filler(ty, 1)?.1)).ok());
        let Some(error) = extremes.iter().chain(&typical).find_map(|value| value.encode(target).err()) else {
            return Some(());
        };
        let mask = node.get("type").and_then(Node::text).unwrap_or_default();
        let hint = if target.is_nested() {
            "give JSON of the same shape, or use the `json` mask to reach inside".into()
        } else {
            format!("change its parameters so that all it gives fits {target}, or use another mask")
        };
        self.refuse(node.error(format!("`{mask}` can give a value that is {error}")).hint(hint))
    }

    pub(super) fn mask(&mut self, node: &Node, input: Option<CqlType>) -> Option<Mask> {
        let Some((type_node, typed)) = node.get("type").and_then(|it| Some((it, it.text()?))) else {
            return self.refuse(node.error("a mask needs a `type`").hint("write it like this: {type: imitate}"));
        };
        let Some(definition) = ALL.iter().find(|known| known.name.eq_ignore_ascii_case(typed)) else {
            return self.refuse(unknown_mask(type_node, typed));
        };
        let fields =
            Fields::check(node, &format!("mask `{}`", definition.name), definition.params, &mut self.findings)?;
        if let Some(ty) = input.as_ref().filter(|ty| !(definition.takes.test)(ty)) {
            let fitting = ALL.iter().filter(|it| (it.takes.test)(ty) && !(it.takes.test)(&CqlType::Duration));
            let fitting: Vec<_> = fitting.map(|it| it.name).chain(["from_fixed"]).collect();
            let message = format!("`{}` takes {}, not {ty}", definition.name, definition.takes.words);
            return self.refuse(type_node.error(message).hint(format!("for {ty} there are {}", fitting.join(", "))));
        }
        let occurrence = self.names.iter().filter(|name| **name == definition.name).count();
        self.names.push(definition.name);
        (definition.bind)(&mut Args { binder: self, fields, definition, input, occurrence })
    }
}

fn unknown_mask(node: &Node, typed: &str) -> Finding {
    let instead = match typed.to_lowercase().as_str() {
        "secure_shuffle" => "from_file or from_choices",
        "from_unique" | "from_unique_imitate" | "imitate_nz_ird" => "imitate_unique",
        "substitute" | "brazilian_cpf" => "imitate",
        "xml" => "replace_regex",
        _ => {
            return node
                .error(format!("unknown mask `{typed}`"))
                .hint(suggest::hint(typed, ALL.iter().map(|it| it.name)));
        }
    };
    node.error(format!("the mask `{typed}` is not supported")).hint(format!("use {instead}"))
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
    pub(super) fn refuse<T>(&mut self, param: &str, message: impl Into<String>, hint: &str) -> Option<T> {
        self.binder.refuse(self.fields.place(param).error(message).hint(hint))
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
        self.binder.secret.derive(&["mask", self.definition.name, self.text("seed").unwrap_or_default(), subject])
    }

    pub(super) fn now(&self) -> i64 {
        self.binder.now
    }

    /// The masks under `masks`, applied to `input`.
    pub(super) fn masks(&mut self, input: Option<CqlType>, target: Option<&CqlType>) -> Option<Mask> {
        self.binder.pipeline(self.fields.place("masks"), input, target)
    }

    /// A column that the mask reads.
    pub(super) fn column(&mut self, node: &Node) -> Option<(usize, Option<CqlType>)> {
        self.binder.column(node).inspect(|(position, _)| self.binder.reads.push(*position))
    }

    pub(super) fn read(&mut self, file: &str) -> std::io::Result<Arc<[u8]>> {
        (self.binder.files)(file).inspect(|bytes| _ = self.binder.fingerprint.update(blake3::hash(bytes).as_bytes()))
    }
}

/// A value written in a ruleset. It prints as it was typed, so `00123` and `1.10` lose nothing.
pub fn constant(node: &Node) -> Value {
    let json = |node| literal::print(&constant(node), literal::Style::Json);
    match &node.content {
        _ if node.is_null() => Value::Null,
        Content::Scalar { text, plain } => {
            let readings = [CqlType::VarInt, CqlType::Decimal, CqlType::Boolean].map(|ty| Value::parse(&ty, text));
            let exact = readings.into_iter().flatten().find(|value| *plain && value.text() == **text);
            exact.unwrap_or_else(|| Value::Text(text.to_string()))
        }
        Content::List(items) => Value::Json(format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(","))),
        Content::Map(entries) => {
            let member = |(key, value): &'_ (Node, Node)| {
                let value = literal::print(&constant(value), literal::Style::Json);
                format!("{}:{value}", serde_json::Value::from(key.text()))
            };
            Value::Json(format!("{{{}}}", entries.iter().map(member).collect::<Vec<_>>().join(",")))
        }
    }
}

pub fn regex(node: &Node, pattern: &str) -> Result<regex::Regex, Finding> {
    regex::RegexBuilder::new(pattern).size_limit(8 << 20).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        node.error(format!("invalid regular expression: {cause}"))
            .hint("the syntax is that of Rust's regex crate: like Python's, without look-around and backreferences")
    })
}
