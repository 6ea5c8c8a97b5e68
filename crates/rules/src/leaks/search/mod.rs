//! Searches one value for originals, and for the addresses, cards and IBANs that no rule saw.

mod contents;
mod find;
mod phrases;
mod scan;

use cassmask_model::cql::Value;
pub use find::{Find, Hit};
use scan::{Mode, Scan};

use super::{
    binary, codes,
    hint::Hint,
    key::{Class, SearchKey},
    numbers::{LONG_DIGITS, NumberFinder},
    originals::Originals,
    plain::{self, Plain},
};

/// An integer of fewer bits has fewer than twelve digits.
const MIN_INTEGER_BITS: u64 = 37;
/// An integer of fewer bits has fewer than eight digits.
const MIN_JSON_NUMBER_BITS: u64 = 24;

/// The digits of a JSON integer, which is searched as text unless its key says that it counts or labels things.
pub(crate) fn json_digits(hint: Hint, value: &Value) -> Option<Value> {
    let Value::Int(number) = value else {
        return None;
    };
    if number.bits() < MIN_JSON_NUMBER_BITS || matches!(hint, Hint::Id | Hint::Serial) {
        return None;
    }
    Some(Value::Text(value.text().into_owned()))
}

pub struct Searcher {
    key: SearchKey,
    plain: Plain,
    numbers: NumberFinder,
    buffer: String,
    finds: Vec<Find>,
}

impl Searcher {
    pub fn new(key: &SearchKey) -> Self {
        Self {
            key: key.clone(),
            plain: Plain::default(),
            numbers: NumberFinder::default(),
            buffer: String::new(),
            finds: Vec::new(),
        }
    }

    /// Appends the hits in one scalar, in order. Spans are in a blob's bytes, and else in the
    /// value's text.
    pub fn search(
        &mut self,
        hint: Hint,
        value: &Value,
        originals: &dyn Originals,
        hits: &mut Vec<Hit>,
    ) {
        self.find(hint, value, originals);
        self.take_hits(hits);
    }

    pub fn search_text(
        &mut self,
        hint: Hint,
        text: &str,
        originals: &dyn Originals,
        hits: &mut Vec<Hit>,
    ) {
        self.finds.clear();
        self.scan_text(hint, text, 0, Mode::Text, originals);
        find::drop_overlaps(&mut self.finds);
        self.take_hits(hits);
    }

    pub fn search_bytes(
        &mut self,
        hint: Hint,
        bytes: &[u8],
        originals: &dyn Originals,
        hits: &mut Vec<Hit>,
    ) {
        self.finds.clear();
        self.scan_blob(hint, bytes, originals);
        find::drop_overlaps(&mut self.finds);
        self.take_hits(hits);
    }

    /// The hits of `search`, with what `scrub` needs to replace them.
    pub(crate) fn find(
        &mut self,
        hint: Hint,
        value: &Value,
        originals: &dyn Originals,
    ) -> &mut Vec<Find> {
        self.finds.clear();
        match value {
            Value::Text(text) | Value::Json(text) => {
                self.scan_text(hint, text, 0, Mode::Text, originals);
            }
            Value::Blob(bytes) => self.scan_blob(hint, bytes, originals),
            Value::Uuid(id) => {
                self.look_up_bytes(id.as_bytes(), uuid::fmt::Hyphenated::LENGTH, originals)
            }
            Value::Inet(_) => self.scan_text(hint, &value.text(), 0, Mode::Inet, originals),
            Value::Int(number) if number.bits() >= MIN_INTEGER_BITS => {
                self.scan_integer(hint, &value.text(), originals);
            }
            Value::Decimal(number) if number.fractional_digit_count() == 0 => {
                self.scan_integer(hint, &value.text(), originals);
            }
            _ => {}
        }

        find::drop_overlaps(&mut self.finds);
        &mut self.finds
    }

    /// The stand-in of the address that was stored in exactly this spelling.
    pub(crate) fn verbatim_stand_in(
        &self,
        address: &str,
        originals: &dyn Originals,
    ) -> Option<Box<str>> {
        originals
            .get(self.key.hash(Class::Verbatim, address))?
            .stand_in
    }

