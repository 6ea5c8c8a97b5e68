//! What is known, and which mistakes were found, while a ruleset's masks are bound.

use std::{collections::HashMap, io, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{CqlType, TableSchema, name},
    secret::Secret,
    suggest,
};
use regex::Regex;

use super::{Path, Step, carried::Carried, limits, seeds::Seeds};
use crate::yaml::Node;

pub(super) const KEEP_INSTEAD: &str =
    "to leave a column as it is, remove its rule and list it under `keep`";

/// Reads a file that a ruleset names, relative to the ruleset.
pub type Files<'a> = dyn FnMut(&str) -> io::Result<Arc<[u8]>> + 'a;

/// A method that returns None has recorded the cause in `findings`.
pub struct Binder<'a> {
    /// None when a ruleset is checked without a cluster.
    pub schema: Option<Arc<TableSchema>>,
    pub findings: Vec<Finding>,
    /// The columns that the current rule reads.
    pub(crate) reads: Vec<usize>,
    /// The current rule's masks.
    pub(crate) names: Vec<&'static str>,
    /// What the input of the mask being bound carries.
    pub(super) given: Carried,
    /// The columns whose values the current rule gives to `digest` as it finds them.
    pub(crate) digested: Vec<usize>,
    /// How many masks have been bound that copy from another column or place.
    pub(super) borrowings: usize,
    /// How many of the current table's rules have been bound.
    pub(crate) rule_count: usize,
    /// The paths under the current table's `keep`, each with the name of its column.
    pub(crate) kept_paths: Vec<(String, Vec<Step>)>,
    /// The way from the column to the value that the mask being bound is given.
    pub(super) place: Vec<Step>,
    /// Covers the current table's rules, and the files that they read.
    pub(crate) fingerprint: blake3::Hasher,
    /// The seed files that have been parsed, by file, column and filter column.
    pub(super) seeds: HashMap<[String; 3], Arc<Seeds>>,
    pub(super) patterns: HashMap<String, Regex>,
    /// The name and type of the column that the current rule masks.
    pub(super) column_name: Option<String>,
    pub(super) column_type: Option<CqlType>,
    /// The path of the `json` transform that is being bound.
    pub(super) transform_path: Option<Path>,
    /// The mask being bound works on the text inside a blob.
    pub(super) is_in_blob: bool,
    /// The size of the values that the current rule's masks hold.
    constant_bytes: usize,
    /// The current rule has been refused for its size, so no more of it is bound.
    pub(super) is_too_large: bool,
    pub(super) secret: &'a Secret,
    /// The run's start, in milliseconds.
    pub(super) now: i64,
    files: &'a mut Files<'a>,
}

impl<'a> Binder<'a> {
    pub fn new(secret: &'a Secret, now: i64, files: &'a mut Files<'a>) -> Self {
        Self {
            schema: None,
            findings: Vec::new(),
            reads: Vec::new(),
            names: Vec::new(),
            given: Carried::default(),
            digested: Vec::new(),
            borrowings: 0,
            rule_count: 0,
            kept_paths: Vec::new(),
            place: Vec::new(),
            fingerprint: blake3::Hasher::new(),
            seeds: HashMap::new(),
            patterns: HashMap::new(),
            column_name: None,
            column_type: None,
            transform_path: None,
            is_in_blob: false,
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
        self.digested.clear();
        self.column_name = name;
        self.column_type = ty;
        self.constant_bytes = 0;
        self.is_too_large = false;
    }

    /// The number of the table's next rule.
    pub(crate) fn number_rule(&mut self) -> usize {
        self.rule_count += 1;
        self.rule_count - 1
    }

    pub fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.findings.push(finding);
        None
    }

    pub fn accept<T>(&mut self, result: Result<T, Finding>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(finding) => self.refuse(finding),
        }
    }

    /// The position and type of the column that `node` names. Without a schema, any name will do.
    pub fn column(&mut self, node: &Node) -> Option<(usize, Option<CqlType>)> {
        let column = self.accept(parse_column_name(node))?;
        self.column_named(&column, node)
    }

    /// Likewise, for a name that is only a part of `node`.
    pub(crate) fn column_named(
        &mut self,
        column: &str,
        node: &Node,
    ) -> Option<(usize, Option<CqlType>)> {
        let Some(schema) = &self.schema else {
            return Some((0, None));
        };
        if let Some(position) = schema.position(column) {
            let ty = schema.columns[position].ty.clone();
            return Some((position, Some(ty)));
        }

        let known_names = schema.columns.iter().map(|known| known.name.as_str());
        let hint = suggest::name_hint(column, known_names);
        let message = format!("column `{}` is not in {}", name::show(column), schema.name);
        self.refuse(node.error(message).hint(hint))
    }

    /// Whether the node names a column that the table had, and has dropped. That gets a warning,
    /// since a rule or a line under `keep` for it has nothing left to decide.
    pub fn warn_if_dropped(&mut self, node: &Node) -> bool {
        parse_column_name(node).is_ok_and(|column| self.warn_if_named_dropped(&column, node))
    }

    pub fn warn_if_named_dropped(&mut self, column: &str, node: &Node) -> bool {
        let Some(schema) = &self.schema else {
            return false;
        };
        let was_dropped = schema.dropped.iter().any(|(name, _)| name == column);
        if !was_dropped || schema.position(column).is_some() {
            return false;
        }

        let column = name::show(column);
        let message = format!("column `{column}` has been dropped from {}", schema.name);
        let warning = Finding::warning(message).at(&node.place);
        self.findings
            .push(warning.hint("remove it from the ruleset"));
        true
    }

    /// Reads a file beside the ruleset. The table's fingerprint covers the file from then on.
    pub(super) fn read_file(&mut self, file: &str) -> io::Result<Arc<[u8]>> {
        let bytes = (self.files)(file)?;
        self.fingerprint.update(blake3::hash(&bytes).as_bytes());
        Ok(bytes)
    }

    /// Counts memory that the current rule's masks keep for the whole run.
    pub(super) fn count_memory(&mut self, node: &Node, bytes: usize) -> Option<()> {
        self.constant_bytes += bytes;
        if self.constant_bytes <= limits::MAX_CONSTANT_BYTES {
            return Some(());
        }

        let mebibytes = limits::MAX_CONSTANT_BYTES >> 20;
        let limit = format!("{mebibytes} MiB of fixed values and seed cells");
        self.refuse_size(node, &limit, "use shorter lists, or fewer")
    }

    pub(super) fn refuse_large_value<T>(&mut self, mask: &Node) -> Option<T> {
        let limit = limits::MAX_VALUE_BYTES >> 20;
        let message = format!("this mask can give a value larger than the limit of {limit} MiB");
        self.refuse(mask.error(message).hint("make its values shorter"))
    }

    /// Aliases can make a short rule very large, so only its first excess is reported.
    pub(super) fn refuse_size<T>(&mut self, node: &Node, limit: &str, hint: &str) -> Option<T> {
        if self.is_too_large {
            return None;
        }
        self.is_too_large = true;

        let message = format!("a rule has more than the limit of {limit}");
        self.refuse(node.error(message).hint(hint))
    }
}

fn parse_column_name(node: &Node) -> Result<String, Finding> {
    let Some(typed) = node.text() else {
        return Err(node.error("expected a column's name"));
    };
    name::parse(typed).map_err(|error| node.error(error.to_string()))
}
