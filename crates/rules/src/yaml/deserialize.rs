//! Lets serde read a tree: keywords in any letter case, and errors that have a place and quote no
//! value.

use std::fmt;

use cassmask_model::{Finding, suggest};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor,
    value::SeqDeserializer,
};

use super::{Content, Node};

pub fn deserialize<T: DeserializeOwned>(node: &Node) -> Result<T, Finding> {
    T::deserialize(node).map_err(|mistake| mistake.or_placed_at(node).0)
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(Finding);

impl Mistake {
    fn or_placed_at(self, node: &Node) -> Self {
        if self.0.place.is_some() {
            self
        } else {
            Self(self.0.at(&node.place))
        }
    }
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Finding::error(message.to_string()))
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string();
        let is_map = expected.starts_with("struct ") || expected == "a map";
        if is_map {
            Self::custom("expected keys and values, indented under this one")
        } else {
            Self::custom(format!("expected {expected}"))
        }
    }

    fn invalid_value(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("the number is out of range for {expected}"))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self(Finding::error(format!(
            "`{variant}` is not one of {}",
            expected.join(", ")
        )))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self(
            Finding::error(format!("unknown key `{field}`"))
                .hint(suggest::hint(field, expected.iter().copied())),
        )
    }

    fn missing_field(field: &'static str) -> Self {
        Self(Finding::error(format!("`{field}` is missing")).hint(format!("add `{field}:` here")))
    }
}

struct Entries<'a> {
    rest: &'a [(Node, Node)],
    /// The keys name fields, so their letter case does not matter.
    keywords: bool,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mistake> {
        let Some((key, _)) = self.rest.first() else {
            return Ok(None);
        };
        let text = key.text().unwrap_or_default();
        let text = if self.keywords {
            text.to_lowercase()
        } else {
            text.to_owned()
        };
        seed.deserialize(text.into_deserializer())
            .map(Some)
            .map_err(|mistake: Mistake| mistake.or_placed_at(key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mistake> {
        let (_, value) = self
            .rest
            .split_off_first()
            .ok_or_else(|| de::Error::custom("a key has no value"))?;
        seed.deserialize(value)
            .map_err(|mistake| mistake.or_placed_at(value))
    }
}

impl<'de> IntoDeserializer<'de, Mistake> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Node {
    fn visit_entries<'de, V: Visitor<'de>>(
        &'de self,
        keywords: bool,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let rest = match self.entries() {
            Some(entries) => entries,
            None if self.is_null() => &[],
            None => return Err(de::Error::invalid_type(de::Unexpected::Unit, &visitor)),
        };
        visitor.visit_map(Entries { rest, keywords })
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
            let number = self.text().and_then(|text| text.replace('_', "").parse().ok());
            let number = number.ok_or_else(|| Mistake(self.error("expected a whole number")))?;
            visitor.visit_u64(number)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &'de Node {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.content {
            _ if self.is_null() => visitor.visit_unit(),
            Content::Scalar { text, .. } => visitor.visit_str(text),
            Content::List(_) => self.deserialize_seq(visitor),
            Content::Map(_) => self.visit_entries(false, visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.flag() {
            Some(flag) => visitor.visit_bool(flag),
            None => Err(Mistake(self.error("expected true or false"))),
        }
    }

    whole_numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_seq(SeqDeserializer::new(self.items().iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.visit_entries(false, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        self.visit_entries(true, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let variant = self.text().unwrap_or_default().to_lowercase();
        visitor.visit_enum(variant.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct
        identifier ignored_any
    }
}
