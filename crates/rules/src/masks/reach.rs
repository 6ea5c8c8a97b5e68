//! Which places inside a value a mask reaches, and what it does there.

use super::document::selects;

/// What a mask does at one place. A mask that takes the value as a whole has one reach, with no steps.
#[derive(Debug, Clone)]
pub struct Reach {
    pub path: Vec<Step>,
    pub action: Action,
    /// The names of the masks at this place.
    pub masks: Vec<&'static str>,
    /// The result can hold parts of the input.
    pub reads_input: bool,
    /// The result can hold parts of another column, or of another place in the document.
    pub borrows: bool,
    /// The result depends on more than the value, unless `hash_columns` says otherwise.
    pub generates: bool,
    pub one_to_one: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Replaces,
    Edits,
    Keeps,
    /// A `json` mask opens the value here.
    Opens(OtherPaths),
}

/// What a `json` mask does with the paths that none of its transforms names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherPaths {
    Undecided,
    Mask,
    Keep,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub target: Target,
    /// The step also leads into the JSON that a text or a blob holds.
    pub opens_text: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A key, a field's name, an index, or `*`.
    Member(String),
    /// The keys of a map or object.
    Keys,
}

impl Step {
    pub fn selects(&self, key: Option<&str>, index: usize, count: usize) -> bool {
        match &self.target {
            Target::Member(name) => selects(name, key, index, count),
            Target::Keys => false,
        }
    }

    pub fn is_any(&self) -> bool {
        matches!(&self.target, Target::Member(name) if name == "*")
    }

    pub(super) fn fingerprint(path: &[Self], hasher: &mut blake3::Hasher) {
        for step in path {
            if let Target::Member(name) = &step.target {
                hasher.update(name.as_bytes());
            }
            hasher.update(b"\0");
        }
        hasher.update(b"\n");
    }

    /// Whether this step selects all that the other one does.
    pub fn covers(&self, other: &Self) -> bool {
        self.target == other.target || (self.is_any() && other.target != Target::Keys)
    }
}

/// What is left of `path` below the place that `prefix` leads to. None if it does not lead there.
pub fn below<'a>(path: &'a [Step], prefix: &[Step]) -> Option<&'a [Step]> {
    let (start, rest) = path.split_at_checked(prefix.len())?;
    let mut pairs = start.iter().zip(prefix);
    let leads_there = pairs.all(|(step, other)| step.covers(other));
    leads_there.then_some(rest)
}

impl Reach {
    /// The same reach, seen from the value that `prefix` starts at.
    pub fn under(&self, prefix: &[Step]) -> Self {
        Self {
            path: [prefix, &self.path].concat(),
            ..self.clone()
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.path.is_empty() && !matches!(self.action, Action::Opens(_))
    }
}
