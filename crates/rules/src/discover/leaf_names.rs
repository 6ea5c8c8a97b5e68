//! The names of a leaf and of what is around it, and what they suggest together.

use std::collections::HashSet;

use cassmask_model::cql::{TableSchema, Value};

use super::{
    kind::Kind,
    leaves::{Leaf, Step},
    names::{Topic, Words},
    table_names::TableNames,
    tally::MAX_LABELS,
    token_tables, values,
    vocabulary::{NAMES, PORTRAITS, SHARED_SPACES, SIGNED},
};

pub struct LeafNames<'a> {
    pub leaf: Words,
    pub table: &'a TableNames,
    pub kind: Option<Kind>,
    /// What the nearest name that has a topic is about: the leaf's, a field's or the table's.
    pub topic: Option<Topic>,
    /// The leaf is a latitude, a longitude or the like.
    pub is_coordinate: bool,
    /// The leaf is a whole column, and no part of the key.
    pub is_plain_column: bool,
}

impl<'a> LeafNames<'a> {
    pub fn new(
        schema: &TableSchema,
        table: &'a TableNames,
        position: usize,
        path: &[Step],
        leaf: &Leaf,
    ) -> Self {
        let column = &schema.columns[position];
        let mut names = vec![column.name.as_str()];
        names.extend(path.iter().filter_map(|step| step_name(step, leaf)));
        let leaf_words = Words::of(names.pop().unwrap_or_default());

        let is_bare = names.is_empty() && leaf_words.is("number no num address value");
        let mut kind = leaf_words.kind();
        if is_bare {
            kind = kind_of_rows(&table.subject, &leaf_words).or(kind);
        }
        if kind.is_none() && names.is_empty() && token_tables::holds_token(schema, position) {
            kind = Some(Kind::Secret);
        }
        if kind.is_none() && path.last() != Some(&Step::Keys) {
            kind = inherited_kind(&leaf_words, &names);
        }

        // In `post_code` and `profile_image`, no word names a thing.
        let own_topic = match leaf_words.topic() {
            _ if leaf_words.ends_with("postcode") => None,
            Some(Topic::Thing) if leaf_words.is_picture() => leaf_words.before_picture().topic(),
            topic => topic,
        };
        let enclosing_topic = || Words::of(names.last()?).topic();
        let is_in_location = || {
            names
                .last()
                .is_some_and(|name| Words::of(name).is_location())
        };
        Self {
            is_coordinate: leaf_words.is_coordinate() || (leaf_words.is("x y") && is_in_location()),
            topic: own_topic.or_else(enclosing_topic).or(table.topic),
            leaf: leaf_words,
            table,
            kind,
            is_plain_column: path.is_empty() && !column.is_key(),
        }
    }

    pub fn is_of_things(&self) -> bool {
        self.topic.is_some_and(|topic| topic != Topic::People)
    }

    pub fn is_of_people(&self) -> bool {
        match self.topic {
            Some(topic) => topic == Topic::People,
            None => self.table.is_record_of_person,
        }
    }

    /// Whether the table's rows are people, or belong to people.
    pub fn is_owned(&self) -> bool {
        self.table.has_owner || self.table.is_about_people()
    }

    pub fn is_of_unowned_things(&self) -> bool {
        self.is_of_things() && !self.is_owned()
    }

    /// Whether an address or a position is where no person is. Where a person's device or post is,
    /// that person is too, but a shop is not its owner's home.
    pub fn is_public_place(&self) -> bool {
        let is_site = matches!(self.topic, Some(Topic::Site | Topic::Catalogue));
        self.is_of_unowned_things() || (is_site && !self.table.is_record_of_person)
    }

    /// Whether the leaf is a column of a table such as `reviews`, and about nothing else.
    fn is_signed(&self) -> bool {
        self.table.subject.ends_with(SIGNED) && self.topic == self.table.topic
    }

    pub fn is_name_of_person(&self) -> bool {
        if !self.leaf.is_name() {
            return false;
        }
        let is_plain = self.leaf.is(NAMES);
        if self.leaf.has("by") || (is_plain && self.is_signed()) {
            return true;
        }
        match self.topic {
            Some(Topic::People) => {
                is_plain || self.leaf.topic().is_some() || self.table.is_record_of_person
            }
            Some(_) => false,
            None => self.table.is_record_of_person || (is_plain && self.table.has_particulars),
        }
    }

    pub fn is_picture_of_person(&self) -> bool {
        let name = &self.leaf;
        let is_of_group = self.table.subject.ends_with(SHARED_SPACES)
            || self.topic == Some(Topic::Site)
            || name.before_picture().topic().is_some();
        let is_portrait =
            (name.has(PORTRAITS) && !is_of_group) || (name.is("picture pic") && self.is_signed());
        let leads_to_it = !name.is_harmless() || name.ends_with("path");
        name.is_picture() && leads_to_it && (is_portrait || self.is_of_people())
    }
}

/// `phones.number` is a phone number, and `emails.address` no street.
fn kind_of_rows(subject: &Words, leaf: &Words) -> Option<Kind> {
    let is_number = leaf.is("number no num");
    match subject.kind() {
        None if is_number && subject.ends_with("card") => Some(Kind::Card),
        None if is_number && subject.ends_with("account") => Some(Kind::Account),
        Some(Kind::Handle) => None,
        kind => kind,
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
