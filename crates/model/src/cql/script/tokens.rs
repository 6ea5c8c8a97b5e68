//! Splits CQL text into tokens, and passes over space and comments.

use crate::cql::name::unquote;

/// DESCRIBE puts a table with COMPACT STORAGE into a comment that says this. The table exists all the same.
const COMPACT_TABLE_NOTICE: &str = "omitted because it has constructs not compatible with CQL";
/// The comments with which migration tools open the part of a file that applies, and the part that undoes it.
const UP_MARKERS: [&str; 3] = ["+goose up", "+migrate up", "migrate:up"];
const DOWN_MARKERS: [&str; 3] = ["+goose down", "+migrate down", "migrate:down"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a bare name, or a run of digits.
    Word,
    QuotedName,
    Text,
    Symbol,
    /// A quote or comment that the text never closes.
    Unclosed,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// The token as it is written, with its quotes.
    pub source: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    /// The first token at or after the offset.
    pub fn at(text: &'a str, offset: usize) -> Self {
        let rest = skip_space(&text[offset..]);
        let (kind, length) = measure(rest);
        Self {
            kind,
            source: &rest[..length],
            start: text.len() - rest.len(),
        }
    }

    pub fn end(&self) -> usize {
        self.start + self.source.len()
    }

    /// Whether this is the keyword, in any case, or the symbol.
    pub fn is(&self, word: &str) -> bool {
        self.source.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The name that the token stands for, if it can be one.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word if self.source.starts_with(char::is_alphabetic) => {
                Some(self.source.to_lowercase())
            }
            Kind::QuotedName => unquote(self.source, '"').map(|(name, _)| name),
            _ => None,
        }
    }
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let first = Token::at(text, 0);
    std::iter::successors(Some(first), |token| Some(Token::at(text, token.end())))
        .take_while(|token| token.kind != Kind::End)
}

/// What a constant says, without its quotes.
pub fn unquoted(constant: &str) -> String {
    if let Some((text, _)) = unquote(constant, '\'') {
        return text;
    }
    let inner = constant
        .strip_prefix("$$")
        .and_then(|rest| rest.strip_suffix("$$"));
    inner.unwrap_or(constant).to_owned()
}

fn measure(text: &str) -> (Kind, usize) {
    let unclosed = (Kind::Unclosed, text.len());
    let quoted = |quote, kind| match unquote(text, quote) {
        Some((_, rest)) => (kind, text.len() - rest.len()),
        None => unclosed,
    };
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';

    if let Some(body) = text.strip_prefix("$$") {
        return body
            .find("$$")
            .map_or(unclosed, |end| (Kind::Text, end + 4));
    }
    match text.chars().next() {
        None => (Kind::End, 0),
        Some('\'') => quoted('\'', Kind::Text),
        Some('"') => quoted('"', Kind::QuotedName),
        Some('/') if text.starts_with("/*") => unclosed,
        Some(first) if is_in_word(first) => {
            let rest = text.trim_start_matches(is_in_word);
            (Kind::Word, text.len() - rest.len())
        }
        Some(symbol) => (Kind::Symbol, symbol.len_utf8()),
    }
}

fn skip_space(mut text: &str) -> &str {
    loop {
        // Files that were joined keep their byte order marks.
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        match after_comment(text) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// The text after the comment that it starts with.
fn after_comment(text: &str) -> Option<&str> {
    if text.starts_with("--") || text.starts_with("//") {
        let (line, rest) = split_line(text);
        if is_marker(line, &DOWN_MARKERS) {
            return Some(after_down_part(rest));
        }
        return Some(rest);
    }

    // This ends the comment around a compact table.
    if let Some(rest) = text.strip_prefix("*/") {
        return Some(rest);
    }

    let body = text.strip_prefix("/*")?;
    let (comment, rest) = body.split_once("*/")?;
    if comment.contains(COMPACT_TABLE_NOTICE)
        && let Some(statement) = comment.find("CREATE TABLE")
    {
        return Some(&body[statement..]);
    }
    Some(rest)
}

fn after_down_part(mut text: &str) -> &str {
    while !text.is_empty() {
        let (line, rest) = split_line(text);
        text = rest;
        if is_marker(line, &UP_MARKERS) {
            break;
        }
    }
    text
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once(['\n', '\r']).unwrap_or((text, ""))
}

fn is_marker(line: &str, markers: &[&str]) -> bool {
    let Some(comment) = line.trim_start().strip_prefix("--") else {
        return false;
    };
    let comment = comment.trim().to_lowercase();
    markers.iter().any(|marker| comment.starts_with(marker))
}
