//! The tests of `if` and `skip`.

use std::cmp::Ordering;

use cassmask_model::{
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

    /// The entries of `skip`. Defaults serve columns of every type, so one that does not fit is just left out.
    pub fn bind_skips(
        binder: &mut Binder<'_>,
        list: &Node,
        ty: Option<&CqlType>,
        are_defaults: bool,
    ) -> Option<Vec<Self>> {
        let mut tests = Vec::new();
        for node in list.items() {
            if let Some((pattern_node, pattern)) =
                node.get("matches").and_then(|it| Some((it, it.text()?)))
            {
                let is_anchored = pattern.starts_with('^') || pattern.ends_with('$');
                let whole = if is_anchored {
                    pattern.to_owned()
                } else {
                    format!("^(?:{pattern})$")
                };
                tests.push(Self::Matches(
                    binder.accept(masks::regex(pattern_node, &whole))?,
                ));
            } else if !are_defaults || literal(node, ty).is_ok() {
                tests.push(Self::Compare(
                    binder.accept(literal(node, ty))?,
                    Ordering::is_eq,
                ));
            }
        }
        Some(tests)
    }
}

/// A value of the ruleset, as a column of this type would hold it.
fn literal(node: &Node, ty: Option<&CqlType>) -> Result<Value, cassmask_model::Finding> {
    let constant = masks::constant(node);
    let Some(ty) = ty.filter(|ty| {
        !(constant.is_blank() && **ty != CqlType::Blob
            || ty.is_number() && constant.number().is_some())
    }) else {
        return Ok(constant
            .number()
            .filter(|_| ty.is_some())
            .map_or(constant, Value::Decimal));
    };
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
            return binder.refuse(
                list.error("there is no condition here")
                    .hint("write one like {column: plan, equals: staff}"),
            );
        }
        let bound: Vec<_> = list
            .items()
            .iter()
            .map(|node| Self::bind(binder, node))
            .collect();
        bound.into_iter().collect()
    }

    fn bind(binder: &mut Binder<'_>, node: &Node) -> Option<Self> {
        let alone = |keyword| {
            node.get(keyword)
                .filter(|_| node.entries().is_some_and(|entries| entries.len() == 1))
        };
        match (alone("and"), alone("or"), alone("not")) {
            (Some(list), ..) => return Self::bind_all(binder, list),
            (_, Some(list), _) => return Self::bind_each(binder, list).map(Self::Any),
            (.., Some(list)) => return Some(Self::Not(Self::bind_all(binder, list)?.into())),
            _ => {}
        }
        let fields = Fields::check(node, "a condition", CONDITION, &mut binder.findings)?;
        let column = binder.column(fields.place("column"))?;
        let operand = Operand::bind(binder, column, fields.get("json_path"))?;
        let mut tests = Vec::new();
        for (operator, accepts) in COMPARISONS {
            if let Some(value) = node.get(operator) {
                tests.push(Test::Compare(
                    binder.accept(literal(value, operand.ty()))?,
                    accepts,
                ));
            }
        }
        if let Some(value) = node.get("not_equals") {
            tests.push(Test::NotEquals(
                binder.accept(literal(value, operand.ty()))?,
            ));
        }
        let patterns = [
            ("matches", fields.text("matches").map(str::to_owned)),
            ("contains", fields.text("contains").map(regex::escape)),
        ];
        for (operator, pattern) in patterns
            .into_iter()
            .filter_map(|(operator, pattern)| Some((operator, pattern?)))
        {
            tests.push(Test::Matches(
                binder.accept(masks::regex(fields.place(operator), &pattern))?,
            ));
        }
        if tests.is_empty() {
            return binder.refuse(
                node.error("the condition tests nothing")
                    .hint("add an operator such as `equals` or `matches`"),
            );
        }
        Some(Self::Column(operand, tests))
    }

    pub fn holds(&self, cells: &[Cell]) -> Result<bool, MaskError> {
        match self {
            Self::All(all) => all
                .iter()
                .try_fold(true, |so_far, it| Ok(so_far && it.holds(cells)?)),
            Self::Any(any) => any
                .iter()
                .try_fold(false, |so_far, it| Ok(so_far || it.holds(cells)?)),
            Self::Not(inner) => Ok(!inner.holds(cells)?),
            Self::Column(operand, tests) => operand
                .read(cells)
                .map(|value| tests.iter().all(|test| test.passes(&value))),
        }
    }
}
