//! What an attribute or an operation gave, without the classes that held it.

use super::{
    Graph, Item, Malformed, Object,
    graph::Entry,
    limits::{Budget, deeper},
};

const TABULAR_DATA: &str = "javax.management.openmbean.TabularDataSupport";

/// Classes that stand for what one of their fields holds.
const WRAPPERS: [(&str, &str); 7] = [
    ("java.lang.Boolean", "value"),
    ("java.lang.Number", "value"),
    ("java.util.Arrays$ArrayList", "a"),
    ("java.util.Collections$UnmodifiableCollection", "c"),
    ("java.util.Collections$UnmodifiableMap", "m"),
    (
        "javax.management.openmbean.CompositeDataSupport",
        "contents",
    ),
    (TABULAR_DATA, "dataMap"),
];

/// Classes whose custom data holds their elements.
const LISTS: [&str; 4] = [
    "java.util.ArrayList",
    "java.util.LinkedList",
    "java.util.HashSet",
    "java.util.Collections$EmptyList",
];

/// Classes whose custom data holds keys and values in turn.
const MAPS: [&str; 4] = [
    "java.util.HashMap",
    "java.util.TreeMap",
    CONCURRENT_MAP,
    "java.util.Collections$EmptyMap",
];
const CONCURRENT_MAP: &str = "java.util.concurrent.ConcurrentHashMap";

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    /// An array or a collection, or the rows of a TabularData.
    List(Vec<Value>),
    /// A map, or the items of a CompositeData.
    Map(Vec<(Value, Value)>),
    /// An object of some other class, by that class's name.
    Other(String),
}

impl Value {
    pub(crate) fn of(graph: &Graph, root: &Item) -> Result<Self, Malformed> {
        let budget = Budget::default();
        Converter { graph, budget }.item(root, 0)
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        match self {
            Self::List(elements) => Some(elements),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[(Self, Self)]> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// What a map holds under a text.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let mut entries = self.as_map()?.iter();
        let (_, value) = entries.find(|(name, _)| name.as_text() == Some(key))?;
        Some(value)
    }
}

/// An object is copied for each reference to it, so the limits apply here once more.
struct Converter<'a> {
    graph: &'a Graph,
    budget: Budget,
}

impl Converter<'_> {
    fn item(&mut self, item: &Item, depth: usize) -> Result<Value, Malformed> {
        let depth = deeper(depth)?;
        self.budget.charge::<Value>(1)?;

        match (item, self.graph.entry(item)) {
            (Item::Null, _) => Ok(Value::Null),
            (Item::Boolean(value), _) => Ok(Value::Boolean(*value)),
            (Item::Integer(value), _) => Ok(Value::Integer(*value)),
            (Item::Float(value), _) => Ok(Value::Float(*value)),
            (_, Some(Entry::Text(text))) => self.copy(text).map(Value::Text),
            (_, Some(Entry::Class(class))) => self.copy(&class.name).map(Value::Text),
            (_, Some(Entry::Array(elements))) => self.items(elements, depth).map(Value::List),
            (_, Some(Entry::Object(object))) => self.object(object, depth),
            (_, Some(Entry::Unfinished) | None) => Err(Malformed::Unexpected("handle")),
        }
    }

    fn copy(&mut self, text: &str) -> Result<String, Malformed> {
        self.budget.charge::<u8>(text.len())?;
        Ok(text.into())
    }

    /// Leaves out the raw bytes, in which a collection gives its size.
    fn items(&mut self, items: &[Item], depth: usize) -> Result<Vec<Value>, Malformed> {
        let mut values = Vec::new();
        for item in items {
            match item {
                Item::Block(_) => self.budget.charge::<Value>(1)?,
                _ => values.push(self.item(item, depth)?),
            }
        }
        Ok(values)
    }

    fn object(&mut self, object: &Object, depth: usize) -> Result<Value, Malformed> {
        // To search a class for a field takes time, which must be bounded too.
        let fields = object.parts.iter().map(|part| 1 + part.values.len());
        self.budget.charge::<usize>(fields.sum())?;

        let wrapper = WRAPPERS.iter().find(|(class, _)| object.is_a(class));
        if let Some(content) = wrapper.and_then(|(_, field)| object.field(field)) {
            return match self.item(content, depth)? {
                Value::Map(rows) if object.is_a(TABULAR_DATA) => {
                    Ok(Value::List(rows.into_iter().map(|(_, row)| row).collect()))
                }
                value => Ok(value),
            };
        }

        if let Some(elements) = LISTS.iter().find_map(|class| object.custom_data(class)) {
            return self.items(elements, depth).map(Value::List);
        }

        if let Some(contents) = MAPS.iter().find_map(|class| object.custom_data(class)) {
            let mut entries = pairs(self.items(contents, depth)?)?;
            // This class ends its entries with two nulls.
            if object.is_a(CONCURRENT_MAP) {
                entries.pop();
            }
            return Ok(Value::Map(entries));
        }

        self.copy(&object.class.name).map(Value::Other)
    }
}

fn pairs(values: Vec<Value>) -> Result<Vec<(Value, Value)>, Malformed> {
    let mut entries = Vec::new();
    let mut values = values.into_iter();
    while let Some(key) = values.next() {
        let value = values.next();
        entries.push((key, value.ok_or(Malformed::Unexpected("end of a map"))?));
    }
    Ok(entries)
}
