//! The fields that a column's type declares, and that no line of the ruleset decides.

use cassmask_model::cql::CqlType;

use super::lines::{Decision, Line};
use crate::masks::{Action, OtherPaths, Step, Target};

/// A part of a type that passes unmasked, though nothing says so.
pub(super) struct Unnamed {
    pub path: Vec<Step>,
    /// The part is a UDT's field, or lies in one.
    pub needs_decision: bool,
}

pub(super) fn unnamed(ty: &CqlType, lines: &[Line]) -> Vec<Unnamed> {
    let mut deciding: Vec<&Line> = lines.iter().collect();
    deciding.retain(|line| !matches!(line.decision, Decision::Allow(_)));

    let mut found = Vec::new();
    descend(ty, &deciding, &mut Vec::new(), false, &mut found);
    found
}

fn descend(
    ty: &CqlType,
    lines: &[&Line],
    path: &mut Vec<Step>,
    needs_decision: bool,
    found: &mut Vec<Unnamed>,
) {
    let (here, deeper): (Vec<&Line>, Vec<&Line>) =
        lines.iter().partition(|line| line.path.len() == path.len());
    if here.iter().any(|line| decides_all_below(line)) {
        return;
    }

    let members = members(ty);
    if members.is_empty() {
        // The paths of JSON inside a text are known only from the rows.
        if deeper.is_empty() {
            found.push(Unnamed {
                path: path.clone(),
                needs_decision,
            });
        }
        return;
    }

    let count = members.len();
    let needs_decision = needs_decision || matches!(ty, CqlType::Udt(_));
    for (index, (name, member_type)) in members.into_iter().enumerate() {
        let mut below = deeper.clone();
        below.retain(|line| {
            let step = &line.path[path.len()];
            match ty {
                CqlType::Udt(_) => step.selects(Some(&name), index, count),
                CqlType::Tuple(_) => step.selects(None, index, count),
                _ => step.is_any(),
            }
        });

        path.push(Step {
            target: Target::Member(name),
            opens_text: false,
        });
        descend(member_type, &below, path, needs_decision, found);
        path.pop();
    }
}

fn decides_all_below(line: &Line) -> bool {
    match &line.decision {
        Decision::Rule(rule) => rule.action != Action::Opens(OtherPaths::Undecided),
        Decision::Keep => true,
        Decision::Allow(_) => false,
    }
}

/// Each field with its name, or `*` for all elements.
fn members(ty: &CqlType) -> Vec<(String, &CqlType)> {
    match ty {
        CqlType::Udt(udt) => {
            let fields = udt.fields.iter();
            fields.map(|(name, ty)| (name.clone(), ty)).collect()
        }
        CqlType::Tuple(fields) => {
            let fields = fields.iter().enumerate();
            fields.map(|(index, ty)| (index.to_string(), ty)).collect()
        }
        CqlType::List(element)
        | CqlType::Set(element)
        | CqlType::Map(_, element)
        | CqlType::Vector(element, _) => vec![("*".into(), element)],
        _ => Vec::new(),
    }
}

/// Whether a value of this type can hold an original.
pub(super) fn is_searchable(ty: &CqlType) -> bool {
    use CqlType as T;
    match ty {
        T::Text | T::Ascii | T::Blob | T::Unsupported(_) => true,
        T::BigInt | T::VarInt | T::Decimal | T::Uuid | T::TimeUuid | T::Inet => true,
        T::Map(key, value) => is_searchable(key) || is_searchable(value),
        _ => members(ty).iter().any(|(_, ty)| is_searchable(ty)),
    }
}

/// Whether the type, or one inside it, passes the test.
pub(super) fn contains(ty: &CqlType, test: &dyn Fn(&CqlType) -> bool) -> bool {
    test(ty) || contains_below(ty, test)
}

pub(super) fn contains_below(ty: &CqlType, test: &dyn Fn(&CqlType) -> bool) -> bool {
    members(ty).iter().any(|(_, ty)| contains(ty, test))
}
