//! Replaces the hits of the leak search in one value, for `scrub`.

mod invented;
mod json;
mod spelling;

use std::{
    borrow::Cow,
    mem,
    sync::{Arc, PoisonError},
};

use cassmask_model::{
    cql::{CqlType, Value, ValueError, nested},
    secret::Secret,
};
use spelling::Surroundings;

use super::{
    MaskError,
    context::Context,
    document::{Opened, field_name},
    error::check_size,
    search_context::{Buffers, SearchContext},
};
use crate::leaks::{Class, Find, Hint, OriginalSet, Originals, PASSED, SearchKey};

/// An invented stand-in that happens to be an original is drawn again, at most this often.
const MAX_DRAWS: u64 = 8;

pub(super) struct Scrubber {
    key: [u8; 32],
    hint: Hint,
    /// The input's type, if it is known.
    ty: Option<CqlType>,
    /// Finds patterns when the context has no originals.
    without_originals: SearchContext,
}

impl Scrubber {
    pub fn new(key: [u8; 32], hint: Hint, ty: Option<CqlType>) -> Self {
        let unused_key = SearchKey::new(&Secret::placeholder());
        Self {
            key,
            hint,
            ty,
            without_originals: SearchContext::new(&unused_key, Arc::new(OriginalSet::default())),
        }
    }

    pub fn apply(&self, value: Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let search = context.search.unwrap_or(&self.without_originals);
        let mut buffers = search
            .buffers
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut scrubbing = Scrubbing {
            key: &self.key,
            originals: &*search.originals,
            buffers: &mut buffers,
        };

        let scrubbed = scrubbing.value(&value, self.hint, self.ty.as_ref())?;
        Ok(scrubbed.unwrap_or(value))
    }
}

/// The work on one cell.
struct Scrubbing<'a> {
    key: &'a [u8; 32],
    originals: &'a dyn Originals,
    buffers: &'a mut Buffers,
}

