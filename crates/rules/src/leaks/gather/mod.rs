//! Decides which replaced values are originals, and hashes them.

mod contents;
mod names;
mod records;
mod tokens;

use std::borrow::Cow;

use cassmask_model::cql::Value;
use records::Records;

use super::{
    binary,
    hint::Hint,
    key::SearchKey,
    numbers::NumberFinder,
    original::Original,
    plain::{self, Plain},
};

/// A longer value is no original as a whole, though it may hold some.
const MAX_WHOLE_BYTES: usize = 4096;

pub struct Gatherer {
    key: SearchKey,
    plain: Plain,
    numbers: NumberFinder,
    buffer: String,
}

/// A replaced text, or one window of it.
struct Replaced<'a> {
    hint: Hint,
    source: &'a str,
    plain: &'a Plain,
    /// What took the place of all of the text.
    stand_in: Option<&'a str>,
}

impl Gatherer {
    pub fn new(key: &SearchKey) -> Self {
        Self {
            key: key.clone(),
            plain: Plain::default(),
            numbers: NumberFinder::default(),
            buffer: String::new(),
        }
    }

    /// Pushes the records of each original that a replaced scalar is or holds. `origin` is the
    /// caller's number for its column.
    pub fn gather(
        &mut self,
        hint: Hint,
        original: &Value,
        stand_in: Option<&Value>,
        origin: u32,
        out: &mut Vec<Original>,
    ) {
        let stand_in = stand_in.filter(|value| *value != original).map(text_of);
        let stand_in = stand_in.as_deref();

        match original {
            Value::Text(text) | Value::Json(text) => {
                self.gather_text(hint, text, stand_in, origin, out);
            }
            Value::Int(number) if number.bits() < 24 => {}
            Value::Int(_) | Value::Inet(_) => {
                self.gather_text(hint, &original.text(), stand_in, origin, out);
            }
            Value::Uuid(id) => {
                let mut records = Records::new(&self.key, origin, out);
                tokens::gather_bytes(id.as_bytes(), stand_in, &mut records);
            }
            Value::Blob(bytes) => self.gather_blob(hint, bytes, stand_in, origin, out),
            _ => {}
        }
    }

    /// Pushes the records of the name that the first and last name of one row make together.
    pub fn gather_name(
        &mut self,
        first: &str,
        last: &str,
        stand_ins: Option<(&str, &str)>,
        origin: u32,
        out: &mut Vec<Original>,
    ) {
        if first.len() + last.len() > MAX_WHOLE_BYTES {
            return;
        }

        self.buffer.clear();
        self.buffer.extend([first, " ", last]);
        self.plain.read(&self.buffer);

        let stand_ins = stand_ins.filter(|stand_ins| *stand_ins != (first, last));
        let mut records = Records::new(&self.key, origin, out);
        names::gather_pair(
            &self.plain,
            first.len(),
            stand_ins,
            &mut self.buffer,
            &mut records,
        );
    }

    fn gather_blob(
        &mut self,
        hint: Hint,
        bytes: &[u8],
        stand_in: Option<&str>,
        origin: u32,
        out: &mut Vec<Original>,
    ) {
        if let Some(text) = binary::as_text(bytes) {
            return self.gather_text(hint, text, stand_in, origin, out);
        }

        let mut records = Records::new(&self.key, origin, out);
        tokens::gather_bytes(bytes, stand_in, &mut records);
        for (_, run) in binary::runs(bytes) {
            self.gather_contents(Hint::Shared, run, origin, out);
        }
    }

    fn gather_text(
        &mut self,
        hint: Hint,
        source: &str,
        stand_in: Option<&str>,
        origin: u32,
        out: &mut Vec<Original>,
    ) {
        if source.len() > MAX_WHOLE_BYTES {
            return self.gather_contents(hint, source, origin, out);
        }

        self.plain.read(source);
        let replaced = Replaced {
            hint,
            source,
            plain: &self.plain,
            stand_in,
        };
        let buffer = &mut self.buffer;
        let mut records = Records::new(&self.key, origin, out);

        let is_settled = self.plain.words.is_empty()
            || contents::gather(&replaced, &mut self.numbers, buffer, &mut records)
            || tokens::gather(&replaced, buffer, &mut records);
        if !is_settled {
            names::gather(&replaced, buffer, &mut records);
        }
    }

    /// Gathers only the addresses and numbers that a text holds.
    fn gather_contents(&mut self, hint: Hint, text: &str, origin: u32, out: &mut Vec<Original>) {
        let mut records = Records::new(&self.key, origin, out);
        for window in plain::windows(text) {
            let source = &text[window.range];
            self.plain.read(source);

            let replaced = Replaced {
                hint,
                source,
                plain: &self.plain,
                stand_in: None,
            };
            contents::gather(&replaced, &mut self.numbers, &mut self.buffer, &mut records);
        }
    }
}

fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Blob(bytes) => match binary::as_text(bytes) {
            Some(text) => text.into(),
            None => hex::encode(bytes).into(),
        },
        _ => value.text(),
    }
}
