//! Replaces each `$ref` by what it names in a library.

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
        let (mut imported, mut findings) = (Vec::new(), Vec::new());
        for node in imports {
            match read(node, files) {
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
        let content = match (&node.content, node.get("$ref")) {
            (Content::Scalar { .. }, _) => return Ok(node.clone()),
            (Content::List(items), _) => Content::List(
                items
                    .iter()
                    .map(|item| self.expand(item, within, depth + 1))
                    .collect::<Result<_, _>>()?,
            ),
            (Content::Map(entries), reference) => {
                let mut own = Vec::new();
                for (key, value) in entries.iter().filter(|(key, _)| key.text() != Some("$ref")) {
                    own.push((key.clone(), self.expand(value, within, depth + 1)?));
                }
                if let Some(reference) = reference {
                    let (library, target) = self.resolve(reference, within)?;
                    let target = self.expand(&target, Some(library), depth + 1)?;
                    if own.is_empty() {
                        return Ok(target);
                    }
                    own.extend(beside(node, reference, target)?);
                }
                Content::Map(own.into())
            }
        };
        Node::new(node.place.clone(), content)
    }

    fn resolve(&self, reference: &Node, within: Option<usize>) -> Result<(usize, Node), Finding> {
        let Some((name, path)) = reference.text().and_then(|text| text.split_once('#')) else {
            return Err(reference
                .error("`$ref` cannot be read")
                .hint("write it in quotes: \"library#section/key\""));
        };
        let named = self.imported.iter().position(|(known, _)| known == name);
        let Some(library) = within.filter(|_| name.is_empty()).or(named) else {
            return Err(reference
                .error(format!("the library `{name}` is not imported"))
                .hint("list it under `imports`"));
        };
        let mut node = &self.imported[library].1;
        for step in path.split('/').filter(|step| !step.is_empty()) {
            let by_index = || node.list()?.get(step.parse::<usize>().ok()?);
            node = node.get(step).or_else(by_index).ok_or_else(|| {
                let keys = node
                    .entries()
                    .unwrap_or_default()
                    .iter()
                    .filter_map(|(key, _)| key.text());
                let library = &self.imported[library].0;
                reference
                    .error(format!(
                        "`{library}` has no `{step}` on the way to `{path}`"
                    ))
                    .hint(suggest::hint(step, keys))
            })?;
        }
        Ok((library, node.clone()))
    }
}

/// The entries that a reference adds to the map that it stands in.
fn beside(map: &Node, reference: &Node, target: Node) -> Result<Vec<(Node, Node)>, Finding> {
    let is_masks =
        target.list().is_some() || (target.get("type").is_some() && map.get("column").is_some());
    let entries = match target.entries() {
        Some(entries) if !is_masks => entries.to_vec(),
        _ => vec![(
            Node::new(
                reference.place.clone(),
                Content::Scalar {
                    text: "masks".into(),
                    plain: true,
                },
            )?,
            target,
        )],
    };
    match entries
        .iter()
        .filter_map(|(key, _)| key.text())
        .find(|key| *key != "doc" && map.get(key).is_some())
    {
        Some(key) => Err(reference
            .error(format!("`{key}` is both here and in what `$ref` names"))
            .hint("a reference cannot be overridden; use an anchor and `<<` for that")),
        None => Ok(entries),
    }
}

fn read(node: &Node, files: &mut Files<'_>) -> Result<(String, Node), Finding> {
    let name = node
        .text()
        .ok_or_else(|| node.error("an import is a name, like `company/people`"))?;
    for path in ["", "libraries/"]
        .iter()
        .flat_map(|folder| ["yaml", "yml"].map(|end| format!("{folder}{name}.{end}")))
    {
        let library = match files(&path) {
            Ok(bytes) => yaml::parse(&path, &bytes)?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Err(error) => return Err(node.error(format!("cannot read {path}: {error}"))),
        };
        return match library.get("imports") {
            Some(imports) => Err(imports
                .error("a library cannot import")
                .hint("import both from the ruleset")),
            None => Ok((name.to_owned(), library)),
        };
    }
    let hint = format!("save it as {name}.yaml beside the ruleset, or under libraries/");
    Err(node
        .error(format!("the library `{name}` is not found"))
        .hint(hint))
}
