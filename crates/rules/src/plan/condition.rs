//! The tests of `if` and `skip`.

use std::cmp::Ordering;

use cassmask_model::{
    Finding,
    cql::{CqlType, Value},
    row::Cell,
};
use regex::Regex;

use super::operand::Operand;
use crate::{
    masks::{self, Binder, MaskError},
    ruleset::CONDITION,
    yaml::{Fields, Node},
};

type Accepts = fn(Ordering) -> bool;

const COMPARISONS: [(&str, Accepts); 5] = [
    ("equals", Ordering::is_eq),
    ("less_than", Ordering::is_lt),
    ("less_than_or_equal", Ordering::is_le),
    ("greater_than", Ordering::is_gt),
    ("greater_than_or_equal", Ordering::is_ge),
];

pub enum Test {
    Compare(Value, Accepts),
    NotEquals(Value),
    Matches(Regex),
}

impl Test {
    pub fn passes(&self, value: &Value) -> bool {
        match self {
            Self::Compare(constant, accepts) => order(value, constant).is_some_and(accepts),
            Self::NotEquals(constant) => order(value, constant) != Some(Ordering::Equal),
            Self::Matches(regex) => !value.is_null() && regex.is_match(&value.text()),
        }
    }

    /// The entries of `skip`.
    ///
    /// Defaults serve columns of every type, so a default that does not fit is left out.
    pub fn bind_skips(
        binder: &mut Binder<'_>,
        list: &Node,
        ty: Option<&CqlType>,
        are_defaults: bool,
    ) -> Option<Vec<Self>> {
        let mut tests = Vec::new();
        for node in list.items() {
            if let Some(pattern_node) = node.get("matches")
                && let Some(pattern) = pattern_node.text()
            {
                let regex = binder.accept(masks::regex(pattern_node, &anchored(pattern)))?;
                tests.push(Self::Matches(regex));
                continue;
            }

            match typed_constant(node, ty) {
                Ok(constant) => tests.push(Self::Compare(constant, Ordering::is_eq)),
                Err(_) if are_defaults => {}
                Err(finding) => return binder.refuse(finding),
            }
        }
        Some(tests)
    }

    /// The tests that a condition's operators ask for.
    fn of_condition(fields: Fields<'_>, ty: Option<&CqlType>) -> Result<Vec<Self>, Finding> {
        let mut tests = Vec::new();
        for (operator, accepts) in COMPARISONS {
            if let Some(value) = fields.node.get(operator) {
                tests.push(Self::Compare(typed_constant(value, ty)?, accepts));
            }
        }
        if let Some(value) = fields.node.get("not_equals") {
            tests.push(Self::NotEquals(typed_constant(value, ty)?));
        }
        if let Some(pattern) = fields.text("matches") {
            let regex = masks::regex(fields.place("matches"), pattern)?;
            tests.push(Self::Matches(regex));
        }
        if let Some(text) = fields.text("contains") {
            let regex = masks::regex(fields.place("contains"), &regex::escape(text))?;
            tests.push(Self::Matches(regex));
        }

        if tests.is_empty() {
            let hint = "add an operator such as `equals` or `matches`";
            return Err(fields.node.error("the condition tests nothing").hint(hint));
        }
        Ok(tests)
    }
}

/// A pattern under `skip` must match the whole value, unless it has an anchor of its own.
fn anchored(pattern: &str) -> String {
    if pattern.starts_with('^') || pattern.ends_with('$') {
        pattern.to_owned()
    } else {
        format!("^(?:{pattern})$")
    }
}

/// A value of the ruleset, as a column of this type would hold it.
fn typed_constant(node: &Node, ty: Option<&CqlType>) -> Result<Value, Finding> {
    let constant = masks::constant(node);
    let Some(ty) = ty else {
        return Ok(constant);
    };
    if constant.is_blank() && *ty != CqlType::Blob {
        return Ok(constant);
    }

    // Any number can be compared with a numeric column, such as 9.5 with an int.
    if ty.is_number()
        && let Some(number) = constant.number()
    {
        return Ok(Value::Decimal(number));
    }

    let stored = constant
        .encode(ty)
        .and_then(|bytes| Value::decode(ty, bytes.as_deref()));
    stored.map_err(|error| {
        node.error(format!("this value is {error}"))
            .hint("compare the column with a value of its type")
    })
}

fn order(value: &Value, constant: &Value) -> Option<Ordering> {
    match (value, constant) {
        (Value::Null, Value::Null) => Some(Ordering::Equal),
        (Value::Null, _) | (_, Value::Null) => None,
        (Value::Date(a), Value::Date(b))
        | (Value::Time(a), Value::Time(b))
        | (Value::Timestamp(a), Value::Timestamp(b)) => Some(a.cmp(b)),
        (_, Value::Int(_) | Value::Decimal(_)) => Some(value.number()?.cmp(&constant.number()?)),
        _ => Some(value.text().cmp(&constant.text())),
    }
}

pub enum Condition {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Column(Operand, Vec<Test>),
}

impl Condition {
    /// A list of conditions that must all hold.
    pub fn bind_all(binder: &mut Binder<'_>, list: &Node) -> Option<Self> {
        Self::bind_each(binder, list).map(Self::All)
    }

    fn bind_each(binder: &mut Binder<'_>, list: &Node) -> Option<Vec<Self>> {
        if list.items().is_empty() {
            let hint = "write one like {column: plan, equals: staff}";
            return binder.refuse(list.error("there is no condition here").hint(hint));
        }

        // All are bound before any failure counts, so that every mistake is reported.
        let bound: Vec<_> = list
            .items()
            .iter()
            .map(|node| Self::bind(binder, node))
            .collect();
        bound.into_iter().collect()
    }

    fn bind(binder: &mut Binder<'_>, node: &Node) -> Option<Self> {
        if node.entries().is_some_and(|entries| entries.len() == 1) {
            if let Some(list) = node.get("and") {
                return Self::bind_all(binder, list);
            }
            if let Some(list) = node.get("or") {
                return Self::bind_each(binder, list).map(Self::Any);
            }
            if let Some(list) = node.get("not") {
                return Some(Self::Not(Self::bind_all(binder, list)?.into()));
            }
        }

        let fields = Fields::check(node, "a condition", CONDITION, &mut binder.findings)?;
        let column = binder.column(fields.place("column"))?;
        let operand = Operand::bind(binder, column, fields.get("json_path"))?;
        let tests = binder.accept(Test::of_condition(fields, operand.ty()))?;
        Some(Self::Column(operand, tests))
    }

    pub fn holds(&self, cells: &[Cell]) -> Result<bool, MaskError> {
        match self {
            Self::All(conditions) => {
                for condition in conditions {
                    if !condition.holds(cells)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            Self::Any(conditions) => {
                for condition in conditions {
                    if condition.holds(cells)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Self::Not(inner) => Ok(!inner.holds(cells)?),
            Self::Column(operand, tests) => {
                let value = operand.read(cells)?;
                Ok(tests.iter().all(|test| test.passes(&value)))
            }
        }
    }
}
