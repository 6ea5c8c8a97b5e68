//! Scrubs a JSON document value by value, each with the hint that the search takes from its key.

use cassmask_model::cql::{CqlType, Value};

use super::Scrubbing;
use crate::{
    leaks::{Hint, json_digits},
    masks::{MaskError, document::Opened, error::check_size, limits},
};

impl Scrubbing<'_> {
    /// `old` is a document, or one key or value as it is spelled there. None if it has no hit.
    pub(super) fn json(
        &mut self,
        old: &str,
        hint: Hint,
        is_ascii: bool,
        depth: usize,
    ) -> Result<Option<String>, MaskError> {
        match old.trim_start().as_bytes() {
            _ if depth > limits::MAX_JSON_DEPTH => self.json_text(old, hint, is_ascii),
            [b'{' | b'[', ..] => self.json_members(old, hint, is_ascii, depth),
            [b'"', ..] => self.json_string(old, hint, is_ascii, depth),
            _ => self.json_number(old, hint),
        }
    }

    fn json_members(
        &mut self,
        old: &str,
        hint: Hint,
        is_ascii: bool,
        depth: usize,
    ) -> Result<Option<String>, MaskError> {
        let document = Value::Json(old.to_owned());
        let Ok(Some(Opened::Json { text, members })) = Opened::of(&document) else {
            return self.json_text(old, hint, is_ascii);
        };

        let mut pieces = Vec::new();
        for (key, value) in members {
            let name = key.and_then(|key| serde_json::from_str::<String>(key.get()).ok());
            let value_hint = name.map_or(hint, |name| self.hint_of(&name, hint));
            pieces.extend(key.map(|key| (key.get(), hint)));
            pieces.push((value.get(), value_hint));
        }

        let mut new = String::new();
        let mut copied_until = 0;
        for (piece, hint) in pieces {
            let Some(scrubbed) = self.json(piece, hint, is_ascii, depth + 1)? else {
                continue;
            };
            // Each piece is a slice of the text, so its address tells where it stands.
            let start = piece.as_ptr().addr() - text.as_ptr().addr();
            new.push_str(&text[copied_until..start]);
            new.push_str(&scrubbed);
            copied_until = start + piece.len();
            check_size(new.len())?;
        }
        Ok((copied_until > 0).then(|| new + &text[copied_until..]))
    }

    fn json_string(
        &mut self,
        old: &str,
        hint: Hint,
        is_ascii: bool,
        depth: usize,
    ) -> Result<Option<String>, MaskError> {
        let unquoted = serde_json::from_str(old).ok().map(Value::Text);
        let Some(Value::Json(inner)) = unquoted.as_ref().and_then(Opened::json_inside) else {
            return self.json_text(old, hint, is_ascii);
        };
        // Quoting anew would spell out the escapes that keep the text ASCII.
        if is_ascii && !inner.is_ascii() {
            return self.json_text(old, hint, is_ascii);
        }

        let scrubbed = self.json(&inner, hint, is_ascii, depth + 1)?;
        Ok(scrubbed.map(|text| serde_json::Value::from(text).to_string()))
    }

    /// Scrubs a piece with its quotes and escapes, so that all around a hit stays as it is spelled.
    fn json_text(
        &mut self,
        old: &str,
        hint: Hint,
        is_ascii: bool,
    ) -> Result<Option<String>, MaskError> {
        let finds = self.find(hint, &Value::Text(old.to_owned()));
        if finds.is_empty() {
            return Ok(None);
        }
        self.replace_in_text(old, &finds, is_ascii).map(Some)
    }

    fn json_number(&mut self, old: &str, hint: Hint) -> Result<Option<String>, MaskError> {
        let Ok(number) = Value::parse(&CqlType::VarInt, old) else {
            return Ok(None);
        };
        let new = self.number(&number, hint)?;
        Ok(new.map(|new| new.text().into_owned()))
    }

    /// Scrubs an integer that stands in JSON.
    pub(super) fn number(&mut self, old: &Value, hint: Hint) -> Result<Option<Value>, MaskError> {
        let digits = json_digits(hint, old);
        let finds = self.find(hint, digits.as_ref().unwrap_or(old));
        let replace = |find| self.replace_whole(old, find, None);
        finds.first().map(replace).transpose()
    }
}
