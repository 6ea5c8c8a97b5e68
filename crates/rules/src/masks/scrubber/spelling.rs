//! Spells a stand-in as its hit was spelled, where a digest, a URL or JSON depends on that.

use std::ops::Range;

use md5::Md5;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::leaks::{Class, Find, Form, Kind};

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// What cannot stand as it is in a path or in a query's value.
const ESCAPED_IN_URL: &AsciiSet = &ESCAPED.remove(b'@').remove(b'+').remove(b':');
/// How far before a hit the start of its URL is looked for.
const URL_REACH: usize = 2048;

/// What a hit stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Surroundings {
    Text,
    Url,
    JsonString,
    /// A JSON number, or a whole value that is not text.
    Number,
}

pub fn is_json(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[' | b'"', ..])
        && serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

impl Surroundings {
    pub fn of(text: &[u8], span: &Range<usize>, is_json: bool) -> Self {
        let before = &text[span.start.saturating_sub(URL_REACH)..span.start];
        let is_break = |byte: &u8| !byte.is_ascii_graphic() || b"\"<>".contains(byte);
        let run = before.rsplit(is_break).next().unwrap_or_default();
        let is_url = run.starts_with(b"/")
            || run.windows(3).any(|part| part == b"://")
            || (run.contains(&b'?') && run.contains(&b'='));

        let follows_sign = matches!(before.trim_ascii_end(), [.., b':' | b',' | b'[' | b'-']);
        let ends_value = matches!(
            text[span.end..].trim_ascii_start(),
            [b',' | b']' | b'}', ..]
        );
        match (is_url, is_json) {
            (true, _) => Self::Url,
            (_, true)
                if follows_sign
                    && ends_value
                    && text[span.clone()].iter().all(u8::is_ascii_digit) =>
            {
                Self::Number
            }
            (_, true) => Self::JsonString,
            (_, false) => Self::Text,
        }
    }
}

/// None if the stand-in cannot take the hit's place, as a word cannot take a JSON number's.
pub fn spell(stand_in: &str, find: &Find, hit: &str, surroundings: Surroundings) -> Option<String> {
    match find.form {
        Form::Md5 => return Some(spell_digest(&Md5::digest(stand_in), hit)),
        Form::Sha256 => return Some(spell_digest(&Sha256::digest(stand_in), hit)),
        _ => {}
    }

    let mut text = with_separators(stand_in, find, hit);
    if surroundings == Surroundings::Number
        && hit.bytes().all(|byte| byte.is_ascii_digit())
        && !find.is_raw
    {
        text = text.trim_start_matches('0').to_owned();
        if !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
    }
    if text.is_empty() {
        return None;
    }
    Some(escape(text, hit, surroundings))
}

fn spell_digest(digest: &[u8], hit: &str) -> String {
    let text = match Uuid::from_slice(digest) {
        Ok(id) if hit.contains('-') => id.to_string(),
        _ => hex::encode(digest),
    };
    if hit.contains(char::is_uppercase) {
        text.to_uppercase()
    } else {
        text
    }
}

/// A hit without separators gets none, and a name gets those that the hit has.
fn with_separators(stand_in: &str, find: &Find, hit: &str) -> String {
    let is_compact = hit.chars().all(char::is_alphanumeric);
    if is_compact
        && matches!(find.class, Class::Number | Class::Code)
        && find.hit.kind != Kind::Email
    {
        return stand_in.chars().filter(|c| c.is_alphanumeric()).collect();
    }
    if find.hit.kind != Kind::Name {
        return stand_in.to_owned();
    }

    if find.form == Form::Reversed && hit.contains(", ") {
        return stand_in.replacen(' ', ", ", 1);
    }
    let has_space = hit.contains(char::is_whitespace) || hit.contains("%20") || hit.contains('\\');
    let separator = ["+", "_", ".", ",", "-"]
        .into_iter()
        .find(|separator| hit.contains(separator));
    match separator {
        Some(separator) if !has_space => stand_in.replace(' ', separator),
        _ => stand_in.to_owned(),
    }
}

fn escape(text: String, hit: &str, surroundings: Surroundings) -> String {
    if hit.contains('%') {
        // A plus sign that the hit has unescaped stands for a space.
        let set = if hit.contains('+') {
            ESCAPED_IN_URL
        } else {
            ESCAPED
        };
        let escaped = utf8_percent_encode(&text, set).to_string();
        return if hit.contains("%25") {
            escaped.replace('%', "%25")
        } else {
            escaped
        };
    }

    match surroundings {
        Surroundings::Url if !hit.contains(' ') => {
            utf8_percent_encode(&text, ESCAPED_IN_URL).to_string()
        }
        Surroundings::Url | Surroundings::JsonString => {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        Surroundings::Text | Surroundings::Number => text,
    }
}
