//! Replaces each `$ref` by what it names in a library.

use std::io::ErrorKind;

use cassmask_model::{Finding, suggest};

use crate::{
    masks::Files,
    yaml::{self, Content, Node},
};

/// Bounds the work that references to references can cause.
const MAX_STEPS: usize = 4 * yaml::MAX_NODES;

pub struct Libraries {
    imported: Vec<(String, Node)>,
    steps: usize,
}

impl Libraries {
    pub fn import(imports: &[Node], files: &mut Files<'_>) -> Result<Self, Vec<Finding>> {
        let mut imported = Vec::new();
        let mut findings = Vec::new();
        for node in imports {
            match read_library(node, files) {
                Ok(library) => imported.push(library),
                Err(finding) => findings.push(finding),
            }
        }

        if findings.is_empty() {
            Ok(Self { imported, steps: 0 })
        } else {
            Err(findings)
        }
    }

    /// `within` is the library that `node` stands in, if any.
    pub fn expand(
        &mut self,
        node: &Node,
        within: Option<usize>,
        depth: usize,
    ) -> Result<Node, Finding> {
        self.steps += 1;
        if depth > yaml::MAX_DEPTH || self.steps > MAX_STEPS {
            return Err(node
                .error("`$ref` leads too deep, or in a circle")
                .hint("a definition cannot refer to itself"));
        }

        let content = match &node.content {
            Content::Scalar { .. } => return Ok(node.clone()),
            Content::List(items) => {
                let expanded = items
                    .iter()
                    .map(|item| self.expand(item, within, depth + 1));
                Content::List(expanded.collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => {
                let mut expanded = Vec::new();
                for (key, value) in entries.iter().filter(|(key, _)| key.text() != Some("$ref")) {
                    expanded.push((key.clone(), self.expand(value, within, depth + 1)?));
                }

                if let Some(reference) = node.get("$ref") {
                    let (library, target) = self.resolve(reference, within)?;
                    let target = self.expand(&target, Some(library), depth + 1)?;
                    if expanded.is_empty() {
                        return Ok(target);
                    }
                    expanded.extend(added_entries(node, reference, target)?);
                }
                Content::Map(expanded.into())
            }
        };
        Node::new(node.place.clone(), content)
    }

    /// The index of the library that a reference names, and the node there.
    fn resolve(&self, reference: &Node, within: Option<usize>) -> Result<(usize, Node), Finding> {
        let Some((name, path)) = reference.text().and_then(|text| text.split_once('#')) else {
            let finding = reference.error("`$ref` cannot be read");
            return Err(finding.hint("write it in quotes: \"library#section/key\""));
        };

        let library = match within {
            Some(library) if name.is_empty() => Some(library),
            _ => self.imported.iter().position(|(known, _)| known == name),
        };
        let Some(library) = library else {
            let finding = reference.error(format!("the library `{name}` is not imported"));
            return Err(finding.hint("list it under `imports`"));
        };

        let (library_name, root) = &self.imported[library];
        let mut node = root;
        for step in path.split('/').filter(|step| !step.is_empty()) {
            let by_index = || node.list()?.get(step.parse::<usize>().ok()?);
            let Some(child) = node.get(step).or_else(by_index) else {
                let message = format!("`{library_name}` has no `{step}` on the way to `{path}`");
                let hint = suggest::hint(step, keys(node.entries().unwrap_or_default()));
                return Err(reference.error(message).hint(hint));
            };
            node = child;
        }
        Ok((library, node.clone()))
    }
}

fn keys(entries: &[(Node, Node)]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(|(key, _)| key.text())
}

/// The entries that a reference adds to the map that it stands in.
fn added_entries(map: &Node, reference: &Node, target: Node) -> Result<Vec<(Node, Node)>, Finding> {
    let is_mask_for_rule = target.get("type").is_some() && map.get("column").is_some();
    let entries = match target.entries() {
        Some(entries) if !is_mask_for_rule => entries.to_vec(),
        _ => {
            let key = Content::Scalar {
                text: "masks".into(),
                plain: true,
            };
            vec![(Node::new(reference.place.clone(), key)?, target)]
        }
    };

    if let Some(key) = keys(&entries).find(|key| *key != "doc" && map.get(key).is_some()) {
        let message = format!("`{key}` is both here and in what `$ref` names");
        let hint = "a reference cannot be overridden; use an anchor and `<<` for that";
        return Err(reference.error(message).hint(hint));
    }
    Ok(entries)
}

/// The name and the tree of the library that an entry of `imports` names.
fn read_library(import: &Node, files: &mut Files<'_>) -> Result<(String, Node), Finding> {
    let Some(name) = import.text() else {
        return Err(import.error("an import is a name, like `company/people`"));
    };

    let paths = [
        format!("{name}.yaml"),
        format!("{name}.yml"),
        format!("libraries/{name}.yaml"),
        format!("libraries/{name}.yml"),
    ];
    for path in paths {
        let library = match files(&path) {
            Ok(bytes) => yaml::parse(&path, &bytes)?,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => return Err(import.error(format!("cannot read {path}: {error}"))),
        };

        if let Some(imports) = library.get("imports") {
            let finding = imports.error("a library cannot import");
            return Err(finding.hint("import both from the ruleset"));
        }
        return Ok((name.to_owned(), library));
    }

    let hint = format!("save it as {name}.yaml beside the ruleset, or under libraries/");
    Err(import
        .error(format!("the library `{name}` is not found"))
        .hint(hint))
}
