//! A position in CQL text, with the steps that every statement's grammar is made of.

use super::tokens::{Kind, Token};
use crate::Finding;

/// A statement that shapes a schema opens with one of these verbs, and then one of these nouns.
const VERBS: [&str; 3] = ["CREATE", "ALTER", "DROP"];
const NOUNS: [&str; 8] = [
    "TABLE",
    "COLUMNFAMILY",
    "TYPE",
    "INDEX",
    "CUSTOM",
    "MATERIALIZED",
    "KEYSPACE",
    "SCHEMA",
];

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    file: &'a str,
    text: &'a str,
    pub next: Token<'a>,
    /// Where the last token that was taken ends.
    taken_until: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Self {
        Self {
            file,
            text,
            next: Token::at(text, 0),
            taken_until: 0,
        }
    }

    pub fn advance(&mut self) -> Token<'a> {
        let taken = self.next;
        self.taken_until = taken.end();
        self.next = Token::at(self.text, taken.end());
        taken
    }

    /// Takes the keywords or symbols, which are set apart by spaces, if they all come next.
    pub fn accept(&mut self, words: &str) -> bool {
        let mut ahead = *self;
        let is_there = words.split(' ').all(|word| ahead.advance().is(word));
        if is_there {
            *self = ahead;
        }
        is_there
    }

    pub fn expect(&mut self, words: &str) -> Result<(), Finding> {
        if self.accept(words) {
            return Ok(());
        }
        Err(self.expected(&format!("`{words}`")))
    }

    pub fn name(&mut self) -> Result<String, Finding> {
        let name = self.next.name().ok_or_else(|| self.expected("a name"))?;
        self.advance();
        Ok(name)
    }

    /// One name or more, with commas between them.
    pub fn names(&mut self) -> Result<Vec<String>, Finding> {
        let mut names = vec![self.name()?];
        while self.accept(",") {
            names.push(self.name()?);
        }
        Ok(names)
    }

    /// A name, with the keyspace that may stand before it.
    pub fn qualified_name(&mut self) -> Result<(Option<String>, String), Finding> {
        let first = self.name()?;
        if self.accept(".") {
            return Ok((Some(first), self.name()?));
        }
        Ok((None, first))
    }

    /// A text, number, UUID or word, as it is written.
    pub fn constant(&mut self) -> Result<&'a str, Finding> {
        if self.next.kind == Kind::Text {
            return Ok(self.advance().source);
        }

        let is_part =
            |token: &Token<'_>| token.kind == Kind::Word || token.is_any(&["-", "+", "."]);
        if !is_part(&self.next) {
            return Err(self.expected("a value"));
        }
        let first = self.advance();
        while self.next.start == self.taken_until && is_part(&self.next) {
            self.advance();
        }
        Ok(self.text_since(first))
    }

    /// The text from this token to the last one that was taken.
    pub fn text_since(&self, first: Token<'_>) -> &'a str {
        &self.text[first.start..self.taken_until.max(first.start)]
    }

    pub fn is_at_end_of_statement(&self) -> bool {
        self.next.is(";") || self.next.kind == Kind::End
    }

    pub fn is_at_start_of_line(&self) -> bool {
        self.text[self.taken_until..self.next.start].contains(['\n', '\r'])
    }

    /// Takes one token unread. A missing `;` must not hide the statement that follows.
    pub fn skip(&mut self) -> Result<(), Finding> {
        let mut ahead = *self;
        let opens_statement = ahead.advance().is_any(&VERBS) && ahead.next.is_any(&NOUNS);
        if opens_statement || self.next.kind == Kind::Unclosed {
            return Err(self.expected("`;`"));
        }

        *self = ahead;
        Ok(())
    }

    pub fn skip_statement(&mut self) -> Result<(), Finding> {
        while !self.is_at_end_of_statement() {
            self.skip()?;
        }
        Ok(())
    }

    /// Takes an opening bracket, and everything up to the one that closes it.
    pub fn skip_brackets(&mut self) -> Result<(), Finding> {
        self.expect("(")?;

        let mut depth = 1_usize;
        while depth > 0 {
            if self.is_at_end_of_statement() {
                return Err(self.expected("`)`"));
            } else if self.next.is("(") {
                depth += 1;
            } else if self.next.is(")") {
                depth -= 1;
            }
            self.skip()?;
        }
        Ok(())
    }

    /// The error for a next token that does not fit. A text is not quoted, since it may be data.
    pub fn expected(&self, wanted: &str) -> Finding {
        let found = match self.next.kind {
            Kind::Unclosed => return self.error("this quote or comment is never closed"),
            Kind::End => "the end of the file".to_owned(),
            Kind::Text => "a text".to_owned(),
            Kind::Word | Kind::QuotedName | Kind::Symbol => format!("`{}`", self.next.source),
        };

        let error = self.error(format!("expected {wanted}, but found {found}"));
        if self.next.is_any(&["$", "{", "%"]) {
            return error.hint("if this is a placeholder, fill it in first");
        }
        error
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Into<String>) -> Finding {
        let before = &self.text[..self.next.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Finding::error(message).at(format!("{}:{line}:{column}", self.file))
    }
}
