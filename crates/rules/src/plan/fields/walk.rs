//! Takes a cell apart, down to the single values inside collections, UDTs and JSON, and tells each its fate.

use cassmask_model::{
    cql::{CqlType, Value},
    row::Cell,
};

use super::{
    lines::{ColumnFields, Decision, Fate, Position, Uses},
    path::Segment,
};
use crate::{
    leaks::{Hint, Hints},
    masks::{Opened, Step, Target},
};

/// Deeper documents are taken as one text.
const MAX_DEPTH: usize = 128;

/// A single value that is neither null nor empty.
pub(super) struct Leaf<'a> {
    pub value: &'a Value,
    pub fate: Fate,
    pub hint: Hint,
    /// For a key, the path is that of its map or object.
    pub path: &'a [Segment],
    pub is_key: bool,
    pub is_in_json: bool,
    /// The depth of the outermost text below the cell that holds the value as JSON.
    pub quoted_at: Option<usize>,
    column: &'a ColumnFields,
    matched: &'a [usize],
}

impl Leaf<'_> {
    /// The indexes of the exceptions that cover the value.
    pub fn exceptions(&self) -> impl Iterator<Item = usize> {
        let lines = self.matched.iter().map(|index| &self.column.lines[*index]);
        lines.filter_map(|line| match line.decision {
            Decision::Allow(exception) => Some(exception),
            Decision::Rule(_) | Decision::Keep => None,
        })
    }

    /// Whether a `map_keys` mask names the value.
    pub fn is_masked_key(&self) -> bool {
        let lines = self.matched.iter().map(|index| &self.column.lines[*index]);
        let mut steps = lines.flat_map(|line| &line.path);
        steps.any(|step| step.target == Target::Keys)
    }
}

/// One cell, and what the plan did to it.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub cell: &'a Cell,
    pub ty: &'a CqlType,
    pub column: &'a ColumnFields,
    pub uses: Uses<'a>,
    /// The cell has been through the masker.
    pub is_masked: bool,
}

impl<'a> Subject<'a> {
    /// The cell's text, if it is one that is not empty and has no JSON inside. Most cells are, and need no walk.
    #[inline]
    pub fn plain_text(&self) -> Option<&'a [u8]> {
        let bytes = self.cell.whole()?;
        let is_plain = !matches!(bytes.trim_ascii_start(), [] | [b'{' | b'[', ..]);
        (is_plain && matches!(self.ty, CqlType::Text | CqlType::Ascii)).then_some(bytes)
    }
}

/// Holds the buffers that walks reuse.
#[derive(Default)]
pub(super) struct Walker {
    path: Vec<Segment>,
    /// The lines whose paths lead to the value in hand, or to something around it.
    matched: Vec<usize>,
    hints: Hints,
}

impl Walker {
    pub fn walk(&mut self, subject: Subject<'_>, visit: &mut dyn FnMut(&Leaf<'_>)) {
        let at = Position {
            depth: 0,
            key_of: None,
            needs_decision: false,
            is_in_json: false,
            quoted_at: None,
        };
        let mut walk = Walk {
            walker: self,
            subject,
            visit,
        };
        let lines = 0..subject.column.lines.len();

        match decode(subject.cell, subject.ty) {
            Some(value) => walk.enter(&value, lines, at, subject.column.hint),
            None => {
                // Bytes that do not fit their type may still hold an original.
                let pieces = subject.cell.pieces();
                let bytes = pieces.flat_map(|piece| [piece.key, b"\0", piece.value, b"\0"]);
                let value = Value::Blob(bytes.flatten().copied().collect());
                walk.enter(&value, lines, at, subject.column.hint);
            }
        }
    }
}

fn decode(cell: &Cell, ty: &CqlType) -> Option<Value> {
    if let Some(bytes) = cell.whole() {
        return Value::decode(ty, Some(bytes)).ok();
    }

    let bytes = cell.bytes(ty).ok()?;
    Value::decode(ty, bytes.as_deref()).ok()
}

struct Walk<'a, 'b> {
    walker: &'a mut Walker,
    subject: Subject<'b>,
    visit: &'a mut dyn FnMut(&Leaf<'_>),
}

/// A member of a collection, tuple, UDT, array or object.
struct Member {
    key: Option<Value>,
    value: Value,
}

