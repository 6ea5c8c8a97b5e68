//! The objects of one stream. They may refer to each other in circles, so they do so by index.

use std::{iter, sync::Arc};

/// Everything in a stream that has a handle, in the order of the handles.
#[derive(Default)]
pub struct Graph {
    pub(super) entries: Vec<Entry>,
}

pub(super) enum Entry {
    /// Its handle is taken, and its contents are still being read.
    Unfinished,
    Text(String),
    Class(Arc<Class>),
    Array(Vec<Item>),
    Object(Object),
}

/// The content of a field, an array's element, or a piece of custom data.
pub enum Item {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// An index into the graph's entries.
    Handle(usize),
    /// Raw bytes, which stand only in custom data.
    Block(Box<[u8]>),
}

pub struct Class {
    pub name: String,
    pub(super) flags: u8,
    pub(super) fields: Vec<Field>,
    pub(super) parent: Option<Arc<Class>>,
}

pub(super) struct Field {
    /// The JVM's letter for the type, such as `I` for an int.
    pub type_code: u8,
    pub name: String,
}

pub struct Object {
    pub class: Arc<Class>,
    /// What each class wrote, from the topmost ancestor down.
    pub(super) parts: Vec<Part>,
}

pub(super) struct Part {
    pub class: Arc<Class>,
    pub values: Vec<Item>,
    pub custom_data: Vec<Item>,
}

impl Graph {
    pub(super) fn entry(&self, item: &Item) -> Option<&Entry> {
        match item {
            Item::Handle(index) => self.entries.get(*index),
            _ => None,
        }
    }

    pub fn object(&self, item: &Item) -> Option<&Object> {
        match self.entry(item)? {
            Entry::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn text(&self, item: &Item) -> Option<&str> {
        match self.entry(item)? {
            Entry::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Class {
    /// The class itself, and then its ancestors.
    pub(super) fn lineage(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        iter::successors(Some(self), |class| class.parent.as_ref())
    }
}

impl Object {
    pub fn is_a(&self, class_name: &str) -> bool {
        self.class.lineage().any(|class| class.name == class_name)
    }

    pub fn field(&self, name: &str) -> Option<&Item> {
        self.parts.iter().rev().find_map(|part| {
            let mut fields = part.class.fields.iter();
            part.values
                .get(fields.position(|field| field.name == name)?)
        })
    }

    /// What the object's class, or its ancestor, of this name wrote after its fields.
    pub fn custom_data(&self, class_name: &str) -> Option<&[Item]> {
        let mut parts = self.parts.iter();
        let part = parts.find(|part| part.class.name == class_name)?;
        Some(&part.custom_data)
    }
}