    fn take_hits(&mut self, hits: &mut Vec<Hit>) {
        if !self.finds.is_empty() {
            hits.extend(self.finds.drain(..).map(|find| find.hit));
        }
    }

    fn scan_integer(&mut self, hint: Hint, text: &str, originals: &dyn Originals) {
        if text.trim_start_matches('-').len() >= LONG_DIGITS {
            self.scan_text(hint, text, 0, Mode::Integer, originals);
        }
    }

    /// Looks up all of a UUID or a short blob, which may be a digest or a replaced id.
    fn look_up_bytes(&mut self, bytes: &[u8], span_length: usize, originals: &dyn Originals) {
        let mut buffer = [0; codes::MAX_LENGTH];
        if bytes.len() >= 16
            && originals.outline().has_length(Class::Code, bytes.len() * 2)
            && let Some(code) = codes::hex(bytes, &mut buffer)
            && let Some(original) = originals.get(self.key.hash(Class::Code, code))
        {
            let mut find = Find::of_original(original, 0..span_length);
            find.is_raw = true;
            self.finds.push(find);
        }
    }

    fn scan_blob(&mut self, hint: Hint, bytes: &[u8], originals: &dyn Originals) {
        self.look_up_bytes(bytes, bytes.len(), originals);
        if let Some(text) = binary::as_text(bytes) {
            self.scan_text(hint, text, 0, Mode::Text, originals);
            // A protocol buffer that starts with a line feed is often text by chance.
            if !text.starts_with('\n') {
                return;
            }
        }

        let earlier_finds = self.finds.len();
        for (offset, run) in binary::runs(bytes) {
            self.scan_text(hint, run, offset, Mode::Binary, originals);
            self.scan_without_clinging(hint, run, offset, originals);
        }

        let mut in_runs = self.finds.split_off(earlier_finds);
        in_runs.retain(|find| binary::is_deliberate(bytes, &find.hit.span));
        self.finds.append(&mut in_runs);
    }

    /// Searches a run of text again, as if a letter or two at its ends were not part of it.
    fn scan_without_clinging(
        &mut self,
        hint: Hint,
        run: &str,
        offset: usize,
        originals: &dyn Originals,
    ) {
        for range in binary::trimmings(run) {
            let is_between_digits = |position: usize| {
                let (before, after) = run.as_bytes().split_at(position);
                matches!((before, after), ([.., b'0'..=b'9'], [b'0'..=b'9', ..]))
            };
            let mode = if is_between_digits(range.start) || is_between_digits(range.end) {
                Mode::CutNumber
            } else {
                Mode::Trimmed
            };
            self.scan_text(
                hint,
                &run[range.clone()],
                offset + range.start,
                mode,
                originals,
            );
        }
    }

    /// `offset` is where the text stands in its value.
    fn scan_text(
        &mut self,
        hint: Hint,
        text: &str,
        offset: usize,
        mode: Mode,
        originals: &dyn Originals,
    ) {
        for window in plain::windows(text) {
            let earlier_finds = self.finds.len();
            let source = &text[window.range.clone()];

            self.plain.read(source);
            self.scan_window(hint, source, mode, originals);
            if self.plain.had_escapes && !mode.is_trimmed() {
                self.plain.read_literally(source);
                self.scan_window(hint, source, Mode::Literal, originals);
            }
            if self.finds.len() == earlier_finds {
                continue;
            }

            for mut find in self.finds.split_off(earlier_finds) {
                let span = &mut find.hit.span;
                if window.own.contains(&(window.range.start + span.start)) {
                    span.start += offset + window.range.start;
                    span.end += offset + window.range.start;
                    self.finds.push(find);
                }
            }
        }
    }

    fn scan_window(&mut self, hint: Hint, source: &str, mode: Mode, originals: &dyn Originals) {
        let mut scan = Scan {
            key: &self.key,
            originals,
            outline: originals.outline(),
            hint,
            mode,
            source,
            plain: &self.plain,
            finds: &mut self.finds,
        };

        if mode != Mode::Inet {
            contents::find_addresses(&mut scan);
            contents::find_numbers(&mut scan, &mut self.numbers);
            contents::find_codes(&mut scan, &mut self.buffer);
        }
        if mode != Mode::Integer {
            phrases::find(&mut scan, &mut self.buffer);
        }
    }
}