impl Scrubbing<'_> {
    /// None if the value has no hit.
    fn value(
        &mut self,
        value: &Value,
        hint: Hint,
        ty: Option<&CqlType>,
    ) -> Result<Option<Value>, MaskError> {
        if let Value::Nested(ty, bytes) = value {
            return self.members(ty, bytes, hint);
        }

        // Only the values inside JSON have no type.
        if let (Value::Int(_), None) = (value, ty) {
            return self.number(value, hint);
        }

        let is_ascii = ty == Some(&CqlType::Ascii);
        let inside = Opened::json_inside(value);
        if let Value::Json(text) = inside.as_ref().unwrap_or(value) {
            let scrubbed = self.json(text, hint, is_ascii, 0)?;
            return Ok(scrubbed.map(|text| match value {
                Value::Text(_) => Value::Text(text),
                Value::Blob(_) => Value::Blob(text.into()),
                _ => Value::Json(text),
            }));
        }

        let finds = self.find(hint, value);
        let Some(first) = finds.first() else {
            return Ok(None);
        };

        Ok(Some(match value {
            Value::Text(text) => Value::Text(self.replace_in_text(text, &finds, is_ascii)?),
            Value::Blob(bytes) if !first.is_raw => Value::Blob(self.replace(bytes, &finds, false)?),
            _ => self.replace_whole(value, first, ty)?,
        }))
    }

    /// A value that the ruleset passes on purpose is no hit, and stays as it does in its own column.
    fn find(&mut self, hint: Hint, value: &Value) -> Vec<Find> {
        let mut finds = mem::take(self.buffers.searcher.find(hint, value, self.originals));
        finds.retain(|find| find.hit.origin != Some(PASSED));
        finds
    }

    /// Scrubs every element, key and field.
    fn members(
        &mut self,
        ty: &CqlType,
        bytes: &[u8],
        hint: Hint,
    ) -> Result<Option<Value>, MaskError> {
        let mut parts: Vec<Option<Cow<'_, [u8]>>> = Vec::new();
        let mut has_changed = false;
        let mut map_key = None;

        for (index, part) in nested::split(ty, bytes)?.into_iter().enumerate() {
            let part_type = ty
                .part(index)
                .ok_or_else(|| ValueError::Invalid(ty.clone()))?;
            let name = field_name(ty, index).or(map_key.take());
            let hint = name.map_or(hint, |name| self.hint_of(&name, hint));

            let old = Value::decode(part_type, part)?;
            if let (CqlType::Map(..), 0, Value::Text(key)) = (ty, index % 2, &old) {
                map_key = Some(Cow::Owned(key.clone()));
            }
            match self.value(&old, hint, Some(part_type))? {
                Some(new) => {
                    let encoded = new.encode(part_type).map_err(MaskError::Output)?;
                    parts.push(encoded.map(Cow::from));
                    has_changed = true;
                }
                None => parts.push(part.map(Cow::from)),
            }
        }

        if !has_changed {
            return Ok(None);
        }
        Ok(Some(Value::Nested(ty.clone(), nested::join(ty, &parts)?)))
    }

    fn hint_of(&mut self, member: &str, around: Hint) -> Hint {
        self.buffers.hints.of_member(member, around)
    }

    fn replace_in_text(
        &mut self,
        old: &str,
        finds: &[Find],
        is_ascii: bool,
    ) -> Result<String, MaskError> {
        let new = self.replace(old.as_bytes(), finds, is_ascii)?;
        Ok(String::from_utf8(new).map_err(|_| ValueError::Invalid(CqlType::Text))?)
    }

    fn replace(
        &mut self,
        old: &[u8],
        finds: &[Find],
        is_ascii: bool,
    ) -> Result<Vec<u8>, MaskError> {
        let mut new = Vec::with_capacity(old.len());
        let mut copied_until = 0;
        let is_json = spelling::is_json(old);

        for find in finds {
            let span = find.hit.span.clone();
            let hit = String::from_utf8_lossy(&old[span.clone()]);
            let surroundings = Surroundings::of(old, &span, is_json);
            let spell = |stand_in: &str| spelling::spell(stand_in, find, &hit, surroundings);

            let own = self
                .own_stand_in(find, &hit)
                .and_then(|stand_in| spell(&stand_in));
            let replacement = match own.filter(|text| text.is_ascii() || !is_ascii) {
                Some(text) => text,
                None => {
                    let stand_in = self.invent(find, &hit);
                    spell(&stand_in).unwrap_or(stand_in)
                }
            };

            new.extend_from_slice(&old[copied_until..span.start]);
            new.extend_from_slice(replacement.as_bytes());
            copied_until = span.end;
            check_size(new.len())?;
        }

        new.extend_from_slice(&old[copied_until..]);
        Ok(new)
    }

    /// Replaces a number, a UUID, an inet or a digest's bytes with another of its type.
    fn replace_whole(
        &mut self,
        old: &Value,
        find: &Find,
        ty: Option<&CqlType>,
    ) -> Result<Value, MaskError> {
        let hit = match old {
            Value::Blob(bytes) => hex::encode(bytes),
            _ => old.text().trim_start_matches('-').to_owned(),
        };
        let convert = |stand_in: &str| {
            let text = spelling::spell(stand_in, find, &hit, Surroundings::Number)?;
            let new = match old {
                Value::Blob(_) => Value::Blob(hex::decode(text).ok()?),
                Value::Uuid(_) => Value::parse(&CqlType::Uuid, &text).ok()?,
                Value::Inet(_) => Value::parse(&CqlType::Inet, &text).ok()?,
                _ => Value::parse(&CqlType::VarInt, &text).ok()?,
            };
            ty.is_none_or(|ty| new.encode(ty).is_ok()).then_some(new)
        };

        let own = find.stand_in.as_deref().and_then(convert);
        own.or_else(|| convert(&self.invent(find, &hit)))
            .ok_or(MaskError::Unfit("no stand-in fits the type of a value"))
    }

    fn own_stand_in(&self, find: &Find, hit: &str) -> Option<Box<str>> {
        let stand_in = find.stand_in.clone()?;
        if find.class != Class::Address {
            return Some(stand_in);
        }

        let verbatim = self.buffers.searcher.verbatim_stand_in(hit, self.originals);
        Some(verbatim.unwrap_or(stand_in))
    }

    fn invent(&mut self, find: &Find, hit: &str) -> String {
        let mut stand_in = String::new();
        for attempt in 0..MAX_DRAWS {
            stand_in = invented::stand_in(self.key, attempt, find, hit);

            let value = Value::Text(stand_in.clone());
            let searcher = &mut self.buffers.searcher;
            if searcher
                .find(Hint::Phone, &value, self.originals)
                .is_empty()
            {
                break;
            }
        }
        stand_in
    }
}