impl<'b> Walk<'_, 'b> {
    /// `lines` are those whose paths have led here.
    fn enter(
        &mut self,
        value: &Value,
        lines: impl Iterator<Item = usize>,
        at: Position,
        hint: Hint,
    ) {
        if value.is_blank() {
            return;
        }

        let matched_around = self.walker.matched.len();
        let mut deeper = Vec::new();
        for index in lines {
            if self.subject.column.lines[index].path.len() == at.depth {
                self.walker.matched.push(index);
            } else {
                deeper.push(index);
            }
        }

        if !self.open(value, &deeper, at, hint) {
            // A column of JSON needs a decision on a text that is no JSON, too.
            let is_expected_open = deeper.iter().any(|index| self.is_keep_line(*index));
            let at = Position {
                needs_decision: at.needs_decision || is_expected_open,
                ..at
            };
            self.visit_leaf(value, at, hint);
        }
        self.walker.matched.truncate(matched_around);
    }

    fn is_keep_line(&self, index: usize) -> bool {
        matches!(self.subject.column.lines[index].decision, Decision::Keep)
    }

    /// Walks the value's members. Returns false if it has none that can be read.
    fn open(&mut self, value: &Value, deeper: &[usize], at: Position, hint: Hint) -> bool {
        if at.depth >= MAX_DEPTH {
            return false;
        }
        if !matches!(value, Value::Text(_) | Value::Blob(_)) {
            return self.walk_members(value, deeper, at, hint);
        }
        let Some(document) = Opened::json_inside(value) else {
            return false;
        };

        let mut at = at;
        if at.depth > 0 {
            at.quoted_at.get_or_insert(at.depth);
        }

        let mut inside = deeper.to_vec();
        inside.retain(|index| self.step(*index, at).opens_text);
        self.walk_members(&document, &inside, at, hint)
    }

    fn step(&self, line: usize, at: Position) -> &'b Step {
        &self.subject.column.lines[line].path[at.depth]
    }

    fn walk_members(&mut self, whole: &Value, deeper: &[usize], at: Position, hint: Hint) -> bool {
        let Some(members) = members_of(whole) else {
            return false;
        };
        let ty = match whole {
            Value::Nested(ty, _) => Some(ty),
            _ => None,
        };
        let has_fields = matches!(ty, Some(CqlType::Udt(_) | CqlType::Tuple(_)));

        let mut key_lines = deeper.to_vec();
        key_lines.retain(|index| self.step(*index, at).target == Target::Keys);
        let has_moved = self.subject.is_masked
            && (!key_lines.is_empty() || matches!(ty, Some(CqlType::Set(_))));
        let inside = Position {
            depth: at.depth + 1,
            needs_decision: at.needs_decision || matches!(ty, None | Some(CqlType::Udt(_))),
            is_in_json: ty.is_none(),
            ..at
        };

        let count = members.len();
        for (index, Member { key, value }) in members.into_iter().enumerate() {
            if let Some(key) = &key
                && !has_fields
            {
                self.enter_key(key, &key_lines, at, hint);
            }

            let name = key.as_ref().map(Value::text);
            let mut lines = deeper.to_vec();
            lines.retain(|line| {
                let step = self.step(*line, at);
                step.is_any() || (!has_moved && step.selects(name.as_deref(), index, count))
            });
            let is_named = lines.iter().any(|line| !self.step(*line, at).is_any());

            let hint = match &key {
                Some(Value::Text(name)) if key_lines.is_empty() => {
                    self.walker.hints.of_member(name, hint)
                }
                _ => hint,
            };
            let segment = match name {
                Some(name) if has_fields || is_named => Segment::Field(name.into_owned()),
                Some(name) if ty.is_none() && key_lines.is_empty() => {
                    Segment::Key(name.into_owned())
                }
                None if has_fields => Segment::Field(index.to_string()),
                Some(_) | None => Segment::Any,
            };

            self.walker.path.push(segment);
            self.enter(&value, lines.into_iter(), inside, hint);
            self.walker.path.pop();
        }
        true
    }

    fn enter_key(&mut self, key: &Value, key_lines: &[usize], around: Position, hint: Hint) {
        let at = Position {
            depth: around.depth + 1,
            key_of: around.key_of.or(Some(around.depth)),
            needs_decision: false,
            ..around
        };
        self.enter(key, key_lines.iter().copied(), at, hint);
    }

    fn visit_leaf(&mut self, value: &Value, at: Position, hint: Hint) {
        // What could not be opened is looked at as the text or the bytes that it is.
        let unopened = match value {
            Value::Json(text) => Some(Value::Text(text.clone())),
            Value::Nested(_, bytes) => Some(Value::Blob(bytes.clone())),
            _ => None,
        };

        let Subject { column, uses, .. } = self.subject;
        let Walker { path, matched, .. } = &*self.walker;
        (self.visit)(&Leaf {
            value: unopened.as_ref().unwrap_or(value),
            fate: column.fate(matched, uses, value, at),
            hint,
            path: &path[..at.key_of.unwrap_or(path.len())],
            is_key: at.key_of.is_some(),
            is_in_json: at.is_in_json,
            quoted_at: at.quoted_at,
            column,
            matched,
        });
    }
}

/// None for a single value, and for one that cannot be taken apart.
fn members_of(whole: &Value) -> Option<Vec<Member>> {
    let opened = Opened::of(whole).ok()??;

    let mut members = Vec::with_capacity(opened.count());
    for index in 0..opened.count() {
        members.push(Member {
            key: opened.key(index).ok()?,
            value: opened.value(index).ok()?,
        });
    }
    Some(members)
}
