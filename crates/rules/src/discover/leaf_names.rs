//! The names of a leaf and of what is around it, and what they suggest together.

use std::collections::HashSet;

use cassmask_model::cql::{TableSchema, Value};

use super::{
    kind::Kind,
    leaves::{Leaf, Step},
    names::Words,
    tally::MAX_LABELS,
    token_tables, values,
};

pub struct LeafNames {
    pub leaf: Words,
    /// The name of the enclosing field or column if that says what it is about, or else the
    /// table's.
    parent: Words,
    pub table: Words,
    pub kind: Option<Kind>,
    /// Some column of the table names a person.
    pub has_owner: bool,
    /// The table has a password, so its rows are people's accounts.
    has_password: bool,
}

impl LeafNames {
    pub fn new(schema: &TableSchema, position: usize, path: &[Step], leaf: &Leaf) -> Self {
        let table = schema.name.table.as_str();
        let mut names = vec![schema.columns[position].name.as_str()];
        names.extend(path.iter().filter_map(|step| step_name(step, leaf)));
        let leaf_words = Words::of(names.pop().unwrap_or_default());

        let mut parent = Words::of(names.last().unwrap_or(&table)).subject();
        if !parent.is_about_people() && !parent.is_about_things() {
            parent = Words::of(table).subject();
        }

        let mut kind = leaf_words.kind();
        if kind.is_none() && names.is_empty() && token_tables::holds_token(schema, position) {
            kind = Some(Kind::Secret);
        }
        if kind.is_none() && path.last() != Some(&Step::Keys) {
            kind = inherited_kind(&leaf_words, &names);
        }

        let mut columns = schema.columns.iter().map(|column| Words::of(&column.name));
        let names_person = |words: Words| {
            let is_login = words.kind().is_some_and(Kind::is_login);
            is_login || words.without_id().is_role()
        };
        Self {
            leaf: leaf_words,
            parent,
            table: Words::of(table).subject(),
            kind,
            has_password: columns.clone().any(|words| words.has("password")),
            has_owner: columns.any(names_person),
        }
    }

    pub fn is_of_things(&self) -> bool {
        self.leaf.is_about_things()
            || (self.parent.is_about_things() && !self.leaf.is_about_people())
    }

    pub fn is_of_people(&self) -> bool {
        let is_in_people = self.parent.is_about_people() || self.has_password;
        !self.is_of_things() && (self.leaf.is_about_people() || is_in_people)
    }

    /// Where a person's device or post is, that person is too.
    pub fn is_of_unowned_things(&self) -> bool {
        self.is_of_things() && !self.has_owner && !self.table.is_about_people()
    }
}

/// `phone.home` holds a phone number and `name.first` a name, but `phone.type` holds neither.
fn inherited_kind(leaf: &Words, enclosing: &[&str]) -> Option<Kind> {
    if leaf.is_harmless() || leaf.is_prose() || leaf.is_coordinate() || leaf.has("province") {
        return None;
    }

    let parent = Words::of(enclosing.last()?);
    if parent.ends_with("name") && leaf.ends_with("first last given family middle full") {
        return Some(Kind::FullName);
    }
    parent.kind()
}

fn step_name<'a>(step: &'a Step, leaf: &Leaf) -> Option<&'a str> {
    match step {
        Step::Field(name) | Step::Entry(name) if name.parse::<usize>().is_err() => Some(name),
        // Keys get a name of their own, because the keys of `phones` are not phones.
        Step::Keys if leaf.ty.is_none() => Some("keyed_by"),
        Step::Keys if holds_labels(leaf) => Some("label"),
        Step::Keys => Some("entry"),
        _ => None,
    }
}

fn holds_labels(leaf: &Leaf) -> bool {
    let distinct: HashSet<_> = leaf.values.iter().map(Value::text).collect();
    distinct.len() <= MAX_LABELS && distinct.iter().all(|text| values::is_label(text))
}
